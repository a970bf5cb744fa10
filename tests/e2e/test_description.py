"""A running proxy says what it does, to the clients that it admits."""

import json

import httpx
import pytest

from tests.support.account import Account
from tests.support.server import eventually
from tests.support.wire import Reply
from websearch import __version__
from websearch.launcher.asking import ask_proxy

SECRET = "made-up-0123456789"


def test_it_names_its_settings_and_holds_no_key(launch):
    brave = {"url": f"https://search.example.test/?key={SECRET}", "headers": {"X-Subscription-Token": SECRET}}
    settings = {
        "hosts": ["api.z.ai"],
        "intercept": {"offer": True},
        "websearch": {"providers": {"brave": brave | {"type": "brave"}}},
    }
    with launch(settings) as proxy:
        described = ask_proxy(proxy.url)
        assert (described.version, described.settings_file) == (__version__, str(proxy.config))
        assert (described.watched_hosts, described.offered_tools) == (["api.z.ai"], ["search"])
        assert described.search_providers == ["brave", "searxng"] and SECRET not in repr(described)
        proxy.configure("serch: {}")
        eventually(lambda: "serch" in ask_proxy(proxy.url).refused_edit)
        proxy.configure({})
        eventually(lambda: not ask_proxy(proxy.url).refused_edit)


def test_it_tells_nobody_that_it_does_not_admit(launch):
    with launch(arguments=["--proxyauth", "ann:secret"]) as proxy:
        assert ask_proxy(proxy.url) is None
        url = proxy.url.replace("//", "//ann:secret@")
        assert ask_proxy(url)
        with (
            httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2")) as client,
            pytest.raises(httpx.TransportError),
        ):
            client.get(proxy.url, headers={"host": "websearch.invalid"}, auth=("ann", "secret"))


def test_env_switches_on_no_search_whose_host_the_proxy_does_not_watch(launch, proxy, searxng, tmp_path):
    account = Account(tmp_path, searxng.url)
    arguments = ("env", "opencode", "--json", "--ca", proxy.ca, "--proxy")
    assert "OPENCODE_ENABLE_EXA" in json.loads(account.run(*arguments, proxy.url).stdout)
    with launch({"hosts": ["api.z.ai"]}) as narrow:
        done = account.run(*arguments, narrow.url)
    assert "OPENCODE_ENABLE_EXA" not in json.loads(done.stdout) and "does not watch mcp.exa.ai" in done.stderr


def test_an_apps_own_messages_are_no_turn(launch, local):
    with launch() as proxy:
        script = local.script(Reply("Sent."), checked=False, repeat=True)
        for body in (
            {"text": "hi"},
            {"text": "hi " * 10_000},
            {"messages": [{"role": "user", "content": "hi " * 10_000}]},
        ):
            proxy.post(f"{script.url}/v1/messages", json=body)
    assert (len(script.requests), proxy.status["turns"]) == (3, 1)
