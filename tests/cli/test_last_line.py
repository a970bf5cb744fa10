"""The launcher's last line, after turns whose calls were handed over, denied and cut."""

import json
import sys

from tests.support.account import Account
from tests.support.provider import Provider, failure
from tests.support.sdk import tool
from tests.support.web import Searxng, unique
from tests.support.wire import PATHS, Reply, question, search, tag

POST_EACH = """
import json, sys, urllib.request
for agent, body in json.loads(sys.argv[2]):
    headers = {"content-type": "application/json", "user-agent": agent}
    urllib.request.urlopen(urllib.request.Request(sys.argv[1], json.dumps(body).encode(), headers)).read()
"""


def test_it_says_what_was_handed_over_denied_and_cut(tmp_path):
    turns = [
        (agent, question("anthropic", tools=[tool("anthropic", name)]))
        for agent, name in [("claude-cli/2.1.358", "WebSearch"), ("claude-cli/2.1.358", "WebFetch"), ("app", "read")]
    ]
    with Provider() as provider, Searxng() as searxng:
        too_long = failure(400, "This model's maximum context length is 8192 tokens.")
        script = provider.script(
            Reply(tag(unique())), Reply(search(unique())), Reply(search(unique())), too_long, Reply("Done.")
        )
        command = sys.executable, "-c", POST_EACH, script.url + PATHS["anthropic"], json.dumps(turns)
        result = Account(tmp_path, searxng.url).with_ca().run("run", "--", *command)
    last_line = result.stderr.splitlines()[-1]
    assert "3 turns, 1 search" in last_line and "1 web call handed to the CLI's own tools." in last_line, result.stderr
    assert "1 web call not run: Claude Code left its WebSearch tool out of the request" in last_line
    assert "Results were cut in 1 turn" in last_line
