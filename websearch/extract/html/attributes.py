"""Meaning that a page holds in attributes or annotations, written into its text: formulas, icons and marks."""

import re

from selectolax.lexbor import LexborNode

from websearch.extract.html.hidden import is_hidden
from websearch.extract.html.tree import ancestors, attribute, drop, element, neighbour, select, size, text_of, words_of

_FORMULA_IMAGES = (
    "img[alt]:is([class*=math], [class*=latex], [class*=equation], [class*=formula], [class~=tex], [src*=latex]),"
    " .math > img[alt], .math > p > img[alt]"
)
_LABELLED = "[aria-label], img[alt], [title], svg > title"
_ICONS = {
    "✓": re.compile(r"\b(?:check|checkmark|tick|yes)\b"),
    "✗": re.compile(r"\b(?:times|xmark|cross|close|x|no)(?:-circle|-lg|-mark)?(?![\w-])"),
}
_MAX_LABEL_CHARS = 80


def spell_out(body: LexborNode) -> None:
    _formulas(body)
    for cell in body.css("td"):
        text = cell.text(strip=True).strip()
        title = cell.css_first("svg > title") if 0 < len(text) < _MAX_LABEL_CHARS else None
        if cell.first_child and text == (title.text(strip=True) if title else ""):
            _icon(cell)
    _marks(body)


def _formulas(body: LexborNode) -> None:
    for math in body.css("math"):
        annotation = math.css_first("annotation[encoding*=tex i]")
        source = annotation.text() if annotation else attribute(math, "alttext")
        # The source is often hidden, beside a drawing of it that is hidden from screen readers.
        holder = math
        while (parent := holder.parent) and parent.tag in ("span", "mjx-assistive-mml") and size(parent) == size(math):
            holder = parent
            if _drawings_beside(holder):
                break
        for drawing in _drawings_beside(holder):
            drop(drawing)
        if source.strip():
            holder.replace_with(_tex(source, attribute(math, "display") == "block"))
        elif holder is not math:
            holder.replace_with(math)
    for node in select(body, f"script[type^='math/tex'], {_FORMULA_IMAGES}"):
        if source := (node.text() or attribute(node, "alt")).strip():
            node.replace_with(_tex(source, "display" in attribute(node, "type")))


def _drawings_beside(node: LexborNode) -> list[LexborNode]:
    others = (neighbour(node, step) for step in ("prev", "next"))
    return [other for other in others if other and attribute(other, "aria-hidden") == "true"]


def _tex(source: str, is_block: bool) -> str:
    source = " ".join(source.strip().strip("$").split())
    source = re.sub(r"^\{\\(?:display|text)style (.*)\}$", r"\1", source)
    return f" $${source}$$ " if is_block else f"${source}$"


def _icon(cell: LexborNode) -> None:
    """An empty cell in a table of features would read as "unknown"."""
    labels = (
        text_of(node) if node.tag == "title" else _label(node)
        for node in select(cell, _LABELLED)
        if not is_hidden(node)
    )
    label = next((label for label in labels if 0 < len(label) <= _MAX_LABEL_CHARS), "")
    if not label:
        names = words_of(" ".join(attribute(node, "class") for node in select(cell, "i, svg, [class*=icon]")))
        label = next((sign for sign, pattern in _ICONS.items() if pattern.search(names)), "")
    if label:
        cell.insert_child(label)


def _label(node: LexborNode) -> str:
    return (attribute(node, "aria-label") or attribute(node, "alt") or attribute(node, "title")).strip()


def _marks(body: LexborNode) -> None:
    for box in body.css("li input[type=checkbox][disabled]"):
        box.replace_with("[x] " if "checked" in box.attrs else "[ ] ")
    for emoji in body.css("img[class*=emoji][alt]"):
        if not attribute(emoji, "alt").isascii():
            emoji.replace_with(attribute(emoji, "alt"))
    for mark in select(body, "[role=note][aria-label], [aria-label^=accepted i], [title^='accepted answer' i]"):
        label = _label(mark)
        is_shown = not any(is_hidden(node) or node.tag == "button" for node in (mark, *list(ancestors(mark))[:2]))
        if is_shown and len(label) <= _MAX_LABEL_CHARS and size(mark) < len(label):
            mark.replace_with(element(mark, "div", label))
    for answer in body.css("[itemprop~=acceptedAnswer]"):
        is_thread = answer.parent and answer.parent.css_first("[itemprop~=suggestedAnswer]")
        if is_thread and answer.first_child and "Accepted" not in answer.text():
            answer.first_child.insert_before(element(answer, "p", "Accepted answer"))
