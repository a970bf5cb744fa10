"""Input past a limit is refused clearly, or passes untouched where that loses nothing."""

import json

import pytest

from tests.support.provider import failure
from tests.support.sdk import ask
from tests.support.server import Gate, Server, as_stream
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Call, Reply, Text, question, search

DEEP = "[" * 100_000 + "]" * 100_000


def test_a_large_request_still_searches(proxy, local):
    query, words = unique(), "A long conversation. " * 200_000
    script = local.script(Reply(search(query)), Reply("Done."))
    assert ask(proxy, script.url, "anthropic", words).text.endswith("Done.")
    assert fact(query) in script.read(1) and words in script.read(1)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"not JSON",
        b"\xff\xfe web_search",
        b"[]",
        b'{"messages": 7, "input": 7, "tools": "web_search_20250305", "stream": true}',
        b'{"messages": [null, {"role": "assistant", "content": [7, "[web_results]: #v1-0"]}], "tools": [null]}',
        f'{{"tools": [{{"type": "web_search"}}], "messages": {DEEP}}}'.encode(),
    ],
    ids=["empty", "text", "binary", "list", "wrong types", "wrong entries", "deep"],
)
def test_a_request_we_cannot_read_is_the_providers_to_judge(proxy, local, dialect, body):
    script = local.script(failure(400, "Unreadable."), checked=False)
    assert "Unreadable." in proxy.post(script.url + PATHS[dialect], content=body).text
    assert script.requests[0].body == body


@pytest.mark.parametrize("fault", ["huge", "deep", "broken"])
def test_an_event_we_cannot_read_passes(proxy, local, dialect, fault):
    value = {"huge": f'"{"x" * 17 * 2**20}"', "deep": DEEP, "broken": "[1,"}[fault]
    first, *rest = Reply("Hello.").stream(dialect)
    steps = [first, f'data: {{"tool_calls": "<searchWeb>", "x": {value}}}\n\n'.encode(), *rest]
    script = local.script(as_stream(steps), checked=False)
    body = question(dialect)
    unchanged = proxy.post(script.url + PATHS[dialect], json=body).content == b"".join(steps)
    assert unchanged  # Compared apart, since pytest would take minutes to print the difference.


def test_a_request_past_the_limit_passes_unread_with_its_reply(proxy):
    reply = Reply(search(unique())).stream("chat")
    body = b'{"stream": true, "messages": [{"role": "user", "content": "%s"}]}' % (b"x" * 65 * 2**20)
    with Server(lambda request: as_stream(reply)) as server:
        assert proxy.post(server.url + PATHS["chat"], content=body).content == b"".join(reply)
    assert len(server.requests[0].body) == len(body)


def test_a_tag_that_never_closes_is_not_held_back_for_ever(proxy, local, dialect):
    gate = Gate()
    text = Text("<searchWeb>", *["word " * 1000] * 40, gate, "The end.")
    assert ask(proxy, local.script(Reply(text)).url, dialect, on_text=gate.opens_on("<searchWeb>")).text == text.text


def test_too_many_calls_are_all_answered_but_not_all_run(proxy, local, searxng, dialect):
    word = unique()
    script = local.script(Reply(*(search(f"{word} {number}") for number in range(100))), Reply("Done."))
    assert ask(proxy, script.url, dialect).text.endswith("Done."), script.refusals
    assert len(searxng.asked(word)) == 16


@pytest.mark.parametrize(
    "arguments", [json.dumps({"query": "word " * 100_000}), f'{{"query": {DEEP}}}'], ids=["long", "deep"]
)
def test_an_oversized_call_is_refused_in_a_few_words(proxy, local, searxng, arguments):
    script, before = local.script(Reply(Call("web_search", arguments)), Reply("Sorry.")), len(searxng.queries)
    outcome = ask(proxy, script.url, "chat")
    assert outcome.text.endswith("Sorry.") and len(outcome.text) < 5000, script.refusals
    assert "query" in script.read(1) and len(searxng.queries) == before
