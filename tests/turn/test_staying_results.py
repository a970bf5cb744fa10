"""What the model has read goes back up whole with every later request, and is cut, oldest first, if it must be."""

import json
import re

import pytest

from tests.support import strict
from tests.support.agent import Agent, read
from tests.support.profiles import PROFILES
from tests.support.provider import history, strings
from tests.support.sdk import tool
from tests.support.server import Request
from tests.support.wire import DIALECTS, PATHS, Call, Reasoning, Reply, search, tag
from tests.turn.stage import ANSWER, Web, play, prepare, request_body, stream
from tests.turn.test_retries import OVERFLOWS, refusal
from tests.turn.test_sessions import HOSTED
from websearch.common.redaction import Credentials
from websearch.config import loader
from websearch.conversation.saved import EXPIRED, OUT_OF_REACH
from websearch.fetch.model import FetchResult
from websearch.search.model import Hit, HitPassage, SearchResult
from websearch.store import FoundTexts
from websearch.store.memory import MemoryStore
from websearch.turn.steps import ResultsCut

dialects = pytest.mark.parametrize("dialect", DIALECTS)
hosted_or_not = pytest.mark.parametrize("hosted", [False, True], ids=["undeclared", "hosted"])
URL = "https://example.test/notes"


class LongWeb(Web):
    """Every result is longer than a block can be, and the same page reads differently for each prompt."""

    async def search(self, query):
        self.queries.append(query.text)
        lesser = HitPassage(f"{'Words go on. ' * 400}LESSER-{query.text}.", rank=1)
        passages = (lesser, HitPassage(f"BEST-{query.text}.", position=2))
        return SearchResult((Hit("Notes", URL, "A snippet.", passages=passages),), provider="stand-in")

    async def fetch(self, url, prompt="", offset=0, **filters):
        return FetchResult(url, "Notes", f"{'Words go on. ' * 400}PAGE-{prompt}.")


class Session:
    """An agent, a proxy's store, and a provider that gives `replies` in order to the requests that it accepts."""

    def __init__(self, dialect, replies, hosted=False, model="test-model"):
        self.dialect, self.store, self.origin, self.config = dialect, MemoryStore(), {}, None
        self.accepted, self.refused, self.steps = [], [], []
        self.refuses = lambda body: None  # Gives the provider's bytes or error, for a request that it refuses.
        self.as_sent_back = lambda body: body
        self._replies, self._fields = iter(replies), HOSTED[dialect] if hosted else {}
        self.agent = Agent(dialect, model, self._send)

    def say(self, words=f"Look at {URL}"):
        self.agent.say(words, **self._fields)

    def answer(self, body):
        strict.check(self.dialect, body)
        objection = self.refuses(body)
        if objection is None:
            self.accepted.append(body)
            return b"".join(next(self._replies).stream(self.dialect))
        self.refused.append(body)
        if isinstance(objection, Exception):
            raise objection
        return objection

    def _send(self, body):
        body, options = self.as_sent_back(body), {"config": self.config, "store": self.store, **self.origin}
        first = self.answer(prepare(self.dialect, body, **options)[1])
        played = play(self.dialect, first, [self.answer], body, web=LongWeb(), **options)
        played.accumulated()
        self.steps += played.steps
        return played.whole


def envelopes(body):
    return re.findall(r"<web_results .*?</web_results>", "\n".join(strings(history(body))), re.DOTALL)


def forms(body):
    return ["all" if "LESSER-" in each else "best" if "BEST-" in each else "links" for each in envelopes(body)]


def fetch_for(prompt):
    return Call("web_fetch", {"url": URL, "prompt": prompt})


def as_codex_sends_it_back(body):
    """Codex keeps neither a hosted call's id nor its sources."""

    def bare(item):
        action = {key: value for key, value in item["action"].items() if key != "sources"}
        return {"type": item["type"], "status": item["status"], "action": action}

    return body | {"input": [bare(item) if item.get("type") == "web_search_call" else item for item in body["input"]]}


@dialects
@hosted_or_not
def test_results_go_back_up_whole_and_unchanged(dialect, hosted):
    replies = [search("a")], [tag("b")], [fetch_for("c")], [read()], [fetch_for("d"), read()], ["Done."], ["Fine."]
    session = Session(dialect, [Reply(*parts) for parts in replies], hosted)
    if dialect == "responses":
        session.as_sent_back = as_codex_sends_it_back
    session.say()
    session.say("Go on.")
    last = envelopes(session.accepted[-1])
    assert [re.search(r"(?:LESSER|PAGE)-(\w)", each)[1] for each in last] == list("abcd")
    assert [envelopes(body) for body in session.accepted] == [last[:count] for count in (0, 1, 2, 3, 3, 4, 4)]
    earlier, later = map(history, session.accepted[-2:])
    assert later[: len(earlier)] == earlier  # Or the prompt cache would miss.
    assert "LESSER-" not in session.agent.text


@dialects
@hosted_or_not
def test_without_the_store_or_under_another_key_the_links_remain(dialect, hosted):
    session = Session(dialect, [Reply(search("a")), *(Reply("Done.") for _ in range(3))], hosted)
    session.say()
    session.origin = {"credentials": Credentials([(b"authorization", b"Bearer sk-another-key-0123456789")])}
    session.say()
    session.origin, session.store = {}, MemoryStore()
    session.say()
    for body in session.accepted[2:]:
        (results,) = envelopes(body)
        assert URL in results and "LESSER-" not in results and OUT_OF_REACH not in results


class FailingStore(MemoryStore):
    is_down = False

    async def get_texts(self, shelf, keys, fresh=False):
        if not self.is_down:
            return await super().get_texts(shelf, keys, fresh)
        found = FoundTexts()
        found.failure = "Valkey did not answer."
        return found


@dialects
@hosted_or_not
def test_a_store_that_fails_for_a_moment_has_not_forgotten(dialect, hosted, caplog):
    session = Session(dialect, [Reply(search("a")), *(Reply("Done.") for _ in range(3))], hosted)
    session.store = FailingStore()
    for session.store.is_down in (False, True, False):
        session.say()
    read_first, meanwhile, afterwards = map(envelopes, session.accepted[1:])
    assert OUT_OF_REACH in meanwhile[0] and EXPIRED not in meanwhile[0] and URL in meanwhile[0]
    assert afterwards == read_first and "Valkey did not answer." in caplog.text


def searched(dialect, queries, *later, **options):
    """Return a session that has had one turn for each query."""
    replies = [reply for query in queries for reply in (Reply(search(query)), Reply("Done."))]
    session = Session(dialect, [*replies, *later], **options)
    for _ in queries:
        session.say()
    return session


def room_for(characters, overflow):
    return lambda body: overflow if sum(map(len, envelopes(body))) > characters else None


@dialects
@pytest.mark.parametrize("how", ["an error event", "a JSON body", "an empty reply"])
def test_the_oldest_results_are_cut_when_the_clients_own_request_overflows(dialect, how):
    session = searched(dialect, "abc", Reply(ANSWER), Reply("Fine."))
    session.refuses = room_for(12_000, OVERFLOWS[how](dialect))
    session.say()
    assert forms(session.accepted[-1]) == ["best", "all", "all"] and ANSWER in session.agent.text
    assert [step.count for step in session.steps if isinstance(step, ResultsCut)] == [1]
    session.say()
    assert envelopes(session.accepted[-1]) == envelopes(session.accepted[-2])
    assert len(session.refused) == (4 if how == "an empty reply" else 1)  # Silence is no ground for a lasting cut.


def test_one_empty_reply_costs_no_result():
    session, silences = searched("chat", "ab", Reply(ANSWER)), [stream("chat")]
    session.refuses = lambda _: silences.pop() if silences else None
    session.say()
    assert session.accepted[-1] == session.refused[0] and ANSWER in session.agent.text


@dialects
@hosted_or_not
def test_earlier_turns_results_make_room_for_a_follow_up(dialect, hosted):
    session = searched(dialect, "abc", Reply(search("d")), Reply(ANSWER), Reply("Fine."), hosted=hosted)
    session.refuses = room_for(17_000, OVERFLOWS["a 400"](dialect))
    session.say()
    session.say()
    assert forms(session.accepted[-2]) == forms(session.accepted[-1]) == ["best", "all", "all", "all"]
    assert len(session.refused) == 1


def test_the_newest_result_is_cut_last_and_a_cut_holds_for_its_model_only():
    session = searched("chat", "abc", Reply("Done."))
    session.refuses = room_for(1_000, OVERFLOWS["an error event"]("chat"))
    session.say()
    assert forms(session.refused[-1]) == ["links", "links", "all"]
    assert forms(session.accepted[-1]) == ["links", "links", "best"]
    assert URL in envelopes(session.accepted[-1])[0] and "were cut" in envelopes(session.accepted[-1])[0]
    larger = request_body("chat", session.agent.history, model="a-larger-model")
    assert forms(prepare("chat", larger, store=session.store)[1]) == ["all"] * 3


def test_this_turns_results_stay_as_the_model_read_them():
    session = Session("chat", [Reply(search("a")), Reply("Done."), Reply("Fine.")])
    session.refuses = room_for(4_000, OVERFLOWS["a 400"]("chat"))
    session.say()
    session.say()
    assert forms(session.accepted[1]) == ["best"] and envelopes(session.accepted[2]) == envelopes(session.accepted[1])
    assert len(session.refused) == 1


@dialects
def test_if_no_cut_helps_the_client_gets_the_providers_error_and_nothing_is_lost(dialect):
    session, error = searched(dialect, "ab"), OVERFLOWS["an error event"](dialect)
    body = request_body(dialect, [*session.agent.history, {"role": "user", "content": "Go on."}])
    assert play(dialect, error, [error], body, store=session.store).raw == error
    assert forms(prepare(dialect, body, store=session.store)[1]) == ["all", "all"]


def test_a_result_beside_the_clients_call_is_withheld_if_a_filter_refuses_it():
    session = searched("chat", "a", Reply(search("b"), read()), Reply("Done."), Reply("Fine."))
    filtered = b'data: {"error": {"message": "Content Exists Risk"}}\n\n'
    session.refuses = lambda body: filtered if "BEST-b" in json.dumps(body) else None
    session.say()
    session.say()
    assert forms(session.accepted[-1]) == ["all", "links"] and len(session.refused) == 1


@dialects
@pytest.mark.parametrize("change", ["cut", "forgotten", "out of reach"])
def test_a_model_that_binds_its_reasoning_goes_on_when_earlier_results_change(dialect, change):
    replies = [Reply(search("a")), Reply(read()), Reply(search("b")), *(Reply("Done.") for _ in range(3))]
    service = PROFILES["claude-newest"].script("", "", replies, True, False)
    session = Session(dialect, [], model=PROFILES["claude-newest"].model)
    session.store = FailingStore()

    def answer(body):
        objection = session.refuses(body)
        response = objection or service(Request("POST", PATHS[dialect], {}, json.dumps(body).encode(), "1.1"))
        assert not service.refusals
        return objection or b"".join(step for step in response.body if isinstance(step, bytes))

    session.answer = answer
    session.say()
    if change == "cut":
        session.refuses = room_for(8_000, OVERFLOWS["an error event"](dialect))
    elif change == "forgotten":
        session.store = FailingStore()
    session.store.is_down = change == "out of reach"
    session.say()
    session.store.is_down = False
    session.say()
    assert session.agent.text.count("Done.") == 3


@dialects
def test_a_passage_that_the_model_can_still_see_is_not_sent_again(dialect):
    session = searched(dialect, "aa")
    assert "\n".join(envelopes(session.accepted[-1])).count("LESSER-a") == 1
    session = searched(dialect, "a", Reply(search("a")), Reply("Done."))
    session.store = MemoryStore()
    session.say()
    assert "LESSER-a" in envelopes(session.accepted[-1])[-1]


ONE_ROUND = loader.from_source(b"intercept: {max_rounds: 1}", "test")
TWO_ROUNDS = loader.from_source(b"intercept: {max_rounds: 2}", "test")


def choice_of(body):
    choice = body.get("tool_choice") or "auto"
    return choice if isinstance(choice, str) else choice["type"].replace("any", "required")


def with_hosted(dialect, *tools, **fields):
    hosted = [each for each in HOSTED[dialect].get("tools", []) if each != tool(dialect, "read_file")]
    options = {"web_search_options": {}} if dialect == "chat" else {}
    return request_body(dialect, tools=[*tools, *hosted], **options, **fields)


@dialects
def test_the_last_round_has_the_clients_tools_but_no_web_tool(dialect):
    later = [stream(dialect, search("b")), stream(dialect, ANSWER)]
    played = play(dialect, stream(dialect, search("a")), later, with_hosted(dialect, "read_file"), TWO_ROUNDS)
    assert "web_search" in strict.tool_names(played.follow_ups[0])
    assert (strict.tool_names(played.follow_ups[1]), choice_of(played.follow_ups[1])) == (["read_file"], "auto")


def test_the_last_round_of_a_lite_turn_has_no_web_tool():
    group = {"type": "namespace", "name": "functions", "tools": [tool("responses", "read_file")]}
    items = [{"type": "additional_tools", "tools": [group]}, {"role": "user", "content": "Look."}]
    body = request_body("responses", items, tools=[])
    played = play("responses", stream("responses", search("a")), body=body, config=ONE_ROUND, wanted=["search"])
    assert strict.tool_names(played.follow_ups[0]) == ["read_file"]


@dialects
def test_with_no_other_tool_the_last_round_forbids_calls_if_the_provider_lets_it(dialect):
    later = [refusal(400, "tool_choice must be auto."), stream(dialect, ANSWER)]
    played = play(dialect, stream(dialect, search("a")), later, with_hosted(dialect), ONE_ROUND)
    assert list(map(choice_of, played.follow_ups)) == ["none", "auto"] and played.shown.endswith(ANSWER)
    assert envelopes(played.follow_ups[0]) == envelopes(played.follow_ups[1])


@dialects
def test_a_model_that_searches_past_the_limit_is_refused_and_then_answers(dialect):
    later = [stream(dialect, Reasoning("More."), tag("b")), stream(dialect, ANSWER)]
    played = play(dialect, stream(dialect, search("a")), later, config=ONE_ROUND)
    assert played.web.queries == ["a"] and played.shown.endswith(ANSWER) and "limit" not in played.shown
    assert choice_of(played.follow_ups[1]) == "none" and "limit of 1" in envelopes(played.follow_ups[1])[1]


@dialects
def test_required_stays_in_force_if_the_client_has_a_tool_of_its_own(dialect):
    required = {"type": "any"} if dialect == "anthropic" else "required"
    later = [stream(dialect, search("b")), stream(dialect, tag("c")), stream(dialect, read())]
    body = with_hosted(dialect, "read_file", tool_choice=required)
    played = play(dialect, stream(dialect, search("a")), later, body, TWO_ROUNDS)
    assert list(map(choice_of, played.follow_ups)) == ["required"] * 3
    only_search = play(dialect, stream(dialect, search("a")), body=with_hosted(dialect, tool_choice=required))
    assert choice_of(only_search.follow_ups[0]) == "auto"


def test_a_choice_of_allowed_tools_follows_the_same_rules():
    def follow_up(*allowed, config=None):
        choice = {"type": "allowed_tools", "mode": "required", "tools": [{"type": "web_search"}, *allowed]}
        body = with_hosted("responses", "read_file", tool_choice=choice)
        return play("responses", stream("responses", search("a")), body=body, config=config).follow_ups[0]

    own = {"type": "function", "name": "read_file"}
    assert follow_up()["tool_choice"]["mode"] == "auto"
    assert follow_up(own, config=ONE_ROUND)["tool_choice"] == {
        "type": "allowed_tools",
        "mode": "required",
        "tools": [own],
    }
