"""A key goes to its provider, and never to the page or into a saved file."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support import PATIENCE
from tests.support.provider import failure
from tests.support.sdk import KEY, ask, key_in
from tests.support.server import Gate, Response, as_json, as_stream
from tests.support.web import unique
from tests.support.wire import PATHS, Call, Reasoning, Reply, Text, frame, question, search

BEARER = {"authorization": f"Bearer {KEY}"}
QUOTING = {"error": {"message": f"The key {KEY} has run out."}}


def assert_no_key(window, flows):
    expect(window.rows).to_have_count(flows)
    for number in range(flows):
        window.open(number, "Request")
        expect(window.detail).to_contain_text("[redacted]")
        assert KEY not in window.page.content()
    saved = window.save().read_bytes()
    assert saved.count(b"[redacted]") >= flows and KEY.encode() not in saved
    assert window.received and KEY not in "".join(window.received)


@pytest.mark.parametrize("moment", ["before the headers", "in the reply", "in a search", "in a follow-up", "side"])
def test_saving_while_a_turn_runs(proxy, provider, searxng, window, moment):
    gate, done = Gate(), Reply("Done.")
    query = searxng.hold(gate) if moment in ("in a search", "side") else unique()
    first = Reply(Text("Looking", *[gate] * (moment == "in the reply"), "."), search(query))
    script = provider.script(
        as_stream(first.stream("anthropic"), before=(gate,)) if moment == "before the headers" else first,
        as_stream(done.stream("anthropic"), before=(gate,)) if moment == "in a follow-up" else done,
        checked=False,
    )
    words = f"Perform a web search for the query: {query}" if moment == "side" else "Look it up."
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(ask, proxy, script.url, "anthropic", words, tools=(), http={"params": {"key": KEY}})
        try:
            assert gate.reached.wait(PATIENCE)
            assert_no_key(window, 1 + (moment == "in a follow-up"))
        finally:
            gate.open()
    assert turn.result().error is None
    sent = [(key_in(request), request.query["key"]) for request in script.requests]
    assert sent == [(KEY, KEY)] * (0 if moment == "side" else 2)
    assert_no_key(window, len(sent) or 1)


@pytest.mark.parametrize("before", [(), (Reply(search("zig")),)], ids=["first reply", "follow-up"])
def test_a_key_quoted_in_a_200_stream(proxy, provider, window, before):
    script = provider.script(*before, as_stream([frame(QUOTING)]), repeat=True)
    assert "has run out" in ask(proxy, script.url, "chat").error
    expect(window.comment(0)).to_contain_text("The key [redacted] has run out.")
    assert_no_key(window, len(script.requests))
    for number in range(len(script.requests)):
        assert KEY not in window.read(number, "The key [redacted] has run out.")


def test_a_key_quoted_in_an_unstreamed_200_still_reaches_the_client(proxy, provider, window):
    script = provider.script(as_json(QUOTING))
    assert proxy.post(script.url + PATHS["chat"], json=question("chat", stream=False), headers=BEARER).json() == QUOTING
    assert_no_key(window, 1)


def test_a_key_quoted_in_headers_or_in_a_reply_that_waits_for_its_search(proxy, provider, searxng, window):
    gate, echo = Gate(), {"x-echo": f"sent {KEY}"}
    first = as_json(Reply(f"You sent {KEY}.", search(searxng.hold(gate))).whole("chat"), headers=echo)
    script = provider.script(first, Reply("Done."), failure(401, "No.", headers=echo), checked=False)
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(ask, proxy, script.url, "chat", stream=False)
        try:
            assert gate.reached.wait(PATIENCE)
            assert_no_key(window, 1)
        finally:
            gate.open()
    answered, refused = turn.result(), ask(proxy, script.url, "chat")
    assert KEY in answered.text and answered.headers["x-echo"] == refused.headers["x-echo"] == echo["x-echo"]
    assert_no_key(window, 3)


def test_a_key_in_the_conversation_goes_both_ways_unseen(proxy, provider, window, dialect, stream):
    script = provider.script(Reply(Text("It is ", KEY[:9], KEY[9:], ".")))
    assert ask(proxy, script.url, dialect, f"My .env says {KEY}", stream=stream).text == f"It is {KEY}."
    assert script.read(0).endswith(f"My .env says {KEY}")
    assert "My .env says [redacted]" in window.read(0, "It is [redacted].")
    assert_no_key(window, 1)


def test_a_key_that_only_the_model_says_in_pieces(proxy, provider, window, dialect):
    pieces = "It is ", KEY[:9], KEY[9:], "."
    reply = Reply(Reasoning(*pieces), Text(*pieces), Call("read_file", {"path": f"{KEY}.txt.old"}))
    script = provider.script(reply, Reply(search(unique())), reply)
    for _ in range(2):
        assert f"It is {KEY}." in ask(proxy, script.url, dialect).text
    for number in range(3):
        assert window.read(number, "path: [redacted].txt.old").count("It is [redacted].") == 2
    saved = window.save().read_bytes()
    assert KEY[:9].encode() not in saved and KEY[-8:].encode() not in saved


def test_other_traffic_streams_up_with_its_cookie(proxy, pages, window):
    url = pages.add(Response(b"Fine."))
    assert proxy.post(url, content=iter([b"a", b"b"]), headers={"cookie": f"id={KEY}"}).text == "Fine."
    assert [(each.headers["cookie"], each.body) for each in pages.visits(url)] == [(f"id={KEY}", b"ab")]
    assert_no_key(window, 1)


def test_an_intercepted_request_is_marked_and_resumed_with_its_key(proxy, provider, window):
    script = provider.script(Reply("Done."))
    window.intercept("~q")
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(ask, proxy, script.url, "chat")
        try:
            expect(window.page.locator(".flow-table tr.intercepted")).to_have_count(1)
            window.edit_comment(0, "Mine.")  # An edit makes mitmproxy keep a copy of the flow, which is saved too.
            assert_no_key(window, 1)
        finally:
            window.intercept("")
            window.press("Resume All")
    assert turn.result().text == "Done." and script.requests[0].headers["authorization"] == BEARER["authorization"]
