import time

from websearch.pages.cache import PageCache, Visit
from websearch.pages.model import Page


def visit(url, size=10_000):
    return Visit(Page("a" * size), (url,))


def test_the_least_recently_used_page_goes_first():
    cache = PageCache(60, max_bytes=25_000)
    for url in "aab":
        cache.put(visit(url))
    cache.get("a")
    cache.put(visit("c"))
    cache.put(visit("d", 30_000))
    assert [url for url in "abcd" if cache.get(url)] == ["a", "c"]


def test_pages_expire(monkeypatch):
    cache = PageCache(60)
    cache.put(visit("a"))
    assert cache.get("a")
    later = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert cache.get("a") is None
