"""Turning a download into text. Runs in a worker, and imports each parser only when it is needed."""

import json
import re
import time
from dataclasses import replace

from websearch.common.compression import CompressionError, Decompressor, ExpansionError, UnknownEncodingError
from websearch.common.text import one_line, printable
from websearch.extract.charsets import decode
from websearch.extract.cleaning import cleaned, without_invisible_references
from websearch.extract.markdown import read_markdown
from websearch.extract.model import BlockedError, Download, Page, PageError, too_large
from websearch.extract.notebook import notebook_as_markdown

_ESCAPED_LETTERS = re.compile(r"(\\\\)|(?:\\u(?!00[0-9])[0-9a-fA-F]{4})+")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_MARKDOWN_TYPES = ("text/markdown", "text/x-markdown")
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def extract(download: Download, max_bytes: int, seconds: float, query: str = "") -> Page:
    """Return the text of a download, or raise PageError.

    A document that is larger than `max_bytes`, or would take more than about `seconds`, gives a part and a notice.
    Where time is short, the part with the words of `query` is read first.
    """
    deadline = time.monotonic() + seconds
    download = _decompressed(download, max_bytes)
    try:
        page = cleaned(_read(download, max_bytes, deadline, query))
        if not (page.text or page.refresh):
            raise PageError("The page has no text. It may need JavaScript, or hold only images.")
    except PageError as error:
        if download.cut_by == "size" and error.code == "url_not_accessible" and not isinstance(error, BlockedError):
            raise too_large(max_bytes) from None
        raise
    if download.cut_by == "time":
        notice = "The site was too slow to send the whole page, so its end is missing."
        page = replace(page, notice=f"{notice} {page.notice}", is_abridged=True)
    elif download.cut_by == "size" or len(page.text) > max_bytes:
        notice = f"The page is larger than {max_bytes:,} bytes (fetch.max_bytes), so its end is missing."
        anchors = {name: offset for name, offset in page.anchors.items() if offset < max_bytes}
        page = replace(page, text=page.text[:max_bytes], anchors=anchors, notice=f"{notice} {page.notice}")
    return replace(page, title=one_line(without_invisible_references(page.title), 200), notice=page.notice.strip())


def _decompressed(download: Download, max_bytes: int) -> Download:
    try:
        body = Decompressor(download.compression, max_bytes).start(download.body, is_whole=not download.cut_by)
    except ExpansionError:
        raise too_large(max_bytes) from None
    except CompressionError as error:
        code = "unsupported_content_type" if isinstance(error, UnknownEncodingError) else "url_not_accessible"
        raise PageError(f"The page {error}.", code) from None
    if len(body) > max_bytes:
        return replace(download, body=body[:max_bytes], cut_by="size")
    return replace(download, body=body)


def _read(download: Download, max_bytes: int, deadline: float, query: str) -> Page:
    if download.is_pdf:
        from websearch.extract.pdf import read_pdf

        return read_pdf(download.body, not download.cut_by, max_bytes, deadline, query)
    is_html = download.media_type in _HTML_TYPES or (not download.media_type and download.body.lstrip()[:1] == b"<")
    text = decode(download.body, download.charset, is_html)
    if download.cut_by:
        text = text.removesuffix("\ufffd")  # The cut may have gone through a character.
    if is_html:
        from websearch.extract.html import read_html

        return read_html(text, download.url, deadline, query)
    if "\0" in text[:4096]:
        kind = one_line(download.media_type, 80) or "binary data"
        raise PageError(f"The page is {kind}, not HTML, PDF, JSON or text.", "unsupported_content_type")
    notebook = notebook_as_markdown(text, is_whole=not download.cut_by)
    if notebook or download.media_type in _MARKDOWN_TYPES:
        return read_markdown(printable(without_invisible_references(notebook or text)), download.url, deadline)
    if download.media_type.endswith("json") or _JSON_START.match(text):
        # Parsing and writing it again would change its numbers. Only escaped letters are made readable.
        text = _ESCAPED_LETTERS.sub(lambda run: run[1] or json.loads(f'"{run[0]}"'), text)
    return Page(without_invisible_references(text))
