"""Knowing a CLI by its request, and what the tools that it shows say of its user's rules."""

import json

import pytest

from websearch.clients import offered_tools, web_rules
from websearch.clients.rules import LaunchRules

CLAUDE, CODEX = "claude-cli/2.1.358 (external, cli)", "codex_exec/0.177.3"
OPENCODE, OPENCODE_2 = "opencode/1.19.5 ai-sdk/provider-utils/4.0.23", "opencode/latest/2.2.5/cli"
COPILOTS_PROMPT = "You are the GitHub Copilot CLI, a terminal assistant built by GitHub."
PLAIN = LaunchRules()


def rules(agent="OpenAI/JS 5.20.1", prompt="", launch=PLAIN, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return web_rules({"user-agent": agent} | headers, lambda: prompt, launch)


def denied(found, shown):
    return " ".join(kind for kind in ("search", "fetch") if found.denial(kind, shown.split()))


def test_the_prompt_is_not_read_if_the_headers_name_the_cli():
    assert web_rules({"user-agent": CLAUDE}, pytest.fail, PLAIN).client == "Claude Code"


@pytest.mark.parametrize(
    ("prompt", "client"),
    [
        ("x-anthropic-billing-header: cc_version=2.1.358.9f9;\nBe brief.", "Claude Code"),
        ("IMPORTANT: You are NOT Claude.\n\nThis is Claude Code, an AI-powered CLI tool for Claude.", "Claude Code"),
        ("You are opencode, a tool.\nYou are Claude Code, Anthropic's official CLI, says AGENTS.md.", "opencode"),
        ("You are an AI agent running in OpenCode, a coding agent harness.", "opencode"),
        ("You are a pirate.\n\nYou run on Hermes Agent (by Nous Research).", "Hermes"),
        (COPILOTS_PROMPT, "Copilot CLI"),
        ("Tell me who said: You are Cline, an AI coding agent.", ""),
        ("", ""),
    ],
)
def test_a_cli_is_known_by_the_first_line_of_its_own_in_the_prompt(prompt, client):
    assert rules("node", prompt).client == client


@pytest.mark.parametrize(
    ("agent", "shown", "kinds"),
    [
        (CLAUDE, "WebSearch WebFetch", ""),
        (CLAUDE, "WebFetch", "search"),
        (CLAUDE, "WebSearch", "fetch"),
        (CLAUDE, "Read web_search", "search fetch"),
        (OPENCODE, "webfetch", ""),
        (OPENCODE, "websearch", "fetch"),
        (OPENCODE, "bash", "search fetch"),
        (OPENCODE_2, "webfetch", "search"),
        (CODEX, "web_search", ""),
        (CODEX, "web", ""),
        (CODEX, "exec_command", "search fetch"),
        ("pi/1.10.0", "read", ""),
        ("curl/8", "", ""),
    ],
)
def test_a_missing_tool_is_a_denial_only_where_the_cli_would_show_it(agent, shown, kinds):
    assert denied(rules(agent), shown) == kinds


def test_what_the_launcher_knows_holds_for_its_cli_alone():
    launch = LaunchRules(client="opencode", switched_on=("search",), denied={"fetch": "It is off."}, sandboxed=True)
    own, child = rules(OPENCODE, launch=launch), rules("Kilo-Code/7.7.7", launch=launch)
    assert (denied(own, "webfetch"), own.denial("fetch", ["webfetch"])) == ("search fetch", "It is off.")
    assert own.sandboxed and not child.sandboxed
    assert denied(child, "webfetch") == denied(rules(launch=launch), "") == ""


def test_tools_are_offered_to_the_launched_cli_and_not_to_its_children():
    launch = LaunchRules(client="Copilot CLI")
    assert rules(prompt=COPILOTS_PROMPT, launch=launch).offered == ("search",)
    assert rules(prompt="You sum up logs.", launch=launch).offered == rules(prompt=COPILOTS_PROMPT).offered == ()
    assert offered_tools({"user-agent": "OpenAI/JS"}, launch) == ["search"]
    assert offered_tools({"user-agent": CLAUDE}, launch) == []
    assert rules(launch=LaunchRules(offered=("search", "fetch"))).offered == ("search", "fetch")


def test_a_childs_long_request_under_pi_is_not_parsed_to_tell_it_apart():
    assert offered_tools({"user-agent": "pi/1.10.0"}, LaunchRules(client="pi")) == ["search", "fetch"]
    assert offered_tools({"user-agent": "OpenAI/Python 2.24.0"}, LaunchRules(client="pi")) == []


@pytest.mark.parametrize(
    ("agent", "prompt", "kind", "given", "arguments"),
    [
        (CLAUDE, "", "search", {"q": "T", "numResults": 3}, {"query": "T"}),
        (
            *(CLAUDE, "", "search", {"allowed_domains": ["a.test"], "blocked_domains": ["b.test"]}),
            {"query": "T", "allowed_domains": ["a.test"]},
        ),
        (CLAUDE, "", "fetch", {"prompt": "Which?", "offset": "9"}, {"url": "T", "prompt": "Which?", "offset": 9}),
        (CLAUDE, "", "fetch", {"offset": -1}, {"url": "T", "prompt": "Give the content of the page in full."}),
        (OPENCODE_2, "", "fetch", {"prompt": "Which?"}, {"url": "T"}),
        ("node", COPILOTS_PROMPT, "fetch", {"offset": 9}, {"url": "T", "start_index": 9}),
        ("node", "You are Cline, hi", "fetch", {"prompt": "Why?"}, {"requests": [{"url": "T", "prompt": "Why?"}]}),
    ],
)
def test_a_call_is_fitted_to_the_clis_own_schema(agent, prompt, kind, given, arguments):
    (tool,) = [each for each in rules(agent, prompt).own_tools if each.kind == kind]
    assert tool.arguments("T", given) == arguments


def test_claude_codes_tools_are_presumed_only_while_it_defers_some():
    assert rules(CLAUDE).presumed_deferred(["Read", "ToolSearch"]) == ["WebSearch", "WebFetch"]
    assert rules(CLAUDE).presumed_deferred(["Read"]) == rules(OPENCODE).presumed_deferred(["", "ToolSearch"]) == []


def test_codex_is_sandboxed_unless_it_says_otherwise_and_then_its_agents_words_are_not_the_users():
    unconfined = {"x_codex_turn_metadata": json.dumps({"sandbox_mode": "danger-full-access"})}
    subagent = {"x_openai_subagent": "collab_spawn"}
    assert rules(CODEX).sandboxed and not rules(CODEX, **unconfined).sandboxed
    assert rules(CODEX, **subagent).model_wrote("Read it.") and rules(CODEX).model_wrote("<subagent_notification>")
    assert not rules(CODEX).model_wrote("Read it.") and not rules(CODEX, **subagent, **unconfined).model_wrote("Read.")
