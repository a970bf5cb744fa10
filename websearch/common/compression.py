"""Undoing a `Content-Encoding`, within a bound on what comes out."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import brotli
import zstandard

from websearch.common.text import one_line

# A bomb expands more than this many times, to more than this many times the limit.
_BOMB_RATIO, _BOMB_SIZES = 100, 4


class CompressionError(Exception):
    """The text completes a sentence that starts with what was read, such as "the reply"."""


class UnknownEncodingError(CompressionError):
    pass


class ExpansionError(CompressionError):
    pass


class _Brotli:
    """A brotli decompressor with the interface of zlib's and zstandard's."""

    unused_data = b""

    def __init__(self) -> None:
        self._state = brotli.Decompressor()
        self.decompress = self._state.process

    @property
    def eof(self) -> bool:
        return bool(self._state.is_finished())


class _Format(NamedTuple):
    new_member: Callable[[], Any]
    step: int  # Not every library can bound its output, so it gets only this many bytes at a time.
    member_starts: bytes = b""  # First bytes of a further member. Browsers ignore anything else after the last.


_GZIP = _Format(partial(zlib.decompressobj, zlib.MAX_WBITS | 32), 1024, b"\x1f")
_FORMATS = {
    "gzip": _GZIP,
    "x-gzip": _GZIP,
    "deflate": _GZIP,
    "br": _Format(_Brotli, 16),
    "zstd": _Format(lambda: zstandard.ZstdDecompressor().decompressobj(), 64, bytes([0x28, *range(0x50, 0x60)])),
}


class Decompressor:
    """Takes a body cut anywhere. It and its methods raise CompressionError."""

    def __init__(self, encoding: str, max_bytes: int) -> None:
        """`max_bytes` bounds what one piece may become."""
        name = encoding.strip().lower()
        self.is_plain = name in ("", "identity")
        if not self.is_plain and name not in _FORMATS:
            raise UnknownEncodingError(f"has an unknown encoding, {one_line(encoding, 40)}")
        self._format, self._max_bytes = _FORMATS.get(name, _GZIP), max_bytes
        self._member: Any = None
        self._past_the_end = False

    def feed(self, data: bytes) -> bytes:
        if self.is_plain:
            return data
        decoded = bytearray()
        for _, piece in self._pieces(data):
            decoded += piece
            if len(decoded) > self._max_bytes:
                raise self._too_large()
        return bytes(decoded)

    def whole(self, body: bytes) -> bytes:
        decoded = self.feed(body)
        self._check_end()
        return decoded

    def start(self, body: bytes, is_whole: bool) -> bytes:
        """Return the start of a body. It stops soon after `max_bytes`, so a longer result means that there is more.

        A body that is made to expand, as no real document does, raises ExpansionError all the same.
        """
        if self.is_plain:
            return body
        decoded = bytearray()
        for end, piece in self._pieces(body):
            decoded += piece
            if len(decoded) > self._max_bytes:
                ratio = len(decoded) / end
                if ratio > _BOMB_RATIO and ratio * len(body) > _BOMB_SIZES * self._max_bytes:
                    raise self._too_large()
                return bytes(decoded)
        if is_whole:
            self._check_end()
        return bytes(decoded)

    def _pieces(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Yield how much of `data` has been read, and what the last step of that became."""
        for start in range(0, len(data), self._format.step):
            step = data[start : start + self._format.step]
            try:
                yield start + len(step), self._decode(step)
            except (zlib.error, brotli.error, zstandard.ZstdError) as error:
                raise CompressionError(f"could not be decompressed ({error})") from error

    def _check_end(self) -> None:
        if self._member and not self._member.eof:
            raise CompressionError("ends in the middle of its compressed data")

    def _too_large(self) -> ExpansionError:
        return ExpansionError(f"decompresses to over {self._max_bytes / 2**20:.3g} MB")

    def _decode(self, data: bytes) -> bytes:
        decoded = b""
        while data and not self._past_the_end:
            if self._member is None or (self._member.eof and data[0] in self._format.member_starts):
                self._member = self._format.new_member()
            elif self._member.eof:
                self._past_the_end = True
                break
            decoded += self._member.decompress(data)
            data = self._member.unused_data
        return decoded
