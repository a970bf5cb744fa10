import pytest

from tests.e2e.conftest import authority, launch, local, pages, provider, searxng  # noqa: F401
from tests.store.conftest import database, place, place_of, shared_valkey, state  # noqa: F401
from tests.store.server import ValkeyServer


@pytest.fixture
def server(tmp_path):
    """One that the test may kill."""
    with ValkeyServer(tmp_path) as server:
        yield server
