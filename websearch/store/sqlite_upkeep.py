"""Deleting from SQLite in small steps.

Each deleted page is overwritten, by way of the write-ahead log. So one large deletion needs as much free space as it
will free, and on a nearly full disk it can never finish. A step deletes about a megabyte, and then empties the log.
"""

import shutil
import sqlite3
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from websearch.store.database import PATIENCE_SECONDS, ROW_BYTES, TRIMMED_TO, StoreError

_STEP_BYTES = 1_000_000
_STEP_ROWS = 200
_PAGE_BYTES = 4096  # Each row, however small, also changes a page of an index.
_PAUSE_SECONDS = 0.005  # Between steps, so that other processes get the lock.
_TIDY_SECONDS = 0.2


class StoreLockedError(StoreError):
    def __init__(self) -> None:
        super().__init__("another process keeps it locked")


class _RowPlace(NamedTuple):
    rowid: int
    expires: float  # A rowid is used again, so this tells whether it is still the same row.
    size: int


class Upkeep:
    """The deletions of one connection."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db, self._folder = db, folder
        self._surplus: list[_RowPlace] = []  # What a store that is too large will drop, in order.

    def tidy(self, now: float, max_bytes: int) -> bool:
        """Delete for a moment what has expired, and then what is too much. Return whether more is left to do."""
        deadline = time.monotonic() + _TIDY_SECONDS
        while time.monotonic() < deadline:
            expired = self._rows("WHERE expires <= ? ORDER BY expires", [now])
            if expired:
                self._delete_some(expired)
                continue
            used = self._used_bytes()
            if used <= TRIMMED_TO * max_bytes:  # Another process may have seen to it.
                self._surplus = []
            elif used > max_bytes and not self._surplus:
                self._surplus = self._all_but(TRIMMED_TO * max_bytes / used)
            if not self._surplus:
                return False
            del self._surplus[: self._delete_some(self._surplus[:_STEP_ROWS])]
        return True

    def clear(self, spared: Sequence[str]) -> None:
        # The last rows go first, since no others need to be moved into their place.
        while rows := self._rows(f"WHERE +shelf NOT IN ({placeholders(spared)}) ORDER BY rowid DESC", spared):
            self._delete_some(rows)
        if not spared:
            self._db.execute("VACUUM")  # The few pages that remain may hold scraps of former rows.
        self._empty_log()

    def _rows(self, condition: str, values: Sequence[object]) -> list[_RowPlace]:
        query = f"SELECT rowid, expires, size FROM entries {condition} LIMIT {_STEP_ROWS}"
        return [_RowPlace(*row) for row in self._db.execute(query, values)]

    def _delete_some(self, rows: Iterable[_RowPlace]) -> int:
        """Delete as many of the first rows as make one step, and return their number."""
        self._empty_log()
        room = min(_STEP_BYTES, shutil.disk_usage(self._folder).free // 4)
        step: list[_RowPlace] = []
        for row in rows:
            room -= row.size + _PAGE_BYTES
            if room < 0 and step:
                break
            step.append(row)
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("DELETE FROM entries WHERE rowid = ? AND expires = ?", [row[:2] for row in step])
        self._empty_log()
        time.sleep(_PAUSE_SECONDS)
        return len(step)

    def _empty_log(self) -> None:
        """Move the log into the file, which then shrinks. Until then the deleted rows are on the disk."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        # SQLite does not wait for another process that is doing the same.
        while self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise StoreLockedError
            time.sleep(_PAUSE_SECONDS)

    def _used_bytes(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _all_but(self, share: float) -> list[_RowPlace]:
        """Return the rows to drop so that this share remains: again and again, the oldest of the largest shelf."""
        shelves: dict[str, list[_RowPlace]] = {}
        for shelf, *row in self._db.execute("SELECT shelf, rowid, expires, size FROM entries ORDER BY expires DESC"):
            shelves.setdefault(shelf, []).append(_RowPlace(*row))
        sizes = {shelf: sum(row.size + ROW_BYTES for row in rows) for shelf, rows in shelves.items()}
        room, dropped = share * sum(sizes.values()), []
        while sum(sizes.values()) > room:
            largest = max(sizes, key=sizes.__getitem__)
            dropped.append(shelves[largest].pop())
            sizes[largest] -= dropped[-1].size + ROW_BYTES
        return dropped


def placeholders(values: Sequence[str]) -> str:
    return ",".join("?" * len(values))
