import ssl

import pytest

from tests.external import isolation
from tests.external.real_clients.internet import HOSTS, Internet
from tests.support.account import Account, finish
from tests.support.certificates import Authority
from tests.support.web import Searxng


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """In this namespace, the providers' names lead to loopback and the stand-ins' root is the system's."""
    isolation.enter()
    folder = tmp_path_factory.mktemp("system")
    authority = Authority(folder)
    (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(HOSTS)}\n")
    isolation.cover("/etc/hosts", folder / "hosts")
    isolation.cover(ssl.get_default_verify_paths().openssl_cafile, authority.path)
    return authority


@pytest.fixture
def internet(authority):
    with Internet(authority.server(http2=True), port=443) as internet:
        yield internet


@pytest.fixture
def searxng(authority):
    with Searxng() as searxng:
        yield searxng


@pytest.fixture
def account(tmp_path, searxng):
    account = Account(tmp_path, searxng.url)
    yield account
    isolation.end_leftovers()
    print(account.log)  # Shown when the test fails.
    assert "Traceback" not in account.log


@pytest.fixture
def serve(account):
    def start():
        servers.append(server := account.start("serve"))
        assert any("websearch: listening on" in line for line in server.stdout)

    servers = []
    yield start
    for server in servers:
        server.terminate()
        assert finish(server).returncode == 0


@pytest.fixture
def may_fetch(account):
    config = account.write("config.yaml", "fetch: {allow_hosts: [docs.example.test]}")
    account.program = (*account.program, "--config", config)
