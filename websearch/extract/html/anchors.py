"""Finding where in the Markdown each element that a URL's fragment can name has ended up.

A numbered mark goes into the element's first text, passes through the converter, and is taken out again.
"""

import re

from selectolax.lexbor import LexborNode

from websearch.extract.html.tree import HEADINGS, select
from websearch.extract.model import Page

PERMALINK_SIGNS = ("", "¶", "#", "§", "🔗", "\u200b")

_OPEN, _CLOSE = "\ufdd2", "\ufdd3"  # Unicode keeps these for such use.
_MARK = re.compile(f"{_OPEN}([0-9]{{1,9}}){_CLOSE}")
_TITLES = {*HEADINGS, "dt"}
_MAX_STEPS = 50  # An element with no text this near is passed over, so that many such cost no more than a few.


def mark_anchors(body: LexborNode) -> list[list[str]]:
    """Put the marks into the tree, and return for each mark's number the names that it stands for."""
    marked: dict[int, tuple[LexborNode, list[str]]] = {}
    for node in select(body, "[id], a[name]"):
        name = node.id or ""
        if node.tag == "a":
            name = f"{name} {node.attrs.get('name') or ''}"
        text = _first_text(_title_around(node) or node)
        if text:
            marked.setdefault(text.mem_id, (text, []))[1].extend(name.split())
    for number, (text, _) in enumerate(marked.values()):
        mark, content = f"{_OPEN}{number}{_CLOSE}", text.text_content or ""
        parent = text.parent
        if parent and parent.tag == "a" and ("://" in content or "@" in content):
            parent.insert_before(mark)  # Inside, it would keep a bare address from being written as one.
        else:
            # At the start of a line, it would keep the converter from escaping a `#` or a `1.` there.
            words = content.lstrip()
            end = len(content) - len(words) + len(words.partition("\n")[0].rstrip())
            text.replace_with(content[:end] + mark + content[end:])
    return [names for _, names in marked.values()]


def without_marks(markdown: str, names: list[list[str]]) -> Page:
    """Return the text without its marks, and the offset of the line that each stood in."""
    first, *rest = _MARK.split(markdown)
    text = "".join([first, *rest[1::2]])
    anchors: dict[str, int] = {}
    before = line_start = 0
    offset = len(first)
    for number, following in zip(map(int, rest[::2]), rest[1::2], strict=True):
        line_break = text.rfind("\n", before, offset)
        if line_break >= 0:
            # A listing starts with its fence, one line above its first text.
            above = text.rfind("\n", line_start, line_break) + 1 or line_start
            line_start = above if text.startswith("```", above) else line_break + 1
        if number < len(names):  # A page may imitate a mark.
            for name in names[number]:
                anchors.setdefault(name, line_start)
        before, offset = offset, offset + len(following)
    return Page(text, anchors=anchors)


def _title_around(node: LexborNode) -> LexborNode | None:
    """A permalink often stands at the end of the heading that it names."""
    parent = node.parent
    for _ in range(2):
        if not parent or parent.tag in _TITLES:
            return parent
        parent = parent.parent
    return None


def _first_text(start: LexborNode) -> LexborNode | None:
    """Return the first text in or after `start` that will be in the Markdown."""
    node = start
    for _ in range(_MAX_STEPS):
        if node.is_text_node and (node.text_content or "").strip() not in PERMALINK_SIGNS:
            return node
        following = node.first_child or node.next
        while not following:
            parent = node.parent
            if not parent:
                return None
            node, following = parent, parent.next
        node = following
    return None
