"""Putting in its place what React streamed at the end of a page, as the page's scripts would."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from websearch.extract.html.tree import ancestors, drop

_MAX_NESTING = 20  # Of fallbacks in fallbacks.
_SEGMENT_ID = re.compile(r"(.*)S:([0-9a-f]+)")
# The scripts' calls name a segment and its place, in either order.
_CALL = re.compile(r"""\$R[CRS]\(["']([^"']{1,80})["'], ?["']([^"']{1,80})["']""")


def place_streamed_segments(document: LexborHTMLParser, html: str) -> None:
    """Move each segment to its `<template>`. A segment without one stays where it is."""
    places = {template.id: template for template in document.css("template[id]")}
    partners = {one: other for pair in _CALL.findall(html) for one, other in (pair, pair[::-1])}
    for segment in document.css("[id*='S:']"):
        match = _SEGMENT_ID.fullmatch(segment.id or "")
        if not match:
            continue
        prefix, number = match.groups()
        names = [partners[match[0]]] if match[0] in partners else [f"{prefix}{kind}:{number}" for kind in "BP"]
        place = next((places.pop(name) for name in names if name in places), None)
        if place and all(node.mem_id != segment.mem_id for node in ancestors(place)):
            _drop_fallback(place)
            place.replace_with(segment, move=True)
            segment.unwrap(delete_empty=True)


def _drop_fallback(place: LexborNode) -> None:
    """Drop what is shown while the segment loads. It ends at the comment that closes the one before `place`."""
    if not (place.prev and place.prev.comment_content == "$?"):
        return
    fallback: list[LexborNode] = []
    node, depth = place.next, 1
    while node and depth < _MAX_NESTING:
        comment = node.comment_content or ""
        if comment.startswith("$"):
            depth += 1
        elif comment == "/$":
            depth -= 1
        if not depth:
            for each in fallback:
                drop(each)
            return
        fallback.append(node)
        node = node.next
