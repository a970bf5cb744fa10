"""What a fetch returns, and what the page cache holds."""

from dataclasses import dataclass

from websearch.common import jsons
from websearch.extract.model import Page
from websearch.fetch.excerpt import Excerpt

_PAGE_FIELDS = {"title": str, "date": str, "private": bool, "anchors": dict, "notice": str, "is_abridged": bool}


@dataclass(frozen=True)
class FetchResult:
    url: str
    title: str = ""
    text: str = ""  # Within `fetch.max_chars`, with a notice of how to read on if it was cut.
    error: str = ""  # The cause and its cure. Empty on success.
    code: str = ""  # On failure, one of the hosted fetch tool's error codes.
    cached: bool = False
    milliseconds: int = 0
    date: str = ""  # The latest that the page states.
    excerpt: Excerpt | None = None  # What `text` was written from, so that it can be written again in less room.


@dataclass(frozen=True)
class LoadedPage:
    page: Page
    urls: tuple[str, ...]  # Callers' filters apply to them all. The last is where the page is.
    reader_failure: str = ""  # Why this is the plain page, although its site has a reader.

    @property
    def notice(self) -> str:
        """What the model must know before it reads any part of the text, or nothing."""
        if self.reader_failure:
            return f"{self.page.notice} This is the plain page. {self.reader_failure}".strip()
        return self.page.notice

    def packed(self) -> bytes:
        """Return a line of JSON and then the text, which is too long to be worth escaping."""
        page = self.page
        head = [{name: getattr(page, name) for name in _PAGE_FIELDS}, self.reader_failure, *self.urls]
        return f"{jsons.encode(head)}\n{page.text}".encode()

    @classmethod
    def unpacked(cls, data: bytes) -> "LoadedPage | None":
        """Return None for what another release packed in another way."""
        head, _, text = data.decode(errors="replace").partition("\n")
        match jsons.loads(head):
            case [dict(fields), str(reader_failure), *urls] if urls and all(isinstance(url, str) for url in urls):
                if {name: type(value) for name, value in fields.items()} == _PAGE_FIELDS:
                    return cls(Page(text, **fields), tuple(urls), reader_failure)
        return None
