"""A follow-up ends in an answer, or else in the provider's own words."""

import json
import time
from email.utils import formatdate

import pytest

from tests.support import wire
from tests.support.provider import history, strings
from tests.support.test_strict import conversation
from tests.support.wire import Call, Reasoning, Reply, Text, frame, search
from tests.turn.stage import ANSWER, FACT, REAL_WAITS, Web, bytewise, play, request_body, stream
from websearch.search.model import Hit, HitPassage, SearchResult
from websearch.turn import retries
from websearch.turn.errors import ProviderError, UnreachableError
from websearch.turn.steps import Tokens

dialects = pytest.mark.parametrize("dialect", wire.DIALECTS)
PASSAGE = "A passage from the page."
LESSER = "This one matches less well. " * 60
FINAL = {"invalid_request_error", "invalid_prompt", "context_length_exceeded", "insufficient_quota", "billing_error"}
FINAL |= {"authentication_error", "permission_error", "not_found_error"}


class ReadWeb(Web):
    """Its hits have a snippet and two passages, of which the second is the better."""

    async def search(self, query):
        self.queries.append(query.text)
        passages = (HitPassage(f"{query.text}: {LESSER}", rank=1), HitPassage(PASSAGE, position=2))
        return SearchResult((Hit("Notes", "https://example.test/notes", FACT, passages=passages),), provider="stand-in")


def refusal(status, message, code="error", **headers):
    body = {"error": {"message": message, "code": code}}
    return ProviderError(f"HTTP {status}: {message}", status, body=body, headers=headers)


def error_event(dialect, message, kind="api_error"):
    """The reply's opening event, and then an error as the dialect has it."""
    opening, fields = Reply().stream(dialect)[0], {"type": kind, "code": kind, "message": message}
    failed = {"type": "response.failed", "response": {"status": "failed", "error": fields}}
    event = {"anthropic": {"type": "error", "error": fields}, "chat": {"error": fields}, "responses": failed}[dialect]
    return opening + frame(event)


def after_a_search(dialect, *later, **options):
    played = play(dialect, stream(dialect, "Looking.", search("q")), later, web=ReadWeb(), **options)
    assert played.web.queries == ["q"]
    return played


def given(played):
    """How much of the results each follow-up held."""
    texts = ("\n".join(strings(history(follow_up))) for follow_up in played.follow_ups)
    marks = {"all": LESSER.strip(), "best": PASSAGE, "snippets": FACT, "nothing": ""}
    return [next(detail for detail, mark in marks.items() if mark in text) for text in texts]


def error_of(played):
    wire_error = (last := played.events[-1]).get("response", last)["error"]
    return wire_error["message"], wire_error.get("type") or wire_error["code"]


@dialects
def test_a_busy_provider_gets_the_same_request_until_it_answers(dialect):
    setbacks = (
        refusal(429, "High concurrency usage of this API.", "1302"),
        refusal(529, "The service may be temporarily overloaded.", "1305"),
        ProviderError("HTTP 503: <html>No upstream</html>", 503),
        UnreachableError("connection reset"),
        error_event(dialect, "Overloaded", "overloaded_error"),
        refusal(429, "Rate limit reached: too many tokens per minute. Please try again in 2s."),
        refusal(400, "Throttling error: Too many tokens, please wait before trying again."),
    )
    played = after_a_search(dialect, *setbacks, stream(dialect, ANSWER))
    assert played.follow_ups == played.follow_ups[:1] * (len(setbacks) + 1)
    assert played.accumulated() and played.shown.endswith(ANSWER)
    assert [played.shown.count(text) for text in ("Looking.", "Web search", ANSWER)] == [1, 1, 1]


@dialects
@pytest.mark.parametrize("begun", ["It is", Reasoning("It is"), Call("read_file", {"path": "It is"})])
def test_a_reply_that_has_begun_is_not_asked_for_again(dialect, begun):
    cut = b"".join(Reply(begun).stream(dialect)[: {"anthropic": -3, "chat": -3, "responses": -1}[dialect]])
    played = after_a_search(dialect, cut + error_event(dialect, "Overloaded").split(b"\n\n", 1)[1])
    assert len(played.follow_ups) == 1 and "Overloaded" in error_of(played)[0]


class Clock:
    now = 1000.0

    def monotonic(self):
        return self.now


def waits(monkeypatch, error, stall_timeout=300):
    monkeypatch.setattr(retries, "WAITS", REAL_WAITS)
    monkeypatch.setattr(retries, "time", clock := Clock())
    plan, taken = retries.Backoff(stall_timeout), []
    while (seconds := plan.after(error, 0)) is not None:
        taken.append(seconds)
        clock.now += seconds
    return taken


def test_waits_grow_and_add_up_to_about_a_minute(monkeypatch):
    taken = waits(monkeypatch, refusal(429, "Busy."))
    assert taken[0] <= 0.5 and taken[:6] == sorted(taken[:6]) and 48 <= sum(taken) <= 60
    assert sum(waits(monkeypatch, refusal(429, "Busy."), stall_timeout=5)) == pytest.approx(5)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"retry-after": "25"}, [25, 25]),
        ({"retry-after-ms": "25500", "retry-after": "26"}, [25.5, 25.5]),
        ({"retry-after": "3600"}, []),
        ({"x-should-retry": "false"}, []),
    ],
)
def test_the_providers_wish_is_followed(monkeypatch, headers, expected):
    assert waits(monkeypatch, refusal(429, "Busy.", **headers)) == expected


@pytest.mark.parametrize("value", ["soon", "-1", "nan", "inf", "", "Fri, 99 Foo 99999"])
def test_a_retry_after_that_makes_no_sense_is_ignored(value):
    assert refusal(429, "Busy.", **{"retry-after": value}).retry_after is None


def test_a_retry_after_may_be_a_date():
    date = formatdate(time.time() + 3600, usegmt=True)
    assert 3500 < refusal(503, "Busy.", **{"retry-after": date}).retry_after <= 3600


@pytest.mark.parametrize("status", [400, 429, 500])
@pytest.mark.parametrize(
    "words",
    [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "Prompt exceeds max length",
        "Your input exceeds the context window of this model",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
        "Please reduce the length of the messages or completion",
        "request (2009 tokens) exceeds the available context size (512 tokens), try increasing it",
        "prompt token count of 9000 exceeds the limit of 8000",
        "invalid params, context window exceeds limit",
        "Your request exceeded model token limit: 262144",
        "Range of input length should be [1, 30720]",
        "Request too large for model on tokens per minute (TPM): Limit 6000, Requested 9000",
        "Prompt 超长",
    ],
)
def test_too_long_in_any_words(status, words):
    assert refusal(status, words).cause == "too_long"


@pytest.mark.parametrize(
    ("status", "words", "cause"),
    [
        (413, "failed to parse request", "too_long"),
        (400, "Content Exists Risk", "filtered"),
        (400, "The request was rejected because it was considered high risk", "filtered"),
        (403, "Your input was flagged by moderation", "filtered"),
        (500, "input new_sensitive (1026)", "filtered"),
        (429, "Insufficient balance or no resource package. Please recharge.", "billing"),
        (429, "Usage limit reached for 5 hour.", "billing"),
        (429, "Quota exceeded for metric: input_token_count. Please retry in 5s.", "rate_limit"),
        (504, "The model took too long to answer", "server"),
        (400, "Model names are case sensitive", "invalid"),
    ],
)
def test_other_causes(status, words, cause):
    assert refusal(status, words).cause == cause


TOO_LONG = "This model's maximum context length is 4096 tokens."
OVERFLOWS = {
    "a 400": lambda dialect: refusal(400, TOO_LONG),
    "a 500": lambda dialect: refusal(500, TOO_LONG),
    "an error event": lambda dialect: error_event(dialect, TOO_LONG),
    "a complaint": lambda dialect: frame({"choices": None, "error_message": TOO_LONG}) + b"data: [DONE]\n\n",
    "a JSON body": lambda dialect: json.dumps({"object": "error", "message": TOO_LONG}).encode(),
    "an empty reply": lambda dialect: stream(dialect),
    "an empty reply that stops for length": lambda dialect: stream(dialect, stop="length"),
}


@dialects
@pytest.mark.parametrize("how", OVERFLOWS)
def test_too_long_steps_down_however_it_arrives(dialect, how):
    overflow = OVERFLOWS[how](dialect)
    once = after_a_search(dialect, overflow, stream(dialect, ANSWER))
    assert given(once) == ["all", "best"] and once.shown.endswith(ANSWER) and once.accumulated()
    twice = after_a_search(dialect, overflow, overflow, stream(dialect, ANSWER))
    assert given(twice) == ["all", "best", "nothing"] and "too long" in json.dumps(twice.follow_ups[-1])
    assert "did not read them" in twice.shown and twice.shown.endswith(ANSWER)


@dialects
def test_earlier_rounds_shrink_to_make_room_but_not_for_a_filter(dialect):
    for words, passages in ((TOO_LONG, 0), ("Content Exists Risk", 1)):
        later = stream(dialect, search("r")), refusal(400, words), stream(dialect, ANSWER)
        played = play(dialect, stream(dialect, search("q")), later, web=ReadWeb())
        assert [json.dumps(each).count(LESSER.strip()) for each in played.follow_ups] == [1, 2, passages]


@dialects
@pytest.mark.parametrize(
    ("error", "requests", "final"),
    [
        (refusal(400, "Content Exists Risk"), 3, True),
        (refusal(400, "Unknown field `x`."), 3, True),
        (refusal(500, TOO_LONG), 3, True),
        (refusal(401, "The key has expired."), 1, True),
        (refusal(402, "Out of credit."), 1, True),
        (refusal(429, "Insufficient balance.", "1113"), 1, True),
        (refusal(429, "Slow down."), 9, False),
        (refusal(500, "It broke."), 9, False),
    ],
    ids=str,
)
def test_the_last_error_has_the_providers_words_and_is_retried_only_if_that_can_help(dialect, error, requests, final):
    played = after_a_search(dialect, error)
    message, kind = error_of(played)
    assert error.words in message and len(played.follow_ups) == requests
    assert (kind in FINAL) == final
    assert not final or not any(status in message for status in ("429", "500"))  # opencode would retry.


@pytest.mark.parametrize("reason", ["network_error", "error", "insufficient_system_resource"])
@pytest.mark.parametrize("begun", ["It is", Call("read_file", '{"path": "a')], ids=["text", "call"])
@pytest.mark.parametrize("dialect", ["anthropic", "chat"])
def test_a_failure_is_never_a_normal_stop(dialect, begun, reason):
    failed = stream(dialect, begun, stop="length")
    failed = failed.replace(b'"max_tokens"' if dialect == "anthropic" else b'"length"', json.dumps(reason).encode())
    played = after_a_search(dialect, failed)
    message, kind = error_of(played)
    assert reason in message and kind not in FINAL and len(played.follow_ups) == 1
    assert play(dialect, failed).raw == failed  # In a first reply, the client sees it for itself.


WORDS = "The prompt exceeds the context length."
COMPLAINTS = {
    "fields of its own": frame({"choices": None, "error_type": "BadRequestError", "error_message": WORDS}),
    "a code and a message": frame({"code": 400, "message": WORDS}) + b"data: [DONE]\n\n",
    "a detail": frame({"detail": WORDS}),
    "MiniMax's": frame({"choices": None, "base_resp": {"status_code": 2013, "status_msg": WORDS}}),
    "beside an empty delta": frame({"choices": [{"delta": {}}], "error_message": WORDS}) + b"data: [DONE]\n\n",
    "a string": frame({"error": WORDS}),
    "a list": f"data: {json.dumps([{'error': {'message': WORDS}}])}\n\n".encode(),
    "plain data": f"data: {WORDS}\n\n".encode(),
    "an error event of text": f"event: error\ndata: {WORDS}\n\n".encode(),
    "an error field": f"error: {json.dumps({'code': 400, 'message': WORDS})}\n\n".encode(),
    "bare JSON": json.dumps({"error": {"message": WORDS}}, indent=2).encode(),
    "bare JSON after a comment": b": wait\n\n" + json.dumps({"error": {"message": WORDS}}).encode(),
    "bare text": WORDS.encode(),
    "no last blank line": frame({"error_message": WORDS}).strip(),
}


@dialects
@pytest.mark.parametrize("shape", COMPLAINTS)
def test_a_complaint_in_a_200_ends_in_the_dialects_error_event(dialect, shape):
    for played in (
        play(dialect, COMPLAINTS[shape]),
        play(dialect, bytewise(COMPLAINTS[shape])),
        after_a_search(dialect, COMPLAINTS[shape]),
    ):
        last = json.loads(played.raw.strip().rpartition(b"data: ")[2])
        assert WORDS in json.dumps(last.get("response", last)["error"]) and b"empty" not in played.raw
        assert dialect == "chat" or last["type"] in ("error", "response.failed")


@dialects
def test_a_complaint_is_not_hidden_by_a_normal_end(dialect):
    opening, *rest = Reply().stream(dialect)
    assert error_of(play(dialect, [opening, COMPLAINTS["a detail"], *rest]))[0] == WORDS


@pytest.mark.parametrize("is_last", [True, False])
def test_words_amid_a_follow_up_without_a_stop_reason_are_its_failure_if_they_come_last(is_last):
    opening, first, second, *_, done = Reply(Text("It is ", "4711.")).stream("chat")
    words = frame({"detail": "The worker has gone."})
    later = opening + first + (words if is_last else words + second) + done
    played = after_a_search("chat", later)
    assert "The worker has gone." in error_of(played)[0] if is_last else played.shown.endswith("It is 4711.")


def test_an_empty_reply_that_stopped_on_a_stop_sequence_passes():
    empty = stream("anthropic").replace(b"end_turn", b"stop_sequence")
    assert play("anthropic", empty).raw == empty


@pytest.mark.parametrize(("dialect", "key"), [("anthropic", "stop_sequences"), ("chat", "stop")])
def test_an_empty_reply_that_may_have_stopped_on_one_passes(dialect, key):
    empty = stream(dialect)
    assert play(dialect, empty, body=request_body(dialect, **{key: ["END"]})).raw == empty
    assert "empty" in error_of(play(dialect, empty, body=request_body(dialect, **{key: []})))[0]


@dialects
def test_an_empty_reply_to_a_tool_result_passes_only_if_it_counts_output_tokens(dialect):
    body, counted = request_body(dialect, conversation(dialect)), stream(dialect, tokens=(10, 2))
    assert play(dialect, counted, body=body).raw == counted
    assert "empty" in error_of(play(dialect, stream(dialect, tokens=(10, 0)), body=body))[0]
    assert "empty" in error_of(play(dialect, counted))[0]


def test_a_gateways_two_spellings_of_usage_count_once():
    both = {"prompt_tokens": 10, "input_tokens": 4, "cache_read_input_tokens": 6, "completion_tokens": 5}
    usages = (both | {"output_tokens": 5}, {"input_tokens": 1, "cache_creation_input_tokens": 2, "output_tokens": 3})
    assert Tokens.counted_in(usages) == (13, 8)
