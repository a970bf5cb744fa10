"""What the view says of the requests that the real CLIs send."""

import gzip
import re

import pytest
from playwright.sync_api import expect

from tests.support.clients import recorded, replay
from tests.support.provider import failure
from tests.support.sdk import KEY, ask, tool
from tests.support.server import Response, as_stream
from tests.support.web import fact, unique
from tests.support.wire import Reply, Verbatim, frame, search, tag

PATCH = "*** Begin Patch\n*** Add File: a.txt\n+Hello\n*** End Patch"
GEMINI_PATH = "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse"


def request_of(name, query="zig"):
    return recorded(name, query)["request"]


def claude_code(*tools):
    """Claude Code's main request, with these web tools declared and none deferred."""
    request = request_of("claude-main")
    declared = [each for each in recorded("claude-web-tools")["tools"] if each["name"] in tools]
    request["body"] |= {"messages": request["body"]["messages"][:1], "tools": [tool("anthropic", "Read"), *declared]}
    return request


def test_claude_codes_search_follows_as_a_side_request(proxy, provider, window):
    query = unique()
    replay(proxy, request_of("claude-main"), provider.script(Reply(search(query, "WebSearch")), checked=False))
    replay(proxy, request_of("claude-websearch", query), provider.script())
    turn = window.read(0, f"CLIENT CALL WebSearch query: {query}")
    assert turn.startswith("SEARCH FOLLOWS The model called Claude Code's own WebSearch.") and "NO SEARCH" not in turn
    side = window.read(1, fact(query))
    assert re.match(r"SIDE REQUEST #\w{5} 1 search, .* Claude Code sent this apart from its turn", side)
    assert "TURN" not in side and "tokens" not in side
    expect(window.comment(1)).to_have_text(re.compile(r"^#\w{5} 1 search, searxng, \d+ ms \(side request\)$"))


@pytest.mark.parametrize("name", ["opencode-exa", "qwen-websearch", "gemini-websearch"])
def test_the_side_requests_of_other_clients_say_what_they_are(proxy, window, name):
    query = unique()
    replay(proxy, request_of(name, query))
    client = recorded(name)["client"].rpartition(" ")[0]
    assert re.match(rf"SIDE REQUEST #\w{{5}} 1 search, .* {client} sent this", window.read(0, fact(query)))


def test_a_leaked_call_that_was_handed_to_the_cli(proxy, provider, searxng, window):
    query = unique()
    replay(proxy, claude_code("WebSearch"), provider.script(Reply("Looking.", tag(query)), checked=False))
    expect(window.comment(0)).to_have_text(re.compile(r"^#\w{5} 1 search handed to Claude Code$"))
    overview, _, steps = window.read(0, "STEP BY STEP").partition("STEP BY STEP")
    assert "TEXT Looking. HANDED OVER" in steps  # The proxy's own words in place of the tag are not the model's.
    assert f"HANDED OVER search: {query} The proxy gave this to Claude Code as a call to its own WebSearch" in overview
    assert "follows as a side request" in overview and "not run" not in overview and query not in searxng.queries


@pytest.mark.parametrize("call", [tag, search], ids=["leaked", "structured"])
def test_a_call_that_the_users_rules_denied(proxy, provider, searxng, window, call):
    query = unique()
    script = provider.script(Reply("Looking.", call(query)), Reply("I may not search."), checked=False)
    replay(proxy, claude_code("WebFetch"), script)
    expect(window.mark(0)).to_have_text("🚫")
    expect(window.comment(0)).to_contain_text("1 search denied; Claude Code left its WebSearch tool out")
    overview = window.read(0, "STEP BY STEP").partition("STEP BY STEP")[0]
    assert f"DENIED search: {query} Claude Code left its WebSearch tool out of the request" in overview
    assert query not in searxng.queries


def test_markup_that_was_only_quoted(proxy, provider, window):
    request = request_of("opencode-main")
    request["body"]["messages"][-1]["content"] = f"Translate this line: Zuerst {tag('zig')} senden."
    replay(proxy, request, provider.script(Reply(f"First send\n{tag('zig')}"), checked=False))
    reason = window.read(0, "REPLY First send").partition("LAST MESSAGE")[0]
    assert (
        reason.startswith("NO SEARCH")
        and "stands verbatim in a user's message" in reason
        and "asked for none" not in reason
    )


def test_a_call_to_the_clients_own_search_server(proxy, provider, window):
    request, name = claude_code("WebSearch"), "mcp__brave__brave_web_search"
    request["body"]["tools"].append(tool("anthropic", name))
    replay(proxy, request, provider.script(Reply(search("zig", name)), checked=False))
    text = window.read(0, f"CLIENT CALL {name} query: zig")
    assert f"The model called the client's tool {name}, which Claude Code runs." in text
    assert "asked for none" not in text


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"tools": ["grep_search"]}, "no web tool"),
        ({"tools": ["web_search"], "tool_choice": "none"}, "tool_choice"),
        ({"response_format": {"type": "json_object"}}, "JSON"),
        ({"tools": ["web_search"], "http": {"headers": {"signature-input": 'sig=("content-digest")'}}}, "signed"),
        ({"tools": ["web_search"]}, "The model asked for none."),
    ],
    ids=["no web tool", "no tools wanted", "JSON", "signed", "not wanted"],
)
def test_the_true_reason_for_no_search(proxy, provider, window, fields, reason):
    ask(proxy, provider.script(Reply("{}")).url, "chat", **fields)
    given = window.read(0, "REPLY {}").partition("LAST MESSAGE")[0]
    assert given.startswith("NO SEARCH") and reason in given
    assert ("asked for none" in given) == ("asked for none" in reason)


def test_opencodes_title_request_is_housekeeping(proxy, provider, window):
    replay(proxy, recorded("opencode-main")["title_request"], provider.script(Reply("A title"), checked=False))
    assert "housekeeping" in window.read(0, "REPLY A title").partition("LAST MESSAGE")[0]


def test_a_host_that_searches_by_itself(proxy, provider, window):
    own_search = {"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": "zig"}}
    for name, reply in [("codex-hosted", Reply(Verbatim(own_search), "Found.")), ("claude-websearch", Reply("Found."))]:
        request = request_of(name)
        request["url"] = re.sub("//[^/]+", "//api.deepseek.com", request["url"])
        replay(proxy, request, provider.script(reply, checked=False))
    turn = window.read(0, "PROVIDER CALL web_search_call type: search query: zig")
    assert "intercept.native_hosts" in turn and "The provider ran its own" in turn and "asked for none" not in turn
    side = window.read(1, "REPLY Found.")
    assert side.startswith("SIDE REQUEST The proxy passed it on, since its host is in `intercept.native_hosts`.")


@pytest.mark.parametrize(
    ("item", "shown"),
    [
        ({"type": "custom_tool_call", "name": "apply_patch", "input": PATCH}, "apply_patch *** Begin Patch *** Add"),
        (
            {"type": "apply_patch_call", "operation": {"type": "create_file", "path": "a.txt", "diff": "+Hello"}},
            "apply_patch_call type: create_file path: a.txt diff: +Hello",
        ),
        (
            {"type": "local_shell_call", "action": {"type": "exec", "command": ["ls", "-l"]}},
            'local_shell_call type: exec command: ["ls","-l"]',
        ),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_codexs_other_calls_show_their_name_and_input(proxy, provider, window, item, shown):
    call = Verbatim(item | {"id": "item_1", "call_id": "call_1"})
    script = provider.script(Reply(call), Reply(search(unique()), call), checked=False)
    for number in (0, 1):
        replay(proxy, request_of("codex-hosted"), script)
        window.read(number, f"CLIENT CALL {shown}")


def test_a_refusal_shows_its_words(proxy, provider, window):
    deltas = [{"refusal": "I cannot "}, {"refusal": "help with that."}]
    chunks = [{"id": "c", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    replay(proxy, request_of("opencode-main"), provider.script(as_stream(list(map(frame, chunks))), checked=False))
    window.read(0, "REFUSAL I cannot help with that.")


def gemini_turn(proxy, script):
    shape = recorded("gemini-websearch")
    body = shape["request"]["body"] | {"tools": shape["tools"]}
    headers = shape["request"]["headers"] | {"x-goog-api-key": KEY}
    url = f"https://generativelanguage.googleapis.com{script.path}{GEMINI_PATH}"
    return proxy.post(url, headers=headers, json=body)


def gemini_event(*parts, **candidate):
    return frame({"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **candidate}]})


def test_a_gemini_turn_has_its_body(proxy, provider, window):
    stream = b"".join(
        [
            gemini_event({"text": "Hm.", "thought": True}),
            gemini_event({"text": f"I have {KEY[:9]}"}),
            gemini_event({"text": f"{KEY[9:]}, and will look."}),
            gemini_event(
                {"functionCall": {"name": "google_web_search", "args": {"query": "zig"}}}, finishReason="STOP"
            ),
        ]
    )
    answer = Response(gzip.compress(stream), content_type="text/event-stream", headers={"content-encoding": "gzip"})
    script = provider.script(answer, failure(429, "Quota exceeded."))
    assert gemini_turn(proxy, script).content == stream
    text = window.read(
        0, "REASONING Hm. REPLY I have [redacted], and will look. CLIENT CALL google_web_search query: zig"
    )
    assert text.startswith("SEARCH FOLLOWS The model called Gemini CLI's own google_web_search.")
    asked = window.read(0, "REQUEST gemini-2.5-flash, 1 message", "Request")
    assert asked.endswith("from the user zephyrine release code TOOLS google_web_search")
    assert KEY[9:].encode() not in window.save().read_bytes()
    gemini_turn(proxy, script)
    window.read(1, "ERROR HTTP 429: Quota exceeded.")
    expect(window.marks).to_have_text(["", "❌"])


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
READ = {"role": "assistant", "content": [{"type": "tool_use", "id": "call_1", "name": "Read", "input": {}}]}


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ([IMAGE], "from the user [image]"),
        ([{"type": "tool_result", "tool_use_id": "call_1", "content": ""}], "from a tool [empty]"),
        ([{"type": "tool_result", "tool_use_id": "call_1", "content": [IMAGE]}], "from a tool [image]"),
    ],
    ids=["an image", "an empty result", "an image from a tool"],
)
def test_a_last_message_without_text(proxy, provider, window, content, shown):
    request = request_of("claude-main")
    request["body"]["messages"] += [READ, {"role": "user", "content": content}]
    replay(proxy, request, provider.script(Reply("I see."), checked=False))
    for text in (window.read(0, "REPLY I see."), window.read(0, "REQUEST", "Request")):
        assert f"LAST MESSAGE {shown}" in text and "Look up" not in text and text.count("LAST MESSAGE") == 1
