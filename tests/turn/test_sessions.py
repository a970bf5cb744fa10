"""Long sessions on every provider's profile: any reply after any other, each replayed in all later requests."""

import itertools
import json
import os
import random
from urllib.parse import quote

import pytest

from tests.support.agent import TURNS, Agent, read
from tests.support.profiles import CELLS, PROFILES
from tests.support.profiles.rules import SENSITIVE
from tests.support.provider import strings
from tests.support.sdk import tool
from tests.support.server import Request
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Reply, search, tag
from tests.turn.stage import FACT, Web, play, prepare
from websearch.search.model import Hit, SearchResult
from websearch.store.memory import MemoryStore
from websearch.turn.errors import ProviderError

SEEDS = int(os.getenv("SESSION_SEEDS", "1"))
HOSTED = {
    "anthropic": {"tools": [tool("anthropic", "read_file"), {"type": "web_search_20250305", "name": "web_search"}]},
    "chat": {"web_search_options": {}},
    "responses": {"tools": [tool("responses", "read_file"), {"type": "web_search"}]},
}
MOVES = (
    lambda query: Reply(search(query)),
    lambda query: Reply("Looking.", search(query)),
    lambda query: Reply(tag(query)),
    lambda query: Reply("Looking. ", tag(query)),
    lambda query: Reply(search(query), search(f"{query} too")),
    lambda query: Reply(tag(query), search(f"{query} too")),
    lambda query: Reply(search(query), read()),
    lambda query: Reply("Both.", read(), search(query), read()),
    lambda query: Reply(tag(query), read()),
    lambda query: Reply(read()),
)


def agent_on(name, dialect, replies, web, through_sdk=False):
    profile, store = PROFILES[name], MemoryStore()
    service = profile.script("", "", replies, True, False)

    def answer(body):
        response = service(Request("POST", PATHS[dialect], {}, json.dumps(body).encode(), "1.1"))
        if response.status != 200:
            raise ProviderError("Refused.", response.status, body=json.loads(response.body))
        return b"".join(step for step in response.body if isinstance(step, bytes))

    def send(body):
        first, sent = b"network_error", prepare(dialect, body, store=store)[1]
        while b"network_error" in first:
            try:
                first = answer(sent)
            except ProviderError as error:
                assert error.status in profile.mishaps, (service.refusals, sent)
        played = play(dialect, first, [answer], body, web=web, store=store)
        assert b'"error":{' not in played.raw, (service.refusals, played.raw[-400:])
        return played.accumulated() if through_sdk else played.whole

    return Agent(dialect, profile.model, send), service


class WebByQuery(Web):
    """Each query has a link and a fact of its own."""

    async def search(self, query):
        self.queries.append(query.text)
        return SearchResult((Hit("Notes", link_for(query.text), fact(query.text)),), provider="stand-in")


def link_for(query):
    return f"https://docs.example.test/{quote(query)}"


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize(("name", "dialect"), CELLS)
def test_a_turn_and_its_replay(name, dialect, turn):
    count, replies = TURNS[turn]
    queries, web = [unique() for _ in range(count)], WebByQuery()
    agent, service = agent_on(name, dialect, [*replies(*queries), Reply("Fine.")], web, through_sdk=True)
    agent.say("Look it up.")
    assert "Done." in agent.text and "searchWeb" not in agent.text
    agent.say("Go on.")
    assert "Fine." in agent.text and not service.refusals
    assert sorted(web.queries) == sorted(queries)
    for query in queries:
        assert any(fact(query) in text for request in service.answered for text in strings(request.json))
        assert link_for(query) in service.read(-1) and link_for(query) not in service.said(-1)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(("name", "dialect"), CELLS)
def test_a_session(name, dialect, seed):
    draw, numbers, web = random.Random(f"{name}{dialect}{seed}"), itertools.count(), Web()
    moves = draw.sample(MOVES, len(MOVES))
    turns = [[move(f"query {next(numbers)}") for move in moves[start::4]] for start in range(4)]
    agent, service = agent_on(name, dialect, [reply for turn in turns for reply in (*turn, Reply("Done."))], web)
    fields = HOSTED[dialect] if draw.random() < 0.4 else {}
    for _ in turns:
        agent.say("Look it up.", "Be brief." * ("claude" in name and draw.random() < 0.7), **fields)
    assert not service.refusals and agent.text.count("Done.") == len(turns)
    assert len(web.queries) == len(set(web.queries)) == 11
    assert FACT not in service.said(-1) and all(query in service.read(-1) for query in web.queries)


@pytest.mark.parametrize("turn", ["a leaked call", "parallel", "three rounds"])
@pytest.mark.parametrize("hosted", [False, True], ids=["undeclared", "hosted"])
@pytest.mark.parametrize(("name", "dialect"), [cell for cell in CELLS if cell[0] in ("deepseek", "kimi")])
def test_a_session_outlives_results_that_are_moderated(name, dialect, hosted, turn):
    count, replies = TURNS[turn]
    replies = [*replies(*"abc"[:count]), Reply("Fine.")]
    agent, service = agent_on(name, dialect, replies, Web(f"{FACT} {SENSITIVE}"))
    for words in ("Look it up.", "Go on."):
        agent.say(words, **HOSTED[dialect] if hosted else {})
    assert "did not accept" in agent.text and "Fine." in agent.text
    assert "content filter" in json.dumps(service.answered[1].json)
    assert set(service.refusals) == {"input_passes_moderation"}
