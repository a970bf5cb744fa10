"""Real CLIs in whole sessions on the providers' profiles."""

import json

import pytest

from tests.external.real_clients.clients import claude, codex, opencode, pi
from tests.external.real_clients.internet import PROMPT, QUERY
from tests.external.real_clients.test_headless import ask
from tests.support.account import finish
from tests.support.profiles import PROFILES
from tests.support.profiles.service import error
from tests.support.profiles.transcript import Transcript
from tests.support.sdk import KEY
from tests.support.web import fact
from tests.support.wire import Call, Reply, dialect_of, search, tag

SECOND, THIRD = "zephyrine release date", "zephyrine release notes"


def on_openrouter(url, model):
    """Its OpenRouter package is the one that keeps `reasoning_details`."""
    client = opencode(url)
    client.variables["OPENCODE_ENABLE_EXA"] = "0"  # Without a tool of its own, it has its results spliced in.
    provider = {"npm": "@openrouter/ai-sdk-provider", "options": {"baseURL": url, "apiKey": KEY}}
    settings = {"model": f"mine/{model}", "provider": {"mine": provider | {"models": {model: {"reasoning": True}}}}}
    client.files[".config/opencode/opencode.json"] = json.dumps(settings)
    return client


def last_seen(script):
    request = script.answered[-1]
    return Transcript(dialect_of(request.path), request.json)


def between_reads(account, tool, key):
    """Two searches and three reads of a file. The last read shares a reply with a search."""
    reads = [Reply(Call(tool, {key: str(account.write(f"project/{n}.txt", f"FILE-{n}"))})) for n in range(3)]
    return Reply(search(QUERY)), reads[0], reads[1], Reply(search(SECOND), *reads[2].calls), Reply("All is read.")


@pytest.mark.parametrize("name", ["kimi", "z.ai"])
def test_pi_searches_between_its_own_calls(name, internet, searxng, account):
    script = internet.script(*between_reads(account, "read", "path"), profile=PROFILES[name])
    assert "All is read." in ask(account, pi(script.url).set_up(account).command).stdout
    assert not script.refusals and searxng.queries == [QUERY, SECOND]
    assert fact(QUERY).encode() in script.answered[1].body and fact(SECOND) in script.read(-1)
    assert [f"FILE-{n}" in result.text for n, result in enumerate(last_seen(script).of("tool"))] == [True] * 3
    if name == "kimi":
        assert [call.id for call in last_seen(script).calls] == [f"functions.read:{n}" for n in range(3)]
    else:
        assert script.mishaps.count(429) == 4 and "is sent again" in account.log


def test_claude_code_runs_misnamed_searches_between_its_own_calls(internet, searxng, account):
    script = internet.script(*between_reads(account, "Read", "file_path"), profile=PROFILES["kimi"])
    assert "All is read." in ask(account, claude(script.url).set_up(account).command).stdout
    assert not script.refusals and searxng.queries == [QUERY, SECOND]
    assert all(each in script.read(-1) for each in (fact(QUERY), fact(SECOND), "FILE-0", "FILE-1", "FILE-2"))
    assert len({call.id for call in last_seen(script).calls}) == 5


@pytest.mark.parametrize("name", ["claude", "claude-newest", "gemini-on-openrouter"])
def test_opencode_replays_reasoning_that_was_signed_over_two_rounds(name, internet, searxng, account):
    read = Call("read", {"filePath": str(account.write("project/notes.txt", "FILE-0"))})
    moves = Reply("Looking.", search(QUERY)), Reply(search(SECOND)), Reply(read), Reply(search(THIRD), read)
    script = internet.script(*moves, Reply("All is read."), Reply("Said again."), profile=PROFILES[name])
    command = on_openrouter(script.url, PROFILES[name].model).set_up(account).command
    assert "All is read." in ask(account, command).stdout
    assert "Said again." in ask(account, [*command, "--continue"], "Say it again.").stdout
    assert not script.refusals and searxng.queries == [QUERY, SECOND, THIRD]
    seen = last_seen(script)
    assert ["FILE-0" in result.text for result in seen.of("tool")] == [True] * 2
    assert any(each.signature for message in seen.messages for each in (*message.thoughts, *message.calls))


@pytest.mark.parametrize("client", [claude, opencode, codex])
def test_a_refusal_that_will_not_change_is_shown_and_not_retried(client, internet, account):
    turns = []

    def reply(request):
        if not request.body:
            return error(404, "not_found_error", "No such path.")
        if QUERY.encode() in request.body:
            return error(400, "invalid_request_error", "Content Exists Risk")
        turns.append(request)
        return Reply("Looking. ", tag(QUERY))

    script = internet.script(reply, repeat=True)
    done = finish(account.start("run", "--", *client(script.url).set_up(account).command, PROMPT), seconds=180)
    assert done.returncode == 1 and "Content Exists Risk" in done.stdout + done.stderr
    assert len(turns) == 1
