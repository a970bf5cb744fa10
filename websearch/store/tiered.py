"""The proxy's store: memory, in front of the database that the settings name. It serves on while that fails."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from websearch.config.store_url import Address
from websearch.store import FoundTexts, Shelf, StoreEntry
from websearch.store.connect import connect
from websearch.store.database import PATIENCE_SECONDS, ROW_BYTES, Database, Row
from websearch.store.memory import MemoryStore
from websearch.store.thread import DatabaseThread

_CACHE_SECONDS = 0.5


class TieredStore(MemoryStore):
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        super().__init__(clock)
        self._address: Address = "memory"
        # Apart, so that no read queues behind a write that waits for a lock.
        self._reader: DatabaseThread | None = None
        self._writer: DatabaseThread | None = None

    def use_database(self, address: Address) -> None:
        """Switch to the database at `address`. What is in memory stays."""
        if address != self._address:
            self.close()
            self._address = address
            if address != "memory":
                self._reader, self._writer = (
                    DatabaseThread(verb, partial(connect, address)) for verb in ("read", "write to")
                )

    @property
    def first_failure(self) -> str:
        """Of the database that is in use, worded for the user."""
        return next(
            (thread.first_failure for thread in (self._writer, self._reader) if thread and thread.first_failure), ""
        )

    def tidy(self) -> None:
        """In the background, deletes what has expired and writes what could not be. A failure is so reported early."""
        if self._writer:
            self._writer.send(self._writing([]))

    def settle(self) -> None:
        """Before the process ends: a last try at the texts that could not be written."""
        if self._writer:
            self._writer.settle()

    def close(self) -> None:
        for thread in filter(None, (self._reader, self._writer)):
            thread.close()
        self._address, self._reader, self._writer = "memory", None, None

    async def get(self, shelf: Shelf, key: str) -> bytes | None:
        if held := self._held(shelf, key):
            return held.value
        return (await self._read(shelf, [key], _CACHE_SECONDS)).get(key)

    async def get_texts(self, shelf: Shelf, keys: Iterable[str], fresh: bool = False) -> FoundTexts:
        wanted = list(dict.fromkeys(keys))
        texts = await super().get_texts(shelf, wanted)
        read = await self._read(shelf, [key for key in wanted if fresh or key not in texts], PATIENCE_SECONDS)
        texts.update({key: value.decode(errors="replace") for key, value in read.items()})
        return texts

    async def put_texts(self, texts: Iterable[StoreEntry]) -> None:
        rows = []
        for entry in texts:
            value, expires = self._as_value(entry)
            self._hold(entry.shelf, entry.key, value, expires)
            rows.append(Row(entry.shelf.name, entry.key, value, expires))
        if self._writer:
            await self._writer.ask(self._writing(rows), PATIENCE_SECONDS, _size(rows))

    def archive(self, texts: Iterable[StoreEntry]) -> None:
        """For texts that only other processes read. Nobody waits for them."""
        if self._writer and (rows := [Row(each.shelf.name, each.key, *self._as_value(each)) for each in texts]):
            self._writer.send(self._writing(rows), _size(rows))

    def _cache(self, shelf: Shelf, key: str, value: bytes, expires: float, private: bool) -> None:
        self._hold(shelf, key, value, expires)
        if self._writer and not private:
            self._writer.send(self._writing([Row(shelf.name, key, value, expires)]))

    async def _read(self, shelf: Shelf, keys: Sequence[str], seconds: float) -> dict[str, bytes]:
        if not (self._reader and keys):
            return {}
        rows = await self._reader.ask(lambda database: database.read(shelf.name, keys, self._clock()), seconds) or []
        values = {}
        for row in rows:
            held = self._held(shelf, row.key)
            # What is in memory is the newer if it could not be written.
            newer = held if held and held.expires > row.expires else row
            self._hold(shelf, row.key, newer.value, newer.expires)
            values[row.key] = newer.value
        return values

    def _writing(self, rows: Sequence[Row]) -> Callable[[Database], None]:
        max_bytes = self._max_bytes
        fitting = [row for row in rows if len(row.value) <= max_bytes // 4]  # A larger one would displace too much.
        return lambda database: database.write(fitting, self._clock(), max_bytes)


def _size(rows: Sequence[Row]) -> int:
    return sum(ROW_BYTES + len(row.value) for row in rows)
