"""Cutting Markdown or plain text into passages along its structure."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from websearch.common.fences import fence_after

PASSAGE_CHARS = 500
_LONGEST = 900
_LONGEST_CODE = 1600
_HEADING = re.compile(r"(#{1,6}) +(\S.{0,300})")

_LINK = re.compile(
    r"\[((?:[^\[\]\n]{1,300}+|\[[^\[\]\n]{0,80}+\]){0,9}+)\]"
    r"\((?:<[^>\n]{0,2000}+>|(?:[^()\s]{1,2000}+|\([^()\s]{0,200}+\)){0,9}+)\)"
)
_TABLE_RULE = re.compile(r" *\|[ :|-]+\| *$")
_BREAKS = ("\n- ", "\n|", ".\n", ". ", "。", "\n", "; ", ", ", "，", " ")


class Passage(NamedTuple):
    text: str
    headings: tuple[str, ...]  # Of the sections that it lies in, outermost first.
    offset: int  # Where it starts in the page.
    link_share: float  # How much of its text was links.
    opens_section: bool


class _Span(NamedTuple):
    offset: int
    text: str
    fence: str = ""  # Set for code.
    link_share: float = 0


def split(page: str, keep_links: bool = False) -> list[Passage]:
    """Return passages in page order, by default without link targets. Each code block and table is well-formed."""
    passages: list[Passage] = []
    for headings, blocks in _sections(page):
        for number, pieces in enumerate(_grouped(blocks if keep_links else map(_without_links, blocks))):
            text = "\n".join(piece.text for piece in pieces)
            linked = sum(piece.link_share * len(piece.text) for piece in pieces)
            passages.append(Passage(text, headings, pieces[0].offset, linked / len(text), number == 0))
    return passages


def section_length(text: str) -> int:
    """Return where the section that `text` starts in ends: at the next heading that is not one of its own."""
    level = 6
    for block in _blocks(text):
        heading = None if block.fence else _HEADING.fullmatch(block.text)
        if heading and block.offset and len(heading[1]) <= level:
            return block.offset
        if heading and not block.offset:
            level = len(heading[1])
    return len(text)


def without_link_targets(text: str) -> str:
    return _LINK.sub(r"\1", text)


def _sections(page: str) -> Iterator[tuple[tuple[str, ...], list[_Span]]]:
    trail: dict[int, str] = {}
    blocks: list[_Span] = []
    bare: _Span | None = None  # The last heading, while nothing has followed it.
    for block in _blocks(page):
        if block.fence or not (heading := _HEADING.fullmatch(block.text)):
            blocks.append(block)
            bare = None
            continue
        level = len(heading[1])
        if bare and level <= max(trail):
            blocks.append(bare)
        yield tuple(trail.values()), blocks
        trail = {outer: text for outer, text in trail.items() if outer < level}
        trail[level] = without_link_targets(heading[2]).strip()
        blocks, bare = [], block._replace(text=heading[2])
    yield tuple(trail.values()), [bare] if bare else blocks


def _grouped(blocks: Iterable[_Span]) -> Iterator[list[_Span]]:
    group: list[_Span] = []
    size = 0
    for piece in (piece for block in blocks for piece in _cut(block)):
        if piece.fence:  # Code stays with the sentence that introduces it.
            fits = size + len(piece.text) <= _LONGEST_CODE
        else:
            fits = size < PASSAGE_CHARS and size + len(piece.text) <= _LONGEST
        if group and not fits:
            yield group
            group, size = [], 0
        group.append(piece)
        size += len(piece.text)
    if group:
        yield group


def _without_links(block: _Span) -> _Span:
    if block.fence or "](" not in block.text:
        return block
    between_and_labels = _LINK.split(block.text)
    text = "".join(between_and_labels)
    return _Span(block.offset, text, "", sum(map(len, between_and_labels[1::2])) / (len(text) or 1))


def _blocks(page: str) -> Iterator[_Span]:
    """Headings, paragraphs and code blocks."""
    start = position = 0
    fence = ""
    for line in page.split("\n"):
        end = position + len(line)
        if fence:
            if not fence_after(line, fence):
                yield _Span(start, page[start:end], fence)
                start, fence = end + 1, ""
        elif len(line) < 200 and (opening := fence_after(line)):
            if start < position:
                yield _Span(start, page[start : position - 1])
            start, fence = position, opening
        elif not line or line.isspace() or (line[0] == "#" and _HEADING.fullmatch(line)):
            if start < position:
                yield _Span(start, page[start : position - 1])
            if line.strip():
                yield _Span(position, line)
            start = end + 1
        position = end + 1
    if start < len(page):
        yield _Span(start, page[start:] + (f"\n{fence}" if fence else ""), fence)


def _cut(block: _Span) -> Iterator[_Span]:
    """A long block in pieces. Each repeats the block's fences or table header."""
    text = block.text
    if len(text) <= (_LONGEST_CODE if block.fence else _LONGEST):
        if text.strip(" \n-"):
            yield block
        return
    head, tail, position, end = "", "", 0, len(text)
    first, _, rest = text.partition("\n")
    second = rest.partition("\n")[0]
    if block.fence:
        last = text.rfind("\n")
        head, tail, position, end = f"{first[:80]}\n", text[last : last + 80], len(first) + 1, last
    elif len(first) + len(second) < 400 and _TABLE_RULE.match(second):
        head = f"{first}\n{second}\n"
        position = len(head)
    while position < end:
        stop = end if end - position <= _LONGEST else _break(text, position, by_line=bool(head))
        piece = text[position:stop].rstrip()
        if piece:
            yield block._replace(offset=block.offset + position, text=head + piece + tail)
        position = stop


def _break(text: str, start: int, by_line: bool) -> int:
    low, high = start + (0 if by_line else PASSAGE_CHARS // 2), start + _LONGEST
    for mark in ("\n", *_BREAKS) if by_line else _BREAKS:
        at = text.rfind(mark, low, high)
        if at > start:
            return at + (1 if mark[0] == "\n" else len(mark))
    return high
