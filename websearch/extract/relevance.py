"""Deciding which parts of a document to read first, when there is no time for all of them.

This looks at raw source and must cost next to nothing. The ranking of passages comes later.
"""

import math
import re
from collections.abc import Sequence

_MAX_TERMS = 24
_STEM_LETTERS = 6
_UNSPACED = "\u0e01-\u0e5b\u3040-\ud7af"  # Scripts whose words are not set apart, and are matched in pairs.
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{2,}}")
_PAIR = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_COMPOUND = re.compile(r"\w+(?:[-._]\w+)+")


def reading_order(parts: Sequence[str], query: str) -> list[int]:
    """Return the parts' indexes: the first part, then those with the query's rarest words, then the rest in order."""
    query = query.lower()
    stems = [word.removesuffix("s")[:_STEM_LETTERS] for word in _WORD.findall(query)]
    terms = list(dict.fromkeys([*_COMPOUND.findall(query), *stems, *_PAIR.findall(query)]))[:_MAX_TERMS]
    lowered = [part.lower() for part in parts] if terms else []
    scores = [0.0] * len(parts)
    for term in terms:
        counts = [part.count(term) for part in lowered]
        rarity = math.log((len(parts) + 1) / (sum(map(bool, counts)) + 0.5))
        for index, count in enumerate(counts):
            scores[index] += rarity * count / (count + 1)
    return sorted(range(len(parts)), key=lambda index: (index > 0, -scores[index]))
