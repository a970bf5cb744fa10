"""The database in the user's state folder, which runs that are open at once share."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from websearch.common.paths import state_folder
from websearch.store.database import PATIENCE_SECONDS, ROW_BYTES, TRIMMED_TO, VERSION, Database, Row, StoreError

_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (
        shelf TEXT NOT NULL, key TEXT NOT NULL, expires REAL NOT NULL, size INTEGER NOT NULL, value BLOB NOT NULL,
        UNIQUE (shelf, key)
    );
    CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires, shelf, size);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_OPTIONS = "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 1000000"
_KEYS_AT_ONCE = 500
_LEAST_ROOM = 32_768  # Bytes for the log's index. SQLite calls their lack an I/O error.
_BUSY, _DAMAGED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED), (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# Closing any descriptor of a file drops all of the process's locks on it, so none connects while another creates it.
_creating = threading.Lock()


class Sqlite(Database):
    def __init__(self) -> None:
        self.name = "SQLite in the state folder"
        self._path = Path()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    def _read(self, shelf: str, keys: Sequence[str]) -> Mapping[str, bytes]:
        found: dict[str, bytes] = {}
        with self._connected() as db:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                query = f"SELECT key, CAST(value AS BLOB) FROM entries WHERE shelf = ? AND key IN ({_marks(some)})"
                found.update(db.execute(query, (shelf, *some)))
        return found

    def write(self, rows: Sequence[Row], now: float, max_bytes: int) -> None:
        values = [(row.shelf, row.key, row.expires, len(row.value), row.sealed()) for row in rows]
        with self._connected() as db, db:
            db.execute("BEGIN IMMEDIATE")
            db.execute("DELETE FROM entries WHERE expires <= ?", (now,))
            db.executemany("REPLACE INTO entries (shelf, key, expires, size, value) VALUES (?, ?, ?, ?, ?)", values)
            if (used := _used_bytes(db)) > max_bytes:
                _trim(db, TRIMMED_TO * max_bytes / used)

    def keys(self, shelf: str) -> list[str]:
        with self._connected() as db:
            return [str(key) for (key,) in db.execute("SELECT key FROM entries WHERE shelf = ?", (shelf,))]

    def clear(self, spared: Sequence[str]) -> None:
        with self._connected() as db:
            db.execute(f"DELETE FROM entries WHERE shelf NOT IN ({_marks(spared)})", spared)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log still holds what was deleted.
            self._beside(".damaged").unlink(missing_ok=True)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._connection or self._inode != self._inode_now():  # It may have been deleted or replaced.
                self.close()
                self._connection = self._connect()
            yield self._connection
        except (OSError, RuntimeError) as error:  # The last is for a home folder that cannot be found.
            raise StoreError(str(error)) from None
        except sqlite3.Error as error:
            if _code(error) in _BUSY:
                raise StoreError("another process keeps it locked") from None
            self.close()
            raise StoreError(self._set_aside() if _code(error) in _DAMAGED else self._cause(error)) from None

    def _cause(self, error: sqlite3.Error) -> str:
        with suppress(OSError):
            if shutil.disk_usage(self._path.parent).free < _LEAST_ROOM:
                return "its disk is full"
        return str(error)

    def _connect(self) -> sqlite3.Connection:
        self._path = state_folder("store") / "store.sqlite"
        self.name = f"SQLite at {self._path}"
        with suppress(OSError):  # A folder restored from a backup may be open to others. A volume's may not be ours.
            self._path.parent.chmod(0o700)
        with _creating, suppress(FileExistsError):
            self._path.touch(mode=0o600, exist_ok=False)  # SQLite gives its other files the same mode.
        self._inode = self._inode_now()
        db = sqlite3.connect(self._path, timeout=PATIENCE_SECONDS, isolation_level=None)
        try:
            _prepare(db)
        except BaseException:
            db.close()
            raise
        return db

    def _inode_now(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            return None

    def _set_aside(self) -> str:
        aside = self._beside(".damaged")
        try:
            with _creating:
                if self._inode == self._inode_now():  # Otherwise another connection has seen to it.
                    for suffix in ("-wal", "-shm"):
                        self._beside(suffix).unlink(missing_ok=True)
                    self._path.replace(aside)
        except OSError as error:
            return f"it is damaged, and cannot be moved aside ({error.strerror}): delete it"
        return f"it was damaged, so it is now {aside.name} and a new one begins"

    def _beside(self, suffix: str) -> Path:
        return self._path.with_name(self._path.name + suffix)


def _prepare(db: sqlite3.Connection) -> None:
    db.executescript(_OPTIONS)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (version := db.execute("PRAGMA user_version").fetchone()[0]):
        try:
            db.executescript(_SCHEMA)
        except sqlite3.Error as error:  # A change of journal mode does not wait for a lock by itself.
            if _code(error) not in _BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    if version != VERSION:
        raise StoreError(f"it has format {version}, and this release reads format {VERSION}: upgrade, or delete it")


def _used_bytes(db: sqlite3.Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _trim(db: sqlite3.Connection, share: float) -> None:
    """To that share of what it holds."""
    shelves: dict[str, list[tuple[int, int]]] = {}
    for shelf, rowid, size in db.execute("SELECT shelf, rowid, size FROM entries ORDER BY expires DESC"):
        shelves.setdefault(shelf, []).append((rowid, size + ROW_BYTES))
    sizes = {shelf: sum(size for _, size in rows) for shelf, rows in shelves.items()}
    room = share * sum(sizes.values())
    while sum(sizes.values()) > room:
        largest = max(sizes, key=sizes.__getitem__)
        rowid, size = shelves[largest].pop()
        sizes[largest] -= size
        db.execute("DELETE FROM entries WHERE rowid = ?", (rowid,))


def _marks(values: Sequence[str]) -> str:
    return ",".join("?" * len(values))


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
