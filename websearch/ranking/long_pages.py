"""Cutting into passages only those parts of a long page that hold a question's words.

Cutting and indexing cost several times as much as a plain search for each word, which misses little that they find.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from websearch.common.fences import fence_after
from websearch.ranking.passages import Passage, split
from websearch.ranking.relevance import relevance

_CHUNK_CHARS = 2000
_END_SHARE = 0.05  # Of the room, for each end of the page. A changelog's newest entry is at one of them.
_HEADING_OR_FENCE = re.compile(r"\n#{1,6} |```|~~~")


class _Chunk(NamedTuple):
    start: int
    end: int
    headings: tuple[str, ...]  # The heading lines of the sections that it starts in.
    fence: str  # Set if it starts in a code block.


def likeliest_passages(page: str, query: str, max_chars: int, keep_links: bool) -> dict[int, Passage]:
    """Return the passages of about `max_chars` of the page, by position. Positions skip one where text is left out."""
    if len(page) <= max_chars:
        return dict(enumerate(split(page, keep_links)))
    runs: list[_Chunk] = []
    for chunk in _chosen(page, list(_chunks(page)), query, max_chars):
        if runs and runs[-1].end == chunk.start:
            runs[-1] = runs[-1]._replace(end=chunk.end)
        else:
            runs.append(chunk)
    passages: dict[int, Passage] = {}
    for gaps, run in enumerate(runs):
        passages.update(list(enumerate(_split_in_place(page, run, keep_links), len(passages) + gaps)))
    return passages


def _chunks(page: str) -> Iterator[_Chunk]:
    headings: dict[int, str] = {}
    fence, start = "", 0
    while start < len(page):
        end = _chunk_end(page, start)
        yield _Chunk(start, end, tuple(headings.values()), fence)
        for line in _marked_lines(f"\n{page[start:end]}"):
            if fence or not line.startswith("#"):
                fence = fence_after(line, fence)
            else:
                level = len(line) - len(line.lstrip("#"))
                headings = {outer: text for outer, text in headings.items() if outer < level} | {level: line}
        start = end


def _chunk_end(page: str, start: int) -> int:
    for mark in ("\n\n", "\n", " "):
        at = page.find(mark, start + _CHUNK_CHARS, start + 2 * _CHUNK_CHARS)
        if at >= 0:
            return at + len(mark)
    return min(start + 2 * _CHUNK_CHARS, len(page))


def _marked_lines(text: str) -> Iterator[str]:
    """Yield each line that may be a heading or a fence. `text` starts with a line feed."""
    end = 0
    while mark := _HEADING_OR_FENCE.search(text, end):
        start, end = text.rfind("\n", 0, mark.end()) + 1, text.find("\n", mark.end())
        if end < 0:
            end = len(text)
        if end - start < 200:
            yield text[start:end]


def _chosen(page: str, chunks: Sequence[_Chunk], query: str, max_chars: int) -> list[_Chunk]:
    """Return the page's two ends and the chunks that hold the query's rarest words, in page order."""
    texts = [page[chunk.start : chunk.end] for chunk in chunks]
    margin = max_chars * _END_SHARE
    worth = relevance(texts, query)
    for number, chunk in enumerate(chunks):
        if chunk.end <= margin or chunk.start >= len(page) - margin:
            worth[number] = math.inf
    chosen = []
    for number in sorted(range(len(chunks)), key=lambda number: -worth[number]):
        if max_chars <= 0:
            break
        chosen.append(chunks[number])
        max_chars -= len(texts[number])
    return sorted(chosen)


def _split_in_place(page: str, run: _Chunk, keep_links: bool) -> Iterator[Passage]:
    """Yield the passages of a part of the page, with the headings and offsets that they have in the whole."""
    context = "".join(f"{line}\n" for line in run.headings)
    opening = f"{run.fence}\n" if run.fence else ""
    for passage in split(context + opening + page[run.start : run.end], keep_links):
        if passage.offset >= len(context):
            yield passage._replace(offset=run.start + max(passage.offset - len(context) - len(opening), 0))
