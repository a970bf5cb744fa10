"""The other tests prove little unless the provider stand-in really refuses malformed history."""

import pytest

from tests.support import strict
from tests.support.wire import Call, Reasoning, Reply

REPLY = Reply(Reasoning("Hm."), "Looking.", Call("read_file", {}, "call_a"))
USER = {"role": "user", "content": "Hello."}


def conversation(dialect):
    reply = REPLY.whole(dialect)
    if dialect == "anthropic":
        result = {"type": "tool_result", "tool_use_id": "call_a", "content": "Read."}
        return [USER, {"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [result]}]
    if dialect == "chat":
        return [USER, reply["choices"][0]["message"], {"role": "tool", "tool_call_id": "call_a", "content": "Read."}]
    return [USER, *reply["output"], {"type": "function_call_output", "call_id": "call_a", "output": "Read."}]


def check(dialect, history, **fields):
    strict.check(dialect, {"input" if dialect == "responses" else "messages": history, **fields}, [REPLY])


@pytest.mark.parametrize(
    ("dialect", "spoil", "reason"),
    [
        ("anthropic", lambda h: h[2].update(content="Go on."), "answered by"),
        ("anthropic", lambda h: h[1]["content"].pop(), "answered by"),
        ("anthropic", lambda h: h[1]["content"].pop(0), "passed back"),
        ("anthropic", lambda h: h[1]["content"][0].update(thinking="Ha."), "edited"),
        ("anthropic", lambda h: h[1]["content"][1].update(text=" "), "empty"),
        ("anthropic", lambda h: h[1]["content"][2].update(type="server_tool_use"), "not supported"),
        ("anthropic", lambda h: h.append(USER), "alternate"),
        ("chat", lambda h: h[2].update(role="user"), "no tool message"),
        ("chat", lambda h: h[1].pop("tool_calls"), "answers no call"),
        ("chat", lambda h: h[1].pop("reasoning_content"), "passed back"),
        ("chat", lambda h: h[1]["tool_calls"][0]["function"].update(arguments="{"), "valid JSON"),
        ("responses", lambda h: h.pop(), "no output"),
        ("responses", lambda h: h.pop(3), "answers no call"),
        ("responses", lambda h: h.pop(1), "passed back"),
        ("responses", lambda h: h.insert(1, {"type": "web_search_call"}), "not supported"),
    ],
)
def test_malformed_history(dialect, spoil, reason):
    history = conversation(dialect)
    check(dialect, history)
    spoil(history)
    with pytest.raises(strict.Refusal, match=reason):
        check(dialect, history)


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("chat", {"web_search_options": {}}),
        ("responses", {"tools": [{"type": "web_search"}]}),
    ],
)
def test_hosted_tools(dialect, fields):
    with pytest.raises(strict.Refusal, match="not supported"):
        check(dialect, [USER], **fields)
