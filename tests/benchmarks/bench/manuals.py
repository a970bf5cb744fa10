"""A search whose one result is a long manual, beside html-to-markdown alone on the same bytes."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager

import psutil
from html_to_markdown import convert

from tests.benchmarks.bench.table import Figure
from tests.benchmarks.eval import corpus, site
from tests.support.settings import resolved
from websearch.common.outbound import Route
from websearch.config import FetchSettings, Registry, SearchSettings
from websearch.fetch.fetcher import Fetcher
from websearch.search.model import Query
from websearch.search.rendering import render
from websearch.search.searcher import Searcher
from websearch.store.memory import MemoryStore

MAX_ROUNDS = 5
# Each manual, a query, and words of the answer, which stands near the manual's end.
SMALL = ("usr/share/doc/nodejs/api/fs.html", "node fs file system flags wx path exists", "fails if the path exists")
LARGE = ("usr/share/doc/nodejs/api/all.html", "node zlib threadpool memory fragmentation", "significant memory fragm")


def manuals(bench):
    if not (corpus.CACHE / LARGE[0]).exists():
        corpus.unpack(["nodejs-doc"], corpus.CACHE)
    rounds = min(bench.rounds, MAX_ROUNDS)
    queries = [
        {"query": query, "results": [{"title": "Node.js", "path": path, "snippet": ""}]}
        for path, query, _ in (SMALL, LARGE)
    ]
    with site.serve(corpus.CACHE, queries) as base:
        cost_per_byte = []
        for manual in (SMALL, LARGE):
            size = (corpus.CACHE / manual[0]).stat().st_size
            ours, library = asyncio.run(_cpu_milliseconds(base, manual, rounds))
            cost_per_byte.append([each / size for each in ours])
            name = f"CPU from query to passages, a manual of {size / 1e6:.1f} MB (baseline: html-to-markdown alone)"
            yield Figure(name, "", "ms", ours, library, limit=2)
        growth = [10 * large / small for small, large in zip(*cost_per_byte, strict=True)]
        yield Figure("That CPU, for 10 times the size", "", "times", growth, most=12)
        with _every_core_busy():
            seconds = [asyncio.run(_seconds_from_cold(base, LARGE)) for _ in range(rounds)]
        name = "Time to the larger manual's passages, with every core busy and no worker started"
        yield Figure(name, "", "s", seconds, most=SearchSettings().timeout)


async def _cpu_milliseconds(base, manual, rounds):
    """With so much time that a slow machine reads no less than a fast one, and workers that have started."""
    html = (corpus.CACHE / manual[0]).read_bytes()
    others = psutil.Process().children()
    ours, library = [], []
    async with _searcher(base, timeout=120) as searcher:
        await _search(searcher, SMALL)
        await _search(searcher, SMALL)
        for _ in range(rounds):
            before = _cpu_seconds(others)
            await _search(searcher, manual)
            ours.append((_cpu_seconds(others) - before) * 1000)
            before = time.process_time()
            convert(html.decode())
            library.append((time.process_time() - before) * 1000)
    return ours, library


async def _seconds_from_cold(base, manual):
    async with _searcher(base) as searcher:
        return (await _search(searcher, manual)).milliseconds / 1000


@asynccontextmanager
async def _searcher(base, **timeout):
    config = resolved(
        websearch=Registry("searxng", {"searxng": {"type": "searxng", "url": base}}),
        search=SearchSettings(cache_seconds=0, **timeout),
        fetch=FetchSettings(allow_hosts=("127.0.0.1",), **timeout),
    )
    route = Route()
    fetcher = Fetcher(config, route, MemoryStore())
    searcher = Searcher(config, route, fetcher, MemoryStore())
    try:
        yield searcher
    finally:
        await searcher.aclose()
        await fetcher.aclose()


async def _search(searcher, manual):
    _, query, answer = manual
    found = await searcher.search(Query(query))
    assert corpus.holds(render(found, SearchSettings().max_chars), answer), found.error or found.unread
    return found


def _cpu_seconds(others):
    """Of this process and its workers."""
    workers = [child for child in psutil.Process().children() if child not in others]
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


@contextmanager
def _every_core_busy():
    """Each process has a session of its own, as another program would, and ends when its input does."""
    spin = "import os, threading\nthreading.Thread(target=lambda: (os.read(0, 1), os._exit(0))).start()\nwhile 1: pass"
    command = [sys.executable, "-c", spin]
    processes = [
        subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) for _ in range(os.cpu_count())
    ]
    try:
        yield
    finally:
        for process in processes:
            process.communicate()


ROWS = (manuals,)
