"""Leaving out of a result what the conversation already holds, and naming where it stands."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from websearch.common.text import counted, one_line, printable
from websearch.fetch.model import FetchResult
from websearch.ranking.passages import without_link_targets
from websearch.search.model import Hit, SearchResult
from websearch.tools.envelope import Stretch, inert, stretches
from websearch.tools.model import MessageText

_SHORTEST_PASSAGE = 100  # Anything shorter costs less to repeat than to name, and may recur under another heading.
_SHORTEST_PAGE = 1000
_MOST_COMPARED_CHARS = 200_000  # For each page, since this runs on the event loop.


class EarlierResults:
    """The results of searches and fetches that the model can still see."""

    def __init__(self, conversation: Iterable[MessageText]) -> None:
        parts = (part for message in conversation for part in stretches(message.text))
        self._results = [part for part in parts if part.target and not part.failed]
        self._compared: dict[Stretch, str] = {}

    def search_without_repeats(self, found: SearchResult) -> SearchResult:
        return replace(found, hits=tuple(map(self._hit_without_repeats, found.hits)))

    def fetch_without_repeats(self, fetched: FetchResult) -> FetchResult:
        """Continuous text is left out only if all of it is a repeat, since the model asked to read it in order."""
        excerpt = fetched.excerpt
        if not excerpt:
            return fetched
        results = self._results_with(fetched.url)
        if len(fetched.text) >= _SHORTEST_PAGE:
            is_one_section = excerpt.is_section and not excerpt.passages
            whole = inert(printable(excerpt.stretch if is_one_section else fetched.text)).strip()
            for result in results:
                if whole in result.text:
                    return replace(fetched, text=f"[This text is already above, in {_name(result)}.]", excerpt=None)
        places = [self._place_of(passage.body, results) for passage in excerpt.passages]
        if not any(places):
            return fetched
        passages = tuple(passage for passage, place in zip(excerpt.passages, places, strict=True) if not place)
        excerpt = replace(excerpt, passages=passages, notice=f"{excerpt.notice} {_remark(places)}".strip())
        if not passages and not excerpt.is_section:  # Or the page's start would take the room that was saved.
            excerpt = replace(excerpt, stretch=excerpt.stretch[:_SHORTEST_PAGE])
        return replace(fetched, text=excerpt.within(len(fetched.text)), excerpt=excerpt)

    def _hit_without_repeats(self, hit: Hit) -> Hit:
        results = self._results_with(hit.url) if hit.passages else []
        places = [self._place_of(passage.body, results) for passage in hit.passages]
        if not any(places):
            return hit
        passages = tuple(passage for passage, place in zip(hit.passages, places, strict=True) if not place)
        return replace(hit, passages=passages, repeats=_remark(places))

    def _results_with(self, url: str) -> list[Stretch]:
        """Return the results that name the page, newest first."""
        results, room = [], _MOST_COMPARED_CHARS
        for result in reversed(self._results):
            if url.partition("#")[0] in result.text and len(result.text) <= room:
                room -= len(result.text)
                results.append(result)
        return results

    def _place_of(self, passage: str, results: Sequence[Stretch]) -> str:
        """Return the name of the result that holds all of the passage, or nothing."""
        if not results or len(passage) < _SHORTEST_PASSAGE:
            return ""
        wanted = "".join(inert(printable(passage)).split())
        for result in results:
            if result not in self._compared:
                self._compared[result] = "".join(without_link_targets(result.text).split())
            if wanted in self._compared[result]:
                return _name(result)
        return ""


def _name(result: Stretch) -> str:
    if result.kind == "fetch":
        return "an earlier fetch"
    return f'the search for "{one_line((result.target or "")[1:-1], 40)}"'


def _remark(places: Sequence[str]) -> str:
    names = list(dict.fromkeys(filter(None, places)))
    others = " and others" if len(names) > 2 else ""
    count = counted(sum(map(bool, places)), "matching passage")
    return f"Already above: {count}, in {' and '.join(names[:2])}{others}."
