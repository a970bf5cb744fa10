"""Fetching a page as text, under the user's limits."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar, TypeVarTuple

import httpx

from websearch.common.outbound import Route
from websearch.common.text import shorten
from websearch.common.worker import WorkerError
from websearch.config import ResolvedConfig
from websearch.extract.download import extract
from websearch.extract.model import Download, Page, PageError
from websearch.fetch import excerpt
from websearch.fetch.capacity import Capacity
from websearch.fetch.download import Downloader, PageBudget, parse_url
from websearch.fetch.loader import PageLoader
from websearch.fetch.model import FetchResult
from websearch.fetch.page_request import Filters, PageRequest
from websearch.ranking.selection import PageIndex, RankedPassage, index_page, pick, pick_in
from websearch.store import Store

logger = logging.getLogger(__name__)

_REHEARSAL = Download("https://example.org/", b"<h1>A page</h1><p>Its text.", "text/html", "utf-8")

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class Fetcher:
    def __init__(self, config: ResolvedConfig, route: Route, store: Store, capacity: Capacity | None = None) -> None:
        """A `capacity` that is given stays its owner's to close."""
        self._config, self._settings = config, config.fetch
        self.enabled = config.fetch.enabled
        self._loader = PageLoader(config, store)
        self.scope = self._loader.scope  # Stands for all settings that a cached page depends on.
        self.capacity, self._owns_capacity = capacity or Capacity(), capacity is None
        self._downloader = Downloader(config.fetch, route, self.capacity)

    async def fetch(
        self,
        url: str,
        prompt: str = "",
        offset: int = 0,
        *,
        max_chars: int | None = None,
        allowed_domains: Sequence[str] = (),
        blocked_domains: Sequence[str] = (),
        hide: Callable[[str], str] = str,
    ) -> FetchResult:
        """Never raises, but for cancellation. An offset takes precedence over a prompt."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._settings.timeout):
                page_request = self._page_request(
                    Filters(tuple(allowed_domains), tuple(blocked_domains)), PageBudget(), hide, searching=False
                )
                loaded, cached = await self._loader.get(url, page_request)
            room = min(max_chars or self._settings.max_chars, self._settings.max_chars)
            notice = (
                loaded.reader_failure
                and shorten(f"[This is the plain page. {loaded.reader_failure}]", room // 3) + "\n\n"
            )
            text = await self._excerpt(loaded.page.text, prompt, max(offset, 0), started, max(room - len(notice), 1))
            fetched = FetchResult(loaded.urls[-1], loaded.page.title, notice + text, cached=cached)
        except Exception as error:
            failure = self._explain(error)
            fetched = FetchResult(url, error=str(failure), code=failure.code)
        return replace(fetched, milliseconds=round((time.monotonic() - started) * 1000))

    def objection(
        self, url: str, allowed_domains: Sequence[str] = (), blocked_domains: Sequence[str] = ()
    ) -> PageError | None:
        """Return why the settings or the domain filters forbid fetching `url`, or None if they do not."""
        if not self.enabled:
            return PageError("Fetching pages is turned off (fetch.enabled).", "url_not_allowed")
        filters = Filters(tuple(allowed_domains), tuple(blocked_domains))
        try:
            return self._page_request(filters, PageBudget(), str).objection(parse_url(url))
        except PageError as error:
            return error

    async def read(
        self,
        url: str,
        *,
        allowed_domains: Sequence[str] = (),
        blocked_domains: Sequence[str] = (),
        hide: Callable[[str], str] = str,
        budget: PageBudget | None = None,
    ) -> Page | PageError:
        """The whole page as a search reads it, or why it cannot be read."""
        page_request = self._page_request(
            Filters(tuple(allowed_domains), tuple(blocked_domains)), budget or PageBudget(), hide
        )
        try:
            async with asyncio.timeout(self._settings.timeout):
                loaded, _ = await self._loader.get(url, page_request)
        except Exception as error:
            return self._explain(error)
        return loaded.page

    def reads_together(self, url: httpx.URL) -> bool:
        """Whether the site's reader can give several pages at once that the site itself refuses."""
        return bool(self._loader.batch_reader(url))

    async def read_together(
        self, urls: Sequence[httpx.URL], filters: Filters, budget: PageBudget, hide: Callable[[str], str]
    ) -> dict[httpx.URL, Page] | PageError:
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._loader.get_together(urls, self._page_request(filters, budget, hide))
        except Exception as error:
            return self._explain(error)

    async def index_page(
        self, page: str, snippet: str, query: str, priority: int, *, keywords: str = "", max_chars: int | None = None
    ) -> PageIndex | None:
        """Match a page against a query. Of a long page, at most `max_chars` are ranked."""
        page = page[:max_chars]
        return await self._ranking(priority, index_page, page, snippet, query)

    async def pick(self, indexes: Mapping[int, PageIndex], max_chars: int) -> list[RankedPassage] | None:
        """It ends a search, so it goes before all surveys."""
        return await self._ranking(-1, pick, indexes, max_chars, 0)

    def warm(self) -> None:
        """Start the workers that a search will need, while its provider is still at work."""
        if self.enabled:
            self.capacity.text_workers.warm(extract, _REHEARSAL, self._settings.max_bytes, 1.0)
            self.capacity.rank_workers.warm(pick_in, "A page", "page", 100, 0)

    async def aclose(self) -> None:
        if self._owns_capacity:
            await self.capacity.aclose()

    def _page_request(
        self, filters: Filters, budget: PageBudget, hide: Callable[[str], str], searching: bool = True
    ) -> PageRequest:
        return PageRequest(self._config, self.capacity, self._downloader, filters, budget, searching, hide)

    async def _ranking(
        self, priority: int, step: Callable[[*_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result | None:
        """None if it fails."""
        seconds = max(self._settings.timeout, self._config.search.timeout)
        try:
            return await self.capacity.rank_workers.run(step, *arguments, priority=priority, seconds=seconds)
        except Exception as error:
            logger.warning("websearch: passages could not be ranked: %s", self._explain(error))
            return None

    async def _excerpt(self, text: str, prompt: str, offset: int, started: float, max_chars: int) -> str:
        room = max_chars - excerpt.opening_chars(max_chars) - excerpt.NOTICE_CHARS
        if len(text) > max_chars and not offset and prompt.strip() and room > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(started + self._settings.timeout - time.monotonic()):
                    picks = await self._ranking(0, pick_in, text, prompt, room, excerpt.LABEL_CHARS)
                return excerpt.matches(text, picks or [], max_chars)
        return excerpt.window(text, offset, max_chars)

    def _explain(self, error: Exception) -> PageError:
        if isinstance(error, PageError):
            return error
        if isinstance(error, TimeoutError):
            return PageError(f"The page was not read within {self._settings.timeout:g} s (fetch.timeout).")
        if isinstance(error, MemoryError):
            return PageError("The page needs too much memory to read.")
        if isinstance(error, WorkerError):
            return PageError(f"The page could not be read ({error}).")
        # Only the type: the text of an error about a proxy may hold its password.
        return PageError(f"The page could not be read ({type(error).__name__}).", "unavailable")
