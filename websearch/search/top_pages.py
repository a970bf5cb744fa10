"""Reading a search's top pages for the passages that match its query."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import httpx

from websearch.common.redaction import loggable_url
from websearch.extract.model import BlockedError, Page, PageError
from websearch.fetch.download import PageBudget, parse_url
from websearch.fetch.fetcher import Fetcher
from websearch.fetch.page_request import Filters
from websearch.ranking.selection import PageIndex, RankedPassage
from websearch.search.model import Hit, HitPassage, Query, SearchResult

MAX_RANKED_CHARS = 5_000_000
_RANKED_CHARS_PER_SECOND = 500_000  # Of the time that is left. A slow machine does some three times as many.
_PICKING_SHARE, _SPARE_SHARE = 0.1, 0.02  # Of the time for reading, at its end.
_WITH_STAND_INS = 1.5  # What a result and those that are read in its place may take together, in sites' times.
_LATE = "There was no time left to read the page: the proxy is busy, or search.timeout is short."
_UNRANKED = "The page was read, but its passages could not be ranked."
_LONG_PAGE_SECONDS = 0.3  # In a worker.
_GATHERING_SECONDS = 0.3  # How long a refusal waits to learn how the site's other pages fare.


class ReadingLimits(NamedTuple):
    pages: int
    max_chars: int
    site_seconds: float  # For each site, without the time that its page waits for a turn.
    deadline: float


class TopPages:
    """Reads and ranks the top pages of one search.

    Its best page has the priority 0, the next 1, and so on, so that many searches at once are served fairly.
    """

    def __init__(self, hits: Sequence[Hit], query: Query, fetcher: Fetcher, limits: ReadingLimits) -> None:
        self._hits, self._query, self._fetcher, self._limits = hits, query, fetcher, limits
        filters = Filters(query.allowed_domains, query.blocked_domains)
        self._reader = ResultReader(
            fetcher, [hit.url for hit in hits if not hit.page_text], filters, limits.site_seconds, query.hide
        )
        self._pages = {number: Page(hit.page_text) for number, hit in enumerate(hits) if hit.page_text}
        self._indexes: dict[int, PageIndex] = {}
        self._chars_left = MAX_RANKED_CHARS
        self._unread: dict[int, str] = {}
        self._budgets: dict[int, PageBudget] = {}  # Of the page that is being read in each place.
        self._stand_ins = iter(range(limits.pages, len(hits)))

    @property
    def is_private(self) -> bool:
        return any(page.private for page in self._pages.values())

    async def run(self) -> SearchResult:
        """The hits with their passages, by the deadline. A page that is not read keeps only its snippet."""
        if not self._limits.pages:
            return SearchResult(tuple(self._hits))
        started = time.monotonic()
        seconds = self._limits.deadline - started
        # Only a crowd keeps a search past this. If it has a page by then, it makes way for those that have none.
        enough = started + max(self._limits.site_seconds * _WITH_STAND_INS, seconds / 2)
        await self._read(enough, self._limits.deadline - seconds * _PICKING_SHARE)
        picks = await self._pick(self._limits.deadline - seconds * _SPARE_SHARE)
        hits = [
            replace(hit, passages=_passages(picks or [], number), unread=self._unread.get(number, ""), notice="")
            for number, hit in enumerate(self._hits)
        ]
        for number, page in self._pages.items():
            hits[number] = replace(hits[number], date=_later(hits[number].date, page.date), notice=page.notice)
        unread = tuple(f"{loggable_url(hit.url)}: {hit.unread}" for hit in hits if hit.unread)
        return SearchResult(tuple(hits), pages_read=0 if picks is None else len(self._indexes), unread=unread)

    async def _read(self, enough: float, last_moment: float) -> None:
        """Read pages until the time `enough` if one has been read by then, and otherwise until `last_moment`."""
        top = range(min(self._limits.pages, len(self._hits)) if self._fetcher.enabled else 0)
        places = sorted({*top, *self._pages})
        self._unread = dict.fromkeys(places, _LATE)

        async with asyncio.TaskGroup() as tasks:
            reading = {
                tasks.create_task(self._index(place, place) if place in self._pages else self._fill(place)): place
                for place in (places if time.monotonic() < last_moment else ())
            }
            while reading and time.monotonic() < last_moment:
                until = min(enough, last_moment) if self._indexes else last_moment
                if time.monotonic() >= until:
                    # A long page that a worker has been busy with is not waiting in a crowd, and is worth its time.
                    for task in [task for task, place in reading.items() if not self._has_long_page(place)]:
                        task.cancel()
                    until = last_moment
                done, _ = await asyncio.wait(
                    reading, timeout=until - time.monotonic(), return_when=asyncio.FIRST_COMPLETED
                )
                reading = {task: place for task, place in reading.items() if task not in done}
            for task in reading:
                task.cancel()

    def _has_long_page(self, place: int) -> bool:
        return place in self._budgets and self._budgets[place].extraction.spent > _LONG_PAGE_SECONDS

    async def _fill(self, place: int) -> None:
        """Read the result in that place, or else the next that nobody has tried."""
        number: int | None = place
        left = self._limits.site_seconds * _WITH_STAND_INS
        while number is not None and number not in self._pages:
            self._unread[number] = _LATE
            words = f"{self._query.text} {self._query.keywords}"
            budget = PageBudget(min(left, self._limits.site_seconds), place, self._limits.deadline, words)
            self._budgets[place] = budget
            page = await self._reader.read(self._hits[number].url, budget)
            if isinstance(page, PageError):
                self._unread[number] = str(page)
                left -= budget.spent
                number = next(self._stand_ins, None) if left > self._limits.site_seconds / 10 else None
            else:
                self._pages[number] = page
                await self._index(number, place)

    async def _index(self, number: int, priority: int) -> None:
        """Match a page against the query. Of a huge page only a part is, so that it cannot make the search late."""
        in_time = max(self._limits.deadline - time.monotonic(), 0) * _RANKED_CHARS_PER_SECOND
        max_chars = int(min(self._chars_left / 2, in_time))
        text, snippet, query = self._pages[number].text, self._hits[number].snippet, self._query
        self._chars_left -= min(len(text), max_chars)
        index_page = await self._fetcher.index_page(
            text, snippet, query.text, priority, keywords=query.keywords, max_chars=max_chars
        )
        if index_page:
            self._indexes[number] = index_page
            del self._unread[number]
        else:
            self._unread[number] = _UNRANKED

    async def _pick(self, last_moment: float) -> list[RankedPassage] | None:
        if not self._indexes:
            return []
        picks, cause = None, _LATE
        with suppress(TimeoutError):
            async with asyncio.timeout(last_moment - time.monotonic()):
                picks = await self._fetcher.pick(self._indexes, self._limits.max_chars)
            cause = _UNRANKED
        if picks is None:
            self._unread |= dict.fromkeys(self._indexes, cause)
        return picks


def _later(engines_date: str, pages_date: str) -> str:
    """An engine often gives the day on which a page first appeared, and the page the day of its last change."""
    if pages_date and not re.match(r"\d{4}-\d\d-\d\d", engines_date):
        return pages_date
    return max(engines_date, pages_date)


def _passages(picks: Sequence[RankedPassage], page: int) -> tuple[HitPassage, ...]:
    own = (
        HitPassage(pick.body, pick.heading, rank, pick.position) for rank, pick in enumerate(picks) if pick.page == page
    )
    return tuple(sorted(own, key=lambda passage: passage.position))


class ResultReader:
    """Reads one search's results. Those that a site refuses are asked of its API together, to save its quota."""

    def __init__(
        self, fetcher: Fetcher, urls: Sequence[str], filters: Filters, site_seconds: float, hide: Callable[[str], str]
    ) -> None:
        self._hide = hide
        self._fetcher, self._urls, self._filters, self._site_seconds = fetcher, urls, filters, site_seconds
        self._attempts: dict[str, asyncio.Task[Page | PageError]] = {}
        self._sites: dict[str, asyncio.Task[dict[httpx.URL, Page] | PageError]] = {}

    async def read(self, text: str, budget: PageBudget) -> Page | PageError:
        allowed, blocked = self._filters
        attempt = self._fetcher.read(
            text, allowed_domains=allowed, blocked_domains=blocked, budget=budget, hide=self._hide
        )
        self._attempts[text] = asyncio.create_task(attempt)
        page = await self._attempts[text]
        if not isinstance(page, BlockedError) or not (url := self._for_reader(text)):
            return page
        if url.host not in self._sites:
            self._sites[url.host] = asyncio.create_task(self._ask_reader(url.host))
        pages = await self._sites[url.host]
        return PageError(f"{page} {pages}", page.code) if isinstance(pages, PageError) else pages.get(url, page)

    async def _ask_reader(self, host: str) -> dict[httpx.URL, Page] | PageError:
        """Ask a site's API for its results, also for untried ones, since one may yet stand in for another."""
        urls = {text: url for text in self._urls if (url := self._for_reader(text)) and url.host == host}
        await asyncio.wait(
            [self._attempts[text] for text in urls if text in self._attempts], timeout=_GATHERING_SECONDS
        )
        wanted = [url for text, url in urls.items() if not self._is_settled(text)]
        return await self._fetcher.read_together(wanted, self._filters, PageBudget(self._site_seconds), self._hide)

    def _is_settled(self, text: str) -> bool:
        attempt = self._attempts.get(text)
        return bool(attempt and attempt.done() and not isinstance(attempt.result(), BlockedError))

    def _for_reader(self, text: str) -> httpx.URL | None:
        with suppress(PageError):
            return url if self._fetcher.reads_together(url := parse_url(text)) else None
        return None
