"""What the model and the log learn from each reply recorded from a real SearXNG."""

import json

import pytest

from tests.support.sdk import ask
from tests.support.server import Response
from tests.support.web import recording, unique
from tests.support.wire import Reply, search


def model_reads(proxy, provider, query):
    script = provider.script(Reply(search(query)), Reply("Done."))
    assert ask(proxy, script.url, "chat").text.endswith("Done.")
    return script.read(1)


@pytest.mark.parametrize("name", ["results", "partly-down", "cjk", "parameters"])
def test_results(proxy, provider, searxng, name):
    text = model_reads(proxy, provider, searxng.answer(recording(name)))
    hits = json.loads(recording(name).body)["results"]
    assert hits and all(hit["title"] in text and hit["content"] in text for hit in hits)


def test_an_infobox_is_a_result(proxy, provider, searxng):
    (infobox,) = json.loads(recording("infobox-only").body)["infoboxes"]
    text = model_reads(proxy, provider, searxng.answer(recording("infobox-only")))
    assert infobox["content"] in text and infobox["id"] in text


@pytest.mark.parametrize("name", ["markup", "null-url"])
def test_odd_results(proxy, provider, searxng, name):
    text = model_reads(proxy, provider, searxng.answer(recording(name)))
    urls = [hit["url"] for hit in json.loads(recording(name).body)["results"] if hit["url"]]
    assert all(url in text for url in urls) and "None" not in text and "fail" not in text


@pytest.mark.parametrize("name", ["empty", "suggestions"])
def test_no_results(proxy, provider, searxng, name):
    assert "No results" in model_reads(proxy, provider, searxng.answer(recording(name)))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (recording("json-disabled"), "search.formats"),
        (recording("limiter"), "server.limiter"),
        (recording("all-down"), "HTTP error"),
        (recording("all-blocked"), "too many requests"),
        (recording("suspended"), "Suspended: timeout"),
        (recording("bad-language"), "Invalid value english"),
        (recording("wrong-path"), "base URL"),
        (recording("redirect-root"), "redirect"),
        (Response(b"<h1>Sign in</h1>", content_type="text/html"), "login"),
        (Response(b"Who are you?", 401), "login"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.status,
)
def test_a_failure_names_its_cause(proxy, provider, searxng, reply, cause):
    query = searxng.answer(reply)
    text = model_reads(proxy, provider, query)
    assert cause in text and "No results" not in text
    assert searxng.asked(query) == [query]
    proxy.logged(f'search "{query}": .*{cause}')


def test_an_answerers_reply_is_no_result(proxy, provider, searxng):
    word = searxng.answer(recording("answerer"), unique().split()[1])
    (answer,) = json.loads(recording("answerer").body)["answers"]
    assert answer["answer"] not in model_reads(proxy, provider, f"random {word}")


def test_tokens_that_searxng_reads_as_commands_are_quoted(proxy, provider, searxng):
    word = unique()
    model_reads(proxy, provider, f"{word} :has <0 !!g <div> site:x")
    assert searxng.asked(word) == [f'{word} ":has" "<0" "!!g" <div> site:x']


def test_a_repeated_search_is_cached_but_a_failure_is_not(proxy, provider, searxng):
    working, failing = unique(), searxng.answer(recording("all-down"))
    for query in (working, failing) * 2:
        model_reads(proxy, provider, query)
    assert (len(searxng.asked(working)), len(searxng.asked(failing))) == (1, 2)
