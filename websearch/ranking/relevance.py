"""Deciding which parts of a document to read first, when there is no time for all of them.

This may look at raw source, and must cost next to nothing. The ranking of passages comes later.
"""

import math
import re
from collections.abc import Sequence

_MAX_TERMS = 24
_BEFORE_ENDS, _END_PARTS = 6, 3
_STEM_LETTERS = 6
_WINDOW_CHARS, _OVERLAP_CHARS = 1200, 200
_SATURATION = 0.3  # Low, so that a word more counts for far more than the same word again.
_UNSPACED = "\u0e01-\u0e5b\u3040-\ud7af"  # Scripts whose words are not set apart, and are matched in pairs.
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{2,}}")
_PAIR = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_COMPOUND = re.compile(r"\w+(?:[-._]\w+)+")


def reading_order(parts: Sequence[str], query: str) -> list[int]:
    """Return the parts' indexes: the first part, then those with the query's rarest words, then the rest in order.

    After the best few come the parts at both ends, since a changelog's newest entry is at one of them.
    """
    scores = relevance(parts, query)
    order = sorted(range(len(parts)), key=lambda index: (index > 0, -scores[index]))
    ends = [*range(len(parts))[:_END_PARTS], *range(len(parts))[-_END_PARTS:]] if _terms(query) else []
    return list(dict.fromkeys([*order[:_BEFORE_ENDS], *ends, *order]))


def _terms(query: str) -> list[str]:
    query = query.lower()
    stems = [word.removesuffix("s")[:_STEM_LETTERS] for word in _WORD.findall(query)]
    return list(dict.fromkeys([*_COMPOUND.findall(query), *stems, *_PAIR.findall(query)]))[:_MAX_TERMS]


def relevance(parts: Sequence[str], query: str) -> list[float]:
    """Give each part the score of its best window, since the words of an answer stand close together."""
    terms = _terms(query)
    if not terms:
        return [0.0] * len(parts)
    owners, windows = [], []
    for index, part in enumerate(parts):
        for start in range(0, len(part), _WINDOW_CHARS - _OVERLAP_CHARS):
            owners.append(index)
            windows.append(part[start : start + _WINDOW_CHARS].lower())
    window_scores = [0.0] * len(windows)
    for term in terms:
        counts = {number: window.count(term) for number, window in enumerate(windows) if term in window}
        rarity = math.log((len(windows) + 1) / (len(counts) + 0.5))
        for number, count in counts.items():
            window_scores[number] += rarity * count / (count + _SATURATION)
    scores = [0.0] * len(parts)
    for index, score in zip(owners, window_scores, strict=True):
        scores[index] = max(scores[index], score)
    return scores
