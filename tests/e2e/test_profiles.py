"""A turn on every provider's profile, and then the client's next request.

The kinds of turn take turns here. `tests/turn/test_sessions.py` plays each of them on each profile, in process.
"""

import itertools

import pytest

from tests.support.agent import TURNS, Agent
from tests.support.profiles import CELLS, PROFILES
from tests.support.provider import strings
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Reply
from tests.turn.stage import Played


@pytest.fixture(scope="module")
def connections():
    clients = {}
    yield lambda proxy: clients.get(proxy) or clients.setdefault(proxy, proxy.client())
    for client in clients.values():
        client.close()


@pytest.mark.parametrize(("cell", "turn"), list(zip(CELLS, itertools.cycle(TURNS))), ids=str)
def test_a_turn_and_its_replay(proxy, connections, local, searxng, cell, turn):
    name, dialect = cell
    count, replies = TURNS[turn]
    queries, profile = [unique() for _ in range(count)], PROFILES[name]
    script = local.script(*replies(*queries), Reply("Fine."), profile=profile)

    def send(body):
        for _ in profile.mishaps:  # A client tries again by itself when its own request is turned away.
            response = connections(proxy).post(script.url + PATHS[dialect], json=body)
            assert not script.refusals
            if response.status_code == 200 and "network_error" not in response.text:
                return Played(dialect, response.content, None, []).accumulated()
        raise AssertionError(response.text)

    agent = Agent(dialect, profile.model, send)
    agent.say("Look it up.")
    assert "Done." in agent.text and "searchWeb" not in agent.text
    agent.say("Go on.")
    assert "Fine." in agent.text
    for query in queries:
        assert searxng.asked(query) == [query]
        assert any(fact(query) in text for request in script.answered for text in strings(request.json))
        assert searxng.link(query) in script.read(-1) and searxng.link(query) not in script.said(-1)
