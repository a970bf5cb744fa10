"""Picking the passages that best match a query. Runs in a worker."""

import re
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from websearch.pages.passages import split

_CJK = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


class Pick(NamedTuple):
    page: int
    offset: int
    text: str


def _spaced(text: str) -> str:
    return _CJK.sub(lambda run: " " + " ".join(map(str.__add__, run[0], run[0][1:] + " ")) + " ", text)


def pick(pages: Sequence[str], snippets: Sequence[str], query: str, max_chars: int, overhead: int) -> list[Pick]:
    """The best passages of all pages, best first. Each costs its length plus `overhead`."""
    import sqlite3

    passages = [(number, passage) for number, page in enumerate(pages) for passage in split(page)]
    terms = re.findall(r"[^\W_]+", _spaced(query))[:64]
    if not terms:
        return []
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("create virtual table t using fts5(a, b, content='', tokenize=porter)")
        rows = ((row, _spaced(p.text), _spaced(" ".join(p.headings))) for row, (_, p) in enumerate(passages))
        index.executemany("insert into t(rowid, a, b) values (?, ?, ?)", rows)
        match = " OR ".join(f'"{term}"' for term in terms)
        ranked = index.execute("select rowid from t(?) order by rank", (match,)).fetchall()
    picks = []
    for (row,) in ranked:
        number, passage = passages[row]
        text = f"### {passage.headings[-1]}\n{passage.text}" if passage.headings else passage.text
        if len(text) + overhead <= max_chars:
            max_chars -= len(text) + overhead
            picks.append(Pick(number, passage.offset, text))
    return picks
