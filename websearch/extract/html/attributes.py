"""Meaning that a page holds in attributes or annotations, written into its text: formulas, indices, icons and marks."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from websearch.extract.html.hidden import is_hidden
from websearch.extract.html.tree import (
    ancestors,
    attribute,
    children,
    drop,
    element,
    neighbour,
    once_each,
    select,
    size,
    text_of,
    words_of,
)

_FORMULA_IMAGES = (
    "img[alt]:is([class*=math], [class*=latex], [class*=equation], [class*=formula], [class~=tex], [src*=latex]),"
    " .math > img[alt], .math > p > img[alt]"
)
_LABELLED = "[aria-label], img[alt], [title], svg > title"
_ICONS = {
    "✓": re.compile(r"\b(?:check|checkmark|tick|yes)\b"),
    "✗": re.compile(r"\b(?:times|xmark|cross|close|x|no)(?:-circle|-lg|-mark)?(?![\w-])"),
}
_INDICES = "sub, sup, span[style*=vertical-align], span.sub, span.subscript, span.sup, span.superscript"
_ALIGNMENT = re.compile(r"vertical-align\s*:\s*(sub|sup)")
_OPERATORS = {"msub": "_", "msup": "^", "msubsup": "_^", "mfrac": "/"}
_MAX_INDEX_CHARS = 20
_MAX_LABEL_CHARS = 80


def spell_out(body: LexborNode) -> None:
    _formulas(body)
    _subscripts(body)
    for cell in body.css("td"):
        text = cell.text(strip=True).strip()
        title = cell.css_first("svg > title") if 0 < len(text) < _MAX_LABEL_CHARS else None
        if cell.first_child and text == (title.text(strip=True) if title else ""):
            _icon(cell)
    _marks(body)


def _formulas(body: LexborNode) -> None:
    size_of = once_each(size)
    for math in body.css("math"):
        annotation = math.css_first("annotation[encoding*=tex i]")
        source = annotation.text() if annotation else attribute(math, "alttext")
        # The source is often hidden, beside a drawing of it that is hidden from screen readers.
        holder = math
        for parent in ancestors(math):
            if parent.tag not in ("span", "mjx-assistive-mml") or size_of(parent) != size(math):
                break
            holder = parent
            if _drawings_beside(holder):
                break
        for drawing in _drawings_beside(holder):
            drop(drawing)
        if source.strip():
            holder.replace_with(_tex(source, attribute(math, "display") == "block"))
        else:
            _add_operators(math)
            if holder is not math:
                holder.replace_with(math)
    for node in select(body, f"script[type^='math/tex'], {_FORMULA_IMAGES}"):
        source = (node.text() or attribute(node, "alt")).strip()
        if source:
            node.replace_with(_tex(source, "display" in attribute(node, "type")))


def _add_operators(math: LexborNode) -> None:
    """Write out what MathML shows by position alone, in a formula that comes without its TeX source."""
    for node in reversed(select(math, ", ".join(_OPERATORS))):
        terms = [term if len(term) == 1 or term.isalnum() else f"({term})" for term in map(text_of, children(node))]
        operators = ["", *_OPERATORS[node.tag or ""]]
        if len(terms) == len(operators):
            node.replace_with("".join(operator + term for operator, term in zip(operators, terms, strict=True)))


def _drawings_beside(node: LexborNode) -> list[LexborNode]:
    others = (neighbour(node, step) for step in ("prev", "next"))
    return [other for other in others if other and attribute(other, "aria-hidden") == "true"]


def _tex(source: str, is_block: bool) -> str:
    source = " ".join(source.strip().strip("$").split())
    source = re.sub(r"^\{\\(?:display|text)style (.*)\}$", r"\1", source)
    return f" $${source}$$ " if is_block else f"${source}$"


def _subscripts(body: LexborNode) -> None:
    """Write them as TeX does, since `1011` and a small `2` would run together as another number."""
    for node in reversed(select(body, _INDICES)):
        sign, index = _sign_of(node), text_of(node)
        before = node.prev.text()[-1:] if node.prev else ""
        after = node.next.text()[:1] if node.next else ""
        is_small_print = len(index) > _MAX_INDEX_CHARS or not before.strip()
        if not sign or not index or is_small_print or node.css_first("a[href]"):
            continue
        if len(index) > 1 and (after.isalnum() or not index.isalnum()):
            index = f"{{{index}}}"
        node.replace_with(sign + index)


def _sign_of(node: LexborNode) -> str:
    """Return the sign that makes an element's text an index, or nothing if it needs none."""
    if node.tag == "sup":
        return "^" if _is_in_code(node) else ""  # Elsewhere the converter marks it.
    alignment = _ALIGNMENT.search(attribute(node, "style"))
    names = {node.tag, alignment and alignment[1], *attribute(node, "class").split()}
    if names & {"sub", "subscript"}:
        return "_"
    return "^" if names & {"sup", "superscript"} else ""


def _is_in_code(node: LexborNode) -> bool:
    return any(outer.tag in ("pre", "code", "tt", "kbd", "samp") for outer in islice(ancestors(node), 5))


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
    has_other_answers = once_each(lambda node: bool(node.css_first("[itemprop~=suggestedAnswer]")))
    for answer in body.css("[itemprop~=acceptedAnswer]"):
        is_thread = answer.parent and has_other_answers(answer.parent)
        if is_thread and answer.first_child and "Accepted" not in answer.text():
            answer.first_child.insert_before(element(answer, "p", "Accepted answer"))
