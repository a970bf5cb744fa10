"""Claude Code behind a real claude-code-router, which hides its User-Agent and drops its list of deferred tools."""

import json

import pytest

from tests.external.real_clients.internet import QUERY, answer, model, once
from tests.external.real_clients.test_headless import TAG, ask
from tests.support.sdk import KEY
from tests.support.wire import Reply, search

PORT = 3456
HEADLESS = ["--allowedTools", "WebSearch", "-p"]


def set_up_router(script, account):
    """`ccr code` has Claude Code reach the router directly, so only what the router sends comes through us."""
    provider = {"name": "mine", "api_base_url": f"{script.url}/chat/completions", "api_key": KEY, "models": ["glm-4.7"]}
    settings = {"PORT": PORT, "Providers": [provider], "Router": {"default": "mine,glm-4.7"}}
    # It takes its proxy from its own settings, which may name a variable.
    account.write(".claude-code-router/config.json", json.dumps(settings | {"PROXY_URL": "$HTTPS_PROXY"}))
    account.variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"


@pytest.mark.parametrize("move", [TAG, Reply(search(QUERY, "WebSearch"))], ids=["tag", "call"])
def test_its_searches_work(move, internet, searxng, account):
    script = internet.script(model(move), repeat=True)
    set_up_router(script, account)
    done = ask(account, ["ccr", "code", *HEADLESS])
    assert answer(QUERY) in done.stdout and searxng.queries == [QUERY] and not script.refusals
    assert not [each for each in script.requests if "claude" in each.headers.get("user-agent", "")]


@pytest.mark.parametrize("tool_search", ["true", "false"], ids=["deferred", "declared"])
def test_its_denial_holds(tool_search, internet, searxng, account):
    script = internet.script(once(TAG), repeat=True)
    set_up_router(script, account)
    account.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["WebSearch"]}}))
    done = ask(account, ["ccr", "code", "-p"], ENABLE_TOOL_SEARCH=tool_search)
    assert searxng.queries == [] and "1 web call " in done.stderr
