"""CLIs that hand their turns to a process which outlives the command."""

import json
import re

from tests.external.real_clients.clients import claude, cline
from tests.external.real_clients.internet import PROMPT, QUERY, answer, model
from tests.external.real_clients.test_headless import HOSTED, TAG, ask
from tests.support.server import eventually
from tests.support.web import fact
from tests.support.wire import Reply
from websearch.launcher.processes import processes

STAYS = re.compile(r"the proxy stays up for what the command left running .* kill (\d+)")
IN_BACKGROUND = ["claude", "--allowedTools", "WebSearch", "--model", "glm-4.7", "--bg"]


def set_up_claude(internet, account):
    script = internet.script(model(TAG), repeat=True)
    claude(script.url).set_up(account)
    known = {"hasCompletedOnboarding": True, "projects": {str(account.project): {"hasTrustDialogAccepted": True}}}
    account.write(".claude.json", json.dumps(known))
    return script


def has_searched(script, prompt):
    return any(prompt in (body := each.body.decode()) and fact(QUERY) in body for each in script.requests)


def test_claude_codes_background_sessions_search_after_each_run_has_ended(internet, account):
    script = set_up_claude(internet, account)
    keeper = int(STAYS.search(ask(account, IN_BACKGROUND, "First question.").stderr)[1])
    eventually(lambda: has_searched(script, "First question."))

    assert "keeps the proxy of an earlier run" in ask(account, IN_BACKGROUND, "Second question.").stderr
    eventually(lambda: has_searched(script, "Second question."))

    assert account.plainly(*IN_BACKGROUND, "Third question.").returncode == 0
    eventually(lambda: has_searched(script, "Third question."))

    assert account.plainly("claude", "daemon", "stop", "--any").returncode == 0
    eventually(lambda: keeper not in processes(), lambda: processes())


def test_a_daemon_that_claude_code_started_without_us_is_named_with_its_cure(internet, account):
    script = set_up_claude(internet, account)
    assert account.plainly(*IN_BACKGROUND, "First question.").returncode == 0
    warning = ask(account, IN_BACKGROUND, "Second question.").stderr.splitlines()[0]
    assert "was not started by websearch run" in warning
    assert account.plainly(*warning.partition("End it first with: ")[2].split()).returncode == 0
    assert "was not started" not in ask(account, IN_BACKGROUND, "Third question.").stderr
    eventually(lambda: has_searched(script, "Third question."))


def test_cline_searches_in_a_second_run_through_the_hub_of_the_first(internet, account):
    command = cline(internet.script(model(HOSTED), repeat=True).url).set_up(account).command
    first, second = ask(account, command), ask(account, command)
    assert answer(QUERY) in first.stdout and answer(QUERY) in second.stdout
    assert second.stderr.startswith("websearch: 1 turn, 1 search, ") and "Cline's hub" in second.stderr
    elsewhere = account.run("run", "--host", "llm.example.org", *command, PROMPT).stderr
    assert "does not watch llm.example.org. End it first with: cline hub stop" in elsewhere.splitlines()[0]
    keeper = int(STAYS.search(first.stderr)[1])
    assert account.plainly("cline", "hub", "stop").returncode == 0
    eventually(lambda: keeper not in processes(), lambda: processes())


def test_a_hub_that_cline_started_without_us_is_named(internet, authority, account):
    command = cline(internet.script(model(Reply("I cannot search.")), repeat=True).url).set_up(account).command
    assert account.plainly(*command, PROMPT, NODE_EXTRA_CA_CERTS=str(authority.path)).returncode == 0
    eventually(lambda: list(account.home.glob(".cline/data/locks/hub/*.json")))
    done = account.run("run", *command, PROMPT)
    assert "End it first with: cline hub stop" in done.stderr.splitlines()[0]
