"""Each real CLI under `websearch run`, with no proxy or CA set-up of its own."""

import re
import sys

import pytest

from tests.external.real_clients.clients import (
    claude,
    cline,
    codex,
    copilot,
    gemini,
    hermes,
    kilo,
    opencode,
    opencode2,
    pi,
    qwen,
)
from tests.external.real_clients.internet import PAGE, PROMPT, QUERY, UNLISTED, answer, model
from tests.support import ROOT
from tests.support.account import finish
from tests.support.provider import Provider
from tests.support.sdk import KEY
from tests.support.strict import tool_names
from tests.support.web import fact
from tests.support.wire import Call, Reply, Text, fetch, search

TAG = Reply(Text("Let me look. <sear", f"chWeb>{QUERY[:5]}", f"{QUERY[5:]}</se", "archWeb>"))


def offered(call, word):
    """Calls the function that stands in for a hosted tool, whatever its name."""

    def move(request):
        (name,) = [name for name in tool_names(request.json) if name.lower().replace("_", "") == word]
        return Reply(call(name))

    return move


HOSTED = offered(lambda name: search(QUERY, name), "websearch")


def ask(account, command, prompt=PROMPT, **variables):
    done = finish(account.start("run", "--", *command, prompt, **variables), seconds=180)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "searchWeb>" not in done.stdout
    return done


@pytest.mark.parametrize(
    ("client", "move"),
    [
        pytest.param(claude, Reply(search(QUERY, "WebSearch")), id="claude-side-request"),
        pytest.param(claude, TAG, id="claude-tag"),
        pytest.param(opencode, Reply(search(QUERY, "WebSearch")), id="opencode-tool-call"),
        pytest.param(opencode, TAG, id="opencode-tag"),
        pytest.param(opencode, Reply(search(QUERY, "websearch")), id="opencode-exa"),
        pytest.param(opencode2, Reply(search(QUERY, "websearch")), id="opencode2-exa"),
        pytest.param(opencode2, TAG, id="opencode2-tag"),
        pytest.param(codex, HOSTED, id="codex-hosted"),
        pytest.param(qwen, Reply(search(QUERY, "web_search")), id="qwen-side-request"),
        pytest.param(gemini, None, id="gemini-side-request"),
        pytest.param(kilo, Reply(search(QUERY, "websearch")), id="kilo-exa"),
        *(pytest.param(each, HOSTED, id=f"{each.__name__}-offered") for each in (pi, copilot, cline, hermes)),
        *(
            pytest.param(each, TAG, id=f"{each.__name__}-tag")
            for each in (codex, qwen, pi, copilot, cline, kilo, hermes)
        ),
    ],
)
def test_the_model_answers_from_a_search(client, move, internet, searxng, account):
    """The provider is on a host that only the CLI's own settings name."""
    script = internet.script(model(move), repeat=True)
    done = ask(account, client(script.at(f"https://{UNLISTED}")).set_up(account).command)
    assert answer(QUERY) in done.stdout
    assert searxng.queries == [QUERY]
    assert ", 1 search, " in done.stderr
    assert not script.refusals
    assert not [request for request in internet.requests if request.headers["host"].startswith(("mcp.", "dashscope."))]


@pytest.mark.parametrize(("client", "move"), [(claude, TAG), (opencode, TAG), (codex, HOSTED), (pi, TAG), (cline, TAG)])
def test_a_local_provider_behind_no_proxy(client, move, account):
    host = "0.0.0.0" if client is cline else "localhost"  # As the launcher advises.
    with Provider() as local:
        script = local.script(model(move), repeat=True)
        command = client(script.at(f"http://{host}:{local.port}")).set_up(account).command
        assert answer(QUERY) in ask(account, command, NO_PROXY="localhost,127.0.0.1").stdout


def test_claude_codes_own_fetch(internet, account):
    script = internet.script(model(Reply(Call("WebFetch", {"url": PAGE, "prompt": "Which code?"}))), repeat=True)
    done = ask(account, claude(script.url).set_up(account).command, f"Read {PAGE}")
    assert answer(PAGE) in done.stdout
    assert any(request.path == "/api/web/domain_info" for request in internet.requests)


def test_codex_opens_a_page(internet, account, may_fetch):
    script = internet.script(model(offered(lambda name: fetch(PAGE, name), "webfetch")), repeat=True)
    assert answer(PAGE) in ask(account, codex(script.url).set_up(account).command, f"Read {PAGE}").stdout


def test_codex_falls_back_from_websockets(internet, account):
    client = codex(internet.script(model(HOSTED), repeat=True).url)
    client.files[".codex/config.toml"] += "supports_websockets = true\n"
    assert answer(QUERY) in ask(account, client.set_up(account).command).stdout
    assert not [request for request in internet.requests if "upgrade" in request.headers]


def test_codex_keeps_its_results_in_a_second_turn(internet, searxng, account):
    script = internet.script(model(HOSTED), repeat=True)
    command = " ".join(codex(script.at("https://openrouter.ai")).set_up(account).command)
    ask(account, ["sh", "-c", f'{command} "$0" && {command} resume --last "Say it again."'])
    assert "Say it again." in script.read(-1)
    assert fact(QUERY) in script.read(-1)
    assert searxng.queries == [QUERY]
    assert not script.refusals


@pytest.mark.parametrize("client", [pi, copilot])
def test_a_result_block_goes_back_as_data_through_a_new_proxy(client, internet, searxng, account):
    script = internet.script(model(TAG), repeat=True)
    command = client(script.url).set_up(account).command
    ask(account, command)
    ask(account, [command[0], "--continue", *command[1:]], "Say it again.")
    assert "Say it again." in script.read(-1)
    assert searxng.link(QUERY) in script.read(-1)
    assert searxng.link(QUERY) not in script.said(-1)
    assert not script.refusals


def test_the_agents_own_commands_reach_watched_and_other_hosts(internet, account):
    done = ask(account, ["curl", "--silent", "--show-error", "https://api.z.ai/nothing"], PAGE)
    assert "no such path" in done.stdout
    assert fact(PAGE) in done.stdout


def test_the_manuals_sdk_script_is_offered_search(internet, account):
    code = re.search("```python\n(.+?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)[1]
    script = internet.script(model(HOSTED), repeat=True)
    done = account.run("run", "--offer", sys.executable, "-c", code, OPENAI_BASE_URL=script.url, OPENAI_API_KEY=KEY)
    assert answer(QUERY) in done.stdout


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["mcp", "list"]], ids=" ".join)
def test_a_command_that_asks_no_model_gets_no_advice(arguments, account):
    done = account.run("run", "--", "claude", *arguments, SEARXNG_URL="http://127.0.0.1:8888")
    assert (done.returncode, done.stderr) == (0, "") and done.stdout
