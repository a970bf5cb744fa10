"""HTML to Markdown, without the boilerplate around a page's content. Only workers import this."""

from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from websearch.extract.html import empty_pages, head
from websearch.extract.html.attributes import spell_out
from websearch.extract.html.boilerplate import drop_boilerplate, drop_landmarks
from websearch.extract.html.code_blocks import repair_code_blocks
from websearch.extract.html.hidden import settle_hidden
from websearch.extract.html.to_markdown import to_markdown
from websearch.extract.html.tree import parse
from websearch.extract.model import Page

_CODE_AND_DATA = ["script", "style", "template", "title", "meta", "link"]
_MEDIA = ["svg", "img", "picture", "canvas", "iframe", "object", "video", "audio"]
_FIELDS = ["select", "input"]


def read_html(html: str, url: str) -> Page:
    document = parse(html)
    base = head.base_of(document, url)
    page = Page("", head.title_of(document), head.date_of(document))
    refresh = head.refresh_of(document, base)
    text = _text_of(document, base)
    shell = empty_pages.SparsePage(parse(html)) if empty_pages.is_sparse(text) else None
    if shell:
        shell.refuse_challenge(page.title, text)
    if refresh and refresh.is_redirect(text):
        return replace(page, text=text, refresh=refresh.url)
    if shell:
        if carried := shell.carried_html(text):
            text = max(text, _text_of(parse(carried), base), key=len)
        text = shell.text_or_summary(text)
    return replace(page, text=text)


def _text_of(document: LexborHTMLParser, base: str) -> str:
    if not (body := document.body):
        return ""
    spell_out(body)
    body.strip_tags(_CODE_AND_DATA + _MEDIA)
    drop_landmarks(body)
    body.strip_tags(_FIELDS)
    repair_code_blocks(body)
    settle_hidden(body)
    drop_boilerplate(body)
    return to_markdown(body, base)
