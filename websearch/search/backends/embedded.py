"""The search that needs no set-up: the `ddgs` library, in a child process.

A thread would not do. It cannot be stopped at the deadline, it would keep the library in the proxy's
memory, and the library would read HTTPS_PROXY, which may name this very proxy.
"""

import importlib.util
import os

import httpx

from websearch.common.outbound import Route
from websearch.common.pool import Pool
from websearch.common.worker import WorkerError
from websearch.config import countries
from websearch.config.entries import SearchProvider
from websearch.search.backends.base import with_sites
from websearch.search.backends.embedded_worker import ask_engines
from websearch.search.model import Hit, Query, SearchError, SearchResult

PROVIDER = SearchProvider(id="ddgs", type="embedded", label="The embedded search", weight=0, last_resort=True)
ENGINES = "DuckDuckGo, Brave, Mojeek, Startpage, Yahoo or other public engines"
MAX_PROCESSES = 4
VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")

_CURE = "For dependable results set SEARXNG_URL or configure a provider."
_AN_ENGINE = httpx.URL("https://html.duckduckgo.com/")


def is_installed() -> bool:
    return importlib.util.find_spec("ddgs") is not None


def added_to(own: tuple[SearchProvider, ...], fallback: bool) -> tuple[SearchProvider, ...]:
    """Return the search providers to ask, given the user's own and `search.embedded_fallback`."""
    return (*own, PROVIDER) if (fallback or not own) and is_installed() else own


def notes(own: tuple[SearchProvider, ...], fallback: bool) -> tuple[str, ...]:
    """What the start-up line says of the fallback."""
    if not (own and fallback):
        return ()
    if not is_installed():
        return ("search.embedded_fallback has no effect until you `pip install ddgs`",)
    return (f"when that fails, queries go to {ENGINES} (search.embedded_fallback)",)


class Embedded:
    def __init__(self, route: Route, workers: Pool) -> None:
        self._route, self._workers = route, workers

    async def search(self, query: Query, count: int) -> SearchResult:
        route = self._route
        search = {
            "query": with_sites(query),
            "region": countries.REGIONS.get(query.country, "us-en"),
            "timelimit": query.recency and query.recency[0],
        }
        client = {
            "proxy": route.proxy_for(_AN_ENGINE) or os.environ.get("DDGS_PROXY"),
            "verify": not route.insecure and (route.ca_file or True),
        }
        try:
            links, causes = await self._workers.run(ask_engines, search, client)
        except WorkerError as error:
            raise SearchError(f"{PROVIDER.label} failed ({error}). {_CURE}") from None
        if not links:
            # An engine's challenge may come with status 200, and then looks like a page without results.
            period = f" in the past {query.recency} (`recency`)" if query.recency else ""
            raise SearchError(
                f"{PROVIDER.label} got no results: either nothing matches{period}, or the engines blocked it "
                f"({', '.join(causes)}). {_CURE}"
            )
        return SearchResult(tuple(Hit(*link) for link in links))

    async def aclose(self) -> None:
        """The workers outlast a change of the settings, so they are the `Capacity`'s to close."""
