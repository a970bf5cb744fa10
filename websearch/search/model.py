"""What a search takes and returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    text: str
    count: int | None = None
    type: str | None = None
    livecrawl: str | None = None
    max_chars: int | None = None
    allowed_domains: tuple[str, ...] = ()
    blocked_domains: tuple[str, ...] = ()
    session: str = ""  # The client's session id, if it sent one.
    opening: str = ""  # The conversation's first user message. It picks a provider and is never sent to one.
    model: str = ""


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str = ""
    date: str = ""
    page_text: str = ""  # Set by backends that return the page, so that it is not fetched again.
    passages: tuple[str, ...] = ()  # The parts of the page that match the query, in page order.


@dataclass(frozen=True)
class Found:
    hits: tuple[Hit, ...] = ()
    text: str = ""  # What the provider said that is no hit: unknown text kept whole, or suggestions.
    error: str = ""  # The cause and its cure. Empty on success.
    code: str = ""  # On failure, one of the hosted search tool's error codes.
    provider: str = ""
    failed_over: tuple[str, ...] = ()  # "id: cause" for each provider that failed first.
    cached: bool = False
    milliseconds: int = 0
