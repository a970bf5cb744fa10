"""What SQLite and Valkey have in common, and the stored form of a value, which docs/formats.md specifies."""

import logging
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

logger = logging.getLogger(__name__)

VERSION = 1
PATIENCE_SECONDS = 1.5  # For a lock or a server. A proxy that is ending has little longer for its last write.
TRIMMED_TO = 0.9  # Of the limit, so that a full store is not trimmed at every write.
ROW_BYTES = 250  # What a key and its place in the indexes take.

_CHECKSUM, _HEAD = struct.Struct(">I"), struct.Struct(">Bd")


class StoreError(Exception):
    """Why a database cannot be used just now, without its password."""


class StoreLostError(StoreError):
    """Waiting will not bring the database's values back."""


class Row(NamedTuple):
    shelf: str
    key: str
    value: bytes
    expires: float  # In seconds since 1970.

    def sealed(self) -> bytes:
        body = _HEAD.pack(VERSION, self.expires) + self.value
        return _checksum(self.shelf, self.key, body) + body

    @classmethod
    def unsealed(cls, shelf: str, key: str, data: bytes) -> "Row | None":
        """Read a stored value, or return None if it is damaged or in another format."""
        checksum, body = data[: _CHECKSUM.size], data[_CHECKSUM.size :]
        if len(body) < _HEAD.size or checksum != _checksum(shelf, key, body):
            return None
        version, expires = _HEAD.unpack_from(body)
        return cls(shelf, key, body[_HEAD.size :], expires) if version == VERSION else None


def _checksum(shelf: str, key: str, body: bytes) -> bytes:
    return _CHECKSUM.pack(zlib.crc32(body, zlib.crc32(f"{shelf}:{key}".encode())))


class Database(ABC):
    """One connection, made when it is needed. Its methods block, serve one thread, and raise StoreError."""

    name: str  # For messages.
    _met_damage = False

    def read(self, shelf: str, keys: Sequence[str], now: float) -> list[Row]:
        rows = [Row.unsealed(shelf, key, data) for key, data in self._read(shelf, keys).items()]
        if None in rows and not self._met_damage:
            self._met_damage = True
            logger.warning("websearch: the store (%s) holds a damaged value; such values are passed over", self.name)
        return [row for row in rows if row and row.expires > now]

    @abstractmethod
    def _read(self, shelf: str, keys: Sequence[str]) -> Mapping[str, bytes]: ...

    @abstractmethod
    def write(self, rows: Sequence[Row], now: float) -> None:
        """Write all of the rows, or none."""

    @abstractmethod
    def tidy(self, now: float, max_bytes: int) -> bool:
        """Delete what has expired, and past `max_bytes` the oldest values of the largest shelf.

        It stops after a moment, and returns whether more is left to do.
        """

    @abstractmethod
    def keys(self, shelf: str) -> list[str]: ...

    @abstractmethod
    def clear(self, spared: Sequence[str]) -> None:
        """Empty every shelf but those in `spared`."""

    @abstractmethod
    def erase(self) -> None:
        """Delete every value, and leave no trace of it."""

    def last_erasure(self) -> bytes:
        """Return a value that changes with each `erase`, if proxies on other machines share the database."""
        return b""

    @abstractmethod
    def close(self) -> None: ...
