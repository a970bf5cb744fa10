import os

import pytest

from websearch.cli.run import with_flags
from websearch.cli.summary import summary
from websearch.clients import discover, named_in
from websearch.common.outbound import Route
from websearch.config import Config, resolve
from websearch.launcher.environment import CommandEnvironment, chain_options
from websearch.launcher.errors import CommandError
from websearch.reports.status import Counts

LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8"


def plan(command="script", more=(), **settings):
    client = named_in(words := command.split())
    return CommandEnvironment(Config(**settings), client, discover(client, words), more)


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    return os.environ


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("localhost,127.0.0.1,::1,corp.test", "corp.test"),
        ("LOCALHOST:11434, [::1] 127.0.0.0/8,10.0.0.0/8", "10.0.0.0/8"),
        ("*", ""),
        (".z.ai,*.z.ai,z.ai,api.z.ai:443,xz.ai", "xz.ai"),
        ("192.168.0.0/16,192.168.1.5,192.168.*,192.168.1.6", "192.168.1.6"),
        ("gpu.lan,.lan,nas.lan", "nas.lan"),
        ("a.llm.test,llm.test,git.test", "git.test"),
        ("[broken,,", "[broken"),
    ],
)
def test_no_proxy_loses_only_what_would_bypass_a_provider(before, after, environment):
    environment |= {"NO_PROXY": before, "no_proxy": before, "OPENAI_BASE_URL": "http://192.168.1.5:8000/v1"}
    variables = plan(more=["gpu.lan:8000"], extra_hosts=("*.llm.test",)).variables("proxy")
    assert variables["NO_PROXY"] == variables["no_proxy"] == after


@pytest.mark.parametrize(
    ("host", "direct"),
    [("localhost", True), ("192.168.1.5", True), ("searx.corp.test", True), ("gpu.lan", True), ("api.z.ai", False)],
)
def test_what_went_around_the_users_proxy_still_does(host, direct, environment):
    environment["no_proxy"] = "192.168.0.0/16, *.corp.test, gpu.lan:8000"
    route = Route(direct=",".join(plan(more=["192.168.1.5"]).direct))
    assert route.bypasses_upstream(host) == direct


@pytest.mark.parametrize(
    ("command", "switch"),
    [
        ("/opt/bin/opencode run", "OPENCODE_ENABLE_EXA"),
        ("npx opencode-ai@latest", "OPENCODE_ENABLE_EXA"),
        ("npx @qwen-code/qwen-code", "ENABLE_WEB_SEARCH"),
        ("npx @kilocode/cli@7.7.7", "KILO_ENABLE_EXA"),
        ("kilo.cmd", "KILO_ENABLE_EXA"),
        ("python kilo.py", None),
        ("claude -p qwen", None),
        ("python script.py", None),
        ("evaluate --model opencode", None),
        ("caffeinate -i opencode", "OPENCODE_ENABLE_EXA"),
        ("dotenv -e .env -- opencode", "OPENCODE_ENABLE_EXA"),
    ],
)
def test_switches_are_for_the_cli_that_runs(command, switch):
    assert next(iter(plan(command).switches), None) == switch


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, (LOOPBACK, LOOPBACK)),
        ({"NO_PROXY": "corp.test,.z.ai"}, (f"corp.test,{LOOPBACK}", f"corp.test,{LOOPBACK}")),
        ({"NO_PROXY": "*", "no_proxy": "localhost"}, (LOOPBACK, LOOPBACK)),
    ],
)
@pytest.mark.parametrize("command", ["claude -p hi", "npx -y @anthropic-ai/claude-code@latest"])
def test_loopback_goes_around_the_proxy_when_the_provider_is_elsewhere(command, before, after, environment):
    environment |= before | {"ANTHROPIC_BASE_URL": "https://api.z.ai/api/anthropic"}
    variables = plan(command).variables("proxy")
    assert (variables["NO_PROXY"], variables["no_proxy"]) == after


@pytest.mark.parametrize(
    ("command", "arguments", "variables"),
    [
        ("script", {}, {}),
        ("ollama launch claude", {}, {}),
        ("env ANTHROPIC_BASE_URL=x claude", {}, {}),
        ("claude", {"more": ["localhost"]}, {}),
        ("claude", {"more": ["127.0.0.2:8000"]}, {}),
        ("claude", {"extra_hosts": ("*",)}, {}),
        ("claude", {}, {"ANTHROPIC_BASE_URL": "http://[::1]:11434"}),
        ("claude", {}, {"ANTHROPIC_BASE_URL": "0.0.0.0:11434"}),
        ("codex --oss", {}, {}),
    ],
)
def test_loopback_stays_watched_when_a_model_may_be_there(command, arguments, variables, environment):
    environment |= variables
    assert "NO_PROXY" not in plan(command, **arguments).variables("proxy")
    environment["NO_PROXY"] = "localhost,corp.test"
    assert "localhost" not in plan(command, **arguments).variables("proxy")["NO_PROXY"]


def test_a_provider_with_its_own_search_is_watched_only_for_a_cli_that_cannot_use_it(environment):
    environment |= dict.fromkeys(("OPENAI_BASE_URL", "COPILOT_PROVIDER_BASE_URL"), "https://api.openai.com/v1")
    assert (plan("codex").watched, plan("copilot").watched) == ([], ["api.openai.com"])


def test_the_users_own_switch_stays(environment):
    environment["OPENCODE_ENABLE_EXA"] = "0"
    assert not plan("opencode").switches


def test_our_switch_is_no_choice_of_search_provider_but_the_users_is(environment):
    def providers():
        return [each.id for each in resolve(Config(), environment).search_providers.providers]

    for command in ("opencode", "kilo", "opencode"):
        environment |= plan(command).variables("proxy")
        assert environment["OPENCODE_ENABLE_EXA"] == "1" and providers() == []
    environment["OPENCODE_ENABLE_EXA"] = "true"
    assert providers() == ["exa"]
    environment["OPENCODE_ENABLE_EXA"] = "1"
    del environment["WEBSEARCH_SWITCHES"]
    environment |= plan("opencode").variables("proxy")
    assert providers() == ["exa"]


def test_no_switch_sends_queries_to_a_host_that_is_not_watched():
    assert plan("opencode", hosts=()).watched == ["mcp.exa.ai"]
    assert not plan("opencode", skip_hosts=("*.exa.ai",)).switches


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("codex resume", "codex --no-daemon resume"),
        ("codex --no-daemon", "codex --no-daemon"),
        ("codex --remote=unix://", "codex --remote=unix://"),
        ("gradle", "gradle"),
    ],
)
def test_codex_is_kept_from_its_shared_server(before, after, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: True)
    assert with_flags(before.split()) == after.split()


@pytest.mark.parametrize(
    ("variables", "arguments"),
    [
        ({"HTTPS_PROXY": ""}, "regular"),
        ({"HTTPS_PROXY": "corp.test:3128", "NO_PROXY": "*"}, "regular"),
        ({"HTTPS_PROXY": "http://localhost:8080"}, "regular"),
        ({"HTTP_PROXY": "corp.test:3128"}, "upstream:http://corp.test:3128"),
        ({"https_proxy": "https://[::1]:1/", "ALL_PROXY": "socks5://x"}, "upstream:https://[::1]:1"),
        ({"HTTPS_PROXY": "http://me:p%40ss@c:1"}, "upstream:http://c:1 --upstream-auth=me:p@ss"),
    ],
)
def test_chaining(variables, arguments, environment):
    environment |= variables
    assert chain_options(8080) == ["--mode", *arguments.split()]


@pytest.mark.parametrize("url", ["socks5://me:secret@corp.test:1080", "http://me:secret@corp.test:port", "http://"])
def test_a_proxy_that_cannot_be_chained_is_refused_not_bypassed(url, environment):
    environment["ALL_PROXY"] = url
    with pytest.raises(CommandError, match="ALL_PROXY") as refusal:
        chain_options(8080)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        ({"turns": 1}, "1 turn, 0 searches"),
        ({"turns": 3, "searches": 1, "fetches": 2}, "3 turns, 1 search, 2 fetches"),
        ({"searches": 2}, "0 turns, 2 searches"),
        (
            {"turns": 2, "searches": 2, "failed_searches": 1, "first_failure": "It is down.", "first_unread": "403"},
            "2 turns, 2 searches (1 failed). First failure: It is down",
        ),
        (
            {"searches": 1, "pages_read": 1, "pages_unread": 4, "first_unread": "HTTP 403.", "cures": ["Skip it"]},
            "1 search, 4 of 5 pages unread. First unread page: HTTP 403. Skip it",
        ),
        (
            {"turns": 1, "follow_up_input_tokens": 84000, "follow_up_output_tokens": 9},
            "Follow-ups used 84,000 input and 9 output tokens",
        ),
        ({}, "no model request came through: check that the command obeys HTTPS_PROXY"),
        ({"tunnelled": ["llm.test"]}, "among llm.test, watch it with --host"),
        ({"rejected": ["api.z.ai"], "tunnelled": ["x.test"]}, "refused our certificate for api.z.ai"),
    ],
)
def test_the_last_line(seen, words):
    assert words in summary(Counts(**seen))
