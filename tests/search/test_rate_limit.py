import asyncio
import time
from email.utils import formatdate

import httpx
import pytest

from tests.search.support import search, searxng_at
from tests.support.server import Server, as_json
from tests.support.web import results
from websearch.common.retry_after import asked_wait
from websearch.search import rate_limit
from websearch.search.model import SearchError, SearchResult
from websearch.search.rate_limit import RateLimiter, RateLimitError


class Timeless(asyncio.SelectorEventLoop):
    """Jumps to the next timer instead of waiting for it."""

    now = 0.0

    def __init__(self):
        super().__init__()
        self._selector.select = self._jump

    def _jump(self, seconds):
        self.now += seconds and seconds + 1e-9
        return []

    def time(self):
        return self.now


def play(starts, refuses, says=None, seconds=8):
    """Searches that start at the given times. Returns each one's error, and the time and fate of each request."""
    pace, requests, loop = RateLimiter(), [], Timeless()

    async def ask():
        refused = refuses(loop.now, [at for at, refused in requests if not refused])
        requests.append((loop.now, refused))
        await asyncio.sleep(0.1)
        if refused:
            raise RateLimitError("HTTP 429", says)
        return SearchResult()

    async def one(start):
        await asyncio.sleep(start)
        try:
            return (await pace.run(ask, seconds)).error
        except SearchError as error:
            return str(error)

    async def run():
        return await asyncio.gather(*map(one, starts))

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(run()), requests


def one_a_second(now, served):
    return bool(served) and now - served[-1] < 1


@pytest.mark.parametrize("says", [None, 0, 1])
def test_a_burst_is_served_in_turn_and_the_next_is_never_refused(says):
    errors, requests = play([0] * 6 + [60] * 6, one_a_second, says)
    assert errors == [""] * 12
    assert [at for at, refused in requests if refused] == [0] * 5


def test_a_provider_without_a_limit_is_not_slowed_and_an_old_limit_is_forgotten():
    assert [at for at, _ in play([0] * 9, lambda *_: False)[1]] == [0] * 9
    requests = play([0] + [700] * 3, lambda now, _: now < 1)[1]
    assert [round(at) for at, _ in requests] == [0, 1, 700, 700, 700]


def test_those_that_do_not_fit_fail_within_their_deadline():
    errors, requests = play([0] * 12, one_a_second, 1)
    assert errors.count("") == 8 and requests[-1][0] < 8
    assert all("rate-limited" in error for error in errors if error)


def test_a_long_wait_fails_at_once_and_is_obeyed():
    errors, requests = play([0, 10, 25], lambda now, _: now < 30, 30)
    assert ["try again in 30 s" in errors[0], "try again in 21 s" in errors[1], errors[2]] == [True, True, ""]
    assert [round(at) for at, _ in requests] == [0, 30]
    assert "try again in 16 days" in play([0], lambda *_: True, 1419704)[0][0]


def test_a_refusal_that_names_no_wait_is_tried_only_twice_more():
    errors, requests = play([0], lambda *_: True, seconds=60)
    assert len(requests) == 3 and "try again later" in errors[0]


def limits(limit, remaining, reset):
    return {"x-ratelimit-limit": limit, "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": formatdate(2e9 + 5, usegmt=True)}, 5),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "-1"}, None),
        (limits("1, 2000", "0, 1500", "1, 1419704"), 1),
        (limits("1, 2000", "1, 0", "1, 1419704"), 1419704),
        (limits("50, 0", "0, 0", "1, 1419704"), 1),
        (limits("60", "0", "2000000003"), 3),
    ],
)
def test_the_wait_that_is_asked_for(headers, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert asked_wait(httpx.Headers(headers)) == seconds


@pytest.mark.parametrize("entry", [{"type": "searxng"}, {"type": "json"}, {"tool": "search"}], ids=str)
def test_every_type_of_provider_is_waited_for(entry, monkeypatch):
    monkeypatch.setattr(rate_limit, "GAP_SECONDS", 0.01)
    link = {"title": "A", "url": "https://a.test/", "content": "One."}

    def reply(request):
        if len(server.requests) == 1:
            return as_json({}, 429, headers={"retry-after": "0.01"})
        return as_json({"results": [link], "result": {"structuredContent": [link]}})

    with Server(reply) as server:
        found = search({"mine": {"url": server.url, **entry}})
    assert (found.error, len(found.hits), found.failed_over) == ("", 1, ())


def test_a_wait_that_does_not_fit_passes_the_search_on():
    with (
        Server(lambda request: as_json({}, 429, headers={"retry-after": "3600"})) as first,
        Server(lambda request: results()) as second,
    ):
        found = search({"a": searxng_at(first), "b": searxng_at(second)}, default="a")
    assert (found.provider, len(first.requests)) == ("b", 1)
    assert "try again in 60 minutes" in found.failed_over[0]
