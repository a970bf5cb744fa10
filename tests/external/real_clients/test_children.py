"""A project's own tests, run by Claude Code's shell tool, with and without us."""

import json
import sys
from pathlib import Path

import pytest

from tests.external.real_clients.clients import claude
from tests.external.real_clients.internet import model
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
