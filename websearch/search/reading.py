"""From a list of links to the text that the model reads."""

import asyncio
import re
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from websearch.pages import Fetcher
from websearch.pages.model import Page
from websearch.pages.ranking import Pick
from websearch.search.model import Found, Hit
from websearch.text import one_line, printable, shorten

MAX_RANKED_CHARS = 5_000_000
_RANKING_SECONDS, _RANKING_CHARS_PER_SECOND = 0.4, 3_000_000
_SNIPPET_CHARS = 400
_GAP, _OMISSION = "\n\n", "\n[…]\n"


class _Ranked(str):
    """A passage that remembers its place among those of all pages, so that a smaller budget keeps the best."""

    place: int
    position: int
    heading: str


async def add_passages(
    hits: tuple[Hit, ...],
    query: str,
    fetcher: Fetcher,
    pages: int,
    max_chars: int,
    seconds: float,
    *,
    allowed_domains: Sequence[str] = (),
    blocked_domains: Sequence[str] = (),
) -> tuple[Hit, ...]:
    """Read the first `pages` hits and attach the passages that best match `query`, all within `seconds`.

    A page that is not read in time keeps only its snippet.
    """
    if pages <= 0 or seconds <= 0 or not hits:
        return hits
    started = asyncio.get_running_loop().time()
    deadline = started + seconds
    read = {number: Page(hit.page_text) for number, hit in enumerate(hits) if hit.page_text}
    picks: list[Pick] = []
    ranked = 0

    async def read_page(number: int) -> None:
        url = hits[number].url
        if page := await fetcher.read(url, allowed_domains=allowed_domains, blocked_domains=blocked_domains):
            read[number] = page

    async def wait(until: Callable[[], float]) -> None:
        """For all pages, or for a moment that depends on those read so far."""
        while reading and (left := until() - asyncio.get_running_loop().time()) > 0:
            done, _ = await asyncio.wait(reading, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            reading.difference_update(done)

    async def rank() -> None:
        nonlocal picks, ranked
        if len(read) > ranked:
            ranked = len(read)
            texts = _within_limit([read[number].text if number in read else "" for number in range(len(hits))])
            picks = await fetcher.rank(texts, [hit.snippet for hit in hits], query, max_chars, 0) or picks

    def last_moment() -> float:
        """When reading has to stop, for ranking to end in time."""
        size = sum(len(page.text) for page in read.values())
        return deadline - min(_RANKING_SECONDS + size / _RANKING_CHARS_PER_SECOND, seconds / 3)

    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline), asyncio.TaskGroup() as tasks:
            reading = {tasks.create_task(read_page(n)) for n in range(min(pages, len(hits))) if n not in read}
            # The quick pages are ranked while the slow ones load, so a late second ranking does not lose everything.
            await wait(lambda: started + seconds / 4 if read else last_moment())
            await rank()
            await wait(last_moment)
            for task in reading:
                task.cancel()
            await rank()
    return tuple(
        replace(hit, date=hit.date or read[number].date, passages=_passages(picks, number)) if number in read else hit
        for number, hit in enumerate(hits)
    )


def _within_limit(texts: list[str]) -> list[str]:
    """The longest pages lose their ends, so that a huge one cannot make ranking late for all."""
    left = MAX_RANKED_CHARS
    for done, size in enumerate(sorted(map(len, texts))):
        if size > (share := left // (len(texts) - done)):
            return [text[:share] for text in texts]
        left -= size
    return texts


def _passages(picks: Sequence[Pick], page: int) -> tuple[str, ...]:
    passages = []
    for place, pick in enumerate(picks):
        if pick.page == page:
            passages.append(passage := _Ranked(pick.text))
            passage.place, passage.position, passage.heading = place, pick.position, pick.heading
    return tuple(sorted(passages, key=lambda passage: passage.position))


def render(found: Found, max_chars: int, snippets_only: bool = False) -> str:
    """The text that the model reads. Links come first, then snippets, then the best passages that still fit."""
    if found.error:
        return shorten(f"The search failed: {printable(found.error)}", max_chars)[:max_chars]
    note = printable(found.text).strip()
    if not found.hits:
        return shorten(note or "No results.", max_chars)[:max_chars]
    note = shorten(note, max_chars // 4) if max_chars >= 8 else ""
    room = max_chars - len(note)
    headers: list[str] = []
    for number, hit in enumerate(found.hits, 1):
        header = _header(number, hit)
        if len(header) + len(_GAP) <= room:
            room -= len(header) + len(_GAP)
            headers.append(header)
        else:
            headers.append("")
    hits = [replace(hit, passages=()) if snippets_only else hit for hit in found.hits]
    bodies = _bodies([hit for hit, header in zip(hits, headers, strict=True) if header], room)
    sources = [header + body for header, body in zip(filter(None, headers), bodies, strict=True)]
    return _GAP.join(filter(None, [*sources, note])) or _header(1, hits[0])[:max_chars]


def _header(number: int, hit: Hit) -> str:
    lines = [f"[{number}] {one_line(hit.title, 150)}".rstrip(), f"URL: {one_line(hit.url, 8000)}"]
    return "\n".join([*lines, f"Date: {one_line(hit.date, 40)}"] if hit.date else lines)


def _bodies(hits: Sequence[Hit], room: int) -> list[str]:
    """Each hit's snippet and passages, within `room` characters in all."""
    ranked = sorted(
        (passage.place if isinstance(passage, _Ranked) else index, number, index)
        for number, hit in enumerate(hits)
        for index, passage in enumerate(hit.passages)
    )
    share = min(_SNIPPET_CHARS, room // 5 // len(hits)) if ranked else room // max(len(hits), 1) - 1
    snippets = [one_line(hit.snippet or hit.page_text[: 2 * share], share) if share > 20 else "" for hit in hits]
    room -= sum(len(snippet) + 1 for snippet in snippets if snippet)
    kept: list[list[int]] = [[] for _ in hits]
    for _, number, index in ranked:
        passages, own = hits[number].passages, kept[number]
        at = bisect(own, index)
        before, after = [passages[i] for i in own[max(at - 1, 0) : at]], [passages[i] for i in own[at : at + 1]]
        cost = len(_joined([*before, passages[index], *after])) - len(_joined([*before, *after]))
        repeated = bool(snippets[number]) and _letters(snippets[number]) in _letters(passages[index])
        cost -= len(snippets[number]) + 1 if repeated else 0
        if cost <= room:
            room -= cost
            own.insert(at, index)
            if repeated:
                snippets[number] = ""
    return [
        printable((snippet and f"\n{snippet}") + _joined([hit.passages[index] for index in own]))
        for hit, own, snippet in zip(hits, kept, snippets, strict=True)
    ]


def _joined(passages: Sequence[str]) -> str:
    """Each on a new line, with a heading only where it changes."""
    text = ""
    for previous, passage in zip([None, *passages], passages, strict=False):
        if isinstance(previous, _Ranked) and isinstance(passage, _Ranked) and previous.heading == passage.heading:
            text += "\n" if previous.position + 1 == passage.position else _OMISSION
            text += passage.removeprefix(passage.heading)
        else:
            text += _GAP + passage
    return text


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text)
