"""Features of the model APIs that change what a turn may do."""

import asyncio
import json

import pytest

from tests.support.sdk import tool
from tests.support.wire import DIALECTS, Call, Reply, Verbatim, frame, search, tag
from tests.turn.stage import ANSWER, FACT, play, prepare, request_body, stream
from tests.turn.test_retries import refusal
from websearch.store.memory import MemoryStore

HOSTED_SEARCH = {"type": "web_search_20260318", "name": "web_search"}


def kinds(items):
    return [item.get("role") or item["type"] for item in items]


@pytest.mark.parametrize("conversation", ["conv_1", {"id": "conv_1"}])
def test_a_stored_conversation_is_sent_only_the_new_results(conversation):
    first, body = search("a"), request_body("responses", conversation=conversation)
    later = [stream("responses", tag("b")), stream("responses", ANSWER)]
    played = play(
        "responses", stream("responses", "Looking.", first), later, body, store=(store := MemoryStore()), checked=False
    )
    assert [kinds(each["input"]) for each in played.follow_ups] == [["function_call_output"], ["user"]]
    assert played.follow_ups[0]["input"][0]["call_id"] == first.id and FACT in json.dumps(played.follow_ups[0])
    assert all(each["conversation"] == conversation for each in played.follow_ups) and played.shown.endswith(ANSWER)
    assert prepare("responses", body, store=store)[1] == body


def test_a_call_in_a_stored_conversation_is_answered_once():
    body, later = request_body("responses", conversation="conv_1"), [stream("responses"), stream("responses", ANSWER)]
    played = play("responses", stream("responses", search("a")), later, body, checked=False)
    assert [kinds(each["input"]) for each in played.follow_ups] == [["function_call_output"], ["user"]]


@pytest.mark.parametrize("ending", ["the client's call", "a failed follow-up"])
def test_a_stored_conversation_gets_what_it_is_owed_with_the_next_request(ending):
    store, ours, body = MemoryStore(), search("a"), request_body("responses", conversation="conv_1")
    calls = [ours, Call("read_file", {})] if ending == "the client's call" else [ours]
    play("responses", stream("responses", *calls), [refusal(402, "No credit.")], body, store=store, checked=False)
    request, sent = prepare("responses", body, store=store)
    assert sent["input"][0]["call_id"] == ours.id and FACT in sent["input"][0]["output"]
    assert "previous_response_id" not in sent and request.settles_conversation
    asyncio.run(request.note_accepted())
    assert prepare("responses", body, store=store)[1] == body


@pytest.mark.parametrize(
    "items",
    [
        [{"type": "clock_call", "id": "cl_1", "call_id": "c1"}],
        [{"type": "tool_search_call", "id": "ts_1", "call_id": "c1", "execution": "server", "arguments": {}}],
        [
            {"type": "shell_call", "id": "sh_1", "call_id": "c1", "action": {"commands": ["date"]}},
            {"type": "shell_call_output", "id": "sho_1", "call_id": "c1", "output": []},
        ],
    ],
    ids=lambda items: items[0]["type"],
)
def test_a_call_that_the_server_ran_does_not_end_the_turn(items):
    played = play("responses", stream("responses", *map(Verbatim, items), search("a")), checked=False)
    assert played.follow_ups[0]["input"][1 : 1 + len(items)] == items and played.shown.endswith(ANSWER)
    assert played.whole["output"][: len(items)] == items


def test_a_tool_search_that_the_client_runs_ends_the_turn():
    item = {"type": "tool_search_call", "id": "ts_1", "call_id": "c1", "execution": "client", "arguments": {}}
    assert play("responses", stream("responses", Verbatim(item), search("a"))).follow_ups == []


def test_a_streamed_compaction_block_goes_back_filled():
    frames = Reply(Verbatim({"type": "compaction", "content": None}), search("a")).stream("anthropic")
    filled = {"content": "So far.", "encrypted_content": "sealed"}
    frames.insert(
        2, frame({"type": "content_block_delta", "index": 0, "delta": {"type": "compaction_delta", **filled}})
    )
    played = play("anthropic", frames, checked=False)
    assert played.follow_ups[0]["messages"][1]["content"][0] == {"type": "compaction", **filled}
    assert played.whole["content"][0] == {"type": "compaction", **filled}


def defining(definition, in_compaction):
    block = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}
    compaction = {"type": "compaction", "content": "So far.", "tool_changes": [block]}
    message = (
        {"role": "assistant", "content": [compaction]} if in_compaction else {"role": "system", "content": [block]}
    )
    return request_body("anthropic", [message, {"role": "user", "content": "Look."}])


@pytest.mark.parametrize("in_compaction", [False, True])
def test_a_tool_that_a_message_defines_counts_as_declared(in_compaction):
    reply = stream("anthropic", search("a"))
    assert play("anthropic", reply, body=defining(tool("anthropic", "web_search"), in_compaction)).raw == reply
    played = play("anthropic", reply, body=defining(HOSTED_SEARCH, in_compaction), checked=False)
    assert played.whole["content"][0]["type"] == "server_tool_use"
    assert HOSTED_SEARCH["type"] not in json.dumps(played.follow_ups[0])
    assert "input_schema" in json.dumps(played.follow_ups[0]["messages"][0])


@pytest.mark.parametrize("rounds_before", [0, 1])
def test_no_call_is_run_from_a_reply_that_failed_its_schema(rounds_before):
    failed = stream("anthropic", search("b")).replace(
        b'"stop_reason": "tool_use"', b'"stop_reason": "schema_enforcement_failed"'
    )
    played = play("anthropic", stream("anthropic", search("a")) if rounds_before else failed, [failed])
    assert played.web.queries == ["a"] * rounds_before
    assert played.accumulated()["stop_reason"] == "schema_enforcement_failed"


def test_a_background_request_keeps_its_hosted_tool_unless_it_streams():
    body = request_body("responses", tools=[{"type": "web_search"}], background=True)
    assert prepare("responses", body)[1]["tools"][0]["type"] == "function"
    request, sent = prepare("responses", body | {"stream": False})
    assert sent["tools"] == body["tools"] and "background" in request.why_no_search


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_signed_request_gets_no_follow_up(dialect):
    reply = stream(dialect, tag("a"))
    played = play(dialect, reply, signed=True)
    assert (played.raw, played.follow_ups, played.web.queries) == (reply, [], [])
