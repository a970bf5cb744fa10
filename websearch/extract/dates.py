"""Reading the dates that pages state about themselves."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:[a-z]{3,9},? )?"
# 03/04/2026 is not among them, since it means one day in America and another elsewhere.
_FORMS = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)",
        r"(?:D:)?(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?!\d\d(?!\d))",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? (?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_DAY}[ -]{_MONTH},?[ -](?P<year>\d{{4}})",
    )
]
_EARLIEST = date(1971, 1, 1)  # An earlier one is a date that was never set.


def latest_date(statements: Iterable[str]) -> str:
    """Return the latest date that one of the strings starts with, as YYYY-MM-DD, or an empty string.

    Dates in the future are passed over.
    """
    tomorrow = date.today() + timedelta(days=1)
    dates = [day for day in map(_date_in, statements) if day and _EARLIEST <= day <= tomorrow]
    return max(dates).isoformat() if dates else ""


def _date_in(statement: str) -> date | None:
    statement = " ".join(statement[:100].split())
    for form in _FORMS:
        match = form.match(statement)
        if match:
            month = match["month"].lower()
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            try:
                return date(int(match["year"]), number, int(match["day"]))
            except ValueError:
                return None
    return None
