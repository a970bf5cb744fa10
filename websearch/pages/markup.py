"""HTML to Markdown, without the furniture around a page's content. Only workers import this."""

import re
from collections.abc import Iterator

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from websearch.pages.model import Page

_NEVER_TEXT = ["script", "style", "template", "svg", "canvas", "iframe", "object", "video", "audio", "select", "input"]
_FURNITURE = (
    "nav, dialog, footer, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog],"
    " [role=alertdialog], [role=menu], [role=menubar], [aria-modal=true]"
)
_NOTICE_NAME = re.compile(
    r"(?<![a-z])(?:(?:cookies?|consent|gdpr)[_-]*(?:banner|bar|notice|consent|popup|modal|dialog|law|wall|message)"
    r"|onetrust|(?:cybot)?cookiebot[a-z]*|navheader|navfooter|footer|newsletter|advert|advertisement|ads)(?![a-z])"
)
# These are furniture only if they are full of links: in a book, a sidebar is content.
_MENU_NAME = re.compile(r"nav|menu|sidebar|breadcrumb|social|share|sharing|related|pagination|header|banner")
_MENU_LINK_SHARE = 0.5
_CONTENT = "main, [role=main], pre, h1"
_CLUTTER = "[hidden], [style*='display:none'], [style*='display: none'], img, pre button, .linenos, .lineno"
_DATES = "meta[property='article:published_time'], meta[itemprop=datePublished], meta[name=date], article time"
_STYLING = ["span", "em", "strong", "b", "i", "font", "small", "abbr", "acronym", "u", "mark", "cite", "dfn", "wbr"]
# The converter takes a hundred times its input in memory, so it gets a page in pieces.
_PIECE_CHARS = 60_000


def read_html(html: str | bytes, url: str) -> Page:
    """Bytes are decoded as the document itself declares."""
    document = LexborHTMLParser(html, encoding=True)
    title = document.css_first("head > title") or document.css_first("h1")
    page = Page("", title.text() if title else "", _date(document))
    if not (body := document.body):
        return page
    body.strip_tags(_NEVER_TEXT)
    _drop_furniture(body)
    _simplify(body)
    _unpack_layout_tables(document)
    options = ConversionOptions(
        extract_metadata=False,
        skip_images=True,
        compact_tables=True,
        sup_symbol="^",
        base_url=url,
        preprocessing=PreprocessingOptions(enabled=False),
    )
    text = "\n\n".join((convert(piece, options).content or "").strip("\n") for piece in _pieces(body))
    return Page(text, page.title, page.date)


def _date(document: LexborHTMLParser) -> str:
    for node in document.css(_DATES):
        if date := re.match(r"\d{4}-\d\d-\d\d", node.attrs.get("content") or node.attrs.get("datetime") or ""):
            return date[0]
    return ""


def _drop_furniture(body: LexborNode) -> None:
    furniture = body.css(_FURNITURE)
    menus = [*body.css("aside, header, [role=complementary]"), *_beside_main(body)]
    for node in body.css("div[class], div[id], aside, ul[class], ul[id], section[class]"):
        names = (node.attrs.get("class") or "").lower()
        # A section's id repeats its heading, and that may well be "Cookie banner".
        if "sect" not in names and node.tag != "section":
            names += f" {node.id or ''}".lower()
        if _NOTICE_NAME.search(names):
            furniture.append(node)
        elif _MENU_NAME.search(names):
            menus.append(node)
    furniture += [node for node in menus if _link_share(node) > _MENU_LINK_SHARE]
    most = _visible_chars(body) * 0.9
    # Names mislead: a wrapper called `with-footer` holds the whole article.
    for node in [node for node in furniture if not node.css_first(_CONTENT) and _visible_chars(node) < most]:
        node.decompose(recursive=False)


def _beside_main(body: LexborNode) -> Iterator[LexborNode]:
    node = body.css_first("main, [role=main]")
    while node and node.tag != "body" and (parent := node.parent):
        yield from (other for other in parent.iter() if other.is_element_node and other.mem_id != node.mem_id)
        node = parent


def _visible_chars(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _link_share(node: LexborNode) -> float:
    return sum(map(_visible_chars, node.css("a[href]"))) / (_visible_chars(node) or 1)


def _simplify(body: LexborNode) -> None:
    """Remove markup that costs the converter time and the model characters."""
    for node in body.css(_CLUTTER):
        node.decompose(recursive=False)
    for link in body.css("a[href^='#'], a:not([href]), a[href^='javascript:'], pre a, code a"):
        if link.text().strip() in ("¶", "#", "§", "🔗"):
            link.decompose(recursive=False)
        else:
            link.unwrap(delete_empty=True)
    for link in body.css("a:empty"):
        link.decompose(recursive=False)
    for link in body.css("a[title]"):
        del link.attrs["title"]
    body.unwrap_tags(_STYLING, delete_empty=True)


def _unpack_layout_tables(document: LexborHTMLParser) -> None:
    """A Markdown cell is one line, so a table that lays out a page would flatten its headings and code."""
    for table in document.css("table"):
        blocks = table.css_first("td h1, td h2, td h3") or table.attrs.get("role") == "presentation"
        if not blocks and (table.css_first("th") or not (table.css_first("pre") or len(table.css("table")) > 1)):
            continue
        groups = list(table.iter())
        rows = [row for group in groups for row in group.iter() if row.tag == "tr"]
        cells = [cell for row in rows for cell in row.iter()]
        for cell in cells:
            cell.insert_before(document.create_node("p"))
        for node in (*cells, *rows, *groups, table):
            node.unwrap(delete_empty=True)


def _pieces(parent: LexborNode) -> Iterator[str]:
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
