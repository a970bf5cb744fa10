import asyncio

from tests.search.support import search, search_each, searxng_at
from tests.support import PATIENCE
from tests.support.server import Gate, Server
from tests.support.web import Searxng, recording, results
from websearch.config.entries import SearchProvider
from websearch.search import failover
from websearch.search.model import Query, SearchError, SearchResult

A, B = (SearchProvider(id, "searxng", id) for id in "ab")


def test_a_failure_passes_the_search_on():
    with Server(lambda request: recording("limiter")) as first, Searxng() as second:
        found = search({"a": searxng_at(first), "b": searxng_at(second)}, default="a")
    assert (found.provider, len(found.hits), found.error) == ("b", 1, "")
    assert found.failed_over[0].startswith("a: SearXNG at")


def test_no_other_provider_sees_a_query_that_the_first_answers():
    with Server(lambda request: recording("empty")) as first, Searxng() as second:
        assert search({"a": searxng_at(first), "b": searxng_at(second)}, default="a").provider == "a"
    assert second.requests == []


def test_a_hanging_provider_is_overtaken_and_hung_up_on(monkeypatch):
    monkeypatch.setattr(failover, "HEDGE_SECONDS", 0.01)
    gate = Gate()
    with (
        Server(lambda request: results(before=(gate,))) as first,
        Server(lambda request: gate.reached.wait(PATIENCE) and results()) as second,
    ):
        found = search({"a": searxng_at(first), "b": searxng_at(second)}, default="a")
        assert gate.abandoned.wait(PATIENCE)
    assert found.provider == "b"
    assert "timed out" in found.failed_over[0]


def test_all_causes_are_listed_and_every_provider_gets_a_share_of_the_deadline():
    with Server(lambda request: results(before=(Gate(),))) as hangs, Server(lambda r: recording("limiter")) as limits:
        found = search({"a": searxng_at(hangs), "b": searxng_at(limits)}, default="a", timeout=2)
    assert f"a: SearXNG at {hangs.url} timed out" in found.error
    assert f"b: SearXNG at {limits.url} has its limiter on" in found.error


def test_a_slow_provider_can_still_win(monkeypatch):
    monkeypatch.setattr(failover, "HEDGE_SECONDS", 0.01)
    second_started = asyncio.Event()

    async def ask(provider):
        if provider is B:
            second_started.set()
            await asyncio.Future()
        await second_started.wait()
        return SearchResult(text="slow")

    outcome = asyncio.run(failover.Failover().first_answer([A, B], ask, PATIENCE))
    assert (outcome.provider, outcome.failures) == ("a", {})


def test_a_provider_that_keeps_failing_rests_and_returns():
    now, broken = [0], {"a"}
    policy = failover.Failover(lambda: now[0])

    def asked():
        ids = []

        async def ask(provider):
            ids.append(provider.id)
            if provider.id in broken:
                raise SearchError("down")
            return SearchResult()

        asyncio.run(policy.first_answer([A, B], ask, PATIENCE))
        return "".join(ids)

    assert [asked() for _ in range(5)] == ["ab", "ab", "ab", "b", "b"]
    now[0] += failover.COOLDOWN_SECONDS
    assert [asked(), asked()] == ["ab", "b"]
    broken = {"b"}
    assert [asked(), asked()] == ["ba", "a"]


def test_a_conversation_is_known_by_its_session_or_else_its_opening():
    with Searxng() as server:
        queries = [Query("q", opening="ses_1"), Query("q", opening="ses_2"), Query("q", session="a", opening="ses_2")]
        found = search_each({"a": searxng_at(server), "b": searxng_at(server)}, queries)
    assert [each.provider for each in found] == ["a", "b", "a"]
