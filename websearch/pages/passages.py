"""Cutting Markdown or plain text into passages along its structure."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PASSAGE_CHARS = 500
_LONGEST = 900
_LONGEST_CODE = 1600
_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_FENCE = re.compile(r" *(?:[-*+] +|\d+\. +)?(`{3,}|~{3,})[^`]*$")
_LINK = re.compile(
    r"\[((?:[^\[\]\n]|\[[^\[\]\n]{0,80}\]){0,300})\]\((?:<[^>\n]{0,2000}>|(?:[^()\s]|\([^()\s]{0,200}\)){0,2000})\)"
)
_TABLE_RULE = re.compile(r" *\|[ :|-]+\| *$")
_BREAKS = ("\n", ". ", "。", "; ", ", ", "，", " ")


class Passage(NamedTuple):
    text: str
    headings: tuple[str, ...]  # Of the sections that it lies in, outermost first.
    offset: int  # Where it starts in the page.
    link_share: float  # How much of its text was links.


def split(page: str) -> list[Passage]:
    """Passages in page order, without link targets. Each code block and table in them is well-formed."""
    passages: list[Passage] = []
    trail: dict[int, str] = {}
    parts: list[str] = []
    start = size = linked = 0

    def finish() -> None:
        nonlocal size, linked
        if parts:
            passages.append(Passage("\n".join(parts), tuple(trail.values()), start, linked / size))
        parts.clear()
        size = linked = 0

    for offset, block, fence in _blocks(page):
        if not fence and (heading := _HEADING.match(block)):
            finish()
            level = len(heading[1])
            trail = {outer: text for outer, text in trail.items() if outer < level}
            trail[level] = _LINK.sub(r"\1", heading[2][:400]).strip()[:150]
            continue
        share = 0.0
        if not fence and "](" in block:
            between_and_labels = _LINK.split(block)
            block = "".join(between_and_labels)
            share = sum(map(len, between_and_labels[1::2])) / (len(block) or 1)
        for skipped, piece in _cut(block, fence):
            # Code stays with the sentence that introduces it.
            if size + len(piece) > (_LONGEST_CODE if fence else _LONGEST) or (size >= PASSAGE_CHARS and not fence):
                finish()
            if not parts:
                start = offset + skipped
            parts.append(piece)
            size += len(piece)
            linked += int(share * len(piece))
    finish()
    return passages


def _blocks(page: str) -> Iterator[tuple[int, str, str]]:
    """Headings, paragraphs and code blocks: the offset, the text, and for code its fence."""
    start = position = 0
    fence = ""
    for line in page.split("\n"):
        end = position + len(line)
        if fence:
            if fence in line and not line.strip().strip(fence[0]):
                yield start, page[start:end], fence
                start, fence = end + 1, ""
        elif ("```" in line or "~~~" in line) and (opening := _FENCE.match(line)):
            if start < position:
                yield start, page[start : position - 1], ""
            start, fence = position, opening[1]
        elif not line or line.isspace() or (line[0] == "#" and len(line) < 400 and _HEADING.match(line)):
            if start < position:
                yield start, page[start : position - 1], ""
            if line.strip():
                yield position, line, ""
            start = end + 1
        position = end + 1
    if start < len(page):
        yield start, page[start:] + (f"\n{fence}" if fence else ""), fence


def _cut(block: str, fence: str) -> Iterator[tuple[int, str]]:
    """A long block in pieces, with their offsets. Each repeats the block's fences or table header."""
    if len(block) <= (_LONGEST_CODE if fence else _LONGEST):
        if block.strip():
            yield 0, block
        return
    head, tail, position, end = "", "", 0, len(block)
    first, second, *_ = *block.split("\n", 2), ""
    if fence:
        head, tail, position, end = f"{first[:80]}\n", f"\n{fence[:80]}", len(first) + 1, block.rfind("\n")
    elif len(first) + len(second) < 400 and _TABLE_RULE.match(second):
        head = f"{first}\n{second}\n"
        position = len(head)
    while position < end:
        stop = end
        if end - position > _LONGEST:
            low, high = position + PASSAGE_CHARS // 2, position + _LONGEST
            stop = next((at + len(mark) for mark in _BREAKS if (at := block.rfind(mark, low, high)) > 0), high)
        if piece := block[position:stop].rstrip():
            yield position, head + piece + tail
        position = stop
