"""What a page hides until a click or a script. Most of it is content; the scraps are not."""

import re

from selectolax.lexbor import LexborNode

from websearch.extract.html.empty_pages import NEEDS_SCRIPTS
from websearch.extract.html.tree import (
    HEADINGS,
    attribute,
    drop,
    element,
    link_size,
    neighbour,
    select,
    size,
    text_of,
    words_of,
)

SCRAP_CHARS = 100

_HIDING_CLASSES = {"hidden", "hide", "d-none", "is-hidden"}
_MAYBE_HIDDEN = f"[hidden], [style*=none], [style*=hidden], .{', .'.join(_HIDING_CLASSES)}"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table|contents)")
_FOLD_NAME = re.compile(r"\b(?:tabs?|tabpanel|pane|panel|collaps\w*|accordion|spoiler|fold\w*|answer|faq|details)\b")
_STREAMED_ID = re.compile(r"\w*S:[0-9a-f]+")
_BLOCKS = f"p, li, table, blockquote, dl, {', '.join(HEADINGS)}"


def is_hidden(node: LexborNode) -> bool:
    if "hidden" in node.attrs or _HIDING_STYLE.search(attribute(node, "style")):
        return True
    names = attribute(node, "class")
    return not _HIDING_CLASSES.isdisjoint(names.split()) and not _SHOWN_ON_WIDE_SCREENS.search(names)


def settle_hidden(body: LexborNode) -> None:
    _label_tabs(body)
    for node in body.css("noscript"):
        if size(node) < 400 and NEEDS_SCRIPTS.search(node.text()):
            drop(node)
        else:
            node.unwrap(delete_empty=True)
    controlled = {id for node in body.css("[aria-controls]") for id in attribute(node, "aria-controls").split()}
    for node in select(body, _MAYBE_HIDDEN):
        if node.tag != "body" and is_hidden(node) and not _is_content(node, controlled):
            drop(node)


def _is_content(node: LexborNode, controlled: set[str]) -> bool:
    chars = size(node)
    if not chars:
        return False
    if attribute(node, "role") == "tabpanel" or attribute(node, "hidden") == "until-found" or node.css_first("pre, h1"):
        return True
    if _STREAMED_ID.fullmatch(node.id or "") or node.tag in ("tr", "li", "dd"):
        return True
    if link_size(node) > chars / 2:
        return False
    if node.id in controlled or _FOLD_NAME.search(words_of(f"{attribute(node, 'class')} {node.id or ''}")):
        return True
    before = neighbour(node, "prev")
    if before and (before.tag in HEADINGS or before.css_first("[aria-expanded]")):
        return node.tag != "span"
    return chars > SCRAP_CHARS or bool(node.css_first(_BLOCKS))


def _label_tabs(body: LexborNode) -> None:
    """Moves each tab's name to its panel, where it says which system or language that is for."""
    tabs, panels = body.css("[role=tab]"), body.css("[role=tabpanel]")
    by_id = {tab.id: tab for tab in tabs if tab.id}
    by_panel = {attribute(tab, "aria-controls") or attribute(tab, "href").removeprefix("#"): tab for tab in tabs}
    pairs = [(by_id.get(attribute(each, "aria-labelledby")) or by_panel.get(each.id or " "), each) for each in panels]
    if len(tabs) == len(panels):
        pairs = [(tab or in_order, panel) for (tab, panel), in_order in zip(pairs, tabs, strict=True)]
    for tab, panel in pairs:
        if not tab or not size(panel) or tab.css_first(", ".join(HEADINGS)):
            continue
        name = text_of(tab)
        if 0 < len(name) < SCRAP_CHARS:
            panel.insert_before(element(panel, "p", f"{name}:"))
            drop(tab)
