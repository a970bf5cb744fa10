"""Keys that a model streams in pieces."""

import json

import pytest

from tests.support.wire import DIALECTS, Call, Reasoning, Reply, Text, events, frame
from websearch import dialects
from websearch.common.redaction import Redactor
from websearch.common.streamed_keys import mask_keys, mask_streamed_keys

KEY = "sk-made-up/0123456789+abcdefXYZ=="
REDACTOR = Redactor([KEY])


def masked(frames):
    return mask_streamed_keys(b"".join(frames), REDACTOR)


def as_read(dialect, stream):
    return json.dumps(dialects.DIALECTS[dialect].as_whole(stream))


def chunks(*deltas):
    return [frame({"id": "c", "choices": [{"index": 0, "delta": delta}]}) for delta in deltas]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("kind", [Text, Reasoning])
def test_a_key_cut_at_any_character_is_masked_and_every_event_stays(dialect, kind):
    splits = [(f'It is "{KEY[:cut]}', f'{KEY[cut:]}".\né') for cut in range(1, len(KEY))]
    for pieces in (*splits, ('It is "', *KEY, '".\né')):
        frames = Reply(kind(*pieces)).stream(dialect)
        stream = masked(frames)
        assert len(events(stream)) == len(frames)
        assert as_read(dialect, stream) == as_read(dialect, b"".join(frames)).replace(KEY, "[redacted]")
        assert b"01234" not in stream and b"XYZ" not in stream


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_key_in_the_arguments_of_a_call(dialect):
    call = Call("bash", {"command": f"{KEY} and more"})
    assert all(KEY not in piece for piece in call.pieces)
    stream = masked(Reply(call).stream(dialect))
    assert "[redacted] and more" in as_read(dialect, stream) and b"01234" not in stream and b"XYZ" not in stream


@pytest.mark.parametrize("sort_keys", [False, True], ids=["index first", "index last"])
@pytest.mark.parametrize("together", [False, True], ids=["an event each", "in one event"])
def test_parallel_calls_that_take_turns(sort_keys, together):
    calls = [
        {"index": index, "function": {"arguments": KEY[start : start + 5]}}
        for start in range(0, len(KEY), 5)
        for index in (0, 1)
    ]
    groups = [calls[start : start + 1 + together] for start in range(0, len(calls), 1 + together)]
    bodies = ({"choices": [{"index": 0, "delta": {"tool_calls": group}}]} for group in groups)
    stream = masked(f"data: {json.dumps(body, sort_keys=sort_keys)}\n\n".encode() for body in bodies)
    deltas = [call for event in events(stream) for call in event["choices"][0]["delta"]["tool_calls"]]
    assert [call["function"]["arguments"] for call in deltas] == ["[redacted]"] * 2 + [""] * (len(calls) - 2)


@pytest.mark.parametrize(
    "event",
    [
        lambda text: {"candidates": [{"content": {"parts": [{"text": text}], "role": "model"}, "index": 0}]},
        lambda text: {"type": "response.custom_tool_call_input.delta", "output_index": 0, "delta": text},
        lambda text: {"choices": [{"delta": {"refusal": text}}]},
        lambda text: {"choices": [{"delta": {"reasoning": text, "reasoning_details": [{"text": text, "index": 0}]}}]},
    ],
    ids=["Gemini", "a custom tool's input", "a refusal", "reasoning under two names"],
)
def test_any_field_that_is_streamed(event):
    stream = masked(frame(event(text)) for text in (f"A {KEY[:9]}", KEY[9:20], f"{KEY[20:]} B {KEY[:3]}", KEY[3:]))
    assert events(stream) == [event(text) for text in ("A [redacted]", "", " B [redacted]", "")]


def test_a_key_that_the_provider_escapes():
    stream = b"".join(chunks({"content": KEY[:12]}, {"content": KEY[12:]})).replace(b"=", b"\\u003d")
    assert '"content": "[redacted]"' in as_read("chat", masked([stream.replace(b"/", b"\\/")]))


def test_a_stream_that_breaks_off_at_any_byte_shows_no_telling_part_and_stays_broken():
    stream = b"".join(chunks({"content": KEY[:9]}, {"content": KEY[9:25]}, {"content": KEY[25:]}))
    for end in range(len(stream)):
        result = masked([stream[:end]])
        assert b"/01234" not in result and b"XYZ" not in result
        assert result.count(b"\n\n") == stream[:end].count(b"\n\n")


def test_a_stream_without_a_key_keeps_its_bytes():
    stream = b"".join(chunks({"content": KEY[:12]}, {"content": "é \\"}, {"content": KEY[12:]})) + b"\xff"
    assert masked([stream]) == stream


def test_a_text_that_ends_inside_a_key():
    assert mask_keys(f"{KEY}, {KEY[:8]} or {KEY[:-1]}", REDACTOR) == f"[redacted], {KEY[:8]} or [redacted]"
