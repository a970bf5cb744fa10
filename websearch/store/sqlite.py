"""The database in the user's state folder, which runs that are open at once share."""

import shutil
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from websearch.common.paths import state_folder, state_path
from websearch.store.database import PATIENCE_SECONDS, VERSION, Database, Row, StoreError, StoreLostError
from websearch.store.files import DATABASE
from websearch.store.sqlite_upkeep import StoreLockedError, Upkeep, placeholders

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
    def __init__(self, only_reads: bool = False) -> None:
        self._only_reads = only_reads
        self.name = "SQLite in the state folder"
        self._path = Path()
        self._connection: sqlite3.Connection | None = None
        self._upkeep: Upkeep | None = None
        self._inode: int | None = None

    def _read(self, shelf: str, keys: Sequence[str]) -> Mapping[str, bytes]:
        found: dict[str, bytes] = {}
        with self._connected() as db:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                marks = placeholders(some)
                query = f"SELECT key, CAST(value AS BLOB) FROM entries WHERE shelf = ? AND key IN ({marks})"
                found.update(db.execute(query, (shelf, *some)))
        return found

    def write(self, rows: Sequence[Row], now: float) -> None:
        values = [(row.shelf, row.key, row.expires, len(row.value), row.sealed()) for row in rows]
        with self._connected() as db, db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("REPLACE INTO entries (shelf, key, expires, size, value) VALUES (?, ?, ?, ?, ?)", values)

    def tidy(self, now: float, max_bytes: int) -> bool:
        with self._connected() as db:
            self._upkeep = self._upkeep or Upkeep(db, self._path.parent)
            return self._upkeep.tidy(now, max_bytes)

    def keys(self, shelf: str) -> list[str]:
        with self._connected() as db:
            return [str(key) for (key,) in db.execute("SELECT key FROM entries WHERE shelf = ?", (shelf,))]

    def clear(self, spared: Sequence[str]) -> None:
        with self._connected() as db:
            Upkeep(db, self._path.parent).clear(spared)

    def erase(self) -> None:
        """Rows are deleted in place if that can be done, since running proxies would keep deleted files open."""
        suffixes = [".damaged"]
        try:
            self.clear(spared=[])
        except StoreError as error:
            if isinstance(error, StoreLockedError) or not self._path.name:
                raise
            self.close()
            suffixes += ["-wal", "-shm", ""]  # It is damaged or in a later format, or its disk has no room at all.
        try:
            for file in filter(Path.exists, map(self._beside, suffixes)):
                file.unlink()
        except OSError as error:
            raise StoreError(str(error)) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._upkeep = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._connection or self._inode != self._inode_now():  # It may have been deleted or replaced.
                self.close()
                self._connection = self._connect()
            yield self._connection
        except (OSError, RuntimeError) as error:  # The last is for a home folder that cannot be found.
            kind = StoreError if self._has_content() else StoreLostError
            raise kind(str(error)) from None
        except sqlite3.Error as error:
            if _code(error) in _BUSY:
                raise StoreLockedError from None
            self.close()
            if _code(error) in _DAMAGED:
                raise StoreLostError(self._set_aside()) from None
            kind = StoreError if self._has_content() else StoreLostError
            raise kind(self._cause(error)) from None

    def _has_content(self) -> bool:
        try:
            return self._path.is_file() and self._path.stat().st_size > 0
        except OSError:
            return False

    def _cause(self, error: sqlite3.Error) -> str:
        with suppress(OSError):
            if shutil.disk_usage(self._path.parent).free < _LEAST_ROOM:
                return "its disk is full"
        return str(error)

    def _connect(self) -> sqlite3.Connection:
        self._path = state_path("store") / DATABASE
        self.name = f"SQLite at {self._path}"
        self._inode = self._inode_now()
        if not self._only_reads:
            return self._connect_to_write()
        if not self._has_content():
            return _prepared(sqlite3.connect(":memory:", isolation_level=None))
        try:
            return self._connect_to_write()
        except (OSError, sqlite3.OperationalError) as error:
            if _code(error) in _BUSY:
                raise
        return self._connect_without_writing()

    def _connect_to_write(self) -> sqlite3.Connection:
        folder = state_folder("store")
        with suppress(OSError):  # A folder restored from a backup may be open to others. A volume's may not be ours.
            folder.chmod(0o700)
        with _creating, suppress(FileExistsError):
            self._path.touch(mode=0o600, exist_ok=False)  # SQLite gives its other files the same mode.
        self._inode = self._inode_now()
        return _prepared(sqlite3.connect(self._path, timeout=PATIENCE_SECONDS, isolation_level=None))

    def _connect_without_writing(self) -> sqlite3.Connection:
        """Open it on a disk that is read-only or full, where SQLite cannot make the files that readers share."""
        without_locks = "win32-none" if sys.platform == "win32" else "unix-none"
        options = f"mode=ro&vfs={without_locks}" if self._beside("-wal").exists() else "immutable=1"
        db = sqlite3.connect(f"{self._path.as_uri()}?{options}", uri=True, isolation_level=None)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # The log's index is then kept in memory.
        return _prepared(db)

    def _inode_now(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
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


def _prepared(db: sqlite3.Connection) -> sqlite3.Connection:
    try:
        _prepare(db)
    except BaseException:
        db.close()
        raise
    return db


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
        raise StoreLostError(f"it has format {version}, and this release reads format {VERSION}: upgrade, or delete it")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
