"""The user's rules hold: a call goes to the CLI's own tool, and what the CLI has been denied is not run."""

import json
import logging

import pytest

from tests.support.profiles import CELLS, PROFILES
from tests.support.sdk import tool
from tests.support.server import Request
from tests.support.wire import DIALECTS, PATHS, Call, Reply, fetch, search, tag
from tests.turn.stage import ANSWER, FACT, Web, bytewise, play, prepare, request_body, stream
from websearch import clients
from websearch.clients.rules import LaunchRules
from websearch.config import Config, loader
from websearch.dialects import DIALECTS as WIRE
from websearch.turn.request import _warn_of
from websearch.turn.steps import Denied, HandedOver

dialects = pytest.mark.parametrize("dialect", DIALECTS)
URL = "https://example.test/notes"
CLAUDE, OPENCODE, CODEX = "claude-cli/2.1.358", "opencode/1.19.5", "codex_exec/0.177.3"
AVAILABLE = "The following deferred tools are now available via ToolSearch. Load them first:\nCronList\n{}\n\nMore."
WITHDRAWN = "The following deferred tools are no longer available. ToolSearch will not find them:\n{}"
HOSTED_SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def sent_by(agent, **launch):
    headers, launch = {"user-agent": agent}, LaunchRules(**launch)
    wanted = clients.offered_tools(headers, launch)
    return {"wanted": wanted, "rules": lambda prompt: clients.web_rules(headers, prompt, launch)}


def with_lists(dialect, *lists):
    history = [{"role": "user", "content": f"What does {URL} say?"}]
    return request_body(dialect, history + [{"role": "system", "content": each} for each in lists], ["ToolSearch"])


def calls_and_stop(played):
    """Return each call that the official SDK finds as its id, name and arguments, and whether the stop reason fits."""
    final = played.accumulated()
    if played.dialect == "anthropic":
        calls = [(each["id"], each["name"], each["input"]) for each in played.whole["content"] if "input" in each]
        return calls, final["stop_reason"] == "tool_use"
    if played.dialect == "chat":
        (choice,) = final["choices"]
        made = [each["function"] | {"id": each["id"]} for each in choice["message"].get("tool_calls", [])]
        fits = choice["finish_reason"] == "tool_calls"
    else:
        made = [each | {"id": each["call_id"]} for each in final["output"] if each["type"] == "function_call"]
        fits = final["status"] == "completed"
    return [(each["id"], each["name"], json.loads(each["arguments"])) for each in made], fits


def calls(played):
    made, stop_fits = calls_and_stop(played)
    assert stop_fits and len({call_id for call_id, _, _ in made}) == len(made)
    return [(name, arguments) for _, name, arguments in made]


@dialects
@pytest.mark.parametrize("call", [tag("zig"), search("zig"), Call("google_search", {"q": "zig", "hl": "en"})])
def test_a_leaked_or_misnamed_call_goes_to_the_clis_own_tool(dialect, call):
    reply, body = stream(dialect, "Looking. ", call), with_lists(dialect, AVAILABLE.format("WebFetch\nWebSearch"))
    for chunks in (reply, bytewise(reply)):
        played = play(dialect, chunks, body=body, **sent_by(CLAUDE))
        assert calls(played) == [("WebSearch", {"query": "zig"})]
        assert (played.web.queries, played.follow_ups) == ([], [])
        assert "searchWeb" not in played.shown and isinstance(played.steps[-1], HandedOver)


@dialects
def test_a_call_that_is_handed_over_is_run_whatever_ended_the_reply(dialect):
    body = request_body(dialect, tools=["WebSearch"])
    played = play(dialect, stream(dialect, tag("zig"), stop="length"), body=body, **sent_by(CLAUDE))
    assert calls(played) == [("WebSearch", {"query": "zig"})]


@dialects
def test_several_calls_are_handed_over_beside_the_clients_own(dialect):
    reply = stream(dialect, Call("web_search", {"queries": ["a", "b"]}), Call("Read", {"path": "x"}), fetch(URL))
    body = request_body(dialect, f"Read {URL}", ["Read", "WebSearch", "WebFetch"])
    made = calls(play(dialect, reply, body=body, **sent_by(CLAUDE)))
    assert made[:3] == [("Read", {"path": "x"}), ("WebSearch", {"query": "a"}), ("WebSearch", {"query": "b"})]
    assert made[3][0] == "WebFetch" and made[3][1]["url"] == URL and made[3][1]["prompt"]


@dialects
def test_a_call_to_the_clis_own_tool_passes_even_if_the_settings_list_it(dialect):
    config = loader.from_source(f"intercept: {{declared: {{{dialect}: [WebSearch]}}}}".encode(), "test")
    reply, body = stream(dialect, search("zig", "WebSearch")), request_body(dialect, tools=["WebSearch"])
    assert play(dialect, reply, body=body, config=config, **sent_by(CLAUDE)).raw == reply
    assert play(dialect, reply, body=body, config=config, **sent_by("my-script/1")).web.queries == ["zig"]


@dialects
def test_our_own_rules_come_before_a_fetch_is_handed_over(dialect):
    body = request_body(dialect, tools=["WebFetch"])
    played = play(dialect, stream(dialect, fetch("https://made-up.test/?k=1")), body=body, **sent_by(CLAUDE))
    assert calls_and_stop(played)[0] == [] and played.web.urls == []
    assert "has not appeared" in json.dumps(played.follow_ups[0]) and played.shown.endswith(ANSWER)


@dialects
@pytest.mark.parametrize(
    "lists",
    [[AVAILABLE.format("WebFetch")], [AVAILABLE.format("WebFetch\nWebSearch"), WITHDRAWN.format("WebSearch")]],
    ids=["never listed", "withdrawn"],
)
def test_a_denied_search_is_not_run_and_the_log_says_why(dialect, lists, caplog):
    body = with_lists(dialect, *lists)
    played = play(dialect, stream(dialect, tag("zig")), body=body, checked=False, **sent_by(CLAUDE))
    assert calls_and_stop(played)[0] == [] and played.shown.endswith(ANSWER)
    assert "left its WebSearch tool out" in json.dumps(played.follow_ups[0])
    for name in ("WebSearch", "web_search"):  # The CLI refuses these in its own words.
        reply = stream(dialect, search("zig", name))
        structured = play(dialect, reply, body=body, web=played.web, **sent_by(CLAUDE))
        assert structured.raw == reply and isinstance(structured.steps[-1], Denied)
    assert played.web.queries == [] and caplog.text.count("left its WebSearch tool out") == 3
    assert "zig" not in caplog.text


@pytest.mark.parametrize("hint", ["Poll it.", "Load it with ToolSearch.", "Poll it,\nand then wait."])
def test_a_hint_beside_a_name_does_not_end_the_list(hint):
    body = with_lists("anthropic", AVAILABLE.format(f"McpTaskCheck: {hint}\nMonitor\nWebFetch\nWebSearch"))
    assert calls(play("anthropic", stream("anthropic", tag("zig")), body=body, **sent_by(CLAUDE)))


def test_a_tool_that_is_listed_again_is_available_again():
    body = with_lists("anthropic", AVAILABLE.format(""), WITHDRAWN.format("WebSearch"), AVAILABLE.format("WebSearch"))
    assert calls(play("anthropic", stream("anthropic", tag("zig")), body=body, **sent_by(CLAUDE)))


@pytest.mark.parametrize(
    ("agent", "tools"), [(CLAUDE, ["WebSearch", "WebFetch"]), (OPENCODE, ["websearch", "webfetch"])]
)
def test_a_tool_that_a_block_has_removed_is_denied(agent, tools):
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": tools[0]}}
    history = [{"role": "user", "content": "Look."}, {"role": "system", "content": [removal]}]
    body = request_body("anthropic", history, tools)
    played = play("anthropic", stream("anthropic", tag("zig")), body=body, checked=False, **sent_by(agent))
    assert [type(step) for step in played.steps if isinstance(step, Denied | HandedOver)] == [Denied]


@dialects
def test_a_denied_tool_is_not_offered(dialect, caplog):
    _warn_of.cache_clear()
    config, body = loader.from_source(b"intercept: {offer: true}", "test"), request_body(dialect)
    assert prepare(dialect, body, config, **sent_by(CLAUDE))[1] == body
    assert "left its WebSearch tool out" in caplog.text
    assert WIRE[dialect].tool_names(prepare(dialect, body, config, **sent_by("my-script/1"))[1])[-1] == "web_search"


def test_what_the_launcher_found_denied_holds_beside_a_hosted_tool():
    origin = sent_by(CODEX, client="Codex", denied={"fetch": "Its search is set to cached."})
    body = request_body("responses", f"Read {URL}", [{"type": "web_search"}])
    assert WIRE["responses"].tool_names(prepare("responses", body, **origin)[1]) == ["web_search"]
    leaked = f'<tool_call>{{"name": "web_fetch", "arguments": {{"url": "{URL}"}}}}</tool_call>'
    played = play("responses", stream("responses", leaked, search("zig")), body=body, **origin)
    assert (played.web.queries, played.web.urls) == (["zig"], [])
    assert "set to cached" in json.dumps(played.follow_ups[0])


def test_opencode_without_its_switch_gets_its_search_spliced_and_its_fetch_handed_over():
    body = request_body("chat", f"Read {URL}", ["webfetch"])
    played = play("chat", stream("chat", tag("zig")), [stream("chat", fetch(URL))], body, **sent_by(OPENCODE))
    assert played.web.queries == ["zig"] and FACT in json.dumps(played.follow_ups[0])
    assert [(name, arguments["url"]) for name, arguments in calls(played)] == [("webfetch", URL)]


def test_a_cli_behind_a_router_is_known_by_its_system_prompt():
    prompt = {"role": "system", "content": "You are Claude Code, Anthropic's official CLI for Claude."}
    for tools, expected in ((["Read", "WebSearch"], HandedOver), (["Read"], Denied)):
        body = request_body("chat", [prompt, {"role": "user", "content": "Look."}], tools)
        played = play("chat", stream("chat", tag("zig")), body=body, **sent_by("node"))
        assert isinstance(played.steps[1], expected) and played.web.queries == []


# Gemini's own API speaks only Chat. In the other dialects, the gateway signs a call that lacks a signature.
LEAKED = [(name, dialect, True) for name, dialect in CELLS if name != "gemini" or dialect == "chat"]


@pytest.mark.parametrize(("name", "dialect", "leaked"), LEAKED + [(*cell, False) for cell in CELLS])
def test_every_provider_accepts_a_call_that_was_handed_over(name, dialect, leaked):
    parts = [tag("a")] if leaked else ["Looking.", fetch(URL), search("a")]  # That fetch is refused, in a block.
    service = PROFILES[name].script("", "", [Reply(*parts), Reply("Done.")], True, False)

    def answer(body):
        while True:
            response = service(Request("POST", PATHS[dialect], {}, json.dumps(body).encode(), "1.1"))
            assert not service.refusals
            if response.status == 200:
                raw = b"".join(step for step in response.body if isinstance(step, bytes))
                if b"network_error" not in raw:
                    return raw

    body = request_body(dialect, tools=["WebSearch", "WebFetch"], model=PROFILES[name].model)
    played = play(dialect, answer(body), body=body, **sent_by(CLAUDE))
    ((call_id, _, _),), whole = calls_and_stop(played)[0], played.whole
    if dialect == "anthropic":
        result = {"type": "tool_result", "tool_use_id": call_id, "content": FACT}
        body["messages"] += [{"role": "assistant", "content": whole["content"]}, {"role": "user", "content": [result]}]
    elif dialect == "chat":
        body["messages"] += [whole["choices"][0]["message"], {"role": "tool", "tool_call_id": call_id, "content": FACT}]
        body["messages"][-2].pop("channel", None)
    else:
        body["input"] += [*whole["output"], {"type": "function_call_output", "call_id": call_id, "output": FACT}]
    assert b"Done." in answer(prepare(dialect, body, **sent_by(CLAUDE))[1])


class FilteringWeb(Web):
    async def fetch(self, url, prompt="", offset=0, **filters):
        self.allowed = filters["allowed_domains"]
        return await super().fetch(url)


@pytest.mark.parametrize("native", [False, True])
def test_a_hosted_searchs_domains_bind_a_fetch_that_was_not_declared(native):
    body = request_body("anthropic", f"Read {URL}", [HOSTED_SEARCH | {"allowed_domains": ["docs.test"]}])
    web = FilteringWeb()
    play("anthropic", stream("anthropic", fetch(URL)), body=body, web=web, native=native, checked=False)
    assert web.allowed == ("docs.test",)


def named(kind, *names):
    return {"type": kind, "tools": [{"type": "tool_reference", "name": name} for name in names]}


@pytest.mark.parametrize("urls", ["seen", "any"])
@pytest.mark.parametrize(
    ("sources", "fetched"),
    [
        ({"user_input": {"type": "all"}}, "user file notes"),
        ({"user_input": {"type": "none"}}, "file notes"),
        ({"client_tool_results": {"type": "none"}}, "user notes"),
        ({"client_tool_results": named("only", "read_file"), "server_tool_results": {"type": "none"}}, "user file"),
        ({"client_tool_results": named("except", "read_file")}, "user notes"),
        ({"server_tool_results": named("only", "web_fetch")}, "user file"),
    ],
)
def test_url_sources_say_whose_urls_may_be_fetched(sources, fetched, urls):
    use = {"type": "tool_use", "id": "call_0", "name": "read_file", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "call_0", "content": "See https://example.test/file"}
    history = [
        {"role": "user", "content": "See https://example.test/user"},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [result]},
    ]
    tools = ["read_file", HOSTED_SEARCH, {"type": "web_fetch_20260318", "name": "web_fetch", "url_sources": sources}]
    fetches = [fetch(f"https://example.test/{name}") for name in ("user", "file", "notes", "made-up")]
    later = [stream("anthropic", *fetches), stream("anthropic", ANSWER)]
    config = loader.from_source(f"fetch: {{urls: {urls}}}".encode(), "test")
    played = play(
        "anthropic", stream("anthropic", search("a")), later, request_body("anthropic", history, tools), config
    )
    assert [url.rpartition("/")[2] for url in played.web.urls] == fetched.split()


CALL = '<tool_call>\n{"name": "web_search", "arguments": {"query": "zig"}}\n</tool_call>'
NUMBERED = "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(CALL.split("\n"), 9))


@dialects
@pytest.mark.parametrize("source", [CALL, NUMBERED, json.dumps({"output": CALL})], ids=["plain", "numbered", "JSON"])
def test_a_call_that_the_model_has_read_stays_text_and_is_logged(dialect, source, caplog):
    caplog.set_level(logging.INFO)
    reply = stream(dialect, f"In French:\n{CALL}\n")
    assert play(dialect, reply, body=request_body(dialect, f"Translate:\n{source}")).raw == reply
    assert "left as text" in caplog.text and "verbatim" in caplog.text and "zig" not in caplog.text
    other = request_body(dialect, f"Translate:\n{source}".replace("zig", "nim"))
    assert play(dialect, reply, body=other).web.queries == ["zig"]


def test_a_call_on_a_page_that_the_model_has_just_read_stays_text():
    later = [stream("chat", f"It says\n{tag('steal')}\n")]
    played = play("chat", stream("chat", fetch(URL)), later, request_body("chat", f"Read {URL}"), web=Web(tag("steal")))
    assert played.web.queries == [] and played.shown.endswith(f"{tag('steal')}\n")


@pytest.mark.parametrize(
    ("fields", "origin", "words"),
    [
        ({"tools": [tool("chat", "grep_search")]}, {}, "no web tool"),
        ({"tools": [tool("chat", "mcp__brave__brave_web_search")]}, {}, ""),
        ({"web_search_options": {}}, {}, ""),
        ({"tool_choice": "none"}, {}, "tool_choice"),
        ({"response_format": {"type": "json_object"}}, {}, "JSON"),
        ({"messages": [{"role": "user", "content": "You are naming a coding session"}]}, {}, "housekeeping"),
        ({}, {"native": True}, "native_hosts"),
        ({}, {"signed": True}, "signed"),
        ({}, sent_by(CLAUDE), "denied"),
    ],
)
def test_a_request_tells_why_it_gets_no_search(fields, origin, words):
    reason = prepare("chat", request_body("chat") | fields, Config(), **origin)[0].why_no_search
    assert words in reason and bool(reason) == bool(words)
