"""Picking the passages that best match a query, within a budget. Runs in a worker."""

import pickle
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, NewType

from websearch.common.text import shorten
from websearch.ranking.passages import Passage
from websearch.ranking.question import Question

if TYPE_CHECKING:
    from websearch.ranking.bm25 import Matches

MAX_INDEXED_CHARS = 300_000  # Of one page. Of a longer one, the parts that hold the question's words.
_RUN_CHARS = 40
_MISFITS = 20  # Past this many, only scraps would still fit.

# A page's passages and their matches, on their way between two calls. The proxy has no need to unpack them.
PageIndex = NewType("PageIndex", bytes)


class RankedPassage(NamedTuple):
    page: int
    offset: int  # In the page's text.
    position: int  # Among the page's passages.
    heading: str  # A line that ends in a line feed, or nothing.
    body: str

    @property
    def text(self) -> str:
        return self.heading + self.body


def index_page(page: str, snippet: str, question: Question, max_chars: int = MAX_INDEXED_CHARS) -> PageIndex:
    """Match one page. This is done as each arrives, so that little is left to do after the slowest."""
    from websearch.ranking.bm25 import match

    return PageIndex(pickle.dumps(match(page, snippet, question, min(max_chars, MAX_INDEXED_CHARS))))


def pick_in(page: str, question: Question, max_chars: int, overhead: int) -> list[RankedPassage]:
    """Return the best passages of one page, as `pick` does. They keep their links if the question asks for any."""
    from websearch.ranking.bm25 import match

    matches = match(page, "", question, MAX_INDEXED_CHARS, keep_links=question.asks_for_links)
    return _best({0: matches}, max_chars, overhead)


def pick(indexes: Mapping[int, PageIndex], max_chars: int, overhead: int) -> list[RankedPassage]:
    """Return the best passages of all pages, best first, without repeats. Each costs its length plus `overhead`."""
    return _best({place: pickle.loads(each) for place, each in indexes.items()}, max_chars, overhead)


def _best(pages: Mapping[int, "Matches"], max_chars: int, overhead: int) -> list[RankedPassage]:
    from websearch.ranking.bm25 import score

    scores = score(pages)
    picks: list[RankedPassage] = []
    said = ""
    misfits = 0
    for place, row in sorted(scores, key=lambda where: (-scores[where], where)):
        if misfits > _MISFITS:
            break
        passage = pages[place].passages[row]
        candidate = RankedPassage(place, passage.offset, row, _heading(passage), passage.text)
        if len(candidate.text) + overhead > max_chars:
            misfits += 1
        elif not _repeats(candidate, said):
            max_chars -= len(candidate.text) + overhead
            said += f"{_squeezed(candidate.text)}\n"
            picks.append(candidate)
    return picks


def _heading(passage: Passage) -> str:
    """Return the passage's heading with its parent, since "Fixed" says little without the version above it."""
    if not passage.headings:
        return ""
    *outer, own = passage.headings
    return f"### {shorten(outer[-1], 50)} > {own}\n" if outer else f"### {own}\n"


def _repeats(candidate: RankedPassage, said: str) -> bool:
    """Whether all of it has been said. Two versions of a page that differ in one number are no repeats."""
    body = _squeezed(candidate.body)
    if len(body) < 3 * _RUN_CHARS:  # "Default: 5" says something new under each heading.
        return f"{_squeezed(candidate.text)}\n" in said
    return body[-_RUN_CHARS:] in said and all(
        body[start : start + _RUN_CHARS] in said for start in range(0, len(body), _RUN_CHARS)
    )


def _squeezed(text: str) -> str:
    return "".join(text.replace("`", "").replace("*", "").split())
