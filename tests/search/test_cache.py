import asyncio

import pytest

from tests.search.support import search_each, searxng_at
from tests.support.web import Searxng, recording
from websearch.search import Found, Query, cache


def test_only_the_same_search_is_served_from_the_cache():
    queries = ["a b", Query(" a  b", session="other"), Query("a b", count=2), Query("a b", blocked_domains=("x.test",))]
    with Searxng() as server:
        found = search_each({"searxng": searxng_at(server)}, queries)
    assert [each.cached for each in found] == [False, True, False, False]
    assert (len(server.requests), found[1].hits) == (3, found[0].hits)


@pytest.mark.parametrize(("name", "seconds"), [("all-down", 600), ("empty", 600), ("results", 0)])
def test_what_is_never_cached(name, seconds):
    with Searxng() as server:
        query = server.answer(recording(name))
        search_each({"searxng": searxng_at(server)}, [query, query], cache_seconds=seconds)
    assert len(server.requests) == 2


def test_entries_expire_and_the_least_used_go_first(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    monkeypatch.setattr(cache, "MAX_CHARS", 10)
    now = [0]
    store = cache.Cache(60, lambda: now[0])

    def cached(*keys):
        return [asyncio.run(store.get(key, lambda key=key: asyncio.sleep(0, Found(text=key)))).cached for key in keys]

    assert cached("a", "b", "a", "c", "a", "b") == [False, False, True, False, True, False]
    now[0] = 60
    assert cached("b", "b", "x" * 10, "b") == [False, True, False, False]


def test_a_shared_search_ends_only_when_its_last_caller_leaves():
    async def run():
        store, replies = cache.Cache(0), asyncio.Queue()

        async def slow_search():
            replies.put_nowait(reply := asyncio.Future())
            return await reply

        leaves, stays = (asyncio.create_task(store.get("q", slow_search)) for _ in range(2))
        reply = await replies.get()
        leaves.cancel()
        await asyncio.wait([leaves])
        reply.set_result(Found(text="shared"))
        assert ((await stays).text, replies.empty()) == ("shared", True)

        alone = asyncio.create_task(store.get("q", slow_search))
        reply = await replies.get()
        alone.cancel()
        newcomer = asyncio.create_task(store.get("q", slow_search))
        (await replies.get()).set_result(Found(text="fresh"))
        assert (reply.cancelled(), (await newcomer).text) == (True, "fresh")

    asyncio.run(run())
