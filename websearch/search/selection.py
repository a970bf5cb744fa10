"""The order in which providers are asked. The split is opencode's, so a session gets the same provider in both."""

import struct
from collections.abc import Sequence

from websearch.search.provider import Provider

# A first message may be a whole file, and the checksum runs on the event loop. Clients put the
# same preamble before every first message, so it is the end that tells conversations apart.
_KEY_CHARS = 4000
_PUNCTUATION_ORDER = " _-,;:!?.'\"()[]{}@*/"


def checksum(key: str) -> int:
    """32-bit FNV-1a over UTF-16 code units."""
    if not key:
        return 0
    value = 2166136261
    for (unit,) in struct.iter_unpack("<H", key.encode("utf-16-le", "surrogatepass")):
        value = (value ^ unit) * 16777619 & 0xFFFFFFFF
    return value


def locale_order(id: str) -> tuple[list[int], str]:
    """Sorts ASCII as JavaScript's `localeCompare` does: punctuation, digits, letters, and only then case."""
    ranks = [_PUNCTUATION_ORDER.index(char) if char in _PUNCTUATION_ORDER else ord(char) for char in id.lower()]
    return ranks, id.swapcase()


def ordered(providers: Sequence[Provider], pinned: str | None, key: str) -> list[Provider]:
    """The chosen provider, then the others by falling weight."""
    if len(providers) < 2:
        return list(providers)
    first = pinned or _split(providers, key)
    return sorted(providers, key=lambda provider: (provider.id != first, -provider.weight))


def _split(providers: Sequence[Provider], key: str) -> str:
    point = checksum(key[-_KEY_CHARS:]) % sum(provider.weight for provider in providers)
    for provider in sorted(providers, key=lambda provider: locale_order(provider.id)):
        point -= provider.weight
        if point < 0:
            break
    return provider.id
