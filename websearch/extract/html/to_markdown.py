"""From a tree that holds only content to Markdown."""

import re
from collections.abc import Iterator

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from websearch.extract.html.tree import attribute, children, drop, element, innermost, select, size, text_of

_STYLING = ["span", "em", "strong", "b", "i", "font", "small", "abbr", "acronym", "u", "mark", "cite", "dfn", "wbr"]
_LABELS = "span[class], time, button, label, small"
_UNSPACED = "\u0e00"  # From Thai on, most scripts put no spaces between words.
_BLOCK_WITH_ATTRIBUTES = re.compile(r'<(div|p|li|ul|section|article|h[1-6]|tr|dl|dt|dd)(?: [^\s"=<>]++="[^"]*+")++>')
_ANCHOR_SIGNS = ("", "¶", "#", "§", "🔗", "\u200b")
# The converter takes a hundred times its input in memory, so it gets a page in pieces.
_PIECE_CHARS = 60_000


def to_markdown(body: LexborNode, base: str) -> str:
    _simplify(body)
    _separate_labels(body)
    body.unwrap_tags(_STYLING, delete_empty=True)
    _drop_empty_items(body)
    for table in body.css("table"):
        if _is_layout(table):
            _unpack(table)
    options = ConversionOptions(
        extract_metadata=False,
        skip_images=True,
        compact_tables=True,
        sup_symbol="^",
        hidden_content="all",
        base_url=base,
        preprocessing=PreprocessingOptions(enabled=False),
    )
    pieces = (_BLOCK_WITH_ATTRIBUTES.sub(r"<\1>", piece) for piece in _pieces(body))
    texts = ((convert(piece, options).content or "").strip("\n") for piece in pieces)
    return "\n\n".join(filter(None, texts))


def _simplify(body: LexborNode) -> None:
    """Remove markup that costs the converter time and the model characters."""
    for link in body.css("a"):
        target, text = attribute(link, "href"), link.text(strip=True).strip()
        is_local = not target or target.startswith(("#", "javascript:"))
        if not text or (is_local and text in _ANCHOR_SIGNS):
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


def _is_layout(table: LexborNode) -> bool:
    """A Markdown cell is one line, which would flatten headings, code and paragraphs."""
    if attribute(table, "role") == "presentation" or table.css_first("td h1, td h2, td h3"):
        return True
    if any("\n" in pre.text() for pre in table.css("pre")):
        return True
    if table.css_first("th"):
        return False
    rows = _rows(table)
    if len(rows) == 1 or all(sum(bool(size(cell)) for cell in children(row)) < 2 for row in rows):
        return True
    return len(select(table, "table, pre, blockquote")) > 1


def _rows(table: LexborNode) -> list[LexborNode]:
    return [row for group in children(table) for row in children(group) if row.tag == "tr"]


def _unpack(table: LexborNode) -> None:
    """Each cell becomes a block, under the name of its column if there is one."""
    rows = [children(row) for row in _rows(table)]
    has_header = len(rows) > 1 and all(cell.tag == "th" for cell in rows[0]) and len(set(map(len, rows))) == 1
    names = [text_of(cell) for cell in rows[0]] if has_header else []
    for cells in rows[has_header:]:
        for cell, name in zip(cells, names, strict=False):
            if name and size(cell) and cell.first_child:
                cell.first_child.insert_before(f"{name}: ")
        for cell in cells:
            cell.insert_before(element(cell, "p", ""))
            cell.unwrap(delete_empty=True)
    for cell in rows[0] if has_header else ():
        drop(cell)
    for node in (*_rows(table), *children(table)):
        node.unwrap(delete_empty=True)
    table.insert_after(element(table, "p", ""))
    table.unwrap(delete_empty=True)


def _pieces(parent: LexborNode) -> Iterator[str]:
    if parent.tag in ("body", "div"):
        parent = innermost(parent)
    tag = {"tbody": "table", "body": "div"}.get(parent.tag or "", parent.tag)
    first_row = parent.parent.css_first("tr") if parent.parent and parent.tag == "tbody" else None
    header = (first_row.html or "") if first_row and first_row.css_first("th") else ""
    batch: list[str] = []
    size = 0
    for node in parent.iter(include_text=True):
        if (html := node.html or "") == header:
            continue
        divisible = len(html) > _PIECE_CHARS and node.is_element_node and node.tag != "pre"
        if batch and (divisible or size > _PIECE_CHARS):
            yield f"<{tag}>{header}{''.join(batch)}</{tag}>"
            batch, size = [], 0
        if divisible:
            yield from _pieces(node)
        else:
            batch.append(html)
            size += len(html)
    yield f"<{tag}>{header}{''.join(batch)}</{tag}>"
