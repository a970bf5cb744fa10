"""Claude Code behind a real claude-code-router, which hides its User-Agent and drops its list of deferred tools."""

import json

import pytest

from tests.external.real_clients.internet import PROMPT, QUERY, answer, model, once
from tests.external.real_clients.test_headless import TAG
from tests.support.sdk import KEY
from tests.support.wire import Reply, search


@pytest.fixture
def through_router(account, serve):
    """`ccr code` has Claude Code reach the router directly, so only what the router sends comes through us."""

    def run(script, *flags, **variables):
        url = f"{script.url}/chat/completions"
        settings = {
            "Providers": [{"name": "mine", "api_base_url": url, "api_key": KEY, "models": ["glm-4.7"]}],
            "Router": {"default": "mine,glm-4.7"},
            "PROXY_URL": "http://127.0.0.1:8080",  # It takes its proxy from no variable.
        }
        account.write(".claude-code-router/config.json", json.dumps(settings))
        serve()
        variables["NODE_EXTRA_CA_CERTS"] = str(account.home / ".mitmproxy/mitmproxy-ca-cert.pem")
        variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
        done = account.plainly("ccr", "code", *flags, "-p", PROMPT, **variables)
        assert done.returncode == 0 and "searchWeb>" not in done.stdout, done.stdout + done.stderr
        assert not [each for each in script.requests if "claude" in each.headers.get("user-agent", "")]
        return done

    return run


@pytest.mark.parametrize("move", [TAG, Reply(search(QUERY, "WebSearch"))], ids=["tag", "call"])
def test_its_searches_work(move, internet, searxng, through_router):
    script = internet.script(model(move), repeat=True)
    assert answer(QUERY) in through_router(script, "--allowedTools", "WebSearch").stdout
    assert searxng.queries == [QUERY] and not script.refusals


@pytest.mark.parametrize(
    ("tool_search", "refusal"), [("true", "No such tool available"), ("false", "left its WebSearch tool out")]
)
def test_its_denial_holds(tool_search, refusal, internet, searxng, account, through_router):
    script = internet.script(once(TAG), repeat=True)
    account.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["WebSearch"]}}))
    through_router(script, ENABLE_TOOL_SEARCH=tool_search)
    assert searxng.queries == [] and refusal in script.read(-1)
