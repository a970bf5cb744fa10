"""Decoding a compressed body as it arrives."""

import zlib
from collections.abc import Callable

import brotli
import zstandard

Decode = Callable[[bytes], bytes]

ERRORS = (zlib.error, brotli.error, zstandard.ZstdError)
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_DECODERS: dict[str, Callable[[], Decode]] = {
    "": lambda: bytes,
    "identity": lambda: bytes,
    "gzip": lambda: zlib.decompressobj(_ZLIB_OR_GZIP).decompress,
    "deflate": lambda: zlib.decompressobj(_ZLIB_OR_GZIP).decompress,
    "br": lambda: brotli.Decompressor().process,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress,
}


def decoder(encoding: str) -> Decode | None:
    """None for an encoding that we do not know."""
    make = _DECODERS.get(encoding.strip().lower())
    return make() if make else None
