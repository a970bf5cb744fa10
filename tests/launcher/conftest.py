import pytest
from mitmproxy.certs import CertStore

from tests.support.account import Account
from tests.support.web import Searxng


@pytest.fixture(scope="module")
def searxng():
    with Searxng() as server:
        yield server


@pytest.fixture(scope="module")
def user(tmp_path_factory, searxng):
    """An account that has its CA already, which saves a start of mitmproxy."""
    account = Account(tmp_path_factory.mktemp("home"), searxng.url)
    CertStore.create_store(account.home / ".mitmproxy", "mitmproxy", 2048)
    return account
