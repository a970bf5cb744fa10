"""Turning a download into text. Runs in a worker, and imports each parser only when it is needed."""

import io
import json
import re
import time
from dataclasses import replace

from websearch.common.compression import CompressionError, Decompressor, ExpansionError, UnknownEncodingError
from websearch.common.text import one_line, printable
from websearch.extract.charsets import decode
from websearch.extract.markdown import read_markdown
from websearch.extract.model import Download, Page, PageError, too_large

MAX_PDF_PAGES = 500
_ESCAPED_LETTERS = re.compile(r"(\\\\)|(?:\\u(?!00[0-9])[0-9a-fA-F]{4})+")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_MARKDOWN_TYPES = ("text/markdown", "text/x-markdown")


def extract(download: Download, max_bytes: int, seconds: float) -> Page:
    """A PDF is read for at most `seconds`, and says where it stopped."""
    download = replace(download, body=_decompress(download.body, download.compression, max_bytes))
    if download.is_pdf:
        page = _read_pdf(download.body, max_bytes, time.monotonic() + seconds)
    elif download.media_type in _HTML_TYPES or (not download.media_type and download.body.lstrip().startswith(b"<")):
        from websearch.extract.html import read_html

        page = read_html(decode(download.body, download.charset, is_html=True), download.url)
    elif download.media_type in _MARKDOWN_TYPES:
        page = read_markdown(printable(_decode(download)), download.url)
    elif download.media_type.endswith("json"):
        # Parsing and writing it again would change its numbers. Only escaped letters are made readable.
        page = Page(_ESCAPED_LETTERS.sub(lambda run: run[1] or json.loads(f'"{run[0]}"'), _decode(download)))
    else:
        page = Page(_decode(download))
    if "\0" in page.text[:4096] and not download.is_pdf:
        kind = one_line(download.media_type, 80) or "binary data"
        raise PageError(f"The page is {kind}, not HTML, PDF, JSON or text.", "unsupported_content_type")
    text = printable(page.text).lstrip("\ufeff\n").rstrip()
    if not (text or page.refresh):
        raise PageError("The page has no text. It may need JavaScript, or hold only images.")
    if len(text) > max_bytes:
        text = f"{text[:max_bytes]}\n\n[The text is cut here (fetch.max_bytes).]"
    return replace(page, text=text, title=one_line(page.title, 200))


def _decode(download: Download) -> str:
    return decode(download.body, download.charset, is_html=False)


def _decompress(body: bytes, compression: str, max_bytes: int) -> bytes:
    try:
        body = Decompressor(compression, max_bytes).whole(body)
    except ExpansionError:
        raise too_large(max_bytes) from None
    except CompressionError as error:
        code = "unsupported_content_type" if isinstance(error, UnknownEncodingError) else "url_not_accessible"
        raise PageError(f"The page {error}.", code) from None
    if len(body) > max_bytes:
        raise too_large(max_bytes)
    return body


def _read_pdf(body: bytes, max_chars: int, deadline: float) -> Page:
    import pypdf

    parts: list[str] = []
    try:
        reader = pypdf.PdfReader(io.BytesIO(body))
        for number, page in enumerate(reader.pages, 1):
            if text := page.extract_text().strip():
                parts.append(f"## Page {number}\n\n{text}")
                max_chars -= len(text)
            if number >= MAX_PDF_PAGES or max_chars < 0 or time.monotonic() > deadline:
                if parts and number < len(reader.pages):
                    parts.append(f"[Only the first {number} of {len(reader.pages)} pages were read.]")
                break
        return Page("\n\n".join(parts), str((reader.metadata and reader.metadata.title) or ""))
    except pypdf.errors.FileNotDecryptedError:
        raise PageError("The PDF needs a password.") from None
    except pypdf.errors.PyPdfError as error:
        raise PageError(f"The PDF is damaged: {one_line(str(error), 100)}") from None
