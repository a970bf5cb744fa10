"""How well each passage matches a query: BM25 over all pages together. Only workers import this."""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from websearch.ranking.passages import Passage

MAX_TERMS = 64
_SATURATION, _LENGTH_EFFECT = 1.2, 0.75  # BM25's k1 and b.
# What an occurrence counts for, where one in the passage's own text is 1.
_IN_HEADING, _IN_NEIGHBOUR, _SAME_PREFIX = 1.5, 0.2, 0.3
_PREFIX_LETTERS = 5
# Query words found side by side. This is what matches `asyncio.TaskGroup`, and CJK words, as a whole.
_PAIR = 0.2
# Shares of the best score.
_HOLDS_SNIPPET, _OPENS_SECTION, _PER_RANK, _ALL_LINKS = 0.1, 0.04, 0.03, 0.5
_SNIPPET_RUN = 6

# Scripts that are written without spaces, or with particles attached: Thai, kana, Han, Hangul.
_UNSPACED = re.compile("[\u0e01-\u0e5b\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+")
_SCHEMA = """
    create virtual table passage using fts5(body, headings, content='', columnsize=0, tokenize=porter);
    create virtual table occurrence using fts5vocab(passage, instance);
    create virtual table question using fts5(words, tokenize=porter);
    create virtual table stem using fts5vocab(question, row);
"""


class Matches(NamedTuple):
    """What one page has of a query. Its passages are known by their index."""

    passages: list[Passage]
    stems: dict[str, tuple[dict[int, float], int]]  # As `_count` gives them.
    pairs: dict[tuple[str, str], list[int]]
    snippet_shares: dict[int, float]


def match(passages: list[Passage], snippet: str, query: str) -> Matches:
    """Most of the work, and none that depends on other pages."""
    words = _words(re.sub(r"(?<!\S)-?site:\S+", "", query))[:MAX_TERMS]
    index = _empty_index()
    try:
        rows = ((row, _spaced(p.text), _spaced(" ".join(p.headings))) for row, p in enumerate(passages))
        index.executemany("insert into passage(rowid, body, headings) values (?, ?, ?)", rows)
        index.execute("insert into question values (?)", (" ".join(words),))
        stems = [stem for (stem,) in index.execute("select term from stem")]
        # The engine may know better than words do where the answer is.
        runs = list(zip(*[iter(_words(snippet[:500]))] * _SNIPPET_RUN, strict=False))
        holding = Counter(row for run in runs for row in _with_phrase(index, run))
        return Matches(
            passages,
            {stem: _count(index, stem, len(passages)) for stem in stems},
            {pair: _with_phrase(index, pair) for pair in pairwise(words)},
            {row: count / len(runs) for row, count in holding.items()},
        )
    finally:
        index.rollback()


def score(pages: Mapping[int, Matches]) -> dict[tuple[int, int], float]:
    """By the page's place among the results and the passage's index. Those that match nothing are left out."""
    scores = _bm25(pages)
    best = max(scores.values(), default=0)
    for place, page in pages.items():
        for row, share in page.snippet_shares.items():
            scores[place, row] += _HOLDS_SNIPPET * (best or 1) * share
    for (place, row), value in scores.items():
        passage = pages[place].passages[row]
        weight = (1 - _PER_RANK) ** place * (1 - _ALL_LINKS * passage.link_share)
        scores[place, row] = (value + _OPENS_SECTION * best * passage.opens_section) * weight
    return scores


def _bm25(pages: Mapping[int, Matches]) -> defaultdict[tuple[int, int], float]:
    lengths = [len(passage.text) for page in pages.values() for passage in page.passages]
    average = sum(lengths) / (len(lengths) or 1)
    exact, near, paired = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for page in pages.values():
        exact.update({stem: holding for stem, (_, holding) in page.stems.items()})
        near.update({stem: len(counts) for stem, (counts, _) in page.stems.items()})
        paired.update({pair: len(rows) for pair, rows in page.pairs.items()})
    scores: defaultdict[tuple[int, int], float] = defaultdict(float)
    for place, page in pages.items():
        damping = [_SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(p.text) / average) for p in page.passages]
        for stem, (counts, _) in page.stems.items():
            rarity = _rarity(exact[stem] or near[stem], len(lengths))
            for row, count in counts.items():
                scores[place, row] += rarity * count / (count + damping[row])
        for pair, rows in page.pairs.items():
            for row in rows:
                scores[place, row] += _PAIR * _rarity(paired[pair], len(lengths))
    return scores


@cache
def _empty_index() -> sqlite3.Connection:
    """Making one takes as long as filling it with a page."""
    index = sqlite3.connect(":memory:")
    index.executescript(_SCHEMA)
    return index


def _count(index: sqlite3.Connection, stem: str, total: int) -> tuple[dict[int, float], int]:
    """Weighted occurrences by passage, and the number of passages that hold the very stem."""
    counts: defaultdict[int, float] = defaultdict(float)
    exact = set()
    prefix = stem[:_PREFIX_LETTERS]
    # `config` should find `configuration`, but one error code not the next.
    span = (prefix, f"{prefix}\uffff") if stem.isalpha() and len(stem) > 3 else (stem, stem)
    found = index.execute(
        "select doc, term = ?, col = 'body' from occurrence where term between ? and ?", (stem, *span)
    )
    for (row, same, in_body), times in Counter(found).items():
        counts[row] += times * ((1 if in_body else _IN_HEADING) if same else _SAME_PREFIX)
        if same:
            exact.add(row)
    for row, count in list(counts.items()):
        for neighbour in (row - 1, row + 1):
            if 0 <= neighbour < total:
                counts[neighbour] += _IN_NEIGHBOUR * min(count, 2)
    return counts, len(exact)


def _with_phrase(index: sqlite3.Connection, words: Sequence[str]) -> list[int]:
    return [row for (row,) in index.execute("select rowid from passage(?)", (f'"{" ".join(words)}"',))]


def _rarity(matching: int, total: int) -> float:
    return math.log(1 + (total - matching + 0.5) / (matching + 0.5))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", _spaced(text))


def _spaced(text: str) -> str:
    """With each CJK character as a word of its own."""
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
