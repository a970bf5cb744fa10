"""From a list of links to the text that the model reads."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from websearch.pages import Fetcher
from websearch.pages.model import Page
from websearch.search.model import Found, Hit
from websearch.text import one_line, printable, shorten

_SNIPPET_CHARS = 400
_GAP = "\n\n"
_RANKING_SECONDS = 0.5


class _Ranked(str):
    """A passage that remembers its place among those of all pages, so that a smaller budget keeps the best."""

    place = 0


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
    deadline = asyncio.get_running_loop().time() + seconds
    read = {number: Page(printable(hit.page_text)) for number, hit in enumerate(hits) if hit.page_text}

    async def read_page(number: int) -> None:
        url = hits[number].url
        if page := await fetcher.read(url, allowed_domains=allowed_domains, blocked_domains=blocked_domains):
            read[number] = page

    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline - min(_RANKING_SECONDS, seconds / 3)):
            await asyncio.gather(*(read_page(number) for number in range(len(hits))[:pages] if number not in read))
    if not read:
        return hits
    hits = tuple(replace(hit, date=hit.date or read[n].date) if n in read else hit for n, hit in enumerate(hits))
    texts = [read[number].text if number in read else "" for number in range(len(hits))]
    passages: list[list[tuple[int, str]]] = [[] for _ in hits]
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            picks = await fetcher.rank(texts, [hit.snippet for hit in hits], query, max_chars, len(_GAP))
        for place, pick in enumerate(picks):
            passage = _Ranked(pick.text)
            passage.place = place
            passages[pick.page].append((pick.offset, passage))
    return tuple(
        replace(hit, passages=tuple(text for _, text in sorted(own))) for hit, own in zip(hits, passages, strict=True)
    )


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
    sources = [f"{header}\n{body}".rstrip() for header, body in zip(filter(None, headers), bodies, strict=True)]
    return _GAP.join(filter(None, [*sources, note])) or _header(1, hits[0])[:max_chars]


def _header(number: int, hit: Hit) -> str:
    lines = [f"[{number}] {one_line(hit.title, 150)}".rstrip(), f"URL: {one_line(hit.url, 8000)}"]
    return "\n".join([*lines, f"Date: {one_line(hit.date, 40)}"] if hit.date else lines)


def _bodies(hits: Sequence[Hit], room: int) -> list[str]:
    """Each hit's passages, or else its snippet, within `room` characters in all."""
    ranked = sorted(
        (getattr(passage, "place", index), number, index)
        for number, hit in enumerate(hits)
        for index, passage in enumerate(hit.passages)
    )
    share = min(_SNIPPET_CHARS, room // 4 // len(hits)) if ranked else room // max(len(hits), 1) - 1
    snippets = [one_line(hit.snippet or hit.page_text[: 2 * share], share) if share > 20 else "" for hit in hits]
    room -= sum(len(snippet) + 1 for snippet in snippets if snippet)
    kept: list[list[int]] = [[] for _ in hits]
    for _, number, index in ranked:
        cost = len(hits[number].passages[index]) + len(_GAP) - (0 if kept[number] else len(snippets[number]))
        if cost <= room:
            room -= cost
            kept[number].append(index)
    return [
        _GAP.join(printable(hit.passages[index]) for index in sorted(indexes)) or snippet
        for hit, indexes, snippet in zip(hits, kept, snippets, strict=True)
    ]
