import asyncio
import os
import socket

import pytest

from tests.support.settings import resolved
from tests.support.web import Pages
from websearch.common.outbound import Route
from websearch.common.pool import Pool
from websearch.config import FetchSettings, SearchSettings
from websearch.fetch.fetcher import Fetcher
from websearch.store.memory import MemoryStore


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Names and their addresses, or a function that gives them. No other name resolves, and no proxy is set."""
    names = {"site.example.test": ["127.0.0.1"], "inner.example.test": ["127.0.0.1"]}
    real = socket.getaddrinfo

    def look_up(host, port, *rest, **named):
        answer = [host] if host == "127.0.0.1" else names.get(host.decode() if isinstance(host, bytes) else host)
        if not answer:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        named["flags"] = socket.AI_NUMERICHOST
        addresses = answer() if callable(answer) else answer
        return [info for address in addresses for info in real(address, port, *rest[:3], **named)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return names


@pytest.fixture
def no_workers(monkeypatch):
    """Their calls run in this process, which saves starting them."""

    async def run(_, function, *arguments, **turn):
        return function(*arguments)

    monkeypatch.setattr(Pool, "run", run)


@pytest.fixture
def pages():
    with Pages() as server:
        yield server


@pytest.fixture(scope="session")
def direct():
    return Route()  # Its TLS context is slow to build.


@pytest.fixture
def use(direct):
    """Runs `await work(fetcher)` with these settings, and returns the result."""

    def run(work, route=direct, search=None, store=None, **fetch):
        async def main():
            settings = FetchSettings(**{"allow_hosts": ("127.0.0.1",), "timeout": 60} | fetch)
            config = resolved(os.environ, fetch=settings, search=SearchSettings(**search or {}))
            fetcher = Fetcher(config, route, store or MemoryStore())
            try:
                return await work(fetcher)
            finally:
                await fetcher.aclose()

        return asyncio.run(main())

    return run


@pytest.fixture
def fetch(use):
    return lambda url, *arguments, **settings: use(lambda fetcher: fetcher.fetch(url, *arguments), **settings)
