import pytest

from tests.search.support import search_each, searxng_at
from tests.support.server import Response
from tests.support.web import Pages, Searxng, hit, recording, results
from websearch.config import FetchSettings
from websearch.extract.model import Page
from websearch.fetch.model import LoadedPage
from websearch.search.model import Hit, HitPassage, Query, SearchResult
from websearch.store.memory import MemoryStore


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


def test_results_expire_and_outlive_their_searcher_but_not_their_settings():
    now = [0]
    store = MemoryStore(lambda: now[0])
    with Searxng() as server:

        def cached(more=None, **settings):
            return search_each({"searxng": searxng_at(server, **more or {})}, ["a"], store=store, **settings)[0].cached

        assert [cached(), cached()] == [False, True]
        assert [cached(timeout=77), cached(fetch=FetchSettings(timeout=9, max_chars=999, urls="any"))] == [True, True]
        assert not cached(fetch=FetchSettings(allow_hosts=("wiki.lan",)))
        assert [cached(blocked_domains=("x.test",)), cached({"params": {"language": "de"}})] == [False, False]
        now[0] = 600
        assert [cached(), cached()] == [False, True]


def test_a_page_that_could_not_be_read_is_tried_again_without_a_new_search(monkeypatch):
    monkeypatch.setattr("websearch.search.searcher.READING_SECONDS", 60)
    options = {
        "read_pages": 2,
        "timeout": 60,
        "fetch": FetchSettings(allow_hosts=("127.0.0.1",)),
        "store": MemoryStore(),
    }
    with Searxng() as server, Pages() as pages:
        page = Response(b"<p>The quokka limit is 42.</p>", 503, "text/html")
        query = server.answer(results(hit(pages.add(page))), "quokka limit")
        (first,) = search_each({"searxng": searxng_at(server)}, [query], **options)
        page.status = 200
        (second,) = search_each({"searxng": searxng_at(server)}, [query], **options)
    cause = "The site answered HTTP 503 Service Unavailable."
    assert (first.hits[0].passages, first.unread) == ((), (f"{first.hits[0].url}: {cause}",))
    assert [passage.text for passage in second.hits[0].passages] == ["The quokka limit is 42."]
    assert (second.cached, second.unread, len(server.requests)) == (True, (), 1)


def test_what_another_release_stored_is_a_miss():
    found = SearchResult((Hit("A", "u", passages=(HitPassage("b", "h\n", 1, 2),)),), unread=("late",))
    visit = LoadedPage(Page("a\nb", "A", "2026", private=True), ("u", "v"), "why")
    assert (SearchResult.unpacked(found.packed()), LoadedPage.unpacked(visit.packed())) == (found, visit)
    changes = [(b'"rank":1', b'"rank":"1"'), (b'"url"', b'"link"'), (b'"hits":[', b'"hits":[7,'), (b"{", b'{"new":1,')]
    for data in (b"", b"\xff", b"[1]", b'["a","b",["u"]]\nc', *(found.packed().replace(*each) for each in changes)):
        assert (SearchResult.unpacked(data), LoadedPage.unpacked(data)) == (None, None)
