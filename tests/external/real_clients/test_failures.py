"""What the CLI, its model and its user hear when something is wrong."""

import json
import subprocess
from contextlib import suppress

import pytest

from tests.external.real_clients.clients import claude, codex, gemini, opencode, opencode2, pi, qwen
from tests.external.real_clients.internet import PAGE, PROMPT, QUERY, UNLISTED, answer, model
from tests.external.real_clients.test_headless import HOSTED, TAG, ask
from tests.support.account import finish
from tests.support.provider import failure
from tests.support.wire import Call, Reply, search

DOWN = {"SEARXNG_URL": "http://127.0.0.1:8888"}
CAUSE = "SearXNG at http://127.0.0.1:8888 is not reachable"


def until(words, move):
    """Makes `move` until those words have reached the model, and then says them."""
    return model(lambda request: Reply(words) if words.encode() in request.body else move(request))


@pytest.mark.parametrize(
    ("client", "tool", "flags", "mark"),
    [
        (claude, "WebSearch", ["--output-format", "stream-json", "--verbose"], '"is_error":true'),
        (qwen, "web_search", ["--output-format", "stream-json"], '"is_error":true'),
        (gemini, None, ["--output-format", "stream-json"], '"status":"error"'),
        (opencode, "websearch", [], ""),  # These show no search as failed with its cause.
        (opencode2, "websearch", [], ""),
        (codex, "web_search", [], ""),
        (pi, "web_search", [], ""),
    ],
    ids=["claude", "qwen", "gemini", "opencode", "opencode2", "codex", "pi"],
)
def test_a_failed_search_is_tried_once_and_everyone_hears_why(client, tool, flags, mark, internet, account):
    script = internet.script(until(CAUSE, lambda _: Reply(search(QUERY, tool))), repeat=True)
    program, *arguments = client(script.url).set_up(account).command
    done = ask(account, [program, *flags, *arguments], **DOWN)
    assert CAUSE in done.stdout and mark in done.stdout
    assert done.stderr.startswith(f"websearch: {CAUSE}")
    assert "1 search (1 failed)" in (last := done.stderr.splitlines()[-1]) and f"First failure: {CAUSE}" in last


def test_claude_codes_check_before_a_fetch_is_named_with_the_setting_that_skips_it(internet, account):
    usual = internet.handle
    internet.handle = lambda request: failure(403, "No") if "domain_info" in request.path else usual(request)
    call = Call("WebFetch", {"url": PAGE, "prompt": "Which code?"})
    script = internet.script(until("Unable to verify if domain docs", lambda _: Reply(call)), repeat=True)
    command = claude(script.url).set_up(account).command
    assert '"skipWebFetchPreflight": true' in ask(account, command).stderr.splitlines()[-1]
    assert "skipWebFetchPreflight" in account.run("doctor", "claude").stdout

    account.write(".claude/settings.json", '{"skipWebFetchPreflight": true}')
    done = ask(account, command)
    assert answer(PAGE) in done.stdout
    assert "skipWebFetchPreflight" not in done.stderr + account.run("doctor", "claude").stdout


def test_a_provider_that_only_claude_codes_settings_name_is_found_and_a_bypass_is_named(internet, account):
    client = claude(internet.script(model(TAG), repeat=True).at(f"https://{UNLISTED}"))
    variables = {"ANTHROPIC_BASE_URL": client.variables.pop("ANTHROPIC_BASE_URL")}
    account.write(".claude/settings.json", json.dumps({"env": variables}))
    assert answer(QUERY) in ask(account, client.set_up(account).command).stdout

    account.write(".claude/settings.json", json.dumps({"env": variables | {"no_proxy": UNLISTED}}))
    done = account.run("run", *client.command, PROMPT)
    assert "searchWeb>" in done.stdout and f"keep {UNLISTED} away from the proxy" in done.stderr.splitlines()[0]


@pytest.mark.parametrize("options", [[], ["--web"]], ids=["mitmdump", "mitmweb"])
@pytest.mark.parametrize("when", ["before the start", "during a turn"])
def test_a_full_disk_costs_no_search(when, options, internet, account):
    (disk := account.home / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], check=True)
    account.variables["XDG_STATE_HOME"] = str(disk)

    def fill():
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass

    def move(request):
        fill()
        return HOSTED(request)

    command = pi(internet.script(model(move), repeat=True).url).set_up(account).command
    if when == "before the start":
        assert account.run("run", "true").returncode == 0
        fill()
    done = finish(account.start("run", *options, "--", *command, PROMPT))
    assert answer(QUERY) in done.stdout and done.returncode == 0, done.stderr
    assert "is full" in done.stderr and "no model request" not in done.stderr and "died" not in done.stderr
