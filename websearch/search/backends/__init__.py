"""One class for each type of provider."""

from collections.abc import Callable

from websearch.outbound import Route
from websearch.search.backends.base import Backend
from websearch.search.backends.brave import Brave
from websearch.search.backends.embedded import Embedded
from websearch.search.backends.mcp import Mcp
from websearch.search.backends.searxng import Searxng
from websearch.search.backends.tavily import Tavily
from websearch.search.provider import Provider

BACKENDS: dict[str, Callable[[Provider, Route], Backend]] = {
    "mcp": Mcp,
    "searxng": Searxng,
    "brave": Brave,
    "tavily": Tavily,
    "embedded": Embedded,
}
