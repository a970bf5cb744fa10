import pytest

from tests.support.account import Account
from tests.support.web import Searxng


@pytest.fixture(scope="module")
def searxng():
    with Searxng() as server:
        yield server


@pytest.fixture(scope="module")
def user(tmp_path_factory, searxng):
    return Account(tmp_path_factory.mktemp("home"), searxng.url).with_ca()
