"""How long a server has asked to be left alone."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

_SECONDS = re.compile(r"\d{1,12}(?:\.\d+)?")
_EPOCH = 1e9  # A larger number is a time, not a duration.


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that `Retry-After` asks for. `headers` must answer to names in lower case."""
    milliseconds = headers.get("retry-after-ms", "").strip()
    if _SECONDS.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    value = headers.get("retry-after", "").strip()
    if _SECONDS.fullmatch(value):
        return float(value)
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(value)
        if date:
            return max(mktime_tz(date) - time.time(), 0)
    return None


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """Return the wait in `Retry-After`, or else in `X-RateLimit-*`, where Brave lists one for each window."""
    seconds = retry_after(headers)
    if seconds is not None:
        return seconds
    limits, left, resets = (
        [float(number) for number in _SECONDS.findall(headers.get(f"x-ratelimit-{name}", ""))]
        for name in ("limit", "remaining", "reset")
    )
    windows = zip(limits or [1] * len(left), left, resets, strict=False)
    waits = [reset for limit, remaining, reset in windows if limit and not remaining]  # A limit of 0 is no limit.
    return max((max(0, wait - time.time()) if wait > _EPOCH else wait for wait in waits), default=None)
