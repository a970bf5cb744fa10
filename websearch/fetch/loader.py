"""Where a page comes from: the cache, a site reader or the page itself."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import httpx

from websearch.common.tasks import SingleFlight
from websearch.config import Config, ResolvedConfig
from websearch.extract.model import Page, PageError
from websearch.fetch import sites
from websearch.fetch.download import parse_url
from websearch.fetch.model import LoadedPage
from websearch.fetch.page_request import PageRequest
from websearch.fetch.sites.base import SiteReader
from websearch.store import Shelf, Store, key_of

logger = logging.getLogger(__name__)

_PAGES = Shelf("pages", 24_000_000)
_FORMAT = 2  # Other releases share the store. Raise this when a LoadedPage's fields or their meaning change.
_NOT_ASKED = "A search does not ask this site's reader."


class PageLoader:
    def __init__(self, config: ResolvedConfig, store: Store) -> None:
        self._config, self._store = config, store
        self._readers = sites.readers(config, store)
        self.scope = _scope(config)
        self._loads: SingleFlight[tuple[LoadedPage, str]] = SingleFlight()

    async def get(self, text: str, page_request: PageRequest) -> tuple[LoadedPage, bool]:
        """The page, and whether it came from the cache."""
        url = parse_url(text)
        objection = page_request.objection(url)
        if objection:
            raise objection
        loaded = await self._cached(url, page_request)
        if loaded:
            return loaded, True
        key = (str(url), page_request.filters, page_request.searching)
        query = page_request.budget.query

        async def load() -> tuple[LoadedPage, str]:
            return await self._load(url, page_request), query

        loaded, loaded_for = await self._loads.share(key, load)
        if loaded.page.is_abridged and loaded_for != query:  # It holds the parts that another search wanted.
            loaded = await self._load(url, page_request)
        return loaded, False

    def batch_reader(self, url: httpx.URL) -> SiteReader | None:
        return next((each for each in self._readers if each.in_search == "if refused" and each.claims(url)), None)

    async def get_together(self, urls: Sequence[httpx.URL], page_request: PageRequest) -> dict[httpx.URL, Page]:
        """Pages of one site from its `batch_reader`, without those that it does not have."""
        reader, reader_request = self.batch_reader(urls[0]), page_request.for_site_reader(to_api=True)
        assert reader
        try:
            pages = await reader.read_all(urls, reader_request)
        except PageError as error:
            raise PageError(_failure(reader, error), error.code) from None
        pages = {url: replace(page, private=reader_request.private) for url, page in pages.items()}
        for url, page in pages.items():
            await self._keep(url, LoadedPage(page, (str(url),)), page_request)
        return pages

    async def _load(self, url: httpx.URL, page_request: PageRequest) -> LoadedPage:
        reader_failure = warning = ""

        async def by_reader(at: httpx.URL) -> Page | None:
            nonlocal reader_failure, warning
            for reader in (each for each in self._readers if each.claims(at)):
                if page_request.searching and reader.in_search != "first":
                    reader_failure = reader_failure or (_NOT_ASKED if reader.in_search == "never" else "")
                    continue
                reader_request = page_request.for_site_reader(reader.is_built_in)
                try:
                    page = await reader.read(at, reader_request)
                except PageError as error:
                    reader_failure = _failure(reader, error)
                    # A rewrite's cause may name the page's host, which the log must not hold.
                    warning = reader_failure if reader.is_built_in else f"{reader.name} failed."
                    continue
                finally:
                    page_request.private |= reader_request.private
                page_request.urls[-1:-1] = reader_request.urls
                reader_failure = ""
                return page
            return None

        try:
            page = await page_request.follow(url, by_reader)
        except PageError as error:
            if reader_failure in ("", _NOT_ASKED):
                raise
            raise type(error)(f"{error} {reader_failure}", error.code) from None
        if reader_failure not in ("", _NOT_ASKED):
            logger.warning("websearch: %s The plain page was read instead.", warning)
        loaded = LoadedPage(replace(page, private=page_request.private), tuple(page_request.urls), reader_failure)
        await self._keep(url, loaded, page_request)
        return loaded

    async def _cached(self, url: httpx.URL, page_request: PageRequest) -> LoadedPage | None:
        packed = await self._store.get(_PAGES, self._key(url)) if self._config.search.cache_seconds else None
        loaded = LoadedPage.unpacked(packed) if packed else None
        if not loaded or (loaded.reader_failure and not page_request.searching):  # The reader may serve now.
            return None
        if loaded.page.is_abridged and page_request.searching:  # The query's words may be in what is missing.
            return None
        return None if any(page_request.objection(httpx.URL(each)) for each in loaded.urls) else loaded

    async def _keep(self, url: httpx.URL, loaded: LoadedPage, page_request: PageRequest) -> None:
        seconds = self._config.search.cache_seconds
        # The part that a fetch got is kept, so that reading on by offset finds the same text.
        if seconds and not (loaded.page.is_abridged and page_request.searching):
            await self._store.put(
                _PAGES, self._key(url), loaded.packed(), seconds, loaded.page.private, page_request.hide
            )

    def _key(self, url: httpx.URL) -> str:
        return key_of(self.scope, str(url))


def _scope(config: Config) -> str:
    """Return a key for the settings that a cached page depends on, so that stricter ones are not served it."""
    shaping = replace(config.fetch, urls="seen", timeout=1, max_chars=1)
    return key_of(_FORMAT, shaping, bool(config.fetch.github_token), config.search.cache_seconds)


def _failure(reader: SiteReader, error: PageError) -> str:
    return f"{reader.name} failed: {error}"
