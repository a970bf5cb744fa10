"""The real `ddgs`, whose only way out is a proxy on loopback that plays its engines."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from unittest import mock

import pytest

from tests.search.engines import HOSTS, Engines
from tests.support import PATIENCE
from tests.support.certificates import Authority
from tests.support.server import Server, as_json
from tests.support.settings import resolved
from websearch.common.outbound import Route
from websearch.common.worker import WorkerError
from websearch.config import Registry, SearchSettings
from websearch.fetch.fetcher import Fetcher
from websearch.search.backends import embedded
from websearch.search.backends.embedded_worker import ENGINE_SECONDS
from websearch.search.model import Hit, Query
from websearch.search.searcher import Searcher
from websearch.store.memory import MemoryStore

BLOCKED = {"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}


@pytest.fixture(autouse=True)
def clean_environment():
    with mock.patch.dict(os.environ, clear=True):
        yield


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    with Engines(Authority(tmp_path_factory.mktemp("authority"))) as engines:
        yield engines


def searcher(engines, providers=None, **settings):
    search = SearchSettings(**{"read_pages": 0, "timeout": 60} | settings)
    config = resolved(os.environ, websearch=Registry(None, providers or {}), search=search)
    route = Route(upstream=engines.proxy, insecure=True, listening=(("127.0.0.1", 8080),))
    return Searcher(config, route, Fetcher(config, route, MemoryStore()), MemoryStore())


async def close(opened):
    await opened.aclose()
    await opened._fetcher.aclose()  # It owns the workers.


@asynccontextmanager
async def closing(opened):
    try:
        yield opened
    finally:
        await close(opened)


def search(*arguments, **settings):
    async def run():
        async with closing(searcher(*arguments, **settings)) as opened:
            return await opened.search(Query("widget"))

    return asyncio.run(run())


@pytest.fixture(scope="module")
def ask(engines):
    """One searcher, so that its worker starts once."""
    with asyncio.Runner() as runner:
        with mock.patch.dict(os.environ, clear=True):
            shared = searcher(engines)
        yield lambda text, **more: runner.run(shared.search(Query(text, **more)))
        runner.run(close(shared))


@pytest.mark.parametrize("name", HOSTS.values())
def test_any_one_engine_is_enough_and_its_results_arrive_whole(engines, ask, name):
    link = ("Vec<T> &amp; Box<T>", "https://a.test/C%23/My%20Guide+1.pdf?q=a%26b", "If a < b, use Option<Vec<T>>.")
    engines.set([name], link=link)
    found = ask(f"vec by {name}")
    assert (found.provider, found.hits) == ("ddgs", (Hit(*link),))
    assert "ddgs" not in sys.modules


@pytest.mark.parametrize(("rest", "cause"), [("refuse", "refused"), ("challenge", "listed nothing")])
def test_blocked_engines_are_a_failure_that_no_encyclopedia_hides_and_no_cache_keeps(engines, ask, rest, cause):
    engines.set([], rest)
    error = ask(rest).error
    assert all(f"{name} {cause}" in error for name in HOSTS.values()) and "SEARXNG_URL" in error
    assert set(engines.asked(rest)) == set(HOSTS.values())
    engines.set(HOSTS.values())
    assert ask(rest).hits


def test_recency_and_country_are_in_each_engines_terms(engines, ask):
    engines.set([])
    ask("news", recency="week", country="GB")
    sent = engines.asked("news")
    assert "mojeek" not in sent  # It would ignore the dates.
    dates = sent["duckduckgo"]["df"], sent["brave"]["tf"], sent["startpage"]["with_date"], sent["yahoo"]["btf"]
    assert (dates, sent["duckduckgo"]["l"]) == (("w", "pw", "w", "w"), "uk-en")


def test_stalled_engines_are_not_waited_for(engines, ask):
    engines.set(["brave"], "stall")
    assert ask("stalled").hits
    assert not engines.stall.abandoned.is_set()  # None of them has timed out yet.
    engines.stall.open()


def test_a_cancelled_search_hangs_up(engines):
    engines.set([], "stall")

    async def run():
        async with closing(searcher(engines)) as opened:
            search = asyncio.create_task(opened.search(Query("hang")))
            async with asyncio.timeout(PATIENCE):
                while not engines.asked("hang"):  # The gate may be reached by an earlier test's late request.
                    await asyncio.sleep(0.01)
            search.cancel()
            assert await asyncio.to_thread(engines.stall.abandoned.wait, ENGINE_SECONDS - 1)

    asyncio.run(run())


@pytest.mark.parametrize(("proxy", "used"), [("http://127.0.0.1:8080", None), ("http://p.test:1", "http://p.test:1")])
def test_it_never_goes_through_this_proxy_and_a_crash_is_explained(proxy, used):
    os.environ["HTTPS_PROXY"] = proxy
    backend = embedded.Embedded(Route(listening=(("127.0.0.1", 8080),)), embedded.Pool(1, 1))
    with (
        mock.patch.object(embedded.Pool, "run", side_effect=WorkerError("ended early")) as run,
        pytest.raises(embedded.SearchError, match="ended early"),
    ):
        asyncio.run(backend.search(Query("q"), 8))
    assert run.call_args.args[-1]["proxy"] == used


def test_it_is_announced_and_used_only_when_nothing_is_configured(engines):
    assert "queries go to DuckDuckGo" in searcher(engines).describe()
    assert not searcher(engines).has_own_provider
    os.environ.update(SEARXNG_URL="http://me:secret@localhost:8080/", OPENCODE_ENABLE_EXA="1")
    assert [provider.id for provider in searcher(engines).providers] == ["searxng"]
    assert "searxng at http://localhost:8080 (this proxy's own address" in searcher(engines).describe()
    assert "exa gets no queries" in searcher(engines).describe()


@pytest.mark.parametrize(
    ("fallback", "reply", "provider"),
    [(True, BLOCKED, "ddgs"), (False, BLOCKED, "mine"), (True, {"results": []}, "mine")],
)
def test_it_stands_in_for_blocked_engines_only_if_the_settings_say_so(engines, fallback, reply, provider):
    engines.set(HOSTS.values())
    os.environ["NO_PROXY"] = "127.0.0.1"
    with Server(lambda request: as_json(reply)) as searxng:
        providers = {"mine": {"type": "searxng", "url": searxng.url}}
        found = search(engines, providers, embedded_fallback=fallback)
    assert (found.provider, bool(found.hits)) == (provider, provider == "ddgs")
    assert ("CAPTCHA" in found.error) == (not fallback)
    assert (
        "queries go to DuckDuckGo" in searcher(engines, providers, embedded_fallback=fallback).describe()
    ) == fallback


def test_without_the_library_the_cure_is_named(engines, monkeypatch):
    monkeypatch.setattr(embedded, "is_installed", lambda: False)
    assert "set SEARXNG_URL" in search(engines).error
