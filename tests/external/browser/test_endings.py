"""Turns that have not ended yet, and turns that ended badly."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import PATIENCE
from tests.support.clients import pending, recorded, replay
from tests.support.mitmweb import start_mitmweb
from tests.support.provider import failure
from tests.support.sdk import KEY, ask
from tests.support.server import RESET, Gate, Response, as_json, as_stream, free_port
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Reply, Text, question, search

MAIN_REQUESTS = {"anthropic": "claude-main", "chat": "opencode-main", "responses": "codex-hosted"}
FAILED = "~marker ❌" if version("mitmproxy").startswith("11.") else "~marker :x:"


def main_request(dialect):
    return recorded(MAIN_REQUESTS[dialect])["request"]


@contextmanager
def held_at(gate, turn, *arguments, **options):
    """Run a turn, and stay in the block while it waits at the gate."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(turn, *arguments, **options)
        try:
            assert gate.reached.wait(PATIENCE)
            yield
        finally:
            gate.open()
    running.result()


def test_a_streamed_turn_that_is_searching(proxy, provider, searxng, window):
    gate = Gate()
    query = searxng.hold(gate)
    script = provider.script(Reply("Let me look.", search(query)), Reply("It is 4711."), checked=False)
    with held_at(gate, replay, proxy, main_request("responses"), script):
        expect(window.comment(0)).to_have_text(re.compile(r"^#\w{5} running 1 search$"))
        text = window.read(0, f"TEXT Let me look. SEARCH {query} (running)")
        assert text.startswith("RUNNING The turn has not ended.") and "NO SEARCH" not in text
        window.picture("searching")
    expect(window.body).to_contain_text("ANSWER")  # The open tab follows the turn.
    assert "running" not in window.read(0, fact(query)).lower()
    expect(window.comment(0)).to_have_text(re.compile(r"^#\w{5} 1 search, searxng, \d+ ms$"))


def test_an_unstreamed_turn_that_waits_for_its_follow_up(proxy, provider, window, launch, visit, tmp_path):
    gate, query = Gate(), unique()
    answer = as_json(Reply("It is 4711.").whole("responses"), before=(gate,))
    script = provider.script(Reply(search(query)), answer, checked=False)
    with held_at(gate, replay, proxy, main_request("responses"), script, stream=False):
        text = window.read(0, "FOLLOW-UP 1, with the results (running)")
        assert text.startswith("RUNNING") and fact(query) in text and "NO SEARCH" not in text
        saved = shutil.copy(window.save(), tmp_path)
    assert "RUNNING" not in window.read(0, "ANSWER It is 4711.")
    with start_mitmweb(launch, {}, "-r", saved) as reader:
        text = visit(reader.status["web"]).read(0, fact(query))
    assert text.startswith("RUNNING The turn had not ended when this flow was saved") and "NO SEARCH" not in text


@pytest.mark.parametrize("row", [0, 1], ids=["first reply", "follow-up"])
def test_a_reply_that_is_still_arriving_shows_its_words_and_no_part_of_a_key(proxy, provider, window, row):
    gate = Gate()
    slow = Reply(Text("So far: ", KEY[:9], KEY[9:-1], gate, KEY[-1], " and no further."))
    script = provider.script(*[Reply(search(unique()))] * row, slow)
    with held_at(gate, ask, proxy, script.url, "chat"):
        text = window.read(row, "REPLY So far: [redacted]")
        assert text.startswith("RUNNING") and "ERROR" not in text and "NO SEARCH" not in text
        window.read(0, "So far: [redacted]")
        assert KEY[9:-1].encode() not in window.save().read_bytes()
    assert "RUNNING" not in window.read(row, "So far: [redacted] and no further.")
    assert KEY[9:-1].encode() not in window.save().read_bytes()


def test_a_side_request_that_is_searching(proxy, provider, searxng, window):
    gate = Gate()
    query = searxng.hold(gate)
    with held_at(gate, replay, proxy, recorded("claude-websearch", query)["request"], provider.script()):
        expect(window.comment(0)).to_have_text(re.compile(r"^#\w{5} running 1 search$"))
        assert window.read(0, f"SEARCH {query} (running)", "Request").startswith("RUNNING")
    assert "RUNNING" not in window.read(0, fact(query))


@pytest.mark.parametrize(
    ("dialect", "stop", "reason"),
    [("anthropic", "length", "max_tokens"), ("chat", "length", "length"), ("responses", "refusal", "content_filter")],
)
def test_a_reply_that_was_cut_short_gives_the_reason(proxy, provider, window, dialect, stop, reason):
    replay(proxy, main_request(dialect), provider.script(Reply("It is", stop=stop), checked=False))
    text = window.read(0, "REPLY It is")
    assert f"NOTE The reply was cut short: it stopped with `{reason}`." in text and "asked for none" not in text
    expect(window.comment(0)).to_have_text(f"stopped with `{reason}`")


def test_every_failed_first_request_has_its_mark_and_its_cause(proxy, provider, window):
    gave_up = b"".join(Reply("It is").stream("chat")).replace(b'"stop"', b'"network_error"')
    answers = {
        "HTTP 401: No such key.": failure(401, "No such key."),
        "HTTP 500: Out of order.": Response(b"Out of order.", 500),
        "Out of credit.": as_json({"error": {"message": "Out of credit."}}),
        "stopped with `network_error`": as_stream([gave_up]),
        "The provider sent a web page": Response(b"<html>Sign in</html>", content_type="text/html"),
    }
    script = provider.script(Reply("Fine."), *answers.values(), Response(before=(RESET,)), checked=False)
    for _ in range(len(answers) + 2):
        replay(proxy, main_request("chat"), script)
    expect(window.marks).to_have_text(["", *"❌" * (len(answers) + 1)])
    for number, cause in enumerate(answers, 1):
        expect(window.comment(number)).to_have_text(re.compile(f"^{cause}"))
        assert window.read(number, cause).startswith("ERROR")
    expect(window.comment(len(answers) + 1)).to_contain_text(re.compile("connection|closed|reset"))
    window.picture("failures")
    window.filter(FAILED)
    expect(window.rows).to_have_count(len(answers) + 1)


def test_a_provider_that_cannot_be_reached(proxy, window):
    with suppress(httpx.TransportError):
        proxy.post(f"http://127.0.0.1:{free_port()}{PATHS['chat']}", json=question("chat"))
    expect(window.mark(0)).to_have_text("❌")
    expect(window.comment(0)).to_contain_text("Connect call failed")


def test_a_client_that_leaves_before_the_reply_has_not_failed(proxy, provider, window):
    gate = Gate()
    script = provider.script(Response(before=(gate,)))
    with pending(proxy, script.url + PATHS["chat"], question("chat")):
        assert gate.reached.wait(PATIENCE)
    expect(window.mark(0)).to_have_text("🚪")
    expect(window.comment(0)).to_have_text("client left")


def test_a_stream_that_quotes_the_key_and_breaks_off_keeps_its_error(proxy, provider, window, dialect):
    script = provider.script(Reply(Text("It is ", KEY[:9], KEY[9:], ", and", RESET)))
    assert ask(proxy, script.url, dialect, f"My .env says {KEY}").error
    assert window.read(0, "REPLY It is [redacted], and").startswith("ERROR The provider's stream broke off")
    expect(window.mark(0)).to_have_text("❌")
    assert KEY[9:].encode() not in window.save().read_bytes()
