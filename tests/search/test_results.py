"""Which of a search provider's results are shown: sites, dates, and one place for each page."""

import pytest

from tests.search.support import search, searxng_at
from tests.support.server import Server, as_json
from tests.support.web import hit, results
from websearch.search.model import Query

OTHERS = [f"https://other{number}.test/" for number in range(9)]
DOCS, BLOG = "https://docs.example.org/guide/a", "https://blog.example.org/b"


@pytest.fixture(scope="module")
def server():
    with Server(lambda request: running.answer(request)) as running:
        yield running


@pytest.fixture
def ask(server):
    """Returns a search's result and the requests that it made, given a function that answers them."""

    def run(answer, query, type="searxng", **entry):
        server.answer, before = answer, len(server.requests)
        provider = searxng_at(server) if type == "searxng" else {"type": type, "url": server.url, **entry}
        found = search({"mine": provider}, query, environment={f"{type.upper()}_API_KEY": "made-up-key"})
        return found, server.requests[before:]

    return run


def urls(found):
    return [each.url for each in found.hits]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("site:docs.example.org widget", [DOCS]),
        ("widget SITE:https://docs.example.org/guide/", [DOCS]),
        ('widget site:"example.org" -site:blog.example.org', [DOCS]),
        ("widget (site:docs.example.org OR site:*.blog.example.org)", [DOCS, BLOG]),
        ("widget site:.org", [DOCS, BLOG]),
        ("widget -site:other0.test", OTHERS[1:]),
        ("website:example.org and on-site:x, site: y", OTHERS[:8]),
    ],
)
def test_site_operators_bind_an_engine_that_ignores_them(ask, query, wanted):
    found, _ = ask(lambda _: results(*map(hit, [*OTHERS, DOCS, BLOG])), query)
    assert urls(found) == wanted


def test_a_site_that_leaves_nothing_is_named_as_the_cause(ask):
    found, _ = ask(lambda _: results(*map(hit, OTHERS)), "site:example.org widget")
    assert not found.hits and "`site:`" in found.text


def test_an_api_with_a_list_of_domains_is_given_the_sites(ask):
    _, (request,) = ask(lambda _: as_json({"results": []}), "site:example.org/docs widget", "tavily")
    assert request.json["include_domains"] == ["example.org"]


def test_one_page_takes_one_place(ask):
    page = "https://a.test/doc?id=1&v=2"
    same = [
        f"{page}#x",
        f"{page}&utm_source=y",
        "http://WWW.a.test/doc/?v=2&gclid=3&id=1",
        page.replace("doc", "d%6Fc"),
    ]
    others = ["https://a.test/doc?id=2&v=2", "https://a.test/Doc?id=1&v=2", "https://a.test/#/a", "https://a.test/#/b"]
    found, _ = ask(lambda _: results(*map(hit, [page, *same, *others])), "widget")
    assert urls(found) == [page, *others]


@pytest.mark.parametrize("down", [[], [["bing", "timeout"]]])
def test_searxng_is_asked_again_if_no_engine_filters_by_date(ask, down):
    def answer(request):
        return (
            as_json({"results": [], "unresponsive_engines": down})
            if "time_range" in request.query
            else results(hit(DOCS))
        )

    found, requests = ask(answer, Query("widget", recency="week"))
    assert [request.query.get("time_range") for request in requests] == ["week", None]
    assert urls(found) == [DOCS] and "past week" in found.text and "any time" in found.text


def test_another_provider_names_recency_as_the_cause_of_no_results(ask):
    found, requests = ask(lambda _: as_json({"results": []}), Query("widget", recency="day"), "tavily")
    assert len(requests) == 1 and "`recency`" in found.text and not found.error


def test_jinas_way_of_saying_no_results_is_no_failure(ask):
    none = {"data": None, "code": 422, "status": 42206, "message": "No search results available for query widget"}
    found, requests = ask(lambda _: as_json(none, 422), Query("widget", country="DE"), "jina")
    assert (found.hits, found.error, len(requests)) == ((), "", 1)
    found, _ = ask(lambda _: as_json(none | {"status": 42203, "message": "Bad"}, 422), "widget", "jina")
    assert "HTTP 422: Bad" in found.error


@pytest.mark.parametrize(("most_with_operators", "asked"), [(10, 1), (0, 2)])
def test_serpers_free_plan_answers_a_query_with_operators(ask, most_with_operators, asked):
    def answer(request):
        if "site:" in request.json["q"] and request.json["num"] > most_with_operators:
            return as_json({"message": "Query pattern not allowed for free accounts.", "statusCode": 400}, 400)
        return as_json({"organic": [{"link": OTHERS[0]}, {"link": DOCS}]})

    found, requests = ask(answer, Query("widget", count=20, allowed_domains=("example.org",)), "serper")
    assert (urls(found), len(requests)) == ([DOCS], asked)


@pytest.mark.parametrize(("status", "code"), [(400, -32020), (404, -32601), (400, -32602)])
def test_an_mcp_server_that_has_dropped_the_handshake(ask, status, code):
    def answer(request):
        message = {"jsonrpc": "2.0", "id": request.json["id"]}
        if request.json["method"] == "initialize":
            return as_json(message | {"error": {"code": code, "message": "Refused"}}, status)
        if request.headers.get("mcp-method") != "tools/call" or "_meta" not in request.json["params"]:
            return as_json(message | {"error": {"code": -32020, "message": "Header mismatch"}}, 400)
        return as_json(message | {"result": {"content": [{"type": "text", "text": f"Title: A\nURL: {DOCS}\nText: B"}]}})

    found, _ = ask(answer, "widget", "mcp", tool="web_search")
    assert urls(found) == [DOCS]
