"""From a search's results to the text that the model reads."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace

from websearch.common.text import one_line, printable, shorten
from websearch.search.model import Hit, HitPassage, SearchResult

_SNIPPET_CHARS = 400
_GAP, _OMISSION = "\n\n", "\n[…]\n"


def render(found: SearchResult, max_chars: int, snippets_only: bool = False) -> str:
    """The text that the model reads. Links come first, then snippets, then the best passages that still fit."""
    if found.error:
        return shorten(f"The search failed: {printable(found.error)}", max_chars)[:max_chars]
    note = printable(found.text).strip()
    if not found.hits:
        return shorten(note or "No results.", max_chars)[:max_chars]
    if found.unread and not found.pages_read:
        note = f"[Snippets only, as no page could be read. {one_line(found.unread[0], 400)}]{_GAP}{note}".strip()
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
        (passage.rank, number, index) for number, hit in enumerate(hits) for index, passage in enumerate(hit.passages)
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
        repeated = bool(snippets[number]) and _letters(snippets[number]) in _letters(passages[index].text)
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


def _joined(passages: Sequence[HitPassage]) -> str:
    """Each on a new line, with a heading only where it changes."""
    text = ""
    for previous, passage in zip([None, *passages], passages, strict=False):
        if previous and previous.heading == passage.heading:
            text += "\n" if previous.position + 1 == passage.position else _OMISSION
            text += passage.body
        else:
            text += _GAP + passage.text
    return text


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", "".join(text.split()))  # Splitting is far quicker, and leaves few matches.
