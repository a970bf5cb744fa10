"""What the model reads of a search or a fetch, and how little of it."""

import asyncio
import logging
import re
from contextlib import aclosing

import pytest

from tests.search.support import ROUTE, searxng_at
from tests.support.settings import resolved
from tests.support.web import Pages, Searxng, hit, results, unique
from websearch.common.pool import Pool
from websearch.config import FetchSettings, Registry, StoreSettings
from websearch.fetch.fetcher import Fetcher
from websearch.search.searcher import Searcher
from websearch.store.logs import log_may_name_targets
from websearch.store.memory import MemoryStore
from websearch.tools.model import Call, CallContext, Hosted, MessageText
from websearch.tools.toolbox import Toolbox

ANSWER = "Pass the hibernate flag, and the daemon suspends its workers until a signal arrives. " * 2
KEYWORDS = "hibernate suspend workers signal"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def part(number):
    prose = f"The widget can stop and start, as case {number} shows in <a href='/to/{number}'>its notes</a>. " * 8
    return f"<h2 id='id{number}'>Part {number}</h2><p>{prose}</p>"


def manual(last=f"<h2 id='id-x'>Sleep</h2><p>{ANSWER}</p><h3>Waking</h3><p>Send USR1.</p>"):
    return f"<title>Widget manual</title><h1 id='top'>Widget</h1>{''.join(map(part, range(100)))}{last}{part(100)}"


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    async def run(_, function, *arguments, **turn):
        return function(*arguments)

    monkeypatch.setattr(Pool, "run", run)


@pytest.fixture(scope="module")
def pages():
    with Pages() as server:
        yield server


@pytest.fixture(scope="module")
def searxng():
    with Searxng() as server:
        yield server


@pytest.fixture(scope="module")
def url(pages):
    return pages.add(manual())


@pytest.fixture
def query(searxng, url):
    return searxng.answer(results(hit(url, "A snippet of the manual.")), unique("stop widget"))


@pytest.fixture(scope="module")
def run(searxng):
    """Runs one call, in a conversation that holds the `earlier` results."""
    store = MemoryStore()

    async def main(call, earlier, hosted, settings):
        fetch = FetchSettings(urls="any", allow_hosts=("127.0.0.1",))
        config = resolved({}, websearch=Registry(None, {"searxng": searxng_at(searxng)}), fetch=fetch, **settings)
        context = CallContext(already_read=lambda: [MessageText("tool", text) for text in earlier])
        async with (
            aclosing(Fetcher(config, ROUTE, store)) as fetcher,
            aclosing(Searcher(config, ROUTE, fetcher, store)) as searcher,
        ):
            toolbox = Toolbox(config, searcher, fetcher, logs_targets=log_may_name_targets(config))
            return await toolbox.run(call, context, hosted)

    def run_call(*earlier, hosted=None, settings=None, **arguments):
        call = Call("fetch" if "url" in arguments else "search", arguments)
        return asyncio.run(main(call, earlier, hosted, settings or {}))

    return run_call


@pytest.mark.parametrize("given", [{"keywords": KEYWORDS}, {"keywords": KEYWORDS.split()}, {"objective": KEYWORDS}])
def test_keywords_find_a_paraphrase_in_half_the_room_and_stay_here(run, query, searxng, given):
    text = run(query=query, **given).text
    assert ANSWER.strip() in text and 7000 < len(text) <= 8000
    assert not any("hibernate" in request.target + request.body.decode() for request in searxng.requests)


@pytest.mark.parametrize("keywords", ["", "widgets, stopping", 7, None])
def test_keywords_that_add_nothing_leave_the_whole_room(run, query, keywords):
    text = run(query=query, keywords=keywords).text
    assert 15_000 < len(text) <= 16_000 and ANSWER not in text


def test_a_clients_limit_only_lowers_the_room_and_the_models_own_wish_holds(run, query):
    assert len(run(query=query, keywords=KEYWORDS, hosted=Hosted("search", max_chars=12_000)).text) <= 8000
    assert len(run(query=query, keywords=KEYWORDS, hosted=Hosted("search", max_chars=3000)).text) <= 3000
    assert 11_000 < len(run(query=query, keywords=KEYWORDS, contextMaxCharacters=12_000).text) <= 12_000


def test_each_query_of_a_call_keeps_its_keywords():
    calls = Call("search", {"search_queries": ["a", "b"], "objective": "find c"}).each()
    assert [(call.target, call.keywords) for call in calls] == [("a", "find c"), ("b", "find c")]
    assert [(call.target, call.keywords) for call in Call("search", {"keywords": "a"}).each()] == [("a", "")]


def test_a_read_page_has_no_snippet_and_an_unread_one_says_why(run, searxng, pages, url, caplog):
    caplog.set_level(logging.INFO)
    gone = f"{pages.url}/gone"
    tool_result = run(query=searxng.answer(results(hit(url, "Needless."), hit(gone, "Needed.")), unique("widget")))
    assert "Needless." not in tool_result.text
    assert re.search(rf"URL: {gone}\n\[Not read: .*404.*\]\nNeeded\.", tool_result.text)
    assert re.search(f"not read: {gone}: .*404", caplog.text)


def test_a_passage_that_is_still_in_the_conversation_is_named_instead(run, query):
    first = run(query=query, keywords=KEYWORDS)
    again = run(first.for_model(), query=query, keywords=KEYWORDS)
    assert "hibernate" not in again.text and f'in the search for "{query}"' in again.text
    assert len(again.text) < len(first.text) / 3
    for lost in (first.for_model("snippets"), first.for_model("nothing"), ANSWER):
        assert ANSWER.strip() in run(lost, query=query, keywords=KEYWORDS).text


def test_fetches_and_searches_know_each_others_passages(run, query, url):
    section = run(url=f"{url}#id-x", prompt="widget").for_model()
    assert "hibernate" not in run(section, query=query, keywords=KEYWORDS).text
    text = run(run(query=query, keywords=KEYWORDS).for_model(), url=url, prompt="hibernate").text
    assert "hibernate" not in text and "Already above" in text and len(text) < 2000
    page = run(url=url)
    assert "already above" in run(page.for_model(), url=url).text
    assert run(page.for_model("best"), url=url).text == page.text


@pytest.mark.parametrize("prompt", ["hibernate", "Summarise how the daemon suspends", "What does it say on signals?"])
def test_a_prompt_gets_its_passage_and_the_way_to_read_on(run, url, prompt):
    text = run(url=url, prompt=prompt).result.text
    assert ANSWER.strip() in text and len(text) <= 8000
    offset = re.findall(r"\[offset (\d+)\]", text.partition("Pass the hibernate")[0])[-1]
    assert run(url=url, prompt=prompt, offset=int(offset)).result.text.startswith("Pass the hibernate")


@pytest.mark.parametrize(
    "prompt",
    [
        "sum this up",
        "TL;DR",
        "Give me an overview of the Widget manual",
        "What is this page about?",
        "总结这个页面",
        "zzz",
    ],
)
def test_a_prompt_that_names_nothing_gets_the_page(run, url, prompt):
    assert run(url=url, prompt=prompt).text == run(url=url).text


def test_passages_keep_their_links_for_a_prompt_that_asks_for_links(run, url):
    assert "/to/77)" in run(url=url, prompt="the link in case 77").text
    assert "/to/77)" not in run(url=url, prompt="case 77").text


def test_a_fragment_gets_its_section(run, url):
    text = run(url=f"{url}#id-x").result.text
    assert text.startswith("## Sleep") and "Send USR1." in text and "Part 100" not in text
    onward = run(url=f"{url}#id-x", offset=int(re.search(r"offset=(\d+)", text)[1])).result.text
    assert onward.startswith("## Part 100")
    assert run(url=f"{url}#top").text == run(url=url).text


@pytest.mark.parametrize(("fragment", "is_missing"), [("hibernate-flag", True), (":~:text=hibernate%20flag", False)])
def test_a_fragment_that_is_no_anchor_is_searched_for(run, url, fragment, is_missing):
    text = run(url=f"{url}#{fragment}").text
    assert ANSWER.strip() in text and ("has no #" in text) == is_missing


@pytest.mark.parametrize("fragment", ["case-123456", "/widget", "tab=notes", "readme"])
def test_a_fragment_that_is_an_unknown_id_or_a_route_gets_the_page(run, url, fragment):
    assert len(run(url=f"{url}#{fragment}").text) > 45_000


def test_a_fragment_may_name_a_line(run, pages):
    source = pages.add("".join(f"line {number}\n" for number in range(1, 9000)), "text/plain")
    assert run(url=f"{source}#L7000-L7003").result.text.startswith("line 6995\n")


@pytest.mark.parametrize("call", ["search", "prompt", "fragment"])
def test_a_step_down_keeps_the_best_passage_and_says_that_it_cut(run, query, url, call):
    arguments = {
        "search": {"query": query, "keywords": KEYWORDS},
        "prompt": {"url": url, "prompt": "hibernate the widget"},
        "fragment": {"url": f"{url}#id-x", "prompt": "widget"},
    }[call]
    tool_result = run(**arguments)
    for text in (tool_result.read_as("best"), tool_result.shortened(1500)):
        assert ANSWER.strip() in text and len(text) <= 4000 and "were cut" in text.splitlines()[-1]


def test_a_pages_date_is_shown_by_searches_and_fetches(run, searxng, pages):
    url = pages.add('<meta property="article:published_time" content="2024-05-06"><p>A widget.')
    assert f"{url}\nDate: 2024-05-06\n" in run(url=url).text
    assert f"{url}\nDate: 2024-05-06\n" in run(query=searxng.answer(results(hit(url)), unique("widget"))).text


def test_a_secret_in_a_query_reaches_no_provider_log_or_result(run, searxng, caplog):
    caplog.set_level(logging.INFO)
    query = unique(f"401 for {SECRET} at postgres://me:hunter22@db DB_PASSWORD=swordfish commit 3f2a9c1d")
    tool_result = run(query=query, keywords=f"token {SECRET}")
    everywhere = searxng.queries[-1] + caplog.text + tool_result.for_model() + str(tool_result.call)
    assert not re.search(f"{SECRET}|hunter22|swordfish", everywhere) and "3f2a9c1d" in searxng.queries[-1]


def test_with_the_store_in_memory_the_log_names_no_query_or_url(run, searxng, pages, caplog):
    caplog.set_level(logging.INFO, "websearch")
    settings = {"store": StoreSettings(url="memory")}
    run(query=searxng.answer(results(hit(f"{pages.url}/gone"))), settings=settings)
    run(url=f"{pages.url}/gone", settings=settings)
    run(url="http://localhost:9/gone", settings=settings)
    assert "search: searxng, 1 result, 0 of 1 page read" in caplog.text and "fetch: failed" in caplog.text
    assert not re.search(r"zephyrine|gone|127\.0|localhost", caplog.text) and caplog.text.count("HTTP 404") == 2
