"""The requests that reading one page takes, each under the guard and the domain filters."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import httpx

from websearch.common.redaction import without_credentials
from websearch.common.worker import WorkerError
from websearch.config.settings import Config
from websearch.extract.download import extract
from websearch.extract.model import BlockedError, Download, Page, PageError
from websearch.fetch.capacity import Capacity
from websearch.fetch.domains import permits
from websearch.fetch.download import Downloader, PageBudget, SiteResponse, check_redirect, parse_url

MAX_REDIRECTS = 10
_EXTRACTING_SECONDS = 2  # In a search, however little time the site was left.

Shortcut = Callable[[httpx.URL], Awaitable[Page | None]]


class Filters(NamedTuple):
    """A call's own."""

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
    private: bool = False  # Whether others might not be let see it.
    started: float = field(default_factory=time.monotonic)

    def for_site_reader(self, to_api: bool) -> "PageRequest":
        """For a site reader, which must leave time for the plain page."""
        budget = self.budget if self.searching else PageBudget(self.config.fetch.timeout / 2)
        return replace(self, budget=budget, to_api=to_api, urls=[])

    def objection(self, url: httpx.URL, to_api: bool = False) -> PageError | None:
        if not permits(str(url), (), self.config.search.blocked_domains):
            return PageError(f"{url.host} is blocked by search.blocked_domains.", "url_not_allowed")
        if not permits(str(url), () if to_api else self.filters.allowed, self.filters.blocked):
            return PageError(f"{url.host} is ruled out by the tool's domain filters.", "url_not_allowed")
        return None

    def admit(self, url: httpx.URL, to_api: bool = False) -> None:
        if objection := self.objection(url, to_api):
            raise objection
        self.private |= without_credentials(str(url)) != str(url)
        if not to_api:
            self.urls.append(str(url))

    async def follow(self, url: httpx.URL, shortcut: Shortcut | None = None) -> Page:
        """The page at the end of all redirects and meta refreshes. `shortcut` is asked first at each."""
        for _ in range(MAX_REDIRECTS + 1):
            self.admit(url, self.to_api)
            step = (shortcut and await shortcut(url)) or await self._step(url)
            if isinstance(step, Page):
                return step
            check_redirect(url := step)
        raise _endless()

    async def call(self, url: httpx.URL, headers: Mapping[str, str]) -> SiteResponse:
        """An API's answer, whatever its status. `headers` may hold a token, so no redirect leaves the host."""
        self.private |= "Authorization" in headers
        for _ in range(MAX_REDIRECTS + 1):
            self.admit(url, to_api=True)
            async with self.downloader.get(url, self.budget, headers) as response:
                self.private |= response.private
                if not response.location:
                    return response
            before, url = url, parse_url(response.location, base=url)
            if (url.scheme, url.netloc) != (before.scheme, before.netloc):
                raise PageError(f"{before.host} redirects to another address.")
        raise _endless()

    async def extract(self, download: Download) -> Page:
        settings = self.config.fetch
        workers = self.capacity.pdf_workers if download.is_pdf else self.capacity.text_workers
        left = self.started + settings.timeout - time.monotonic()
        patience = min(max(self.budget.seconds, _EXTRACTING_SECONDS) if self.searching else math.inf, settings.timeout)
        try:
            return await workers.run(
                extract, download, settings.max_bytes, left * 0.7, priority=self.budget.priority, seconds=patience
            )
        except TimeoutError:
            raise PageError(f"The page takes more than {patience:.2g} s to turn into text.") from None

    async def _step(self, url: httpx.URL) -> Page | httpx.URL:
        async with self.downloader.get(url, self.budget) as response:
            self.private |= response.private
            if response.location:
                return parse_url(response.location, base=url)
            if refusal := response.refusal():
                raise await self._challenge_in(response.download) or refusal
            page = await self.extract(response.download)
        if page.refresh and (target := parse_url(page.refresh, base=url)) != url:
            return target
        if not page.text:
            raise PageError("The page only redirects to itself. It may need cookies or JavaScript.")
        return page

    async def _challenge_in(self, refusal: Download) -> PageError | None:
        try:
            if refusal.body:
                await self.extract(refusal)
        except BlockedError as challenge:
            return challenge
        except (PageError, WorkerError, MemoryError):
            pass
        return None


def _endless() -> PageError:
    return PageError(f"The page redirects more than {MAX_REDIRECTS} times.")
