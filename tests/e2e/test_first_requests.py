"""The client's own request: sent again with less if results overflow it, and left alone if it cannot be changed."""

import json

import pytest

from tests.support.provider import failure
from tests.support.sdk import KEY, ask
from tests.support.server import Gate
from tests.support.web import hit, results, unique
from tests.support.wire import Call, Reply, Text, question, search

TOO_LONG = "prompt is too long: 210000 tokens > 200000 maximum"
KEYED = {"authorization": f"Bearer {KEY}"}


def searched_twice(proxy, provider, searxng, dialect):
    """Return the two queries, and the history of a conversation that has searched for each."""
    queries = [unique(), unique()]
    for query in queries:
        hits = (hit(f"{searxng.link(query)}/{n}", f"{query} has part {n}. " * 12) for n in range(8))
        searxng.answer(results(*hits), query)
    script = provider.script(Reply(search(queries[0])), Reply(search(queries[1])), Reply("Done."))
    return queries, ask(proxy, script.url, dialect).then()


@pytest.mark.parametrize(("dialect", "http2"), [("anthropic", False), ("chat", True), ("responses", False)])
def test_after_an_overflow_the_answer_still_streams(proxy, provider, searxng, dialect, http2):
    queries, history = searched_twice(proxy, provider, searxng, dialect)
    gate, third = Gate(), unique()
    script = provider.script(failure(400, TOO_LONG), Reply(Text("It is ", gate, "so."), search(third)), Reply("Fine."))
    outcome = ask(proxy, script.url, dialect, history, on_text=gate.opens_on("It is"), http={"http2": http2})
    assert outcome.status == 200 and outcome.text.startswith("It is so.") and outcome.text.endswith("Fine.")
    assert script.read(1).count(queries[0]) < script.read(0).count(queries[0])
    assert script.read(1).count(queries[1]) == script.read(0).count(queries[1])
    proxy.logged("The results of 1 earlier call are cut")
    again = provider.script(Reply("Fine."))
    ask(proxy, again.url, dialect, history)
    assert again.read(0) == script.read(1)


def test_after_an_overflow_an_unstreamed_request_is_answered(proxy, provider, searxng):
    _, history = searched_twice(proxy, provider, searxng, "anthropic")
    script = provider.script(failure(413, "Request too large."), Reply("Fine."))
    assert ask(proxy, script.url, "anthropic", history, stream=False).text == "Fine."


@pytest.mark.parametrize(("status", "words"), [(400, TOO_LONG), (429, "Slow down.")])
def test_a_refusal_that_no_cut_cures_reaches_the_client_unchanged(proxy, provider, searxng, status, words):
    _, history = searched_twice(proxy, provider, searxng, "chat")
    script = provider.script(lambda _: failure(status, words), repeat=True)
    reply = proxy.post(f"{script.url}/v1/chat/completions", json=question("chat", messages=history), headers=KEYED)
    assert (reply.status_code, reply.content) == (status, failure(status, words).body)
    assert (len(script.requests) > 1) == (status == 400)


def test_a_request_that_is_signed_over_its_body_goes_up_unchanged(proxy, provider):
    reply, body = Reply(search(unique())), json.dumps(question("responses", tools=[{"type": "web_search"}])).encode()
    script = provider.script(reply, checked=False)
    signed = {"authorization": "AWS4-HMAC-SHA256 Credential=AKID/20261229/us-east-1, Signature=0123456789abcdef"}
    response = proxy.post(f"{script.url}/v1/responses", content=body, headers=signed)
    assert response.content == b"".join(reply.stream("responses"))
    assert [request.body for request in script.requests] == [body]
    proxy.logged("gets no search. The request is signed over its body")


def test_a_stored_conversation_gets_the_result_beside_the_clients_call_once(proxy, provider):
    ours, conversation = search(unique()), unique("conv")
    script = provider.script(Reply(ours, Call("read_file", {})), Reply("Done."), Reply("Fine."), checked=False)
    ((call_id, _, _),) = ask(proxy, script.url, "responses", conversation=conversation).calls
    answer = {"type": "function_call_output", "call_id": call_id, "output": "print(4711)"}
    ask(proxy, script.url, "responses", [answer], conversation=conversation)
    ask(proxy, script.url, "responses", "Thanks.", conversation=conversation)
    assert [item["call_id"] for item in script.requests[1].json["input"]] == [ours.id, call_id]
    assert script.requests[2].json["input"] == [{"role": "user", "content": "Thanks."}]


def test_the_sdks_websocket_passes_since_it_has_no_other_way(proxy, provider):
    script = provider.script(failure(418, "Reached."), checked=False)
    upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    headers = upgrade | {"sec-websocket-key": "A" * 22 + "==", "user-agent": "OpenAI/Python 3.76.1"}
    with proxy.client() as client:
        assert client.get(f"{script.url}/v1/responses", headers=headers).status_code == 418
    proxy.logged("turns over a WebSocket pass unread")
