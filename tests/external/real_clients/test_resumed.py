"""Real Codex, resumed under a new run, and what its user then finds in the history."""

import json

from tests.external.real_clients.clients import codex
from tests.external.real_clients.internet import QUERY, answer, model
from tests.external.real_clients.test_headless import HOSTED, ask
from tests.support.sdk import KEY
from tests.support.web import fact
from websearch.conversation.saved import EXPIRED


def test_codex_gets_its_results_back_under_its_own_key_only(internet, searxng, account):
    script = internet.script(model(HOSTED), repeat=True)
    command = codex(script.url).set_up(account).command

    def results_on_resuming(**variables):
        ask(account, [*command, "resume", "--last"], "Say it again.", **variables)
        assert "Say it again." in script.read(-1)
        items = script.requests[-1].json["input"]
        return json.dumps([item for item in items if item.get("role") != "assistant"])  # Its answer quotes them.

    first = ask(account, command)
    assert answer(QUERY) in first.stdout and "Follow-ups used 10 input and 5 output tokens" in first.stderr
    assert fact(QUERY) in results_on_resuming()
    for_another = results_on_resuming(PROVIDER_KEY="sk-another-user-0123456789")
    assert EXPIRED in for_another and fact(QUERY) not in for_another
    assert searxng.queries == [QUERY] and not script.refusals

    (entry,) = json.loads(account.run("history", "--json").stdout)
    assert (entry["client"], entry["target"], entry["follow_up_input_tokens"]) == ("Codex", QUERY, 10)
    assert fact(QUERY) in account.run("history", "--show", entry["id"]).stdout
    files = [path for path in (account.home / ".local/state/websearch").rglob("*") if path.is_file()]
    assert files and not [path for path in files if KEY.encode() in path.read_bytes()]
