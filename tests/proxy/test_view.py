"""What the view, the mark and the comment say of a flow whose turn ran no search."""

import asyncio
import gzip
import json

import pytest
from mitmproxy import io
from mitmproxy.flow import Error

from tests.proxy.flows import KEY, flow_of, mitmproxy, shown
from tests.support import DATA
from tests.support.wire import DIALECTS, Call, Reply, Text, Verbatim, frame, question, search
from websearch.proxy import marks
from websearch.proxy.view import annotate
from websearch.proxy.view.addon import ViewAddon

GEMINI = "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse"
CONTENTS = {"contents": [{"role": "user", "parts": [{"text": "Look it up."}]}]}
COULD_SEARCH = {"websearch_not_run": [], "websearch_no_search": ""}


@pytest.fixture(autouse=True)
def web():
    with mitmproxy():
        yield


def recorded_flow(dialect, *parts, metadata=COULD_SEARCH, stop=None, **options):
    flow = flow_of(dialect, reply=Reply(*parts, stop=stop).stream(dialect), **options)
    flow.metadata |= metadata
    return flow


def chunks(*deltas, stop="stop"):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": stop}]
    return [frame({"id": "c", "choices": [choice]}) for choice in choices]


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **fields}]}


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        (COULD_SEARCH, "The model asked for none. The request had a web tool."),
        (COULD_SEARCH | {"websearch_no_search": "It is signed."}, "It is signed."),
        (COULD_SEARCH | {"websearch_not_run": ["It was quoted."]}, "It was quoted."),
        ({"websearch_not_run": []}, "The proxy found no web call in the reply."),
        ({}, "The flow has no record of this turn: it passed unread, or an earlier release saved it."),
    ],
)
def test_the_reason_is_the_recorded_one_and_no_other(metadata, reason):
    flow = recorded_flow("chat", "Hello.", metadata=metadata)
    assert shown(flow) == f"NO SEARCH {reason} LAST MESSAGE from the user Look it up. REPLY Hello."


@pytest.mark.parametrize(
    ("agent", "name", "start"),
    [
        ("claude-cli/2.1.358", "WebSearch", "SEARCH FOLLOWS The model called Claude Code's own WebSearch."),
        ("claude-cli/2.1.358", "WebFetch", "NO SEARCH BY THE PROXY The model called the client's tool WebFetch,"),
        ("my-app/1", "WebSearch", "NO SEARCH BY THE PROXY The model called the client's tool WebSearch,"),
    ],
)
def test_a_side_request_is_announced_only_where_one_follows(agent, name, start):
    text = shown(recorded_flow("anthropic", search("zig", name), agent=agent))
    assert text.startswith(start) and "asked for none" not in text


def test_behind_a_router_the_cli_is_known_by_its_prompt():
    system = {"role": "system", "content": "You are Claude Code, Anthropic's official CLI for Claude."}
    body = {"model": "glm", "messages": [system, {"role": "user", "content": "Look it up."}]}
    flow = recorded_flow("chat", search("zig", "WebSearch"), agent="node", body=body)
    assert shown(flow).startswith("SEARCH FOLLOWS The model called Claude Code's own WebSearch.")


@pytest.mark.parametrize(
    ("dialect", "part", "ending"),
    [
        ("chat", Call("write", {"path": "a", "lines": [1]}), "CLIENT CALL write path: a lines: [1]"),
        ("chat", Call("write", '{"path": '), 'CLIENT CALL write {"path":'),
        ("responses", {"type": "custom_tool_call", "name": "exec", "input": "ls()"}, "CLIENT CALL exec ls()"),
        (
            "responses",
            {"type": "shell_call", "action": {"commands": ["ls"]}},
            'CLIENT CALL shell_call commands: ["ls"]',
        ),
        ("responses", {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}, "REFUSAL No."),
        ("anthropic", {"type": "server_tool_use", "name": "bash", "input": {"a": "b"}}, "PROVIDER CALL bash a: b"),
        ("anthropic", {"type": "redacted_thinking", "data": "AAAA"}, "CONTENT redacted_thinking"),
    ],
)
def test_no_part_of_a_reply_is_blank(dialect, part, ending):
    part = Verbatim(part | {"id": "item_1"}) if isinstance(part, dict) else part
    assert shown(recorded_flow(dialect, part)).endswith(f"Look it up. {ending}")


@pytest.mark.parametrize(
    ("deltas", "ending"),
    [
        ([{"refusal": "I will "}, {"refusal": "not."}], "REFUSAL I will not."),
        ([{"function_call": {"name": "read", "arguments": '{"a": 1}'}}], "CLIENT CALL read a: 1"),
        ([{"tool_calls": [{"index": 0, "id": "1", "custom": {"name": "sh", "input": "ls"}}]}], "CLIENT CALL sh ls"),
    ],
)
def test_chats_other_content(deltas, ending):
    assert shown(flow_of(reply=chunks(*deltas))).endswith(ending)


@pytest.mark.parametrize(
    ("dialect", "entry", "last"),
    [
        ("chat", {"role": "user", "content": [{"type": "image_url", "image_url": {}}]}, "the user [image_url]"),
        ("chat", {"role": "tool", "tool_call_id": "1", "content": ""}, "a tool [empty]"),
        ("anthropic", {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}, "a tool [empty]"),
        ("responses", {"type": "function_call_output", "output": [{"type": "input_image"}]}, "a tool [input_image]"),
        ("responses", {"type": "local_shell_call_output", "output": ""}, "a tool [empty]"),
        ("anthropic", {"role": "assistant", "content": "It is"}, "the model It is"),
    ],
)
def test_the_last_message_is_the_last_whatever_it_holds(dialect, entry, last):
    body = question(dialect)
    body["input" if dialect == "responses" else "messages"] += [
        {"role": "assistant", "content": "Earlier."},
        entry,
        {"role": "system", "content": "A reminder."},
    ]
    assert shown(flow_of(dialect, body), "request").endswith(f"has it all. LAST MESSAGE from {last}")


def ended(flow):
    ViewAddon().response(flow)
    return flow.marked, flow.comment


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_whole_reply_has_no_mark_even_if_its_client_hung_up_at_once(dialect):
    flow = recorded_flow(dialect, Text(*"Hello."))
    flow.error = Error("Client disconnected.")
    assert ended(flow) == ("", "") and "ERROR" not in shown(flow)


@pytest.mark.parametrize(
    ("dialect", "reason"), [("anthropic", "max_tokens"), ("chat", "length"), ("responses", "max_output_tokens")]
)
def test_a_reply_that_was_cut_short(dialect, reason):
    flow = recorded_flow(dialect, Text(*"It is"), stop="length")
    assert ended(flow) == ("", f"stopped with `{reason}`")
    assert f"NOTE The reply was cut short: it stopped with `{reason}`." in shown(flow)


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [
        (401, b'{"error": {"message": "No such key."}}', "HTTP 401: No such key."),
        (502, b"", "HTTP 502"),
        (200, b'{"error": {"message": "No credit."}}', "No credit."),
        (200, b"<html>Sign in</html>", "The provider sent a web page in place of a reply."),
        (200, chunks({"content": "It"}, stop="network_error"), "stopped with `network_error`"),
    ],
)
def test_a_failed_turn_has_its_mark_and_its_cause(status, reply, cause):
    flow = flow_of(reply=reply, status=status)
    assert ended(flow) == (":x:", cause) and shown(flow).startswith(f"ERROR {cause} LAST MESSAGE")


def test_a_failure_is_marked_only_on_a_live_model_turn():
    other_service = flow_of(body={"to": "someone"}, path="/v1/messages", reply=b"No.", status=500)
    from_a_file = flow_of(reply=b"No.", status=500)
    from_a_file.live = False
    assert [ended(flow) for flow in (other_service, from_a_file)] == [("", "")] * 2


@pytest.mark.parametrize(
    ("error", "ending"),
    [("Connect call failed", (":x:", "Connect call failed")), ("stream reset by client", (":door:", "client left"))],
)
def test_a_turn_without_a_response(error, ending):
    flow = flow_of()
    flow.error = Error(error)
    assert ended(flow) == ending


def test_geminis_stream_passes_and_is_kept_decoded_and_masked():
    parts = [{"text": "Hm.", "thought": True}, {"text": KEY[:9]}, {"text": KEY[9:]}]
    events = [
        *map(candidate, parts),
        candidate({"functionCall": {"name": "ls", "args": {"a": 1}}}, finishReason="STOP"),
    ]
    data = gzip.compress(b"".join(map(frame, events)))
    flow, addon = flow_of(body=CONTENTS, path=GEMINI, reply=b""), ViewAddon()
    flow.response.headers["content-encoding"], flow.response.raw_content, flow.response.stream = "gzip", None, True

    async def pass_through():
        addon.responseheaders(flow)
        passed = b"".join(flow.response.stream(data[number : number + 1]) for number in range(len(data)))
        addon.response(flow)
        return passed

    assert asyncio.run(pass_through()) == data
    assert shown(flow).endswith("Look it up. REASONING Hm. REPLY [redacted] CLIENT CALL ls a: 1")
    assert not flow.metadata and not flow.marked and KEY[9:] not in str(flow.get_state())


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (candidate({"text": "Hello."}, finishReason="STOP"), "Gemini's replies. LAST MESSAGE from a tool Done. REPLY"),
        ([{"response": candidate({"text": "It"}, finishReason="MAX_TOKENS")}], "stopped with `MAX_TOKENS`."),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "stopped with `SAFETY`."),
        ([candidate({"text": "It"}), {"error": {"message": "Overloaded."}}], "ERROR Overloaded."),
    ],
)
def test_geminis_other_forms(reply, words):
    result = {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {"output": "Done."}}}]}
    body = {"model": "gemini-3", "request": {"contents": [*CONTENTS["contents"], {"role": "model"}, result]}}
    flow = flow_of(body=body, path="/v1internal:generateContent", reply=json.dumps(reply).encode())
    assert words in shown(flow) and shown(flow, "request").startswith("REQUEST gemini-3, 3 messages")


def test_a_replay_is_a_new_turn_and_a_copy_is_the_same_one():
    flow, follow_up = flow_of(), flow_of()
    marks.tie(follow_up, flow, 1)
    first = marks.label(flow)
    assert marks.label(flow.copy()) == marks.label(follow_up) == first and flow.comment.startswith(first)
    flow.metadata |= COULD_SEARCH | {"websearch_running": True}
    flow.comment += "; Mine."
    annotate.start_replay(flow)
    assert marks.label(flow) != first == marks.label(follow_up)
    assert (flow.marked, flow.comment, list(flow.metadata)) == ("", "Mine.", ["websearch_label"])


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_every_flow_of_an_earlier_release_is_shown_and_a_copy_reads_the_same(release):
    with (DATA / "released" / release / "session.flows").open("rb") as file:
        flows = [flow for flow in io.FlowReader(file).stream() if flow.request.method == "POST"]
    texts = list(map(shown, flows))
    assert "ANSWER It is Amber Heron." in " ".join(texts) and "RUNNING" not in " ".join(texts)
    assert not [text for text in texts if text.startswith("This is neither")]
    if release != "0.1.0":  # Its comments have no labels.
        assert [shown(flow.copy()) for flow in flows] == texts
