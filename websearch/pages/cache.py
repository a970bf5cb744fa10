"""Extracted pages, kept for a while within a bound on memory."""

import sys
import time
from collections import OrderedDict
from typing import NamedTuple

from websearch.pages.model import Page

MAX_BYTES = 24_000_000
_ENTRY_BYTES = 1000


class Visit(NamedTuple):
    page: Page
    urls: tuple[str, ...]  # The one asked for, then each redirect. Callers' filters apply to them all.


class PageCache:
    def __init__(self, seconds: float, max_bytes: int = MAX_BYTES) -> None:
        self._seconds = seconds
        self._free = self._max_bytes = max_bytes
        self._entries: OrderedDict[str, tuple[Visit, float, int]] = OrderedDict()

    def get(self, url: str) -> Visit | None:
        if url not in self._entries:
            return None
        visit, expiry, _ = self._entries[url]
        if time.monotonic() >= expiry:
            self._drop(url)
            return None
        self._entries.move_to_end(url)
        return visit

    def put(self, visit: Visit) -> None:
        url = visit.urls[0]
        if url in self._entries:
            self._drop(url)
        size = _size(visit)
        if self._seconds > 0 and size <= self._max_bytes:
            self._entries[url] = visit, time.monotonic() + self._seconds, size
            self._free -= size
            while self._free < 0:
                self._drop(next(iter(self._entries)))

    def _drop(self, url: str) -> None:
        self._free += self._entries.pop(url)[2]


def _size(visit: Visit) -> int:
    text = visit.page.text
    # Once it has been sent to a worker, a string that is not ASCII also holds a copy in UTF-8.
    copy = 0 if text.isascii() else len(text.encode())
    return _ENTRY_BYTES + sys.getsizeof(text) + copy + sum(map(len, visit.urls))
