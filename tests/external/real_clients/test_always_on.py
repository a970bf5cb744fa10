"""`websearch serve`, and CLIs that are started without the launcher, as an editor's extension starts them."""

import json

from tests.external.real_clients.clients import claude, pi
from tests.external.real_clients.internet import PROMPT, QUERY, UNLISTED, answer, model
from tests.external.real_clients.test_headless import HOSTED
from tests.support.wire import Reply, search


def test_claude_code_with_the_variables_in_its_settings(internet, account, serve):
    script = internet.script(model(Reply(search(QUERY, "WebSearch"))), repeat=True)
    command = claude(script.at(f"https://{UNLISTED}")).set_up(account).command
    variables = json.loads(account.run("env", "claude", "--json").stdout)
    account.write(".claude/settings.json", json.dumps({"env": variables}))
    serve()
    assert answer(QUERY) in account.plainly(*command, PROMPT).stdout
    assert "ok    Claude Code: nothing in its settings bypasses the proxy" in account.run("doctor", "claude").stdout


def test_a_cli_without_web_tools_is_told_of_the_setting_that_it_needs(internet, account, serve):
    command = pi(internet.script(model(HOSTED), repeat=True).url).set_up(account).command
    done = account.run("env", "pi", "--json")
    settings = account.write("settings.yaml", done.stderr.split("`")[1])
    account.program = (*account.program, "--config", settings)
    serve()
    assert answer(QUERY) in account.plainly(*command, PROMPT, **json.loads(done.stdout)).stdout
