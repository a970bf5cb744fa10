"""The workers and sockets that searches and fetches share. They outlast a change of the settings."""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Literal

from websearch.common.pool import Pool
from websearch.common.tasks import PrioritySemaphore
from websearch.config.settings import LONGEST_TIMEOUT

Purpose = Literal["search", "fetch"]

MAX_DOWNLOADS = 96
_BACKLOG, _BACKLOG_SECONDS = 8, 0.01  # The pages that may wait for workers, and how often to count them.
_WANTED = 10_240  # The most that every macOS grants.
_SHARE = 16

if sys.platform != "win32":
    import resource


class Capacity:
    def __init__(self) -> None:
        self.searches = PrioritySemaphore(socket_share())
        self.downloads = PrioritySemaphore(min(MAX_DOWNLOADS, socket_share()))
        self._fetch_downloads = PrioritySemaphore(max(min(MAX_DOWNLOADS, socket_share()) // 2, 1))
        self._starts = PrioritySemaphore(1)
        self.held_bytes: Counter[Purpose] = Counter()  # Of the bodies that wait to be extracted.
        # In the loop's own executor, a few slow names would hold up mitmproxy's connections to providers.
        self.resolver = ThreadPoolExecutor(min(MAX_DOWNLOADS, socket_share()), "websearch-dns")
        self._pools: dict[str, Pool] = {}
        # Apart, so that slow PDFs hold up no HTML, and ranking never queues behind extraction.
        self.text_workers = self.pool("text", 2)
        self.pdf_workers = self.pool("pdf", 2)
        self.rank_workers = self.pool("rank", 1)
        # Those serve searches. Fetches may be slow, so they queue apart.
        self.fetch_text_workers = self._pools["fetch text"] = self.text_workers.sibling()
        self.fetch_pdf_workers = self._pools["fetch pdf"] = self.pdf_workers.sibling()
        self.fetch_rank_workers = self._pools["fetch rank"] = self.rank_workers.sibling()

    @asynccontextmanager
    async def search(self) -> AsyncIterator[None]:
        """A turn at a search provider. It comes before any page's."""
        await self._start(-1)
        async with self.searches.held():
            yield

    @asynccontextmanager
    async def download(self, priority: int, purpose: Purpose) -> AsyncIterator[None]:
        """A turn at a site. Fetches get at most half of them, so that slow ones leave some for searches."""
        async with self._fetch_downloads.held() if purpose == "fetch" else nullcontext():
            await self._start(priority)
            async with self.downloads.held(priority):
                yield

    def extraction_workers(self, purpose: Purpose, is_pdf: bool) -> Pool:
        if purpose == "fetch":
            return self.fetch_pdf_workers if is_pdf else self.fetch_text_workers
        return self.pdf_workers if is_pdf else self.text_workers

    async def _start(self, priority: int) -> None:
        """Requests start one by one, since a crowd of handshakes would hold up the event loop and all end late.

        While the workers are behind, no second-best page starts: it would take the CPU from the best.
        """
        is_early = True
        while is_early:
            async with self._starts.held(priority):
                is_early = priority > 0 and self.text_workers.waiting + self.rank_workers.waiting > _BACKLOG
                await asyncio.sleep(_BACKLOG_SECONDS if is_early else 0)

    def pool(self, name: str, size: int, variables: Sequence[str] = ()) -> Pool:
        """The same one for the same name."""
        return self._pools.setdefault(name, Pool(size, LONGEST_TIMEOUT, variables))

    async def aclose(self) -> None:
        self.resolver.shutdown(wait=False, cancel_futures=True)
        await asyncio.gather(*(pool.aclose() for pool in self._pools.values()))


def raise_limit() -> None:
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _WANTED if hard == resource.RLIM_INFINITY else min(_WANTED, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def socket_share() -> int:
    """How many sockets one kind of our own work may hold. The rest are for clients and their providers."""
    limit = -1 if sys.platform == "win32" else resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max((limit if 0 <= limit < _WANTED else _WANTED) // _SHARE, 1)
