from datetime import datetime
from unittest import mock

import pytest

from tests.search.support import search, search_each
from tests.support.server import Server, as_json
from websearch.config import load
from websearch.config.presets import PRESETS
from websearch.search.backends import base
from websearch.search.model import Hit, Query

KEYS = {f"{preset.type.upper()}_API_KEY": f"{preset.type}-key" for preset in PRESETS}
LINK, DAY = {"title": "A", "url": "https://a.test/"}, "2026-01-02"


def ask(type, response, query="widget", **entry):
    with Server(lambda request: response) as server:
        found = search({"mine": {"type": type, "url": server.url, **entry}}, query, environment=KEYS)
    return found, server.requests[0]


def test_brave():
    item = {"title": "A &amp; B", "url": "https://a.test/", "description": "One.", "extra_snippets": ["Two."]}
    reply = as_json({"web": {"results": [item | {"page_age": "2026-01-02T03:04:05"}]}})
    found, request = ask("brave", reply, Query("word " * 60, count=30), params={"freshness": "pw"})
    assert found.hits == (Hit("A & B", "https://a.test/", "One. Two.", "2026-01-02"),)
    assert request.headers["x-subscription-token"] == "brave-key"
    assert request.query == {
        "q": " ".join(["word"] * 50),
        "count": "20",
        "text_decorations": "false",
        "freshness": "pw",
    }


def test_brave_without_web_results_and_with_a_key_of_its_own():
    found, request = ask("brave", as_json({"type": "search"}), headers={"x-subscription-token": "other"})
    assert (found.hits, found.error, request.headers["x-subscription-token"]) == ((), "", "other")


def test_tavily():
    reply = as_json({"results": [{"title": "A", "url": "https://a.test/docs/1", "content": "One.", "score": 1}]})
    found, request = ask("tavily", reply, Query("q", allowed_domains=("a.test/docs",)), params={"time_range": "day"})
    assert found.hits == (Hit("A", "https://a.test/docs/1", "One."),)
    assert request.headers["authorization"] == "Bearer tavily-key"
    assert request.json == {"query": "q", "max_results": 8, "include_domains": ["a.test"], "time_range": "day"}


@pytest.mark.parametrize(
    ("type", "response", "cause"),
    [
        ("brave", as_json({"error": {"detail": "Invalid token"}}, 422), "HTTP 422: Invalid token"),
        ("brave", as_json({}, 429, headers={"retry-after": "90"}), "rate-limited; try again in 90 s"),
        ("brave", as_json({"error": {"detail": "Out of credit"}}), "reported an error: Out of credit"),
        ("kagi", as_json({"data": [], "error": [{"code": "x", "message": "Bad lens"}]}, 400), "HTTP 400: Bad lens"),
        ("serper", as_json({"message": "Unauthorized.", "statusCode": 403}, 403), "Unauthorized; check its key"),
        ("json", as_json({"items": [], "took": 1}), "no list at `results` (it has items, took)"),
        ("json", as_json({"results": [{"link": "x"}]}), "no `url` in its results (it has link)"),
        ("json", as_json({"results": [], "error": "Index offline"}), "Index offline"),
        ("json", as_json("Log in"), "login page"),
        ("tavily", as_json({"detail": {"error": "Unauthorized"}}, 401), "Unauthorized; check its key"),
        ("tavily", as_json({"detail": {"error": "Over the plan's limit"}}, 432), "Over the plan's limit"),
    ],
)
def test_failures(type, response, cause):
    assert cause in ask(type, response)[0].error


@pytest.mark.parametrize(
    ("type", "key_header", "sent", "reply"),
    [
        (
            "brave",
            "x-subscription-token",
            {"q": "q site:a.test", "count": "20", "freshness": "pw", "country": "GB", "text_decorations": "false"},
            {"web": {"results": [LINK | {"description": "One.", "page_age": DAY}]}},
        ),
        (
            "tavily",
            "authorization",
            {"query": "q", "max_results": 20, "include_domains": ["a.test"], "time_range": "week"}
            | {"country": "united kingdom"},
            {"results": [LINK | {"content": "One.", "published_date": DAY}], "answer": None},
        ),
        (
            "serper",
            "x-api-key",
            {"q": "q site:a.test", "num": 10, "tbs": "qdr:w", "gl": "gb"},
            {"organic": [{"title": "A", "link": "https://a.test/", "snippet": "One.", "date": DAY, "position": 1}]},
        ),
        (
            "kagi",
            "authorization",
            {"query": "q", "limit": 30, "lens": {"sites_included": ["a.test"]}}
            | {"filters": {"after": "2026-02-26", "region": "GB"}},
            {"meta": {}, "data": {"search": [LINK | {"snippet": "One&#46;", "time": f"{DAY}T03:54:26Z"}]}},
        ),
        (
            "jina",
            "authorization",
            {"q": "q site:a.test", "num": 20, "gl": "gb"},
            {"code": 200, "data": [LINK | {"description": "One.", "date": DAY, "content": ""}]},
        ),
        (
            "ollama",
            "authorization",
            {"query": "q site:a.test", "max_results": 10},
            {"results": [LINK | {"content": "One.", "date": DAY}]},
        ),
    ],
)
def test_each_preset_is_asked_in_its_own_terms(type, key_header, sent, reply):
    query = Query("q", count=30, recency="week", country="GB", allowed_domains=("a.test",))
    with mock.patch.object(base, "datetime", mock.Mock(now=lambda zone: datetime(2026, 3, 5))):
        found, request = ask(type, as_json(reply), query)
    assert (request.query if request.method == "GET" else request.json) == sent
    assert request.headers[key_header].removeprefix("Bearer ") == f"{type}-key"
    assert found.hits == (Hit("A", "https://a.test/", "One.", DAY),)
    assert found.text == (base.UNDATED if type in ("jina", "ollama") else "")


def test_params_merge_with_what_the_call_asks_for():
    nothing = as_json({"meta": {}, "data": {}})
    found, request = ask("kagi", nothing)
    assert (request.json, found.hits, found.error) == ({"query": "widget", "limit": 8}, (), "")
    params = {"filters": {"region": "DE", "before": DAY}}
    request = ask("kagi", nothing, Query("q", country="FR"), params=params)[1]
    assert request.json["filters"] == {"region": "FR", "before": DAY}


def test_a_country_that_the_api_refuses_is_left_out():
    def reply(request):
        return as_json({}, 422) if "country" in request.query else as_json({"web": {"results": [LINK]}})

    with Server(reply) as server:
        found = search({"a": {"type": "brave", "url": server.url}}, Query("q", country="IS"), environment=KEYS)
    assert (len(found.hits), len(server.requests)) == (1, 2)


def test_an_api_of_the_users_own(tmp_path):
    item = {"name": "A", "links": [{"href": "https://a.test/"}], "about": {"lead": "One.", "more": ["Two."]}, "md": "M"}
    with Server(lambda request: as_json({"hits": {"items": [item]}, "summary": "Yes."})) as server:
        (tmp_path / "config.yaml").write_text(f"""
websearch:
  providers:
    mine:
      type: json
      method: GET
      url: {server.url}/find?v=2
      params: {{key: "{{env:BRAVE_API_KEY}}"}}
      args: {{q: "{{query}}", n: "{{numResults}}", age: "{{recency}}"}}
      terms: {{recency: {{day: 1, week: 7}}}}
      results: hits.items
      fields: {{title: name, url: links.0.href, snippet: [about.lead, about.more]}}
      answer: summary
""")
        queries = [Query("a&b={env:HOME}", recency="day"), Query("q", recency="year")]
        first, second = search_each(load(tmp_path / "config.yaml").websearch.providers, queries, environment=KEYS)
    assert server.requests[0].query == {"v": "2", "key": "brave-key", "q": "a&b={env:HOME}", "n": "8", "age": "1"}
    assert (first.hits, first.text) == ((Hit("A", "https://a.test/", "One. Two."),), "Yes.")
    assert "age" not in server.requests[1].query and second.text.startswith(base.UNDATED)


def test_a_reply_may_be_the_list_itself():
    assert ask("json", as_json([LINK]), results=".")[0].hits == (Hit("A", "https://a.test/"),)
