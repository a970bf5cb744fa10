"""Stand-ins and proxies, shared by all tests of a worker. Tests keep apart by unique scripts, queries and URLs."""

import contextlib
import json
from collections import defaultdict

import pytest

from tests.support import PATIENCE
from tests.support.certificates import Authority
from tests.support.mitm import Mitm
from tests.support.provider import Provider
from tests.support.sdk import KEY
from tests.support.web import Pages, Searxng
from tests.support.wire import DIALECTS

# Deadlines are long so that a busy machine cannot fail a test. The fault matrix tests short ones.
USUAL = {
    "extra_hosts": ["*-watched.example.test", "localhost"],
    "skip_hosts": ["api.groq.com"],
    "search": {"timeout": PATIENCE, "blocked_domains": ["blocked.example.test"]},
    "fetch": {"timeout": PATIENCE, "allow_hosts": ["127.0.0.1"], "max_bytes": 200_000},
    "intercept": {"native_hosts": ["api.deepseek.com"]},
}
GENEROUS = {
    "allow_clients": ["10.7.0.0/16"],
    "search": {"timeout": PATIENCE, "read_pages": 2},
    "fetch": {"timeout": PATIENCE, "allow_hosts": ["127.0.0.1"], "urls": "any"},
    "intercept": {"offer": True, "on_empty": "text", "max_rounds": 2, "declared": {"anthropic": ["WebSearch"]}},
}
FRUGAL = {
    "search": {"timeout": PATIENCE},
    "fetch": {"enabled": False, "allow_hosts": ["127.0.0.1"]},
    "intercept": {"on_empty": "pass", "max_rounds": 0, "declared": {"chat": []}},
}


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def stream(request):
    return request.param


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def provider(authority):
    """Plays every named host on port 443."""
    with Provider(authority.server(http2=True)) as server:
        yield server


@pytest.fixture(scope="session")
def local():
    """A provider on plain HTTP."""
    with Provider() as server:
        yield server


@pytest.fixture(scope="session")
def searxng():
    with Searxng() as server:
        yield server


@pytest.fixture(scope="session")
def pages():
    with Pages() as server:
        yield server


@pytest.fixture(scope="session")
def launch(tmp_path_factory, authority, provider, searxng):
    """Starts a proxy of the caller's own: `with launch(config) as proxy`."""

    def launch(config=USUAL, searxng_url=searxng.url, hosts=None, forked=True, **options):
        hosts = {"*:443": provider.port} | (hosts or {})
        folder = tmp_path_factory.mktemp("proxy")
        return Mitm(folder, searxng_url, config, hosts=hosts, trust=authority.path, forked=forked, **options)

    return launch


@pytest.fixture(scope="session")
def shared(launch):
    """Lends the worker's proxy for a configuration, and checks what it logged meanwhile."""
    running = {}

    def lend(config):
        name = json.dumps(config)
        if name not in running:
            running[name] = stack.enter_context(launch(config, forked=config is not USUAL))
            running[name].idle_clients = defaultdict(list)  # A new connection costs as much as a turn.
        start = len(running[name].log)
        yield running[name]
        log = running[name].log[start:]
        assert "Traceback" not in log and "Addon error" not in log and KEY not in log, log

    with contextlib.ExitStack() as stack:
        yield lend


@pytest.fixture
def proxy(shared):
    yield from shared(USUAL)


@pytest.fixture
def generous(shared):
    yield from shared(GENEROUS)


@pytest.fixture
def frugal(shared):
    yield from shared(FRUGAL)
