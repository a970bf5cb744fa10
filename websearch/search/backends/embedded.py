"""The search that needs no set-up: the `ddgs` library, in a child process.

A thread would not do. It cannot be stopped at the deadline, it would keep the library in the proxy's
memory, and the library would read HTTPS_PROXY, which may name this very proxy.
"""

import asyncio
import importlib.util
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from websearch.outbound import Route
from websearch.search.backends.base import list_at, text_at, with_sites
from websearch.search.endpoint import parse_json
from websearch.search.model import Found, Hit, Query
from websearch.search.provider import Provider, ProviderError

PROVIDER = Provider(id="ddgs", type="embedded", label="The embedded search")
ENGINES = "DuckDuckGo, Brave, Mojeek, Startpage, Yahoo, Wikipedia, Grokipedia or other public engines"
MAX_PROCESSES = 4

_WORKER = str(Path(__file__).with_name("embedded_worker.py"))
_AN_ENGINE = httpx.URL("https://html.duckduckgo.com/")


def is_installed() -> bool:
    return importlib.util.find_spec("ddgs") is not None


class Embedded:
    def __init__(self, provider: Provider, route: Route) -> None:
        self._route = route
        self._slots = asyncio.Semaphore(MAX_PROCESSES)

    async def search(self, query: Query, count: int) -> Found:
        request = {
            "query": with_sites(query),
            "count": count,
            "proxy": self._route.proxy_for(_AN_ENGINE),
            "verify": not self._route.insecure and (self._route.ca_file or True),
        }
        async with self._slots:
            reply = parse_json(await _run_worker(json.dumps(request).encode()))
        if results := list_at(reply, "results"):
            return Found(tuple(Hit(text_at(r, "title"), text_at(r, "href"), text_at(r, "body")) for r in results))
        # The library reports a block as "no results", or as whatever its parser makes of the engine's refusal.
        said = text_at(reply, "error") or ("No results." if reply else "its process ended early")
        raise ProviderError(
            f"{PROVIDER.label} got no results: either nothing matches, or the engines blocked it or were out of reach. "
            f"For dependable results set SEARXNG_URL or configure a provider. (ddgs: {said})"
        )

    async def aclose(self) -> None:
        """Each search ends its own process."""


async def _run_worker(request: bytes) -> bytes:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.lower() not in ("http_proxy", "https_proxy", "all_proxy")
    }
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    pipe, discard = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", _WORKER, stdin=pipe, stdout=pipe, stderr=discard, env=environment
    )
    try:
        return (await process.communicate(request))[0]
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
