"""A project's own tests, run by Claude Code's shell tool, with and without us."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.external.real_clients.clients import claude, pi
from tests.external.real_clients.internet import model
from tests.external.real_clients.test_headless import ask
from tests.support.account import asking
from tests.support.provider import Provider
from tests.support.wire import Call, Reply

SUITE = Path(__file__).with_name("local_suite.py")


@pytest.fixture
def results(internet, account):
    def move(request):
        command = f"{sys.executable} {SUITE} > results.json"
        return Reply("Done.") if b'"tool_result"' in request.body else Reply(Call("Bash", {"command": command}))

    command = claude(internet.script(model(move), repeat=True).url).set_up(account).command

    def run(*launcher):
        done = account.plainly(*launcher, *command, "Run the tests.", "--allowedTools", "Bash")
        file = account.project / "results.json"
        assert file.exists(), done.stdout + done.stderr
        found = json.loads(file.read_bytes())
        file.unlink()
        return found

    return run


def test_on_a_hosted_provider_they_give_the_same_results(results, account):
    without = results()
    assert without["up"] == [0, "hello"] and without["down"] == [7, ""]
    assert results(*account.program, "run", "--") == without
    assert results("env", "NO_PROXY=example.org", *account.program, "run", "--") == without


def test_with_loopback_watched_only_a_mock_model_and_the_kind_of_failure_differ(results, account):
    without, watched = results(), results(*account.program, "run", "--host", "localhost", "--")
    assert "searchWeb>" in without.pop("mock model")[1] and "searchWeb>" not in watched.pop("mock model")[1]
    assert watched.pop("down") == [52, ""]  # curl's "empty reply", where it would have been refused.
    assert watched.items() < without.items()


def test_with_a_local_provider_a_mock_on_another_port_is_left_alone(account):
    run_suite = Call("Bash", {"command": f"{sys.executable} {SUITE} > results.json"})
    moves = iter([Reply(run_suite), Reply("Done.")])
    with Provider() as local:
        command = claude(local.script(model(lambda _: next(moves)), repeat=True).url).set_up(account).command
        done = ask(account, [command[0], "--allowedTools", "Bash", *command[1:]])
    assert "2 turns, 0 searches" in done.stderr
    assert "searchWeb>" in json.loads((account.project / "results.json").read_bytes())["mock model"][1]


def test_under_pi_the_users_script_is_offered_no_tools(internet, account):
    childs = internet.script(Reply("Hello."))
    moves = iter([Reply(Call("bash", {"command": shlex.join(asking(childs.url))})), Reply("Done.")])
    script = internet.script(model(lambda _: next(moves)), repeat=True)
    ask(account, pi(script.url).set_up(account).command)
    assert b'"web_search"' in script.requests[0].body and "tools" not in childs.requests[0].json
