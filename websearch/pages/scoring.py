"""How well each passage matches a query: BM25 over one index of all pages. Only workers import this."""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise

from websearch.pages.passages import Passage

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


def score(passages: Sequence[Passage], pages: Sequence[int], snippets: Sequence[str], query: str) -> list[float]:
    """`pages` gives each passage's page, as an index into `snippets`. Zero means that nothing matched."""
    words = _words(re.sub(r"(?<!\S)-?site:\S+", "", query))[:MAX_TERMS]
    with closing(sqlite3.connect(":memory:")) as index:
        index.executescript(_SCHEMA)
        rows = ((row, _spaced(p.text), _spaced(" ".join(p.headings))) for row, p in enumerate(passages))
        index.executemany("insert into passage(rowid, body, headings) values (?, ?, ?)", rows)
        scores = _bm25(index, words, passages, pages)
        for pair in set(pairwise(words)):
            matching = _with_phrase(index, pair)
            for row in matching:
                scores[row] += _PAIR * _rarity(len(matching), len(passages))
        best = max(scores, default=0)
        # The engine may know better than words do where the answer is.
        for page, snippet in enumerate(snippets):
            runs = list(zip(*[iter(_words(snippet[:500]))] * _SNIPPET_RUN, strict=False))
            for row in (row for run in runs for row in _with_phrase(index, run) if pages[row] == page):
                scores[row] += _HOLDS_SNIPPET * (best or 1) / len(runs)
    return [
        (value + _OPENS_SECTION * best * (bool(value) and passage.opens_section))
        * (1 - _PER_RANK) ** page
        * (1 - _ALL_LINKS * passage.link_share)
        for value, passage, page in zip(scores, passages, pages, strict=True)
    ]


def _bm25(
    index: sqlite3.Connection, words: list[str], passages: Sequence[Passage], pages: Sequence[int]
) -> list[float]:
    scores = [0.0] * len(passages)
    average = sum(len(passage.text) for passage in passages) / (len(passages) or 1)
    damping = [_SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(p.text) / average) for p in passages]
    index.execute("insert into question values (?)", (" ".join(words),))
    for (stem,) in index.execute("select term from stem").fetchall():
        counts, exact = _count(index, stem)
        for row, count in list(counts.items()):
            for neighbour in (row - 1, row + 1):
                if 0 <= neighbour < len(pages) and pages[neighbour] == pages[row]:
                    counts[neighbour] += _IN_NEIGHBOUR * min(count, 2)
        rarity = _rarity(exact or len(counts), len(passages))
        for row, count in counts.items():
            scores[row] += rarity * count / (count + damping[row])
    return scores


def _count(index: sqlite3.Connection, stem: str) -> tuple[defaultdict[int, float], int]:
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
