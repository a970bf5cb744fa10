"""The store in this process's memory."""

from __future__ import annotations  # TLRUCache takes parameters only in its stubs.

from collections.abc import Callable, Iterable
from typing import NamedTuple

from cachetools import TLRUCache

from websearch.config import StoreSettings
from websearch.store import KEPT_SHELVES, MEGABYTE, FoundTexts, Shelf, StoreEntry
from websearch.store.clock import Clock

ENTRY_BYTES = 400  # What the key and the bookkeeping take.
_SHELVES = 4  # Searches, pages, kept results and links.
_RENEW_SECONDS = 3600  # A text that is read on every request is written again only this often.


class HeldValue(NamedTuple):
    value: bytes
    expires: float


class MemoryStore:
    def __init__(self, clock: Callable[[], float] | None = None, uptime: Callable[[], float] | None = None) -> None:
        """`clock` replaces the system's clock, and the machine's uptime too unless `uptime` is given."""
        self._clock = Clock(clock, uptime or clock) if clock else Clock()
        self._settings = StoreSettings()
        self._hide: Callable[[str], str] = str
        self._shelves: dict[Shelf, TLRUCache[str, HeldValue]] = {}

    def configure(self, settings: StoreSettings, hide: Callable[[str], str] = str) -> None:
        """`hide` masks the keys that the settings hold."""
        self._settings, self._hide = settings, hide
        former, self._shelves = self._shelves, {}
        for shelf, cache in former.items():
            for key in list(cache):
                held = cache.get(key)
                if held:  # It may have expired this instant.
                    self._hold(shelf, key, *held)

    async def get(self, shelf: Shelf, key: str) -> bytes | None:
        self._catch_up()
        held = self._held(shelf, key)
        return held.value if held and held.expires > self._clock.latest() else None

    async def put(
        self,
        shelf: Shelf,
        key: str,
        value: bytes,
        seconds: float,
        private: bool = False,
        hide: Callable[[str], str] = str,
    ) -> None:
        self._catch_up()
        text = value.decode(errors="replace")
        if hide(self._hide(text)) == text:
            self._cache(shelf, key, value, self._clock.latest() + seconds, private)

    async def get_texts(self, shelf: Shelf, keys: Iterable[str], fresh: bool = False) -> FoundTexts:
        self._catch_up()
        found = self._held_among(shelf, keys)
        self._renew(shelf, found)
        return FoundTexts({key: held.value.decode(errors="replace") for key, held in found.items()})

    async def put_texts(self, texts: Iterable[StoreEntry]) -> None:
        self._catch_up()
        for entry in texts:
            self._hold(entry.shelf, entry.key, *self._as_value(entry))

    @property
    def _max_bytes(self) -> int:
        return self._settings.max_megabytes * MEGABYTE

    def _catch_up(self) -> None:
        """Act on what has happened outside this process. Every use of the store begins with it."""
        if self._clock.observe():
            self._drop_caches()

    def _drop_caches(self) -> None:
        self._shelves = {shelf: cache for shelf, cache in self._shelves.items() if shelf.name in KEPT_SHELVES}

    def _cache(self, shelf: Shelf, key: str, value: bytes, expires: float, private: bool) -> None:
        self._hold(shelf, key, value, expires)

    def _lifetime(self, shelf: Shelf) -> float:
        return shelf.lives * self._settings.max_days * 24 * 3600

    def _as_value(self, entry: StoreEntry) -> tuple[bytes, float]:
        """Return the bytes to store, and the time at which they expire."""
        return self._hide(entry.text).encode(errors="replace"), self._clock.latest() + self._lifetime(entry.shelf)

    def _renew(self, shelf: Shelf, found: dict[str, HeldValue]) -> dict[str, HeldValue]:
        """Give the texts a whole lifetime again, unless they got one lately. Return those that were renewed."""
        lifetime = self._lifetime(shelf)
        expires = self._clock.latest() + lifetime
        due = expires - min(_RENEW_SECONDS, lifetime / 10)
        renewed = {key: HeldValue(held.value, expires) for key, held in found.items() if held.expires < due}
        for key, held in renewed.items():
            self._hold(shelf, key, *held)
        return renewed

    def _held(self, shelf: Shelf, key: str) -> HeldValue | None:
        return self._shelves[shelf].get(key) if shelf in self._shelves else None

    def _held_among(self, shelf: Shelf, keys: Iterable[str]) -> dict[str, HeldValue]:
        return {key: held for key in keys if (held := self._held(shelf, key))}

    def _hold(self, shelf: Shelf, key: str, value: bytes, expires: float) -> None:
        if shelf not in self._shelves:
            room = min(shelf.max_bytes, self._max_bytes // _SHELVES)
            self._shelves[shelf] = TLRUCache(room, lambda _, held, __: held.expires, self._clock.earliest, _size)
        cache, held = self._shelves[shelf], HeldValue(value, expires)
        cache.pop(key, None)
        if _size(held) <= cache.maxsize:
            cache[key] = held


def _size(held: HeldValue) -> int:
    return ENTRY_BYTES + len(held.value)
