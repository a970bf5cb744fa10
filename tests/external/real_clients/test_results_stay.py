"""A passage that the model fetched is still before it after a shell command."""

import json

import pytest

from tests.external.real_clients.clients import codex, pi
from tests.external.real_clients.internet import MANUAL, answer, model
from tests.external.real_clients.test_headless import ask
from tests.support.web import fact
from tests.support.wire import Call, Reply, Verbatim

FETCH = Call("web_fetch", {"url": MANUAL, "prompt": "quokka"})
STANDALONE = ("features.standalone_web_search=true", "model_providers.mine.supports_standalone_web_search=true")
FIND = Verbatim(
    {"type": "function_call", "id": "fc_1", "call_id": "call_0", "namespace": "web", "name": "run"}
    | {"arguments": json.dumps({"find": [{"ref_id": MANUAL, "pattern": "quokka"}]})}
)


def quoting_model(*moves):
    """Makes its moves, whatever it has read, and then quotes the passage if it still has it."""
    remaining, quote = iter(moves), model(Reply("The passage is gone."))
    return lambda request: (request.body and next(remaining, None)) or quote(request)


@pytest.mark.parametrize("together", [False, True], ids=["then", "in-one-reply"])
@pytest.mark.parametrize(
    ("client", "shell"),
    [(codex, Call("exec_command", {"cmd": "cat notes.txt"})), (pi, Call("bash", {"command": "cat notes.txt"}))],
    ids=["codex", "pi"],
)
def test_a_fetched_passage_is_quoted_after_a_shell_command(client, shell, together, internet, account, may_fetch):
    account.write("project/notes.txt", "NOTES-7")
    moves = [Reply(FETCH, shell)] if together else [Reply(FETCH), Reply(shell)]
    script = internet.script(quoting_model(*moves), repeat=True)
    done = ask(account, client(script.url).set_up(account).command, f"What does {MANUAL} say of quokkas?")
    assert "NOTES-7" in script.read(-1) and fact(MANUAL) in script.read(-1)
    assert answer(MANUAL) in done.stdout and not script.refusals


@pytest.mark.parametrize("mode", ["live", "cached"])
def test_codexs_standalone_search_keeps_a_passage_and_obeys_cached(mode, internet, account, may_fetch):
    moves = Reply(FIND), Reply(Call("exec_command", {"cmd": "echo NOTES-$((3 + 4))"}))
    script = internet.script(quoting_model(*moves), repeat=True, checked=False)
    flags = [word for setting in (*STANDALONE, f'web_search="{mode}"') for word in ("-c", setting)]
    done = ask(account, [*codex(script.url).set_up(account).command, *flags], f"Read {MANUAL}")
    assert "NOTES-7" in script.read(-1)
    assert (answer(MANUAL) in done.stdout) == (mode == "live")
    assert ("1 web call not run" in done.stderr) == (mode == "cached")
