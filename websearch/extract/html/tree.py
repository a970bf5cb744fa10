"""Parsing within a limit on nesting, and small operations on the tree."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TypeVar

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from websearch.extract.model import PageError

MAX_DEPTH = 1000  # The converter leaves out what is deeper than 1,024.
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_STRETCH_TAGS = 4000
_STRETCH = re.compile(f"(?:[^<]*+<){{1,{_STRETCH_TAGS}}}+")
_TEMPLATE = re.compile(r"<(/?)(?i:template)\b")
# A browser skips a `<noscript>`. Read as markup, a frame left open in it would swallow the rest of the page.
_OPEN_FRAME = re.compile(r"<noscript>\s*<iframe[^<>]*>\s*</noscript>")
# Unlike other templates, this kind is shown.
_SHADOW_ROOT = re.compile(r"<template( shadowroot(?:[^<]++|<(?!/?template))*+)</template>")
_TOO_DEEP = "*>" * MAX_DEPTH + ":first-child"
_CAPITAL = re.compile("(?<=[a-z0-9])(?=[A-Z])")

_Result = TypeVar("_Result")


def parse(html: str) -> LexborHTMLParser:
    html = _SHADOW_ROOT.sub(r"<div\1</div>", _OPEN_FRAME.sub("", html))
    _refuse_deep_nesting(html)
    return _parse_within_limit(html)


def _refuse_deep_nesting(html: str) -> None:
    """Parsing takes time in the square of the depth, so a long page is first tried in short stretches."""
    if html.count("<") <= 3 * _STRETCH_TAGS:
        return
    html = _TEMPLATE.sub(r"<\1object", html)  # Selectors do not look into a template.
    at = left_open = 0
    while stretch := _STRETCH.match(html, at):
        at, document = stretch.end(), _parse(stretch[0])
        node = document.body
        while node := node and node.last_child:
            left_open += 1
        if left_open > MAX_DEPTH or document.css_first(_TOO_DEEP):
            _parse_within_limit(html[:at])  # A stretch may have begun inside a script.
            left_open = 0


def _parse_within_limit(html: str) -> LexborHTMLParser:
    document = _parse(html)
    if document.css_first(_TOO_DEEP):
        raise PageError(f"The page's HTML is nested more than {MAX_DEPTH:,} levels deep.", "unsupported_content_type")
    return document


def _parse(html: str) -> LexborHTMLParser:
    # With events, each option of a `<select>` makes the parser look at all the others.
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def select(root: LexborNode, selectors: str) -> list[LexborNode]:
    """Return the matching elements in page order, each once. `css` repeats one for each selector it matches."""
    return root.css(f":is({selectors})")


def attribute(node: LexborNode, name: str) -> str:
    return node.attrs.get(name) or ""


@lru_cache(4096)
def words_of(names: str) -> str:
    """Class names in lower case, with `-` between the words of each, whatever its style."""
    return _CAPITAL.sub("-", names).lower().replace("_", "-")


def text_of(node: LexborNode) -> str:
    return " ".join(node.text().split())


def size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def once_each(measure: Callable[[LexborNode], _Result]) -> Callable[[LexborNode], _Result]:
    """Return `measure` with a memory, for a loop that would measure one parent again for each of its children."""
    known: dict[int, _Result] = {}

    def remembered(node: LexborNode) -> _Result:
        if node.mem_id not in known:
            known[node.mem_id] = measure(node)
        return known[node.mem_id]

    return remembered


def link_size(node: LexborNode) -> int:
    return sum(map(size, node.css("a[href]")))


def children(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter() if child.is_element_node]


def rows_of(table: LexborNode) -> list[LexborNode]:
    """Return a table's own rows, without those of tables in it."""
    return [row for group in children(table) for row in children(group) if row.tag == "tr"]


def is_only_child(node: LexborNode) -> bool:
    """Whether no other element has the same parent. It does not look at all of them."""
    others = (other for other in node.parent.iter() if other.is_element_node) if node.parent else ()
    return all(other.mem_id == node.mem_id for other in others)


def innermost(node: LexborNode) -> LexborNode:
    """Past the plain wrappers that hold nothing but the next. Measuring each would cost the depth times the size."""
    while len(parts := children(node)) == 1 and parts[0].tag == "div" and not node.text(deep=False).strip():
        node = parts[0]
    return node


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    """Nearest first, up to the body."""
    while (parent := node.parent) and parent.is_element_node and parent.tag != "body":
        yield (node := parent)


def neighbour(node: LexborNode, step: str) -> LexborNode | None:
    """The element that is `prev` or `next`, unless there is text between."""
    other: LexborNode | None = getattr(node, step)
    while other and (other.is_comment_node or other.is_empty_text_node):
        other = getattr(other, step)
    return other if other and other.is_element_node else None


def element(beside: LexborNode, tag: str, text: str) -> LexborNode:
    node = beside.parser.create_node(tag)
    node.insert_child(text)
    return node


def drop(node: LexborNode) -> None:
    """Take a node out of the tree. Its descendants stay valid, since a caller may still be looping over them."""
    node.decompose(recursive=False)


def drop_all(root: LexborNode, selectors: str) -> None:
    """Drop all matching elements in one walk of the tree, where `strip_tags` takes one for each tag."""
    for node in select(root, selectors):
        drop(node)
