import os

import pytest

from tests.store.place import Place
from tests.store.server import VARIABLE, ValkeyServer
from tests.support import PATIENCE
from websearch.store import tiered

DATABASES = ["sqlite", *["valkey"] * (VARIABLE in os.environ)]


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    # So that a busy machine cannot turn a hit into a miss.
    monkeypatch.setattr(tiered, "_CACHE_SECONDS", PATIENCE)
    monkeypatch.setattr(tiered, "_TEXT_SECONDS", PATIENCE)
    monkeypatch.setattr(tiered, "PATIENCE_SECONDS", PATIENCE)
    return tmp_path


@pytest.fixture(scope="session")
def shared_valkey(tmp_path_factory):
    with ValkeyServer(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture
def place_of(request, state):
    places = []

    def place_of(kind):
        if kind == "valkey":
            server = request.getfixturevalue("shared_valkey")
            server.client.flushall()
            places.append(Place(server.url, server=server))
        else:
            places.append(Place("memory" if kind == "memory" else None, state))
        return places[-1]

    yield place_of
    for place in places:
        place.close()


@pytest.fixture(params=["memory", *DATABASES])
def place(request, place_of):
    return place_of(request.param)


@pytest.fixture(params=DATABASES)
def database(request, place_of):
    """A place that outlasts a process."""
    return place_of(request.param)
