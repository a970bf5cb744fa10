"""What a site reader is, and what those of APIs share."""

import asyncio
import math
import platform
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import httpx

from websearch.common import jsons
from websearch.common.compression import CompressionError, Decompressor
from websearch.extract.model import Download, Page, PageError, too_large
from websearch.fetch.page_request import PageRequest
from websearch.store import Shelf, Store, key_of

_PAUSES = Shelf("pauses", 100_000)
_LONGEST_PAUSE_SECONDS = 86_400


class SiteReader(ABC):
    """Reads a site's pages in another way, such as by its API. If it raises PageError, the plain page is read."""

    name: str  # Starts a sentence.
    in_search: Literal["first", "if refused", "never"] = "first"  # A fetch always asks it first.
    is_built_in = True

    @abstractmethod
    def claims(self, url: httpx.URL) -> bool: ...

    @abstractmethod
    async def read(self, url: httpx.URL, page_request: PageRequest) -> Page: ...

    async def read_all(self, urls: Sequence[httpx.URL], page_request: PageRequest) -> dict[httpx.URL, Page]:
        """Pages of one host, without those that do not exist."""
        return dict(zip(urls, await asyncio.gather(*(self.read(url, page_request) for url in urls)), strict=True))


class Pause:
    """The time for which an API has asked not to be called. It is in the store, so that a restart obeys it too."""

    def __init__(self, store: Store, api: str, cure: str = "", token: str = "") -> None:
        self._store, self._cure, self._private = store, cure, bool(token)
        self._key = key_of(api, token or platform.node())  # Without a token, limits go by the machine's address.

    async def check(self) -> None:
        seconds = await self._left()
        if seconds > 0:
            wait = f"{math.ceil(seconds / 60)} minutes" if seconds > 120 else f"{math.ceil(seconds)} s"
            raise PageError(f"Its rate limit allows no call for {wait}. {self._cure}".strip(), "too_many_requests")

    async def begin(self, seconds: float) -> None:
        seconds = min(seconds, _LONGEST_PAUSE_SECONDS)
        if seconds > await self._left():
            until = str(math.ceil(time.time() + seconds)).encode()
            await self._store.put(_PAUSES, self._key, until, seconds, private=self._private)

    async def _left(self) -> float:
        until = jsons.integer(jsons.loads(await self._store.get(_PAUSES, self._key) or b""))
        return until - time.time() if until else 0


def json_in(download: Download, page_request: PageRequest) -> Any:
    if download.cut_by:
        raise too_large(page_request.config.fetch.max_bytes)
    try:
        return jsons.loads(Decompressor(download.compression, page_request.config.fetch.max_bytes).whole(download.body))
    except CompressionError as error:
        raise PageError(f"Its reply {error}.") from None


def facts(*each: str) -> str:
    return ", ".join(filter(None, each))
