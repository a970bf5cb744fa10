"""The proxy's store: memory, in front of the database that the settings name. It serves on while that fails."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial

from websearch.config.store_url import Address, ValkeyAddress
from websearch.store import KEPT_SHELVES, FoundTexts, Shelf, StoreEntry
from websearch.store.connect import connect
from websearch.store.database import PATIENCE_SECONDS, ROW_BYTES, Database, Row
from websearch.store.files import StoreFiles
from websearch.store.memory import HeldValue, MemoryStore
from websearch.store.thread import DatabaseThread

_CACHE_SECONDS = 0.5
_TEXT_SECONDS = 3 * PATIENCE_SECONDS  # Enough to find a connection dead, and to ask again on a new one.
_ERASURE_POLL_SECONDS = 1
_WRITE_BEHIND_SECONDS = 0.02  # Whoever caches a value is about to answer with it, and writing would hold that up.
_LARGEST_VALUE = 4_000_000  # Deleting a value takes as much free space as it has bytes.
_RENEWED_AT_ONCE = 25


class TieredStore(MemoryStore):
    def __init__(self, clock: Callable[[], float] | None = None, uptime: Callable[[], float] | None = None) -> None:
        super().__init__(clock, uptime)
        self._address: Address = "memory"
        # Apart, so that no read queues behind a write that waits for a lock.
        self._reader: DatabaseThread | None = None
        self._writer: DatabaseThread | None = None
        self._tidying: Future[None] | None = None
        self._unwritten: list[Row] = []  # Cached in memory, and soon in the database.
        self._caches_are_stale = False  # Those in the database, since the clock has gone back.
        self._files = StoreFiles()
        self._files.resume(self._clock)
        self._local_erasure = self._files.last_erasure()
        self._shared_erasure: bytes | None = None  # None until the database has been asked.
        self._was_erased_elsewhere = False
        self._next_erasure_poll = 0.0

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
        """The first failure of the database that is in use, worded for the user."""
        return next(
            (thread.first_failure for thread in (self._writer, self._reader) if thread and thread.first_failure), ""
        )

    def tidy(self) -> None:
        """In the background, delete what has expired and write what could not be. A failure is so reported early."""
        self._catch_up()
        self._queue_tidying(self._writer)

    def settle(self) -> None:
        """Before the process ends, try once more to write the texts that could not be written."""
        self._write_behind()
        if self._writer:
            self._writer.settle()

    def close(self) -> None:
        self._write_behind()
        for thread in filter(None, (self._reader, self._writer)):
            thread.close()
        self._address, self._reader, self._writer = "memory", None, None
        self._tidying, self._shared_erasure, self._caches_are_stale = None, None, False

    async def get(self, shelf: Shelf, key: str) -> bytes | None:
        await self._poll_shared_erasure()
        value = await super().get(shelf, key)
        if value is not None or not self._reader or self._caches_are_stale:
            return value
        # It is not copied to memory, where it would outlive the time to live that Valkey keeps.
        now = self._clock.latest()
        rows = await self._reader.ask(lambda database: database.read(shelf.name, [key], now), _CACHE_SECONDS)
        return rows[0].value if rows else None

    async def get_texts(self, shelf: Shelf, keys: Iterable[str], fresh: bool = False) -> FoundTexts:
        await self._poll_shared_erasure()
        self._catch_up()
        wanted = list(dict.fromkeys(keys))
        found = self._held_among(shelf, wanted)
        asked = [key for key in wanted if fresh or key not in found]
        reader, now, rows = self._reader, self._clock.earliest(), None
        if reader and asked:
            rows = await reader.ask(lambda database: database.read(shelf.name, asked, now), _TEXT_SECONDS, urgent=True)
        for row in rows or ():
            held = self._held(shelf, row.key)
            # What is in memory is the newer if it could not be written.
            found[row.key] = held if held and held.expires > row.expires else HeldValue(row.value, row.expires)
            self._hold(shelf, row.key, *found[row.key])
        texts = FoundTexts({key: held.value.decode(errors="replace") for key, held in found.items()})
        if reader and asked and rows is None:
            texts.failure = reader.outage if len(found) < len(wanted) else ""
        else:
            self._renew(shelf, found)
        return texts

    async def put_texts(self, texts: Iterable[StoreEntry]) -> None:
        await self._poll_shared_erasure()
        self._catch_up()
        rows = []
        for entry in texts:
            value, expires = self._as_value(entry)
            self._hold(entry.shelf, entry.key, value, expires)
            rows.append(Row(entry.shelf.name, entry.key, value, expires))
        if self._writer:
            await self._writer.ask(self._writing(rows), PATIENCE_SECONDS, _size(rows))
            self._queue_tidying(self._writer)

    def archive(self, texts: Iterable[StoreEntry]) -> None:
        """Write texts that only other processes read. Nobody waits for them."""
        if not self._writer:
            return
        self._catch_up()
        rows = [Row(each.shelf.name, each.key, *self._as_value(each)) for each in texts]
        if rows:
            self._writer.send(self._writing(rows), _size(rows))
            self._queue_tidying(self._writer)

    def _catch_up(self) -> None:
        super()._catch_up()
        erasure = self._files.last_erasure()
        erased_here = erasure is not None and erasure != self._local_erasure
        if erased_here and self._writer:
            self._writer.drop_pending()
        if erased_here or self._was_erased_elsewhere:
            self._shelves, self._unwritten, self._was_erased_elsewhere = {}, [], False
        self._local_erasure = erasure

    async def _poll_shared_erasure(self) -> None:
        """Learn whether someone on another machine has erased the database."""
        if self._reader and isinstance(self._address, ValkeyAddress) and time.monotonic() >= self._next_erasure_poll:
            self._next_erasure_poll = time.monotonic() + _ERASURE_POLL_SECONDS
            await self._reader.ask(self._note_shared_erasure, _CACHE_SECONDS)

    def _note_shared_erasure(self, database: Database) -> None:
        """Check for another machine's erasure. This runs on a database's thread, so `_catch_up` acts on it."""
        erasure = database.last_erasure()
        if erasure and self._shared_erasure not in (None, erasure):
            self._was_erased_elsewhere = True
        self._shared_erasure = erasure

    def _drop_caches(self) -> None:
        def drop(database: Database) -> None:
            database.clear(spared=KEPT_SHELVES)
            self._caches_are_stale = False

        super()._drop_caches()
        self._unwritten = []
        if self._writer:
            self._caches_are_stale = True
            self._writer.send(drop, ROW_BYTES)

    def _cache(self, shelf: Shelf, key: str, value: bytes, expires: float, private: bool) -> None:
        self._hold(shelf, key, value, expires)
        if self._writer and not private:
            if not self._unwritten:  # Otherwise a write is due already.
                asyncio.get_running_loop().call_later(_WRITE_BEHIND_SECONDS, self._write_behind)
            self._unwritten.append(Row(shelf.name, key, value, expires))

    def _write_behind(self) -> None:
        self._catch_up()
        rows, self._unwritten = self._unwritten, []
        if self._writer and rows:
            self._writer.send(self._writing(rows))
            self._queue_tidying(self._writer)

    def _renew(self, shelf: Shelf, found: dict[str, HeldValue]) -> dict[str, HeldValue]:
        def write_again(rows: Sequence[Row], database: Database) -> None:
            self._note_shared_erasure(database)
            if erasures != (self._files.last_erasure(), self._shared_erasure):
                return  # These texts have been erased meanwhile.
            # Another process may have replaced a text, and the database may have dropped one to make room.
            stored = {row.key: row.value for row in database.read(shelf.name, [row.key for row in rows], 0)}
            self._writing([row._replace(value=stored.get(row.key, row.value)) for row in rows])(database)

        renewed, erasures = super()._renew(shelf, found), (self._local_erasure, self._shared_erasure or b"")
        if self._writer:
            rows = [Row(shelf.name, key, *held) for key, held in renewed.items()]
            for start in range(0, len(rows), _RENEWED_AT_ONCE):
                self._writer.send(partial(write_again, rows[start : start + _RENEWED_AT_ONCE]))
        return renewed

    def _writing(self, rows: Sequence[Row]) -> Callable[[Database], None]:
        largest = min(self._max_bytes // 4, _LARGEST_VALUE)  # A larger one would displace too much.
        fitting = [row for row in rows if len(row.value) <= largest]
        return lambda database: database.write(fitting, self._clock.latest())

    def _queue_tidying(self, writer: DatabaseThread | None) -> None:
        """Much tidying is done in several turns of the thread, so that writes get theirs in between."""

        def tidy(database: Database) -> None:
            self._files.save(self._clock)
            self._note_shared_erasure(database)
            if database.tidy(self._clock.earliest(), self._max_bytes):
                self._queue_tidying(writer)

        queued = self._tidying
        if writer and (not queued or queued.running() or queued.done()):
            self._tidying = writer.send(tidy)


def _size(rows: Sequence[Row]) -> int:
    return sum(ROW_BYTES + len(row.value) for row in rows)
