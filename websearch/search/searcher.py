"""One search from start to end: choice of provider, cache, failover, filters and page reading."""

import asyncio
import dataclasses
import time

from websearch.common.outbound import Route
from websearch.common.redaction import Redactor
from websearch.common.tasks import SingleFlight
from websearch.common.text import one_line
from websearch.config import ResolvedConfig
from websearch.config.entries import ApiEntry, Entry, JsonEntry, McpEntry, SearchProvider
from websearch.config.errors import suggestion
from websearch.fetch.domains import permits
from websearch.fetch.fetcher import Fetcher
from websearch.search.backends import embedded
from websearch.search.backends.base import HttpBackend
from websearch.search.backends.json_api import JsonApi
from websearch.search.backends.mcp import Mcp
from websearch.search.backends.searxng import Searxng
from websearch.search.failover import Failover, ordered
from websearch.search.model import Query, SearchError, SearchResult
from websearch.search.sites import sites_in
from websearch.search.tidy import tidy
from websearch.search.top_pages import ReadingLimits, TopPages
from websearch.store import Shelf, Store, key_of

MAX_QUERY_CHARS = 2000
MAX_RESULTS = 50
READING_SECONDS = 2.0  # For each site.

_HEAD_START_SECONDS = 0.03  # For the query, before workers start and take the CPU.
_BACKENDS: dict[type[Entry], type[HttpBackend]] = {McpEntry: Mcp, ApiEntry: Searxng, JsonEntry: JsonApi}
_SEARCHES = Shelf("searches", 8_000_000)
_FORMAT = 2  # Other releases share the store. Raise this when the meaning of a SearchResult's fields changes.
_CROWDED = "too many searches are running at once for the proxy's CPU or its open files (`ulimit -n`); try again"
_NO_PROVIDER = (
    "no search provider is configured: set SEARXNG_URL, add one under websearch.providers in config.yaml, "
    "or install the embedded search with `pip install ddgs`"
)


class Searcher:
    def __init__(self, config: ResolvedConfig, route: Route, fetcher: Fetcher, store: Store) -> None:
        self._settings = config.search
        self._route = route
        self._fetcher = fetcher
        self._enabled = config.search_providers
        own, fallback = self._enabled.providers, config.search.embedded_fallback
        self.has_own_provider = bool(own)
        self.providers = embedded.added_to(own, fallback)
        self.notes = (*embedded.notes(own, fallback), *self._enabled.notes)
        self._backends = {provider.id: self._backend(provider) for provider in self.providers}
        self._store = store
        self._searches: SingleFlight[SearchResult] = SingleFlight()
        shaping = dataclasses.replace(config.search, timeout=1)  # An edit of the timeout keeps the cache.
        self._scope = key_of(_FORMAT, shaping, fetcher.scope, [_identity(provider) for provider in self.providers])
        self._failover = Failover()
        self._redactor = Redactor([*config.secrets, *route.secrets])

    def describe(self) -> str:
        """The start-up line."""
        if self.has_own_provider:
            line = f"searching with {', '.join(map(self._describe, self._enabled.providers))}"
        elif self.providers:
            line = f"searching with the embedded ddgs library: queries go to {embedded.ENGINES}"
            line += "; set SEARXNG_URL to use your own SearXNG"
        else:
            line = _NO_PROVIDER
        return one_line(self._redactor.error("; ".join((line, *self.notes))), 1000)

    async def search(self, query: Query, provider: str | None = None) -> SearchResult:
        """Run a search, on `provider` alone if one is given. A failure is a result, never an exception."""
        started = time.monotonic()
        found = await self._search(query, provider)
        return dataclasses.replace(found, milliseconds=round((time.monotonic() - started) * 1000))

    async def aclose(self) -> None:
        await asyncio.gather(*(backend.aclose() for backend in self._backends.values()))

    def _backend(self, provider: SearchProvider) -> HttpBackend | embedded.Embedded:
        if provider is not embedded.PROVIDER:
            return _BACKENDS[type(provider.entry)](provider, self._route)
        workers = self._fetcher.capacity.pool("embedded", embedded.MAX_PROCESSES, embedded.VARIABLES)
        return embedded.Embedded(self._route, workers)

    def _describe(self, provider: SearchProvider) -> str:
        if self._route.is_self(provider.url):
            return f"{provider.id} at {provider.address} (this proxy's own address: correct the url or the port)"
        role = " (first)" if provider.id == self._enabled.pinned and len(self._enabled.providers) > 1 else ""
        return f"{provider.id} at {provider.address}{role}"

    async def _search(self, query: Query, only: str | None) -> SearchResult:
        if len(query.text) > MAX_QUERY_CHARS:
            error = f"the query has {len(query.text)} characters; shorten it to {MAX_QUERY_CHARS} or fewer"
            return SearchResult(error=error, code="query_too_long")
        text = one_line(query.text, MAX_QUERY_CHARS)
        if not text:
            return SearchResult(error="the query is empty", code="invalid_tool_input")
        if not self.providers:
            return SearchResult(error=_NO_PROVIDER, code="unavailable")
        if only is None:
            providers = ordered(self.providers, self._enabled.pinned, query.session or query.opening)
        elif not (providers := [provider for provider in self.providers if provider.id == only]):
            error = f"{one_line(only, 60)} is not an enabled provider; {suggestion(only, self._backends)}"
            return SearchResult(error=error, code="invalid_tool_input")

        count, max_chars = _capped(query.count, MAX_RESULTS), _capped(query.max_chars, self._settings.max_chars)
        keywords = one_line(query.keywords[:MAX_QUERY_CHARS], MAX_QUERY_CHARS)
        query = dataclasses.replace(query, text=text, keywords=keywords, count=count, max_chars=max_chars, opening="")
        key = key_of(self._scope, dataclasses.replace(query, session="", model=""), providers[0].id, only)
        return await self._searches.share(key, lambda: self._cached_or_fresh(key, query, providers))

    async def _cached_or_fresh(self, key: str, query: Query, providers: list[SearchProvider]) -> SearchResult:
        seconds, deadline = self._settings.cache_seconds, time.monotonic() + self._settings.timeout
        packed = await self._store.get(_SEARCHES, key) if seconds else None
        found = SearchResult.unpacked(packed) if packed else None
        if found:
            found = dataclasses.replace(found, cached=True, failed_over=())
            if not self._lacks_pages(found):
                return found
            # The provider's answer holds, but a page that failed then may be readable now.
            again, _ = await self._with_passages(found, query, deadline)
            return again if again.pages_read >= found.pages_read else found
        if self._settings.read_pages:
            asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._fetcher.warm)
        found, private = await self._with_passages(
            await self._first_answer(query, providers, deadline), query, deadline
        )
        # Some servers report dead engines as "no results", so an empty answer is not kept either.
        if seconds and not found.error and (found.hits or found.text):
            await self._store.put(_SEARCHES, key, found.packed(), seconds, private, query.hide)
        return found

    async def _first_answer(self, query: Query, providers: list[SearchProvider], deadline: float) -> SearchResult:
        async with self._fetcher.capacity.search():
            # Those ahead end by their own, earlier deadlines.
            seconds = deadline - time.monotonic()
            if seconds <= 0:
                return SearchResult(error=_CROWDED, code="too_many_requests")
            race = await self._failover.first_answer(providers, lambda each: self._ask(each, query), seconds)
        causes = {id: one_line(self._redactor.error(str(error))[:2000], 500) for id, error in race.failures.items()}
        failures = tuple(f"{id}: {cause}" for id, cause in causes.items())
        if race.found is None:
            codes = {error.code for error in race.failures.values()}
            error = causes[providers[0].id] if len(providers) == 1 else f"every provider failed. {'; '.join(failures)}"
            code = codes.pop() if len(codes) == 1 else "unavailable"
            return SearchResult(error=error, code=code, provider=", ".join(causes))
        return dataclasses.replace(race.found, provider=race.provider, failed_over=failures)

    async def _with_passages(self, found: SearchResult, query: Query, deadline: float) -> tuple[SearchResult, bool]:
        """Return the result with its passages, and whether any of them is from a private page."""
        max_chars = query.room(self._settings.max_chars)
        limits = ReadingLimits(self._settings.read_pages, max_chars, READING_SECONDS, deadline)
        reading = TopPages(found.hits, query, self._fetcher, limits)
        read = await reading.run()
        # Pages that the provider sent are needed again only if the reading is to be repeated.
        hits = read.hits if self._lacks_pages(read) else tuple(dataclasses.replace(h, page_text="") for h in read.hits)
        return dataclasses.replace(found, hits=hits, pages_read=read.pages_read, unread=read.unread), reading.is_private

    def _lacks_pages(self, found: SearchResult) -> bool:
        return bool(found.unread) and found.pages_read < self._settings.read_pages

    async def _ask(self, provider: SearchProvider, query: Query) -> SearchResult:
        count = query.count or self._settings.results
        sites = sites_in(query.text)
        blocked = (*self._settings.blocked_domains, *query.blocked_domains, *sites.unwanted)

        def is_wanted(url: str) -> bool:
            return permits(url, query.allowed_domains, blocked) and permits(url, sites.wanted, ())

        try:
            raw = await self._backends[provider.id].search(dataclasses.replace(query, keywords=""), count)
            found = tidy(raw, count, self._settings.max_chars, is_wanted, self._redactor.content)
        except SearchError:
            raise
        except Exception as error:  # A fault in one backend must leave the others their turn.
            raise SearchError(f"{provider.label} failed unexpectedly ({type(error).__name__}: {error})") from None
        if query.recency and not (found.hits or found.text):
            return SearchResult(text=f"No results from the past {query.recency}. Search again without `recency`.")
        return found


def _identity(provider: SearchProvider) -> object:
    """Return all that decides a search provider's answers, for the cache's key."""
    return provider, str(provider.url), provider.headers, provider.params, provider.args, provider.variables


def _capped(asked: int | None, limit: int) -> int | None:
    return min(asked, limit) if asked and asked > 0 else None
