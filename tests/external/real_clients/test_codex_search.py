"""Real Codex with the two kinds of search that are no hosted tool."""

from tests.external.real_clients.clients import codex
from tests.external.real_clients.internet import QUERY, answer, model
from tests.external.real_clients.test_headless import ask
from tests.support.wire import Reply, Verbatim, search


def test_a_lite_model_searches_with_no_setting(internet, searxng, account):
    def move(request):
        assert request.headers["x-openai-internal-codex-responses-lite"] == "true"
        return Reply(search(QUERY)) if b'"web_search"' in request.body else Reply("I have no search.")

    command = codex(internet.script(model(move), repeat=True, checked=False).url).set_up(account).command
    assert answer(QUERY) in ask(account, [*command, "-m", "gpt-6.2-sol"]).stdout
    assert searxng.queries == [QUERY]


def test_standalone_search_is_answered(internet, searxng, account):
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "namespace": "web", "name": "run"}
    move = Reply(Verbatim(call | {"arguments": f'{{"search_query": [{{"q": "{QUERY}"}}]}}'}))
    command = codex(internet.script(model(move), repeat=True, checked=False).url).set_up(account).command
    switches = ("features.standalone_web_search=true", "model_providers.mine.supports_standalone_web_search=true")
    done = ask(account, [*command, *(word for switch in switches for word in ("-c", switch))])
    assert answer(QUERY) in done.stdout and searxng.queries == [QUERY]
    assert not [request for request in internet.requests if "/alpha/" in request.path]
