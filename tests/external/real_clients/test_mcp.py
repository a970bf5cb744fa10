"""`websearch mcp`, added to each CLI with the manual's one line, and with no proxy at all."""

import json
import shlex
import time

import pytest

from tests.external.real_clients.clients import claude, codex, opencode, opencode2
from tests.external.real_clients.internet import PAPER, QUERY, answer, model
from tests.support.account import WEBSEARCH
from tests.support.wire import Call, Reply, Verbatim, fetch, search

OPENCODE_2_SEARCH = f'return await tools.websearch.web_search({{query: "{QUERY}"}})'  # It calls MCP tools from code.
CODEX_SEARCH = Verbatim(
    {"type": "function_call", "id": "fc_1", "call_id": "call_1", "namespace": "mcp__websearch", "name": "web_search"}
    | {"arguments": json.dumps({"query": QUERY})}
)


@pytest.fixture
def add_server(authority, searxng, account):
    """The settings are in a file, since Codex passes a server almost none of its variables."""
    providers = {"providers": {"searxng": {"url": searxng.url}}}
    settings = {"websearch": providers, "fetch": {"allow_hosts": ["docs.example.test"]}}
    account.write(".config/websearch/config.yaml", json.dumps(settings))
    program = account.script("bin/websearch", f'exec {shlex.join(WEBSEARCH)} "$@"')
    account.variables |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(authority.path))

    def add(line):
        account.variables["PATH"] = f"{program.parent}:{account.variables['PATH']}"
        done = account.plainly(*line.split())
        assert done.returncode == 0, done.stdout + done.stderr

    return add


def test_claude_code_reads_a_pdf(internet, account, add_server):
    script = internet.script(model(Reply(fetch(PAPER, "mcp__websearch__web_fetch"))), repeat=True)
    claude(script.url).set_up(account)
    add_server("claude mcp add --scope user websearch -- websearch mcp")
    done = account.plainly("claude", "--model", "glm-4.7", "--allowedTools", "mcp__websearch", "-p", f"Read {PAPER}")
    assert answer(PAPER) in done.stdout and "%PDF" not in script.read(-1) and not script.refusals


@pytest.mark.parametrize(
    ("client", "line", "call"),
    [
        (codex, "codex mcp add websearch -- websearch mcp", CODEX_SEARCH),
        (opencode, "opencode mcp add websearch -- websearch mcp", search(QUERY, "websearch_web_search")),
        (opencode2, "opencode mcp add websearch -- websearch mcp", Call("execute", {"code": OPENCODE_2_SEARCH})),
    ],
    ids=["codex", "opencode", "opencode2"],
)
def test_a_search_is_answered(client, line, call, internet, searxng, account, add_server):
    def move(request):
        # opencode 2 starts its turn before its servers have connected, and Codex waits only a second for them.
        if b"Unknown tool" in request.body or b"unsupported call" in request.body:
            time.sleep(2)
        return Reply(call)

    script = internet.script(model(move), repeat=True, checked=False)
    command = client(script.url).set_up(account).command
    add_server(line)
    done = account.plainly(*command, "Look it up.")
    assert answer(QUERY) in done.stdout and searxng.queries == [QUERY], script.read(-1)


def test_codex_waits_for_a_server_that_is_required(internet, account, add_server):
    script = internet.script(model(Reply(CODEX_SEARCH)), repeat=True, checked=False)
    command = codex(script.url).set_up(account).command
    add_server("codex mcp add websearch -- websearch mcp")
    account.script("bin/websearch", f'sleep 2; exec {shlex.join(WEBSEARCH)} "$@"')
    settings, heading = account.home / ".codex/config.toml", "[mcp_servers.websearch]"
    settings.write_text(settings.read_text().replace(heading, f"{heading}\nrequired = true"))
    done = account.plainly(*command, "Look it up.")
    assert answer(QUERY) in done.stdout and "unsupported call" not in script.read(-1)
