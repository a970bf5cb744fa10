"""From a search's results to the text that the model reads."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from websearch.common.text import one_line, printable, shorten
from websearch.search.model import Hit, HitPassage, SearchResult

_SNIPPET_CHARS, _SPARE_SNIPPET_CHARS = 400, 200
_NOTICE_CHARS = 160
_GAP, _OMISSION = "\n\n", "\n[…]\n"


class Layout(NamedTuple):
    """What fits of a search's results."""

    hits: list[tuple[int, Hit, str]]  # Each hit's number, the hit, and its remarks and its passages or snippet.
    note: str  # What is said of the search as a whole.


def render(found: SearchResult, max_chars: int, snippets_only: bool = False) -> str:
    """Return the text that the model reads."""
    if found.error:
        return shorten(f"The search failed: {printable(found.error)}", max_chars)[:max_chars]
    layout = lay_out(found, max_chars, snippets_only)
    if not found.hits:
        return layout.note
    sources = [_header(number, hit) + text for number, hit, text in layout.hits]
    return _GAP.join(filter(None, [*sources, layout.note])) or _header(1, found.hits[0])[:max_chars]


def lay_out(found: SearchResult, max_chars: int, snippets_only: bool = False) -> Layout:
    """Fit the results into `max_chars`. Every link comes first, and then the best passages that still fit."""
    note = printable(found.text).strip()
    if not found.hits:
        return Layout([], shorten(note or "No results.", max_chars)[:max_chars])
    if found.unread and not found.pages_read:
        cause = next((hit.unread for hit in found.hits if hit.unread), found.unread[0])
        note = f"[Snippets only, as no page could be read. {one_line(cause, 400)}]{_GAP}{note}".strip()
    note = shorten(note, max_chars // 4) if max_chars >= 8 else ""
    room = max_chars - len(note)
    hits: dict[int, Hit] = {}
    for number, hit in enumerate(found.hits, 1):
        cost = len(_header(number, hit)) + len(_GAP)
        if cost <= room:
            room -= cost
            hits[number] = replace(hit, passages=(), repeats="") if snippets_only else hit
    remarks = [_remarks(hit, note) for hit in hits.values()]
    while sum(map(len, remarks)) > room // 4:
        remarks[remarks.index(max(remarks, key=len))] = ""
    bodies = _bodies(list(hits.values()), room - sum(map(len, remarks)))
    texts = (remark + body for remark, body in zip(remarks, bodies, strict=True))
    return Layout([(number, hit, text) for (number, hit), text in zip(hits.items(), texts, strict=True)], note)


def _header(number: int, hit: Hit) -> str:
    lines = [f"[{number}] {one_line(hit.title, 150)}".rstrip(), f"URL: {one_line(hit.url, 8000)}"]
    return "\n".join([*lines, f"Date: {one_line(hit.date, 40)}"] if hit.date else lines)


def _remarks(hit: Hit, note: str) -> str:
    """Return the lines that say what is missing under a result, and why. The search's `note` may have said so."""
    remarks = [hit.notice, hit.repeats]
    if hit.unread and one_line(hit.unread, 400) not in note:
        remarks.append(f"Not read: {hit.unread}")
    return "".join(f"\n[{one_line(remark, _NOTICE_CHARS)}]" for remark in remarks if remark)


def _snippet(hit: Hit, max_chars: int) -> str:
    return "\n" + one_line(hit.snippet or hit.page_text[: 2 * max_chars], max_chars - 1) if max_chars > 20 else ""


def _bodies(hits: Sequence[Hit], room: int) -> list[str]:
    """Return each hit's text, within `room` characters in all.

    Passages answer more than snippets do, so only a page that could not be read is sure of its snippet. Others
    without a passage have theirs if room is left.
    """
    if not any(hit.passages or hit.repeats for hit in hits):
        return [_snippet(hit, room // len(hits)).rstrip() for hit in hits]
    share = min(room // 3 // len(hits), _SNIPPET_CHARS)
    snippets = [_snippet(hit, share).rstrip() if hit.unread else "" for hit in hits]
    room -= sum(map(len, snippets))
    ranked = sorted(
        (passage.rank, number, index) for number, hit in enumerate(hits) for index, passage in enumerate(hit.passages)
    )
    kept: list[list[int]] = [[] for _ in hits]
    for _, number, index in ranked:
        passages, own = hits[number].passages, kept[number]
        at = bisect(own, index)
        before, after = [passages[i] for i in own[max(at - 1, 0) : at]], [passages[i] for i in own[at : at + 1]]
        cost = len(_joined([*before, passages[index], *after])) - len(_joined([*before, *after]))
        if cost <= room:
            room -= cost
            own.insert(at, index)
    bare = [number for number, hit in enumerate(hits) if not (kept[number] or snippets[number] or hit.repeats)]
    for number in bare:
        snippets[number] = _snippet(hits[number], min(room // len(bare), _SPARE_SNIPPET_CHARS)).rstrip()
    return [
        printable(snippet + _joined([hit.passages[index] for index in own]))
        for hit, own, snippet in zip(hits, kept, snippets, strict=True)
    ]


def _joined(passages: Sequence[HitPassage]) -> str:
    """Return the passages, each on a new line, with a heading only where it changes."""
    text = ""
    for previous, passage in zip([None, *passages], passages, strict=False):
        if previous and previous.heading == passage.heading:
            text += "\n" if previous.position + 1 == passage.position else _OMISSION
            text += passage.body
        else:
            text += _GAP + passage.text
    return text
