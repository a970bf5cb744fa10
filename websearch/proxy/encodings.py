"""Decoding a compressed body as it arrives."""

import zlib
from collections.abc import Callable
from functools import partial

import brotli
import zstandard

from websearch import limits

Decode = Callable[[bytes], bytes]

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_DECODERS: dict[str, Callable[[], Decode]] = {
    "gzip": lambda: zlib.decompressobj(_ZLIB_OR_GZIP).decompress,
    "deflate": lambda: zlib.decompressobj(_ZLIB_OR_GZIP).decompress,
    "br": lambda: brotli.Decompressor().process,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress,
}
_STEP_BYTES = 64  # Not every library can bound its output, and a few bytes of brotli can be 16 MB.


class DecodeError(Exception):
    pass


def decoder(encoding: str) -> Decode | None:
    """None for an encoding that we do not know, and `bytes` for none at all. It raises DecodeError."""
    encoding = encoding.strip().lower()
    if encoding in ("", "identity"):
        return bytes
    return partial(_decode, _DECODERS[encoding]()) if encoding in _DECODERS else None


def _decode(step: Decode, data: bytes) -> bytes:
    decoded = bytearray()
    for start in range(0, len(data), _STEP_BYTES):
        try:
            decoded += step(data[start : start + _STEP_BYTES])
        except (zlib.error, brotli.error, zstandard.ZstdError) as error:
            raise DecodeError(f"the reply could not be decompressed ({error})") from error
        if len(decoded) > limits.REPLY_BYTES:
            raise DecodeError(f"one piece of the reply decompresses to over {limits.REPLY_BYTES >> 20} MB")
    return bytes(decoded)
