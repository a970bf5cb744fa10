"""What a client sees of a follow-up that is turned away. `tests/turn/test_retries.py` has every cause."""

import time

import pytest

from tests.support.provider import failure
from tests.support.sdk import ask
from tests.support.server import RESET, Response, as_json
from tests.support.web import fact, unique
from tests.support.wire import Reply, search


def test_the_turn_goes_on_after_a_burst(proxy, provider, searxng, dialect, stream):
    query, burst = unique(), (failure(429, "Slow down."), Response(before=(RESET,)), Response(b"<html>", 502))
    script = provider.script(Reply("Looking.", search(query)), *burst, Reply("It is 4711."))
    outcome = ask(proxy, script.url, dialect, stream=stream)
    assert outcome.text.endswith("It is 4711.") and outcome.text.count("Looking.") == 1
    assert fact(query) in script.read(4) and searxng.asked(query) == [query]


def test_retry_after_is_waited_out_while_keep_alives_flow(proxy, provider):
    times = []

    def timed(answer):
        return lambda _: times.append(time.monotonic()) or answer

    busy = failure(429, "Slow down.", headers={"Retry-After": "2"})
    script = provider.script(Reply(search(unique())), timed(busy), timed(Reply("Done.")))
    assert b"event: ping" in ask(proxy, script.url, "anthropic").raw.partition(b"Done.")[0]
    assert times[1] - times[0] >= 2


@pytest.mark.parametrize(
    ("refusal", "status", "headers"),
    [
        (failure(429, "Come back later.", headers={"Retry-After": "900"}), 429, {"retry-after": "900"}),
        (failure(400, "Come back with less: the prompt is too long."), 400, {"x-should-retry": "false"}),
        (failure(500, "Come back with less: the prompt is too long."), 400, {"x-should-retry": "false"}),
    ],
    ids=["busy", "too long", "too long in a 500"],
)
def test_an_unstreamed_turn_says_whether_to_retry(proxy, provider, refusal, status, headers):
    outcome = ask(proxy, provider.script(Reply(search(unique())), refusal, repeat=True).url, "chat", stream=False)
    assert outcome.status == status and "Come back" in outcome.error
    assert {name: value for name, value in outcome.headers.items() if "retry" in name} == headers


def test_a_json_complaint_in_place_of_a_stream_is_an_error_event(proxy, provider, dialect):
    script = provider.script(as_json({"code": 500, "msg": "404 NOT_FOUND", "success": False}))
    assert "404 NOT_FOUND" in ask(proxy, script.url, dialect).error
