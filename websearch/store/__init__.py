"""What outlives a request: caches, kept results and the history, on named shelves."""

import hashlib
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from websearch.common import limits

MEGABYTE = 1_000_000


class Shelf(NamedTuple):
    """Values of one kind."""

    name: str
    max_bytes: int  # In memory. Past it, the least recently used go.
    lives: int = 1  # Its texts are kept for this many times `store.max_days`.


# What conversations need in order to go on.
RESULTS = Shelf("results", limits.KEPT_BYTES)
LINKS = Shelf("links", limits.KEPT_BYTES // 8, lives=10)
HISTORY = Shelf("history", 0)
KEPT_SHELVES = (RESULTS.name, LINKS.name, HISTORY.name)  # Every other shelf is a cache.


class StoreEntry(NamedTuple):
    shelf: Shelf
    key: str
    text: str


class FoundTexts(dict[str, str]):
    """The texts that were found, by key.

    If `failure` is empty, the store has forgotten the others. Otherwise it is a sentence on why the database could
    not be asked just now, and they may well be there.
    """

    failure = ""


class Store(Protocol):
    """Values by shelf and key. It may forget anything at any time, and it never raises."""

    async def get(self, shelf: Shelf, key: str) -> bytes | None:
        """Read a cached value. A slow database counts as a miss, since that is better than a wait."""

    async def put(
        self,
        shelf: Shelf,
        key: str,
        value: bytes,
        seconds: float,
        private: bool = False,
        hide: Callable[[str], str] = str,
    ) -> None:
        """Cache a value. A `private` one never leaves this process.

        `hide` masks the keys of the request that is being served. Caches serve everyone, so they refuse a value that
        holds one.
        """

    async def get_texts(self, shelf: Shelf, keys: Iterable[str], fresh: bool = False) -> FoundTexts:
        """Read any number of texts in one step. Reading a text renews it, so what is in use is the last to go.

        `fresh` is for texts that another process may have replaced.
        """

    async def put_texts(self, texts: Iterable[StoreEntry]) -> None:
        """Write texts that conversations need. When this returns, other processes can read them."""


def key_of(*facts: object) -> str:
    """The store outlives the settings, so `facts` must hold all that the value depends on, each with a stable repr."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
