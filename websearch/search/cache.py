"""Recent results, and searches in flight that identical ones share."""

import asyncio
import dataclasses
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any

from websearch.search.model import Found

MAX_ENTRIES = 256
MAX_CHARS = 4_000_000


@dataclass
class _Flight:
    task: asyncio.Task[Found]
    callers: int = 0


class Cache:
    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._clock = clock
        self._stored: OrderedDict[Hashable, tuple[float, Found]] = OrderedDict()
        self._chars = 0
        self._flights: dict[Hashable, _Flight] = {}

    async def get(self, key: Hashable, search: Callable[[], Coroutine[Any, Any, Found]]) -> Found:
        if key in self._stored:
            expiry, found = self._stored[key]
            if self._clock() < expiry:
                self._stored.move_to_end(key)
                return found
            self._drop(key)
        if key not in self._flights:
            self._flights[key] = _Flight(asyncio.create_task(self._run(key, search)))
        flight = self._flights[key]
        flight.callers += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.callers -= 1
            if not flight.callers:
                del self._flights[key]
                flight.task.cancel()

    async def _run(self, key: Hashable, search: Callable[[], Coroutine[Any, Any, Found]]) -> Found:
        found = await search()
        # Some servers report dead engines as "no results", so an empty answer is not kept either.
        if self._seconds and not found.error and (found.hits or found.text):
            self._drop(key)
            self._stored[key] = (self._clock() + self._seconds, dataclasses.replace(found, cached=True, failed_over=()))
            self._chars += _size(found)
            while len(self._stored) > MAX_ENTRIES or self._chars > MAX_CHARS:
                self._drop(next(iter(self._stored)))
        return found

    def _drop(self, key: Hashable) -> None:
        if entry := self._stored.pop(key, None):
            self._chars -= _size(entry[1])


def _size(found: Found) -> int:
    texts = (text for hit in found.hits for text in (hit.title, hit.url, hit.snippet, hit.page_text, *hit.passages))
    return len(found.text) + sum(map(len, texts))
