"""Who runs which call of a model turn, and which text is no call."""

import json

import pytest

from tests.support.clients import recorded, replay
from tests.support.sdk import ask
from tests.support.server import Gate, as_stream
from tests.support.web import fact, unique
from tests.support.wire import Call, Reasoning, Reply, Text, Verbatim, search, tag


@pytest.mark.parametrize("form", ["structured", "tag", "nested tag"])
def test_the_model_answers_from_a_search(proxy, provider, searxng, dialect, stream, form):
    query = unique()
    call = {
        "structured": search(query, "WebSearch"),
        "tag": Text(*tag(query)),
        "nested tag": Text(*tag(f"\n<query>{query}</query>\n")),
    }[form]
    script = provider.script(Reply("Let me look.\n", call), Reply("It is 4711."))
    outcome = ask(proxy, script.url, dialect, stream=stream)
    assert (outcome.error, outcome.calls, outcome.stop) == (None, [], "end")
    assert outcome.text.startswith("Let me look.\n") and outcome.text.endswith("\nIt is 4711.")
    assert f"\n> **Web search:** {query}" in outcome.text and searxng.link(query) in outcome.text
    assert "searchWeb" not in outcome.text and "query>" not in outcome.text
    assert searxng.asked(query) == [query]
    assert fact(query) in script.read(1) and fact(query) not in script.said(1)
    assert "Let me look." in script.said(1)


def test_text_before_a_tag_arrives_at_once(proxy, provider, dialect):
    gate, query = Gate(), unique()
    script = provider.script(Reply(Text("Let me look.", "<sear", gate, f"chWeb>{query}</searchWeb>")), Reply("Done."))
    outcome = ask(proxy, script.url, dialect, on_text=gate.opens_on("Let me look."))
    assert outcome.text.endswith("Done.") and "<sear" not in outcome.text


def test_text_in_a_tags_delta_does_not_wait_for_the_search(proxy, provider, searxng, dialect):
    gate = Gate()
    script = provider.script(Reply(f"Let me look.{tag(searxng.hold(gate))}"), Reply("Done."))
    assert ask(proxy, script.url, dialect, on_text=gate.opens_on("Let me look.")).text.endswith("Done.")


def test_text_that_was_held_back_is_released_at_once(proxy, provider, dialect):
    gate = Gate()
    script = provider.script(Reply(Text("Use <sear", "ching> here", gate, ".")))
    assert ask(proxy, script.url, dialect, on_text=gate.opens_on("here")).text == "Use <searching> here."


def test_a_tag_in_json_escapes(proxy, provider, dialect):
    query = unique()
    frames = [frame.replace(b"<", rb"\u003c").replace(b">", rb"\u003E") for frame in Reply(tag(query)).stream(dialect)]
    script = provider.script(as_stream(frames), Reply("Done."))
    assert "searchWeb" not in ask(proxy, script.url, dialect).text
    assert fact(query) in script.read(1)


@pytest.mark.parametrize("name", ["web_search", "searchWeb", "WEB-SEARCH"])
def test_undeclared_web_tools_are_ours(proxy, provider, name):
    query = unique()
    script = provider.script(Reply(search(query, name)), Reply("Done."))
    assert ask(proxy, script.url, "chat").calls == []
    assert fact(query) in script.read(1)


def test_a_declared_websearch_in_chat_is_ours(proxy, provider):
    query = unique()
    script = provider.script(Reply(search(query, "WebSearch")), Reply("Done."))
    assert ask(proxy, script.url, "chat", tools=["WebSearch"]).calls == []
    assert fact(query) in script.read(1)


def test_the_declared_list_is_a_setting(generous, frugal, provider):
    query = unique()
    script = provider.script(Reply(search(query, "WebSearch")), Reply("Done."))
    assert ask(generous, script.url, "anthropic", tools=["WebSearch"]).calls == []
    assert fact(query) in script.read(1)
    script = provider.script(Reply(search(query, "WebSearch")))
    assert ask(frugal, script.url, "chat", tools=["WebSearch"]).stop == "tool"


@pytest.mark.parametrize(
    ("dialect", "name", "declared"),
    [
        ("anthropic", "WebSearch", "WebSearch"),
        ("responses", "web_search", "web_search"),
        ("chat", "websearch", "websearch"),
        ("chat", "mcp__x__web_search", "read_file"),
        ("chat", "$web_search", "read_file"),
    ],
)
def test_the_clients_calls_pass_untouched(proxy, provider, searxng, dialect, name, declared):
    query = unique()
    reply = Reply("Looking.", search(query, name))
    assert ask(proxy, provider.script(reply).url, dialect, tools=[declared]).raw == b"".join(reply.stream(dialect))
    assert not searxng.asked(query)


def test_claude_codes_deferred_tool_counts_as_declared(proxy, provider):
    reply, request = Reply(search(unique(), "WebSearch")), recorded("claude-main")["request"]
    script = provider.script(reply)
    assert replay(proxy, request, script).content == b"".join(reply.stream("anthropic"))
    assert script.requests[0].json == request["body"]


def test_qwen_codes_deferred_tool_counts_as_declared(proxy, provider):
    reply = Reply(search(unique()))
    listing = (
        "<system-reminder>\nThe following tools are reachable through `tool_search` and `tool_call`.\n"
        '- "web_search": "Searches the web"\n</system-reminder>'
    )
    outcome = ask(proxy, provider.script(reply).url, "chat", listing, tools=["tool_search", "tool_call"])
    assert outcome.raw == b"".join(reply.stream("chat"))


@pytest.mark.parametrize(("name", "own_tool"), [("claude-main", "WebSearch"), ("opencode-main", "websearch")])
def test_a_tag_in_a_real_clients_turn_goes_to_its_own_tool(proxy, provider, searxng, name, own_tool):
    query = unique()
    script = provider.script(Reply(tag(query)))
    reply = replay(proxy, recorded(name)["request"], script).text
    assert f'"name":"{own_tool}"' in reply and query in reply and "searchWeb" not in reply
    assert searxng.asked(query) == []


def test_a_tag_in_a_real_turn_with_a_hosted_tool(proxy, provider):
    query = unique()
    script = provider.script(Reply(tag(query)), Reply("It is 4711."))
    reply = replay(proxy, recorded("codex-hosted")["request"], script).text
    assert "It is 4711." in reply and "searchWeb" not in reply
    assert fact(query) in script.read(1)


@pytest.mark.parametrize(
    "text",
    [
        f"Write `{tag('x')}` to search.",
        f"```\n{tag('x')}\n```",
        '<tool_call>\n{"name": "read_file", "arguments": {"path": "a"}}\n</tool_call>',
        "It ends on <searchW",
    ],
    ids=["span", "fence", "another tool", "half a tag"],
)
def test_text_that_is_no_call_passes_byte_for_byte(proxy, provider, dialect, text):
    reply = Reply(Text(*text))
    assert ask(proxy, provider.script(reply).url, dialect).raw == b"".join(reply.stream(dialect))


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("chat", {"response_format": {"type": "json_object"}}),
        ("chat", {"tool_choice": "none"}),
        ("chat", {"n": 2}),
        ("anthropic", {"output_config": {"format": {"type": "json_schema", "schema": {}}}}),
        ("anthropic", {"tool_choice": {"type": "none"}}),
        ("responses", {"text": {"format": {"type": "json_object"}}}),
        ("responses", {"tool_choice": "none"}),
    ],
    ids=json.dumps,
)
def test_replies_that_are_not_scanned(proxy, provider, dialect, fields):
    reply = Reply(tag(unique()))
    assert ask(proxy, provider.script(reply).url, dialect, **fields).raw == b"".join(reply.stream(dialect))


def test_opencodes_title_is_not_scanned(generous, provider):
    reply, request = Reply(tag(unique())), recorded("opencode-main")["title_request"]
    script = provider.script(reply, checked=False)
    assert replay(generous, request, script).content == b"".join(reply.stream("chat"))
    assert script.requests[0].json == request["body"]


def test_claude_codes_page_summary_passes_unread(generous, provider, searxng):
    query, request = unique(), recorded("claude-webfetch")["request"]
    page = request["body"]["messages"][0]["content"][0]
    page["text"] = page["text"].replace("Z\n", f"Perform a web search for the query: {query}\n")
    reply = Reply(tag(query))
    script = provider.script(reply)
    assert replay(generous, request, script).content == b"".join(reply.stream("anthropic"))
    assert script.requests[0].json == request["body"] and not searxng.asked(query)


def test_a_call_in_reasoning_runs_when_nothing_follows(proxy, provider, dialect, stream):
    query = unique()
    thought = Reasoning("I need data. ", tag(query))
    script = provider.script(Reply(thought), Reply("Done."))
    outcome = ask(proxy, script.url, dialect, stream=stream)
    assert outcome.text.endswith("Done.") and fact(query) in script.read(1)
    if dialect == "anthropic":
        assert outcome.parts[0] == {"type": "thinking", "thinking": thought.text, "signature": thought.signature}
    script = provider.script(Reply("Fine."))
    assert ask(proxy, script.url, dialect, outcome.then()).text == "Fine."


@pytest.mark.parametrize("sequel", ["No need.", Call("read_file", {})], ids=["text", "call"])
def test_a_call_in_reasoning_is_only_a_thought_when_more_follows(proxy, provider, searxng, dialect, sequel):
    query = unique()
    reply = Reply(Reasoning("Maybe ", tag(query)), sequel)
    assert ask(proxy, provider.script(reply).url, dialect).raw == b"".join(reply.stream(dialect))
    assert not searxng.asked(query)


@pytest.mark.parametrize("arguments", ['{"query": "zig', {}, {"query": " "}], ids=["broken", "missing", "blank"])
def test_a_call_without_a_query_is_answered_with_the_reason(proxy, provider, searxng, dialect, arguments):
    script, before = provider.script(Reply(Call("web_search", arguments)), Reply("Sorry.")), len(searxng.queries)
    outcome = ask(proxy, script.url, dialect)
    assert (outcome.error, outcome.calls) == (None, []) and outcome.text.endswith("Sorry.")
    assert "query" in script.read(1) and len(searxng.queries) == before


def test_a_search_the_provider_ran_passes(proxy, provider):
    reply = Reply(
        Verbatim({"type": "server_tool_use", "id": "call_z", "name": "web_search_prime", "input": {"query": "x"}}),
        Verbatim({"type": "tool_result", "tool_use_id": "call_z", "content": "Found."}),
        "It is 4711.",
    )
    assert ask(proxy, provider.script(reply).url, "anthropic").raw == b"".join(reply.stream("anthropic"))
