"""Fetching a page as text, under the user's limits."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, TypeVarTuple

import httpx

from websearch.common.outbound import Route
from websearch.common.pool import Pool
from websearch.common.text import one_line
from websearch.common.worker import WorkerError
from websearch.config import ResolvedConfig
from websearch.extract.download import extract
from websearch.extract.model import Download, Page, PageError
from websearch.fetch.capacity import Capacity
from websearch.fetch.download import Downloader, PageBudget, parse_url
from websearch.fetch.excerpt import FOCUSED_CHARS, LABEL_CHARS, Excerpt, fragment_of, section, window, words_of
from websearch.fetch.loader import PageLoader
from websearch.fetch.model import FetchResult
from websearch.fetch.page_request import Filters, PageRequest
from websearch.ranking.question import Question
from websearch.ranking.selection import MAX_INDEXED_CHARS, PageIndex, RankedPassage, index_page, pick, pick_in
from websearch.store import Store

logger = logging.getLogger(__name__)

_PROMPT_CHARS = 2000  # Ranking reads only a prompt's first words.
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
        """Return the page's text, or why there is none. An offset takes precedence over a prompt and a fragment."""
        started = time.monotonic()
        try:
            page_request = self._page_request(
                Filters(tuple(allowed_domains), tuple(blocked_domains)), PageBudget(), hide, searching=False
            )
            loaded, cached = await self._loader.get(url, page_request)
            page, room = loaded.page, min(max_chars or self._settings.max_chars, self._settings.max_chars)
            if offset > 0 or len(page.text) <= min(room, FOCUSED_CHARS):
                excerpt = window(page, max(offset, 0), room)
            else:
                excerpt = await self._wanted_part(page, fragment_of(url), prompt[:_PROMPT_CHARS], room)
            excerpt = replace(excerpt, notice=f"{loaded.notice} {excerpt.notice}".strip())
            text = excerpt.within(min(room, FOCUSED_CHARS) if excerpt.is_focused else room)
            fetched = FetchResult(loaded.urls[-1], page.title, text, cached=cached, date=page.date, excerpt=excerpt)
        except Exception as error:
            failure = self._explain(error)
            fetched = FetchResult(url, error=str(failure), code=failure.code)
        return replace(fetched, milliseconds=round((time.monotonic() - started) * 1000))

    def objection(
        self, url: str, allowed_domains: Sequence[str] = (), blocked_domains: Sequence[str] = ()
    ) -> PageError | None:
        """Return why the settings or the domain filters forbid fetching `url`, or None if they do not."""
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
        self,
        page: str,
        snippet: str,
        query: str,
        priority: int,
        *,
        keywords: str = "",
        max_chars: int = MAX_INDEXED_CHARS,
    ) -> PageIndex | None:
        """Match a page against a query. Of a long page, the `max_chars` that hold the query's words are ranked."""
        question = Question(query, keywords)
        return await self._ranking(self.capacity.rank_workers, priority, index_page, page, snippet, question, max_chars)

    async def pick(self, indexes: Mapping[int, PageIndex], max_chars: int) -> list[RankedPassage] | None:
        """Choose the best passages of all pages. This ends a search, so it goes before the indexing of any page."""
        return await self._ranking(self.capacity.rank_workers, -1, pick, indexes, max_chars, 0)

    def warm(self) -> None:
        """Start the workers that a search will need, while its provider is still at work."""
        if self.enabled:
            self.capacity.text_workers.warm(extract, _REHEARSAL, self._settings.max_bytes, 1.0)
            self.capacity.rank_workers.warm(pick_in, "A page", Question("page"), 100, 0)

    async def aclose(self) -> None:
        if self._owns_capacity:
            await self.capacity.aclose()

    def _page_request(
        self, filters: Filters, budget: PageBudget, hide: Callable[[str], str], searching: bool = True
    ) -> PageRequest:
        return PageRequest(self._config, self.capacity, self._downloader, filters, budget, searching, hide)

    async def _ranking(
        self, workers: Pool, priority: int, step: Callable[[*_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result | None:
        """Run a step of ranking in a worker. Return None if it fails."""
        seconds = max(self._settings.timeout, self._config.search.timeout)
        try:
            return await workers.run(step, *arguments, priority=priority, seconds=seconds)
        except Exception as error:
            logger.warning("websearch: passages could not be ranked: %s", self._explain(error))
            return None

    async def _wanted_part(self, page: Page, fragment: str, prompt: str, max_chars: int) -> Excerpt:
        """Return what the fragment names and what matches the prompt, or the page if they name nothing on it."""
        named = section(page, fragment, max_chars) if fragment else None
        excerpt, question = named or window(page, 0, max_chars), Question(prompt)
        if fragment and not named:
            question = Question(f"{prompt} {words_of(fragment)}")
            if page.anchors and ":~:" not in fragment:
                excerpt = replace(excerpt, notice=f"The page has no #{one_line(fragment, 60)}.")
        if not question.names_a_subject(page.title):
            return excerpt
        workers, room = self.capacity.fetch_rank_workers, min(max_chars, FOCUSED_CHARS)
        passages = await self._ranking(workers, 0, pick_in, page.text, question, room, LABEL_CHARS)
        if passages is None:
            return replace(excerpt, notice="The page could not be searched for the prompt.")
        return replace(excerpt, passages=tuple(passages))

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
