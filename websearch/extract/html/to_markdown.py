"""From a tree that holds only content to Markdown."""

import re
import time
from collections.abc import Iterator

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from websearch.common import jsons
from websearch.extract.html.anchors import PERMALINK_SIGNS, mark_anchors, without_marks
from websearch.extract.html.tables import fit_tables
from websearch.extract.html.tree import attribute, drop, element, innermost, select, size
from websearch.extract.model import Page

_STYLING = "span, em, strong, b, i, font, small, abbr, acronym, u, mark, cite, dfn, wbr"
_LABELS = "span[class], time, button, label, small"
_UNSPACED = "\u0e00"  # From Thai on, most scripts put no spaces between words.
_BLOCK_WITH_ATTRIBUTES = re.compile(r'<(div|p|li|ul|section|article|h[1-6]|tr|dl|dt|dd)(?: [^\s"=<>]++="[^"]*+")++>')
# The converter takes a hundred times its input in memory, so it gets a page in pieces.
_PIECE_CHARS = 60_000
_MAX_REPEATED_HEADER = _PIECE_CHARS // 2


def to_markdown(body: LexborNode, base: str, deadline: float) -> Page:
    """Return the text and its anchors. Raise TimeoutError after the deadline."""
    _separate_labels(body)
    names = mark_anchors(body)
    _simplify(body)
    for node in select(body, _STYLING):
        node.unwrap(delete_empty=True)
    _drop_empty_items(body)
    fit_tables(body)
    options = ConversionOptions(
        extract_metadata=False,
        skip_images=True,
        compact_tables=True,
        sup_symbol="^",
        hidden_content="all",
        base_url=base,
        preprocessing=PreprocessingOptions(enabled=False),
    )
    texts = []
    for piece in _pieces(body):
        if time.monotonic() > deadline:
            raise TimeoutError
        converted = convert(_BLOCK_WITH_ATTRIBUTES.sub(r"<\1>", piece), options)
        texts.append((converted.content or "").strip("\n"))
    return without_marks("\n\n".join(filter(None, texts)), names)


def _simplify(body: LexborNode) -> None:
    """Remove markup that costs the converter time and the model characters."""
    for link in body.css("a"):
        target, text = attribute(link, "href"), link.text(strip=True).strip()
        is_local = not target or target.startswith(("#", "javascript:"))
        if not text or (is_local and text in PERMALINK_SIGNS):
            link.replace_with(" " if link.text() and not text else "")
        elif is_local:
            link.unwrap()
        elif "title" in link.attrs:
            del link.attrs["title"]
    for link in body.css("code a, a:has(pre)"):
        link.unwrap()
    for summary in body.css("summary"):  # The converter would put it in bold, headings and all.
        summary.insert_after(element(summary, "p", ""))
        summary.unwrap(delete_empty=True)


def _separate_labels(body: LexborNode) -> None:
    """Elements that touch, with no text around them, are labels that a style sheet sets apart, not parts of a word."""
    for node in select(body, f":is({_LABELS}) + :is({_LABELS})"):
        before, parent = node.prev, node.parent
        if not (before and before.is_element_node and parent) or parent.tag in ("p", "code", "kbd", "samp", "tt"):
            continue
        left, right = before.text()[-2:], node.text()[:2]
        is_word_end = len(left + right) == 4 and left[-1].isalnum() and right[0].isalnum() and left[-1] < _UNSPACED
        if is_word_end and not (parent.parent and parent.parent.tag in ("p", "code")):
            node.insert_before(" ")


def _drop_empty_items(body: LexborNode) -> None:
    for item in body.css("ul > li"):
        if not size(item):
            drop(item)


def _pieces(parent: LexborNode) -> Iterator[str]:
    """Yield an element's HTML in pieces. Each repeats a table's header, or goes on with a list's numbers."""
    if parent.tag in ("body", "div"):
        parent = innermost(parent)
    tag = {"tbody": "table", "body": "div"}.get(parent.tag or "", parent.tag)
    header = _header_above(parent) if parent.tag == "tbody" else ""
    number = first_number = jsons.integer(attribute(parent, "start")) or 1
    batch: list[str] = []
    chars = 0

    def piece() -> str:
        opening = f'<ol start="{first_number}">' if tag == "ol" else f"<{tag}>"
        return f"{opening}{header}{''.join(batch)}</{tag}>"

    for node in parent.iter(include_text=True):
        html = node.html or ""
        if html == header:
            continue
        is_divisible = len(html) > _PIECE_CHARS and node.is_element_node and node.tag not in ("pre", "tr")
        if batch and (is_divisible or chars > _PIECE_CHARS):
            yield piece()
            batch, chars, first_number = [], 0, number
        if node.tag == "li":
            number += 1
        if is_divisible:
            yield from _pieces(node)
            first_number = number
        else:
            batch.append(html)
            chars += len(html)
    yield piece()


def _header_above(rows: LexborNode) -> str:
    first_row = rows.parent.css_first("tr") if rows.parent else None
    header = (first_row.html or "") if first_row and first_row.css_first("th") else ""
    return header if len(header) <= _MAX_REPEATED_HEADER else ""
