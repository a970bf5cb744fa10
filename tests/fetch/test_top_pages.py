import asyncio
import random
import time

import pytest

from tests.support.server import Gate, Response, eventually
from websearch.common.pool import Pool
from websearch.common.tasks import PrioritySemaphore
from websearch.search import top_pages
from websearch.search.model import Hit, HitPassage, Query, SearchResult
from websearch.search.rendering import render
from websearch.search.top_pages import ReadingLimits, TopPages

ANSWER = "The quokka limit is 42."


def manual(name, answer=""):
    parts = [f"## {name} {number}\n\n" + f"Some limit of {name} {number} applies. " * 12 for number in range(40)]
    return "\n\n".join([*parts, f"## Last\n\n{answer}"])


def passages(hits):
    return [[passage.text for passage in hit.passages] for hit in hits]


def reading_of(hits, fetcher, pages=5, seconds=60, site_seconds=60, query="quokka limit"):
    budget = ReadingLimits(pages, 16_000, site_seconds, time.monotonic() + seconds)
    return TopPages(hits, Query(query), fetcher, budget).run()


def read(use, hits, pages=5, seconds=60, **settings):
    return use(lambda fetcher: reading_of(hits, fetcher, pages, seconds), **settings).hits


def test_the_next_result_is_read_in_place_of_one_that_fails(use, pages):
    hits = [
        Hit("Good", pages.add(f"<meta name=date content=2026-01-02><p>{ANSWER}"), "The quokka limit..."),
        Hit("Gone", f"{pages.url}/gone", "Its snippet."),
        Hit("Given", pages.add("unread"), page_text="A quokka from the backend.", date="2025"),
        Hit("Also gone", f"{pages.url}/lost"),
        Hit("Next", pages.add("Another quokka.")),
        Hit("Low", pages.add(ANSWER), "Low snippet."),
    ]
    found = use(lambda fetcher: reading_of(hits, fetcher, pages=3))
    gone = "[Not read: The site answered HTTP 404 Not Found.]"
    assert render(found, 16_000) == (
        f"[1] Good\nURL: {hits[0].url}\nDate: 2026-01-02\n\n{ANSWER}\n\n"
        f"[2] Gone\nURL: {hits[1].url}\n{gone}\nIts snippet.\n\n"
        f"[3] Given\nURL: {hits[2].url}\nDate: 2025\n\nA quokka from the backend.\n\n"
        f"[4] Also gone\nURL: {hits[3].url}\n{gone}\n\n"
        f"[5] Next\nURL: {hits[4].url}\n\nAnother quokka.\n\n"
        f"[6] Low\nURL: {hits[5].url}\nLow snippet."
    )
    assert (found.pages_read, len(found.unread), len(pages.requests)) == (3, 2, 4)


def test_a_slow_site_is_left_behind_for_the_next(use, pages):
    gate = Gate()
    hits = (Hit("Slow", pages.add(Response([b"a", gate]))), Hit("Quick", pages.add(ANSWER)))

    async def work(fetcher):
        await reading_of(hits[1:], fetcher)  # Into the cache.
        found = await reading_of(hits, fetcher, pages=1, site_seconds=0.8)
        await asyncio.to_thread(eventually, gate.abandoned.is_set)
        return found

    found = use(work)
    assert (passages(found.hits), found.unread) == ([[], [ANSWER]], (f"{hits[0].url}: The site took more than 0.8 s.",))


def test_each_search_s_best_page_goes_before_any_second_best(use, pages):
    searches = [[Hit("", pages.add(ANSWER)) for _ in range(3)] for _ in range(4)]

    async def work(fetcher):
        fetcher.capacity.downloads = PrioritySemaphore(1)
        return await asyncio.gather(*(reading_of(hits, fetcher) for hits in searches))

    assert [found.pages_read for found in use(work)] == [3] * 4
    in_turn = [hits[place].url for place in range(3) for hits in searches]
    assert [pages.url + request.path for request in pages.requests] == in_turn


def test_the_wait_for_a_turn_does_not_count_against_a_site(use, pages):
    async def work(fetcher):
        await reading_of([Hit("", pages.add(ANSWER))], fetcher)  # Starts the workers.
        fetcher.capacity.downloads = PrioritySemaphore(0)
        asyncio.get_running_loop().call_later(1, fetcher.capacity.downloads.release)
        return await reading_of([Hit("", pages.add(ANSWER))], fetcher, site_seconds=0.9)

    assert passages(use(work).hits) == [[ANSWER]]


def test_while_the_workers_are_behind_only_best_pages_are_downloaded(use, pages, monkeypatch):
    hits = [Hit("", pages.add(ANSWER)) for _ in range(3)]

    async def work(fetcher):
        monkeypatch.setattr(Pool, "waiting", 100)
        search = asyncio.create_task(reading_of(hits, fetcher))
        await fetcher.read(hits[0].url)
        asked = len(pages.requests)
        monkeypatch.setattr(Pool, "waiting", 0)
        return asked, (await search).pages_read

    assert use(work) == (1, 3)


def test_in_a_crowd_a_search_makes_do_with_the_pages_it_has_or_says_that_it_has_none(use, pages):
    first, second = Hit("A", pages.add(ANSWER)), Hit("B", pages.add(ANSWER), "A snippet.")

    async def work(fetcher):
        await reading_of([first], fetcher)
        fetcher.capacity.downloads = PrioritySemaphore(0)
        searches = (reading_of(hits, fetcher, seconds=1.5, site_seconds=0.1) for hits in ([second], [first, second]))
        return [await search for search in asyncio.as_completed(list(searches))]

    some, none = use(work)
    assert (passages(some.hits), some.pages_read, len(some.unread)) == ([[ANSWER], []], 1, 1)
    assert "Snippets only" not in render(some, 16_000)
    assert "A snippet.\n\n[Snippets only, as no page could be read. There was no time left" in render(none, 16_000)


def test_pages_that_are_not_ranked_count_as_unread(use):
    async def work(fetcher):
        await fetcher.capacity.rank_workers.aclose()
        return await reading_of([Hit("A", "u", page_text=ANSWER)], fetcher)

    found = use(work)
    assert found.pages_read == 0 and "could not be ranked" in render(found, 16_000)


def test_with_fetching_off_no_page_counts_as_unread(use, pages):
    found = use(lambda fetcher: reading_of([Hit("A", pages.add(ANSWER))], fetcher), enabled=False)
    assert (found.pages_read, found.unread) == (0, ())


@pytest.mark.parametrize("settings", [{"enabled": False}, {"pages": 0}, {"seconds": 0}, {"allow_hosts": ()}])
def test_when_no_page_is_read(use, pages, settings):
    hits = (Hit("A", pages.add(ANSWER)),)
    assert (passages(read(use, hits, **settings)), pages.requests) == ([[]], [])


def test_a_huge_page_gives_its_match_and_leaves_room_for_the_others(use, monkeypatch):
    monkeypatch.setattr(top_pages, "MAX_RANKED_CHARS", 1000)
    hits = read(use, [Hit("Huge", "u", page_text="word " * 1000 + "quokka"), Hit("Small", "u", page_text=ANSWER)])
    assert "quokka" in passages(hits)[0][0] and passages(hits)[1] == [ANSWER]


def test_a_smaller_budget_keeps_every_link_and_the_best_passage(use):
    hits = [Hit(name, f"https://{name}.test/", "A snippet.", page_text=manual(name)) for name in "abcd"]
    found = SearchResult(read(use, [*hits, Hit("e", "https://e.test/", page_text=manual("e", ANSWER))]))
    for max_chars in (16_000, 4000, 600):
        text = render(found, max_chars)
        assert max_chars - 600 < len(text) <= max_chars
        assert ANSWER in text and text.count("URL: https://") == 5
    assert ANSWER not in render(found, 4000, snippets_only=True)


def test_a_heading_is_shown_once_and_a_gap_is_marked(use):
    page = "# Title\n\n" + "\n\n".join(
        f"{word} {n} " * 70 for n, word in enumerate(["quokka", *["other"] * 5, "quokka"])
    )
    text = render(SearchResult(read(use, [Hit("A", "u", page_text=page)])), 16_000)
    assert (text.count("Title"), text.count("[…]")) == (1, 1)
    assert text.index("quokka 0") < text.index("[…]") < text.index("quokka 6")


def test_what_is_not_a_list_of_hits():
    assert render(SearchResult(), 100) == "No results."
    assert render(SearchResult(text="Did you mean zig?"), 100) == "Did you mean zig?"
    assert render(SearchResult(error="SearXNG is \x1bdown"), 100) == "The search failed: SearXNG is down"
    assert render(SearchResult((Hit("A\nB", "u", "c\x1b"),), text="Also"), 100) == "[1] A B\nURL: u\nc\n\nAlso"


def test_the_text_never_exceeds_its_budget():
    chance = random.Random(1)

    def words():
        return "ab " * chance.choice([0, 1, 10, 300])

    for _ in range(500):
        hits = [
            Hit(words(), words(), words(), words(), passages=(HitPassage(words()), HitPassage(words(), rank=1)))
            for _ in range(chance.randrange(6))
        ]
        max_chars = chance.randrange(chance.choice([20, 400, 6000]))
        assert len(render(SearchResult(tuple(hits), words()), max_chars)) <= max_chars
