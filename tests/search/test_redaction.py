import logging

import pytest

from tests.search.support import search, searxng_at
from tests.support.server import Server, as_json
from tests.support.web import hit, results

KEY = "s3cr3t/K+y=0123456789"
PLAIN = "s3cr3t0123456789abcdef"


def echo(request):
    return f"{request.target} {request.query} {request.headers} {request.body.decode()}"


REPLIES = {
    "error": lambda request: as_json({"error": echo(request)}, 400),
    "hit": lambda request: results(hit(f"https://a.test{request.target}", echo(request), echo(request))),
    "engines": lambda request: as_json(
        {"results": [hit("https://a.test/", "ok")], "unresponsive_engines": [["a", echo(request)]]}
    ),
}


@pytest.mark.parametrize("reply", REPLIES)
@pytest.mark.parametrize(
    "entry",
    [
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"headers": {"X-Who": "{env:WHO}"}},
        {"headers": {"Cookie": f"a=b; sid={KEY}"}},
        {"params": {"tokens": KEY}},
        {"url": "SERVER?apiKey=s3cr3t%2fK%2by"},
        {"url": f"SERVER/{PLAIN}"},
        {"url": "SERVER/{env:WHO}"},
        {"url": "http://me:s3cr3t-word@HOST"},
    ],
    ids=str,
)
def test_an_echoed_key_is_in_no_result_error_or_log(entry, reply, caplog):
    caplog.set_level(logging.DEBUG)
    with Server(REPLIES[reply]) as server:
        url = entry.get("url", "SERVER").replace("SERVER", server.url).replace("HOST", f"127.0.0.1:{server.port}")
        found = search({"a": searxng_at(server) | entry | {"url": url}}, environment={"WHO": "s3cr3t-name"})
    shown = repr(found) + caplog.text
    assert "[redacted]" in shown
    assert "s3cr3t" not in shown
    assert "bWU6czNj" not in shown  # The password under Basic authentication.


def test_shortening_leaves_no_part_of_a_key():
    with Server(lambda request: as_json({"error": KEY * 200}, 400)) as server:
        error = search({"a": searxng_at(server, headers={"X-Key": KEY})}).error
    assert error.endswith("…")
    assert "s3" not in error


def test_ordinary_settings_are_not_masked():
    words = "application/json searxng wikipedia localhost"
    with Server(lambda request: results(hit("https://a.test/", words))) as server:
        entry = {"url": f"http://me:searxng@{{env:HOST}}:{server.port}", "params": {"engines": "wikipedia"}}
        entry["headers"] = {"Accept": "application/json"}
        assert search({"searxng": entry}, environment={"HOST": "localhost"}).hits[0].snippet == words
