"""HTML to Markdown, without the boilerplate around a page's content. Only workers import this."""

import math
import time
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from websearch.extract.html import empty_pages, head
from websearch.extract.html.attributes import spell_out
from websearch.extract.html.boilerplate import drop_boilerplate, drop_landmarks
from websearch.extract.html.code_blocks import repair_code_blocks
from websearch.extract.html.hidden import is_hidden, settle_hidden
from websearch.extract.html.parts import PartialReading
from websearch.extract.html.stated_date import stated_date
from websearch.extract.html.streamed import place_streamed_segments
from websearch.extract.html.to_markdown import to_markdown
from websearch.extract.html.tree import ancestors, drop_all, parse
from websearch.extract.model import Page

LONG_PAGE_TAGS = 40_000  # A page with fewer is read whole, however little time there is.

_CODE_AND_DATA = "script, style, template, title, meta, link"
_MEDIA = "svg, img, picture, canvas, iframe, object, video, audio"
_FIELDS = "select, datalist, input"
_OVERRUN = 0.25  # The share of its time by which a long page may be late before it is given up for its best parts.


def read_html(html: str, url: str, deadline: float, query: str) -> Page:
    """Read a page whole, unless it is too long for the time or for a search. Then read the parts that match best."""
    if html.count("<") < LONG_PAGE_TAGS:
        return _read_whole(html, url, math.inf)
    reading = PartialReading(html, url, _content_of)
    if not reading.is_worthwhile:
        return _read_whole(html, url, math.inf)
    if query and reading.is_more_than_a_search_needs:
        return reading.best_parts(deadline, query)
    expected_seconds = reading.seconds_for_all()
    seconds = deadline - time.monotonic()
    if expected_seconds < seconds:
        try:
            return _read_whole(html, url, deadline + seconds * _OVERRUN)
        except TimeoutError:
            pass
    return reading.best_parts(deadline, query)


def _read_whole(html: str, url: str, deadline: float) -> Page:
    document = parse(html)
    base, title, date = head.base_of(document, url), head.title_of(document), stated_date(document, html)
    refresh = head.refresh_of(document, base)
    has_password_field = _shows_password_field(document)
    if "S:" in html:
        place_streamed_segments(document, html)
    page = _content_of(document, base, deadline)
    shell = empty_pages.SparsePage(parse(html)) if empty_pages.is_sparse(page.text) else None
    if shell:
        shell.refuse_challenge(title, page.text)
    if refresh and refresh.is_redirect(page.text):
        return replace(page, title=title, date=date, refresh=refresh.url)
    if shell:
        carried = shell.carried_html(page.text)
        if carried:
            page = max(page, _content_of(parse(carried), base), key=lambda each: len(each.text))
        shell.refuse_placeholder(title, page.text, has_password_field)
        text = shell.text_or_summary(page.text)
        if text != page.text:
            page = Page(text)
    return replace(page, title=title, date=date, has_password_field=has_password_field)


def _shows_password_field(document: LexborHTMLParser) -> bool:
    """Forums keep a hidden one on every page, for password managers."""
    field = document.css_first("input[type=password i]")
    return bool(field and not any(map(is_hidden, (field, *ancestors(field)))))


def _content_of(document: LexborHTMLParser, base: str, deadline: float = math.inf) -> Page:
    """Return the text and the anchors of a document, which is used up. Raise TimeoutError after the deadline."""
    body = document.body
    if not body:
        return Page("")
    spell_out(body)
    drop_all(body, f"{_CODE_AND_DATA}, {_MEDIA}")
    drop_landmarks(body)
    drop_all(body, _FIELDS)
    for step in (repair_code_blocks, settle_hidden, drop_boilerplate):
        if time.monotonic() > deadline:
            raise TimeoutError
        step(body)
    return to_markdown(body, base, deadline)
