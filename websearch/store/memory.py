"""The store in this process's memory."""

from __future__ import annotations  # TLRUCache takes parameters only in its stubs.

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cachetools import TLRUCache

from websearch.config import StoreSettings
from websearch.store import MEGABYTE, FoundTexts, Shelf, StoreEntry

ENTRY_BYTES = 400  # What the key and the bookkeeping take.
_SHELVES = 4  # Searches, pages, kept results and links.


class _Held(NamedTuple):
    value: bytes
    expires: float


class MemoryStore:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._settings = StoreSettings()
        self._hide: Callable[[str], str] = str
        self._shelves: dict[Shelf, TLRUCache[str, _Held]] = {}

    def configure(self, settings: StoreSettings, hide: Callable[[str], str] = str) -> None:
        """`hide` masks the keys that the settings hold."""
        self._settings, self._hide = settings, hide
        former, self._shelves = self._shelves, {}
        for shelf, cache in former.items():
            for key in list(cache):
                if held := cache.get(key):  # It may have expired this instant.
                    self._hold(shelf, key, *held)

    async def get(self, shelf: Shelf, key: str) -> bytes | None:
        held = self._held(shelf, key)
        return held.value if held else None

    async def put(
        self,
        shelf: Shelf,
        key: str,
        value: bytes,
        seconds: float,
        private: bool = False,
        hide: Callable[[str], str] = str,
    ) -> None:
        text = value.decode(errors="replace")
        if hide(self._hide(text)) == text:
            self._cache(shelf, key, value, self._clock() + seconds, private)

    async def get_texts(self, shelf: Shelf, keys: Iterable[str], fresh: bool = False) -> FoundTexts:
        return FoundTexts(
            {key: held.value.decode(errors="replace") for key in keys if (held := self._held(shelf, key))}
        )

    async def put_texts(self, texts: Iterable[StoreEntry]) -> None:
        for entry in texts:
            self._hold(entry.shelf, entry.key, *self._as_value(entry))

    @property
    def _max_bytes(self) -> int:
        return self._settings.max_megabytes * MEGABYTE

    def _cache(self, shelf: Shelf, key: str, value: bytes, expires: float, private: bool) -> None:
        self._hold(shelf, key, value, expires)

    def _as_value(self, entry: StoreEntry) -> tuple[bytes, float]:
        """With the time at which it expires."""
        seconds = entry.shelf.lives * self._settings.max_days * 24 * 3600
        return self._hide(entry.text).encode(errors="replace"), self._clock() + seconds

    def _held(self, shelf: Shelf, key: str) -> _Held | None:
        return self._shelves[shelf].get(key) if shelf in self._shelves else None

    def _hold(self, shelf: Shelf, key: str, value: bytes, expires: float) -> None:
        if shelf not in self._shelves:
            room = min(shelf.max_bytes, self._max_bytes // _SHELVES)
            self._shelves[shelf] = TLRUCache(room, lambda _, held, __: held.expires, self._clock, _size)
        cache, held = self._shelves[shelf], _Held(value, expires)
        cache.pop(key, None)
        if _size(held) <= cache.maxsize:
            cache[key] = held


def _size(held: _Held) -> int:
    return ENTRY_BYTES + len(held.value)
