"""Ways in which gateways bend structured calls, by kind."""

import json

import pytest

from tests.support import wire
from tests.turn.stage import ANSWER, bytewise, play, stream

A, B = '{"query": "a"}', '{"query": "b"}'


def delta(arguments=None, name=None, **fields):
    return fields | {"function": {"name": name, "arguments": arguments}}


def chat(*deltas):
    def chunk(value, finish=None):
        return wire.frame({"id": "c", "choices": [{"index": 0, "delta": value, "finish_reason": finish}]})

    return b"".join([*(chunk({"tool_calls": [each]}) for each in deltas), chunk({}, "tool_calls")])


BENT = {
    "a new id on every delta": ([delta(A[:5], "web_search", index=0, id="1"), delta(A[5:], index=0, id="2")], "a"),
    "a new id and the name on every delta": (
        [delta(A[:5], "web_search", id="1"), delta(A[5:], "web_search", id="2")],
        "a",
    ),
    "an index that counts deltas": ([delta(A[:5], "web_search", index=0, id="1"), delta(A[5:], index=1)], "a"),
    "an index as a string": ([delta(A[:5], "web_search", index="0"), delta(A[5:], index=0)], "a"),
    "nulls": ([delta(None, "web_search", index=None, id="1"), delta(A, index=None, id=None, type=None)], "a"),
    "arguments before the name": ([delta(A, index=0, id="1"), delta("", "web_search", index=0)], "a"),
    "a name that is sent again with more": ([delta("", "web", index=0), delta(A, "web_search", index=0)], "a"),
    "a namespace": ([delta(A, "functions.web_search", index=0)], "a"),
    "empty arguments first": ([delta("{}", "web_search", index=0), delta(A, index=0)], "a"),
    "all arguments again": ([delta(A, "web_search", index=0, id="1")] * 2, "a"),
    "all arguments so far, each time": ([delta(A[:5], "web_search", index=0), delta(A, index=0)], "a"),
    "arguments encoded twice": ([delta(json.dumps(A), "web_search", index=0)], "a"),
    "a stray token after the arguments": ([delta(A + "<|end|>", "web_search", index=0)], "a"),
    "another key": ([delta('{"Queries": ["a"]}', "web_search", index=0)], "a"),
    "two calls with one id": ([delta(A, "web_search", index=0, id="1"), delta(B, "web_search", index=1, id="1")], "ab"),
    "two calls with neither id nor index": ([delta(A, "web_search"), delta(B, "web_search")], "ab"),
    "interleaved calls": (
        [
            *(delta(A[:5], "web_search", index=n, id=f"c{n}") for n in (0, 1)),
            delta(B[5:], index=1),
            delta(A[5:], index=0),
        ],
        "ab",
    ),
    "interleaved by id alone": (
        [*(delta(A[:5], "web_search", id=n) for n in "xy"), delta(A[5:], id="x"), delta(B[5:], id="y")],
        "ab",
    ),
}


@pytest.mark.parametrize("kind", BENT)
def test_chat(kind):
    deltas, queries = BENT[kind]
    for chunks in (chat(*deltas), bytewise(chat(*deltas))):
        played = play("chat", chunks)
        assert played.web.queries == list(queries)
        assert "tool_calls" not in played.accumulated()["choices"][0]["message"]
        assert played.shown.endswith(ANSWER)


@pytest.mark.parametrize("name", ["web_search_pro", "mcp__x__web_search", "$web_search", "web"])
def test_a_name_that_only_resembles_ours_passes(name):
    raw = chat(delta("", name[:10], index=0, id="1"), delta("", name[10:], index=0), delta(A, index=0))
    assert play("chat", raw).raw == raw


def test_a_bent_client_call_beside_a_search_comes_out_straight():
    deltas = [delta(A, "web_search", index=0, id="1"), delta('{"p', "read_file", index=0, id=2)]
    message = play("chat", chat(*deltas, delta('": 1}', "read_file", id=2))).accumulated()["choices"][0]["message"]
    (call,) = message["tool_calls"]
    assert (call["id"], call["function"]["name"], call["function"]["arguments"]) == ("2", "read_file", '{"p": 1}')


def test_a_search_after_a_client_call_with_the_same_index_and_no_id():
    deltas = [delta("", "read_file", index=0), delta('{"p":', index=0), delta(" 1}", index=0)]
    played = play("chat", chat(*deltas, delta(A, "web_search", index=0)))
    assert played.web.queries == ["a"]
    assert [call["function"]["arguments"] for call in played.whole["choices"][0]["message"]["tool_calls"]] == [
        '{"p": 1}'
    ]


def edited(dialect, change, *parts):
    events = [change(event) for event in wire.events(stream(dialect, *parts))]
    return b"".join(wire.frame(event) for event in events if event)


def without(*keys):
    return lambda event: {key: value for key, value in event.items() if key not in keys}


@pytest.mark.parametrize(
    ("dialect", "change"),
    [
        ("anthropic", without("index")),
        ("anthropic", lambda event: event | {"index": 0} if "index" in event else event),
        ("anthropic", lambda event: event["type"] != "content_block_stop" and event),
        ("responses", without("output_index", "sequence_number")),
        ("responses", without("item_id")),
        ("responses", lambda event: not event["type"].endswith(".delta") and event),
        ("responses", lambda event: not event["type"].endswith(".done") and event),
        ("responses", lambda event: event["type"] in ("response.created", "response.completed") and event),
    ],
)
def test_blocks_and_items(dialect, change):
    first = edited(dialect, change, wire.search("a"), wire.search("b"))
    played = play(dialect, first, [edited(dialect, change, wire.Reasoning("Hm."), ANSWER)])
    assert played.web.queries == ["a", "b"]
    assert json.dumps(played.accumulated()).count(ANSWER) == 1
