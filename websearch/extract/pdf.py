"""A PDF's text, under a heading for each page. Only workers import this."""

import io
import re
import time

import pypdf
from pypdf.generic import DictionaryObject, IndirectObject, NameObject

from websearch.common.text import one_line
from websearch.extract.dates import latest_date
from websearch.extract.model import Page, PageError
from websearch.ranking.relevance import reading_order

MAX_PAGES = 500

_SAMPLE_PAGES = 3  # Enough to tell whether there is time for all.
_SKIMMING_SHARE = 0.4  # Of the time that is left.
_STANDARD_FONT = (("/Subtype", "/Type1"), ("/BaseFont", "/Times-Roman"), ("/Encoding", "/WinAnsiEncoding"))
_NO_LETTER = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")
_STRING = re.compile(rb"\(((?:[^()\\]++|\\.)*+)\)")
# What a file that was cut short lacks. The reader then finds the objects by searching for them.
_NEW_ENDING = b"\nendstream\nendobj\n999999 0 obj\n<</Type/Catalog>>\nendobj\ntrailer\n<<>>\nstartxref\n1\n%%EOF\n"


def read_pdf(body: bytes, is_whole: bool, max_chars: int, deadline: float, query: str) -> Page:
    """Read as many pages as the limits allow. If that is not all, those with the query's words go first."""
    try:
        reader = pypdf.PdfReader(io.BytesIO(body if is_whole else body + _NEW_ENDING))
        pages = list(reader.pages) if is_whole else _pages_among_objects(reader)
        texts = _texts(pages, max_chars, deadline, query)
        if not is_whole and _is_garbled("".join(texts.values())):
            raise PageError("The PDF cannot be read without its end.")
        metadata = reader.metadata or pypdf.DocumentInformation()
        title = str(metadata.title or "")
        date = latest_date(str(metadata[key]) for key in ("/ModDate", "/CreationDate") if key in metadata)
    except pypdf.errors.FileNotDecryptedError:
        raise PageError("The PDF needs a password.") from None
    except pypdf.errors.PyPdfError as error:
        raise PageError(f"The PDF is damaged: {one_line(str(error), 100)}") from None
    sections, anchors, length = [], {}, 0
    for index, text in sorted(texts.items()):
        if text:
            anchors[f"page={index + 1}"] = length
            sections.append(f"## Page {index + 1}\n\n{text}\n\n")
            length += len(sections[-1])
    notice = _notice(texts, len(pages))
    return Page("".join(sections), title, date, anchors=anchors, notice=notice, is_abridged=bool(notice))


def _texts(pages: list[pypdf.PageObject], max_chars: int, deadline: float, query: str) -> dict[int, str]:
    """Return the text of each page that was read, by its index."""
    texts: dict[int, str] = {}
    order = list(range(len(pages)))
    started = time.monotonic()
    while len(texts) < min(len(pages), MAX_PAGES):
        if query and len(texts) == _SAMPLE_PAGES:
            expected_end = started + (time.monotonic() - started) * len(pages) / _SAMPLE_PAGES
            # A title page and a table of contents are quicker to read than what follows them.
            if len(pages) > MAX_PAGES or expected_end > (started + deadline) / 2:
                best_first = reading_order(_skimmed(pages, deadline), query)
                order[_SAMPLE_PAGES:] = [index for index in best_first if index >= _SAMPLE_PAGES]
        index = order[len(texts)]
        texts[index] = pages[index].extract_text().strip()
        max_chars -= len(texts[index])
        if max_chars < 0 or time.monotonic() > deadline:
            break
    return texts


def _skimmed(pages: list[pypdf.PageObject], deadline: float) -> list[str]:
    """Return the strings in each page's drawing commands. With most Latin fonts they are its words, run together."""
    now = time.monotonic()
    until = now + (deadline - now) * _SKIMMING_SHARE
    strings = []
    for page in pages:
        contents = page.get_contents() if time.monotonic() < until else None
        commands = b"" if contents is None else contents.get_data()
        strings.append(b"".join(_STRING.findall(commands)).decode("latin-1"))
    return strings


def _pages_among_objects(reader: pypdf.PdfReader) -> list[pypdf.PageObject]:
    """Return the pages of a file that was cut short. Their list is usually at its end, so it cannot be used."""
    pages = []
    for number in sorted({*reader.xref.get(0, {}), *reader.xref_objStm}):
        reference = IndirectObject(number, 0, reader)
        try:
            found = reference.get_object()
            if isinstance(found, DictionaryObject) and found.get("/Type") == "/Page":
                page = pypdf.PageObject(reader, reference)
                page.update(found)
                _replace_missing_fonts(page)
                pages.append(page)
        except pypdf.errors.PyPdfError:
            continue  # The cut went through this object.
    return pages


def _replace_missing_fonts(page: pypdf.PageObject) -> None:
    """A font says which letters a page's codes stand for. For most Latin text, a standard one says the same."""
    fonts = _dictionary_at(_dictionary_at(page, "/Resources"), "/Font")
    for name in list(fonts):
        if not _dictionary_at(fonts, name):
            fonts[name] = DictionaryObject({NameObject(key): NameObject(value) for key, value in _STANDARD_FONT})


def _dictionary_at(holder: DictionaryObject, key: str) -> DictionaryObject:
    found = holder.raw_get(key).get_object() if key in holder else None
    return found if isinstance(found, DictionaryObject) else DictionaryObject()


def _is_garbled(text: str) -> bool:
    return len(_NO_LETTER.findall(text)) > len(text) / 20


def _notice(texts: dict[int, str], total: int) -> str:
    if len(texts) == total:
        return ""
    if max(texts) < len(texts):
        return f"Only the first {len(texts)} of {total} pages were read."
    return f"Only {len(texts)} of {total} pages were read: the first, and those with the query's words."
