"""What a fetch returns, and what the page cache holds."""

from dataclasses import dataclass

from websearch.common import jsons
from websearch.extract.model import Page


@dataclass(frozen=True)
class FetchResult:
    url: str
    title: str = ""
    text: str = ""  # Within `fetch.max_chars`, with a notice of how to read on if it was cut.
    error: str = ""  # The cause and its cure. Empty on success.
    code: str = ""  # On failure, one of the hosted fetch tool's error codes.
    cached: bool = False
    milliseconds: int = 0


@dataclass(frozen=True)
class LoadedPage:
    page: Page
    urls: tuple[str, ...]  # Callers' filters apply to them all. The last is where the page is.
    reader_failure: str = ""  # Why this is the plain page, although its site has a reader.

    def packed(self) -> bytes:
        """A line of JSON, then the text, which is too long to be worth escaping."""
        head = jsons.encode([self.page.title, self.page.date, self.page.private, self.reader_failure, *self.urls])
        return f"{head}\n{self.page.text}".encode()

    @classmethod
    def unpacked(cls, data: bytes) -> "LoadedPage | None":
        """None for what another release packed in another way."""
        head, _, text = data.decode(errors="replace").partition("\n")
        match jsons.loads(head):
            case [str(title), str(date), bool(private), str(reader_failure), *urls] if urls and jsons.strings(urls) == (
                *urls,
            ):
                return cls(Page(text, title, date, private=private), tuple(urls), reader_failure)
        return None
