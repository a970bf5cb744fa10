"""Finding the newest entry of a changelog, which seldom holds the word "latest"."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from websearch.ranking.passages import Passage

_VERSION = re.compile(
    r"(?<![\w.])[vV]?(\d{1,4}(?:\.\d{1,8}){1,3})(?!\.?\d)([-.~ ]?(?:alpha|beta|rc|pre|dev|[ab](?=\d)))?", re.IGNORECASE
)
_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Such as "2.1. Installing" or "2.1 Installing", but not "2.1 March 2020".
_NUMBERED_SECTION = re.compile(rf"\d+(?:\.\d+)+\.? +(?!{_MONTH}|release)[^\W\d]", re.IGNORECASE)
_LONGEST_LINE, _MOST_WORDS = 100, 7
_PASSAGES_PER_ENTRY = 3
_ORDERED_SHARE = 0.7  # Of the steps from one entry to the next. Fixes to older series break the order.


class _Release(NamedTuple):
    row: int  # The index of its first passage.
    number: tuple[int, ...]  # Its version, or else its date.
    is_version: bool
    is_preview: bool


def newest_entries(passages: Sequence[Passage], query: str) -> list[list[int]]:
    """Return the first passages of the newest entry, by index, and of the newest stable one if that is another.

    A version in the query, as in "latest 3.11 release", keeps to that series.
    """
    entries = _newest_first(_in_headings(passages))
    if entries:
        return _rows_of_newest(entries, query, len(passages))
    # Lines are weaker evidence than headings, and most such pages have their newest entry at the top.
    opening = [row for row, passage in enumerate(passages[:_PASSAGES_PER_ENTRY]) if _VERSION.search(passage.text)]
    entries = _newest_first(_in_lines(passages))
    found = _rows_of_newest(entries, query, len(passages)) if entries else []
    return [*found, opening[:1]] if opening else found


def _newest_first(entries: list[_Release]) -> list[_Release]:
    """Return nothing unless they are in order, as a changelog's are and a manual's "New in 3.7" notes are not."""
    entries = [entry for entry in entries if entry.is_version] or entries
    steps = [(before.number, after.number) for before, after in pairwise(entries) if before.number != after.number]
    rising = sum(before < after for before, after in steps)
    if not steps or max(rising, len(steps) - rising) < _ORDERED_SHARE * len(steps):
        return []
    return entries[::-1] if 2 * rising > len(steps) else entries


def _rows_of_newest(entries: list[_Release], query: str, total: int) -> list[list[int]]:
    starts = sorted({entry.row for entry in entries})
    for named in re.findall(r"(?<![\d.])\d{1,4}(?:\.\d{1,8}){0,3}", query):
        series = tuple(map(int, named.split(".")))
        entries = [entry for entry in entries if entry.number[: len(series)] == series] or entries
    stable = next((entry for entry in entries if not entry.is_preview), entries[0])
    found = []
    for row in dict.fromkeys((entries[0].row, stable.row)):
        end = next((start for start in starts if start > row), total)
        found.append(list(range(row, min(end, row + _PASSAGES_PER_ENTRY))))
    return found


def _in_headings(passages: Sequence[Passage]) -> list[_Release]:
    entries: list[_Release] = []
    before: tuple[str, ...] = ()
    for row, passage in enumerate(passages):
        opened = (heading for heading in passage.headings if heading not in before)
        entries += filter(None, (_entry(row, heading) for heading in opened))
        before = passage.headings
    return entries


def _in_lines(passages: Sequence[Passage]) -> list[_Release]:
    """Find releases in plain text or a list, where each opens with a short line that is not indented."""
    lines = ((row, line) for row, passage in enumerate(passages) for line in passage.text.split("\n"))
    entries = (_entry(row, line) for row, line in lines if not line.startswith((" ", "\t")))
    return list(filter(None, entries))


def _entry(row: int, line: str) -> _Release | None:
    if len(line) > _LONGEST_LINE or _NUMBERED_SECTION.match(line):
        return None
    version, date = _VERSION.search(line), _DATE.search(line)
    if not (version or date) or len(re.findall(r"[^\W\d_]{2,}", line)) > _MOST_WORDS:
        return None
    if version:
        is_preview = bool(version[2]) or "unreleased" in line.lower()
        return _Release(row, tuple(map(int, version[1].split("."))), True, is_preview)
    assert date
    return _Release(row, tuple(map(int, date.groups())), False, False)
