"""What a search takes and returns."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from websearch.common import jsons
from websearch.config.placeholders import PARAMETERS
from websearch.ranking.question import Question

RECENCIES = {"day": 1, "week": 7, "month": 31, "year": 366}  # In days.
CHARS_WITH_KEYWORDS = 8000

_Record = TypeVar("_Record")


class SearchError(Exception):
    """A failed search. The text gives cause and cure, and may hold a key until it is redacted."""

    def __init__(self, message: str, code: str = "unavailable") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Query:
    text: str
    count: int | None = None
    keywords: str = ""  # Words likely to stand in the answer. They rank passages and are never sent to a provider.
    type: str | None = None
    livecrawl: str | None = None
    max_chars: int | None = None
    recency: str | None = None  # One of RECENCIES.
    country: str = ""  # Where the user is, in two capitals.
    allowed_domains: tuple[str, ...] = ()
    blocked_domains: tuple[str, ...] = ()
    session: str = ""  # The client's session id, if it sent one.
    opening: str = ""  # The conversation's first user message. It picks a provider and is never sent to one.
    model: str = ""
    hide: Callable[[str], str] = field(default=str, repr=False, compare=False)  # Masks the keys of its request.

    def room(self, most: int) -> int:
        """Return how many characters the results get, where `most` is the setting `search.max_chars`.

        Keywords bring the answer to the top, so half is enough. Those that only repeat the query do not.
        """
        if self.max_chars:
            return min(self.max_chars, most)
        if Question(self.text, self.keywords).has_helpful_keywords:
            return max(most // 2, min(most, CHARS_WITH_KEYWORDS))
        return most

    def parameters(self) -> dict[str, Any]:
        """The placeholders that it sets. `model` is for the built-in entries only."""
        values = (self.text, self.count, self.type, self.livecrawl, self.max_chars, self.session, self.model[:100])
        return {name: value for name, value in zip((*PARAMETERS, "model"), values, strict=True) if value}


@dataclass(frozen=True)
class HitPassage:
    """A passage of a page that matches the query."""

    body: str
    heading: str = ""  # A line that ends in a line feed, or nothing.
    rank: int = 0  # Among those of all pages, so that a smaller budget keeps the best.
    position: int = 0  # Neighbours in a page have consecutive positions.

    @property
    def text(self) -> str:
        return self.heading + self.body


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str = ""
    date: str = ""
    page_text: str = ""  # Set by backends that return the page, so that it is not fetched again.
    passages: tuple[HitPassage, ...] = ()  # In page order.
    unread: str = ""  # Why a result that was to be read has only its snippet.
    notice: str = ""  # What to know of its passages, such as that they come from only a part of the page.
    repeats: str = ""  # Where the conversation already holds the passages that are left out.


@dataclass(frozen=True)
class SearchResult:
    hits: tuple[Hit, ...] = ()
    text: str = ""  # What the provider said that is no hit: unknown text kept whole, or suggestions.
    error: str = ""  # The cause and its cure. Empty on success.
    code: str = ""  # On failure, one of the hosted search tool's error codes.
    provider: str = ""
    failed_over: tuple[str, ...] = ()  # "id: cause" for each provider that failed first.
    cached: bool = False
    milliseconds: int = 0
    pages_read: int = 0
    unread: tuple[str, ...] = ()  # "URL: cause" for each page that was to be read and has only its snippet.

    def packed(self) -> bytes:
        return jsons.encode(asdict(self)).encode()

    @classmethod
    def unpacked(cls, data: bytes) -> "SearchResult | None":
        """Read a cached result, or return None if another release packed it in another way."""
        try:
            found = _built(cls(), jsons.loads(data))
            hits = [_built(Hit("", ""), fields) for fields in found.hits]
            hits = [replace(hit, passages=tuple(_built(HitPassage(""), each) for each in hit.passages)) for hit in hits]
        except TypeError:
            return None
        return replace(
            found,
            hits=tuple(hits),
            failed_over=jsons.strings([*found.failed_over]),
            unread=jsons.strings([*found.unread]),
        )


def _built(blank: _Record, fields: object) -> _Record:
    """Raises TypeError unless `fields` has just the names and the types of `blank`."""
    given = {name: tuple(value) if isinstance(value, list) else value for name, value in jsons.obj(fields).items()}
    if {name: type(value) for name, value in given.items()} != {
        name: type(value) for name, value in vars(blank).items()
    }:
        raise TypeError
    return type(blank)(**given)
