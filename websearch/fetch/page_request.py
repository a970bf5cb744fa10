"""The requests that reading one page takes, each under the guard and the domain filters."""

import copy
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx

from websearch.common.redaction import loggable_url
from websearch.common.tasks import TimeBudget
from websearch.common.worker import WorkerError
from websearch.config.settings import Config
from websearch.extract.download import extract
from websearch.extract.model import BlockedError, Download, Page, PageError, needs_sign_in
from websearch.fetch.capacity import Capacity
from websearch.fetch.domains import permits
from websearch.fetch.download import Downloader, PageBudget, PageSession, check_redirect, parse_url, too_slow
from websearch.fetch.sign_in import is_sign_in
from websearch.fetch.transfer import SiteResponse

MAX_REDIRECTS = 10
_DOWNLOADING_SHARE = 0.9  # Of `fetch.timeout`. The rest is for extracting what has arrived by then.
# The time that extraction plans for, as a share of what a fetch or a search has left. It may run a little over.
_FETCH_SHARE, _SEARCH_SHARE = 0.65, 0.35
_FEWEST_CHARS = 200  # A slow site's page that has less text has not begun.

Shortcut = Callable[[httpx.URL], Awaitable[Page | None]]


class Filters(NamedTuple):
    """The domains that one tool call allows and blocks."""

    allowed: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()


@dataclass
class PageRequest:
    config: Config
    capacity: Capacity
    downloader: Downloader
    filters: Filters
    budget: PageBudget
    searching: bool
    hide: Callable[[str], str]  # Masks the keys of the client's request. A page that holds one is not cached.
    # An API stands in for a page that is allowed, so only the blocked domains apply to its own address.
    to_api: bool = False
    urls: list[str] = field(default_factory=list)  # All that the page is known by.
    private: bool = False  # It took a credential or a private address, so it must not be stored for others.
    session: PageSession = field(init=False)

    def __post_init__(self) -> None:
        time_to_download = TimeBudget(self.config.fetch.timeout * _DOWNLOADING_SHARE)
        self.session = PageSession("search" if self.searching else "fetch", time_to_download)

    def for_site_reader(self, to_api: bool) -> "PageRequest":
        """Return a request in the same session. It has half of a fetch's time, to leave some for the plain page."""
        request = copy.copy(self)
        request.to_api, request.urls = to_api, []
        if not self.searching:
            request.budget = PageBudget(self.config.fetch.timeout / 2)
        return request

    def objection(self, url: httpx.URL, to_api: bool = False) -> PageError | None:
        if not self.config.fetch.enabled:
            return PageError("Fetching pages is turned off (fetch.enabled).", "url_not_allowed")
        if not permits(str(url), (), self.config.search.blocked_domains):
            return PageError(f"{url.host} is blocked by search.blocked_domains.", "url_not_allowed")
        if not permits(str(url), () if to_api else self.filters.allowed, self.filters.blocked):
            return PageError(f"{url.host} is ruled out by the tool's domain filters.", "url_not_allowed")
        return None

    def admit(self, url: httpx.URL, to_api: bool = False) -> None:
        objection = self.objection(url, to_api)
        if objection:
            raise objection
        self.private |= loggable_url(str(url)) != str(url)
        if not to_api:
            self.urls.append(str(url))

    async def follow(self, url: httpx.URL, shortcut: Shortcut | None = None) -> Page:
        """The page at the end of all redirects and meta refreshes. `shortcut` is asked first at each."""
        asked = url
        for _ in range(MAX_REDIRECTS + 1):
            self.admit(url, self.to_api)
            step = (shortcut and await shortcut(url)) or await self._step(asked, url)
            if isinstance(step, Page):
                return step
            url = step
            check_redirect(url)
        raise _endless()

    async def call(self, url: httpx.URL, headers: Mapping[str, str]) -> SiteResponse:
        """An API's answer, whatever its status. `headers` may hold a token, so no redirect leaves the host."""
        self.private |= "Authorization" in headers
        for _ in range(MAX_REDIRECTS + 1):
            self.admit(url, to_api=True)
            async with self.downloader.get(url, self.budget, self.session, headers) as response:
                self.private |= response.private
                if not response.location:
                    return response
            before, url = url, parse_url(response.location, base=url)
            if (url.scheme, url.netloc) != (before.scheme, before.netloc):
                raise PageError(f"{before.host} redirects to another address.")
        raise _endless()

    async def extract(self, download: Download) -> Page:
        """Turn a download into text in a worker. The wait for a free one takes none of the fetch's time."""
        settings, budget = self.config.fetch, self.budget
        seconds_left = settings.timeout - self.session.time.spent
        planned = min(seconds_left * _FETCH_SHARE, (budget.deadline - time.monotonic()) * _SEARCH_SHARE)
        budget.extraction = extraction = TimeBudget(max(seconds_left, settings.timeout * (1 - _DOWNLOADING_SHARE)))
        workers = self.capacity.extraction_workers(self.session.purpose, download.is_pdf)
        try:
            return await workers.run(
                extract,
                download,
                settings.max_bytes,
                planned,
                budget.query,
                priority=budget.priority,
                budget=extraction,
            )
        finally:
            self.session.time.spent += extraction.spent

    async def _step(self, asked: httpx.URL, url: httpx.URL) -> Page | httpx.URL:
        """Request `url`, to which `asked` has led. Return its page, or the URL that it leads to."""
        cookies = self.session.cookie_header(url)
        async with self.downloader.get(url, self.budget, self.session) as response:
            self.private |= response.private
            if response.location:
                return parse_url(response.location, base=url)
            refusal = response.refusal()
            if refusal:
                raise await self._challenge_in(response.download) or refusal
            try:
                page = await self._page_in(response.download)
            except PageError as error:
                if not isinstance(error, BlockedError) and is_sign_in(asked, url, Page("")):
                    raise needs_sign_in() from None
                raise
        if page.refresh:
            target = parse_url(page.refresh, base=url)
            if target != url or self.session.cookie_header(url) != cookies:
                return target
        if is_sign_in(asked, url, page):
            raise needs_sign_in()
        if not page.text:
            raise PageError("The page only redirects to itself. It may need JavaScript.")
        return page

    async def _page_in(self, download: Download) -> Page:
        if download.cut_by != "time":
            return await self.extract(download)
        with suppress(PageError):
            page = await self.extract(download)
            if len(page.text) >= _FEWEST_CHARS:
                return page
        raise too_slow(self.budget)

    async def _challenge_in(self, refusal: Download) -> PageError | None:
        try:
            if refusal.body:
                await self.extract(refusal)
        except BlockedError as challenge:
            return challenge
        except (PageError, WorkerError, MemoryError, TimeoutError):
            pass
        return None


def _endless() -> PageError:
    return PageError(f"The page redirects more than {MAX_REDIRECTS} times.")
