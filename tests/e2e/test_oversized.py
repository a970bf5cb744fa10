"""Input past a limit is refused clearly, or passes untouched where that loses nothing."""

import json
import resource
import zlib
from functools import cache

import brotli
import pytest
import zstandard

from tests.support.provider import failure
from tests.support.sdk import ask
from tests.support.server import Gate, Response, Server, as_stream
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Call, Reply, Text, question, search

DEEP = "[" * 100_000 + "]" * 100_000
MEMORY_CAP = 2**30
CPU_SECONDS_CAP = 60


@pytest.fixture(scope="module")
def proxy(launch):
    """Under caps that an unbounded buffer or a quadratic loop would break."""
    with launch() as capped:
        if hasattr(resource, "prlimit"):  # Linux only.
            resource.prlimit(capped.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            resource.prlimit(capped.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
        yield capped
        assert "Traceback" not in capped.log, capped.log[-4000:]


@cache
def bomb(encoding):
    """A body that decompresses to more than the memory cap."""
    block, count = b" " * 2**24, MEMORY_CAP // 2**24 + 8
    if encoding == "gzip":
        packer = zlib.compressobj(wbits=31)
        first, again = (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
        return first + again * count
    if encoding == "zstd":
        return zstandard.compress(block) * count
    packer = brotli.Compressor(quality=1, lgwin=24)
    return b"".join(packer.process(block) for _ in range(count)) + packer.finish()


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_a_follow_up_that_decompresses_without_end_is_an_error(proxy, local, encoding):
    script = local.script(Reply(search(unique())), as_stream([bomb(encoding)], headers={"content-encoding": encoding}))
    assert "over" in ask(proxy, script.url, "chat").error


def test_a_first_reply_that_decompresses_without_end_is_an_error(proxy, local):
    script = local.script(as_stream([bomb("zstd")], headers={"content-encoding": "zstd"}))
    assert "decompresses to over 64 MB" in ask(proxy, script.url, "chat").error


def test_an_unstreamed_reply_that_decompresses_without_end_passes_unread(proxy, local):
    script = local.script(Response(bomb("zstd"), 200, "application/json", {"content-encoding": "zstd"}))
    with proxy.client() as client, client.stream("POST", script.url + PATHS["chat"], json=question("chat")) as reply:
        assert b"".join(reply.iter_raw()) == bomb("zstd")


def test_a_large_request_still_searches(proxy, local):
    query, words = unique(), "A long conversation. " * 200_000
    script = local.script(Reply(search(query)), Reply("Done."))
    assert ask(proxy, script.url, "anthropic", words).text.endswith("Done.")
    assert fact(query) in script.read(1) and words in script.read(1)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"not JSON",
        b"\xff\xfe web_search",
        b"[]",
        b'{"messages": 7, "input": 7, "tools": "web_search_20250305", "stream": true}',
        b'{"messages": [null, {"role": "assistant", "content": [7, "[web_results]: #v1-0"]}], "tools": [null]}',
        f'{{"tools": [{{"type": "web_search"}}], "messages": {DEEP}}}'.encode(),
    ],
    ids=["empty", "text", "binary", "list", "wrong types", "wrong entries", "deep"],
)
def test_a_request_we_cannot_read_is_the_providers_to_judge(proxy, local, dialect, body):
    script = local.script(failure(400, "Unreadable."), checked=False)
    assert "Unreadable." in proxy.post(script.url + PATHS[dialect], content=body).text
    assert script.requests[0].body == body


@pytest.mark.parametrize("fault", ["huge", "deep", "broken"])
def test_an_event_we_cannot_read_passes(proxy, local, dialect, fault):
    value = {"huge": f'"{"x" * 17 * 2**20}"', "deep": DEEP, "broken": "[1,"}[fault]
    first, *rest = Reply("Hello.").stream(dialect)
    steps = [first, f'data: {{"tool_calls": "<searchWeb>", "x": {value}}}\n\n'.encode(), *rest]
    script = local.script(as_stream(steps), checked=False)
    body = question(dialect)
    unchanged = proxy.post(script.url + PATHS[dialect], json=body).content == b"".join(steps)
    assert unchanged  # Compared apart, since pytest would take minutes to print the difference.


def test_a_request_past_the_limit_passes_unread_with_its_reply(proxy):
    reply = Reply(search(unique())).stream("chat")
    body = b'{"stream": true, "messages": [{"role": "user", "content": "%s"}]}' % (b"x" * 65 * 2**20)
    with Server(lambda request: as_stream(reply)) as server:
        assert proxy.post(server.url + PATHS["chat"], content=body).content == b"".join(reply)
    assert len(server.requests[0].body) == len(body)


def test_a_tag_that_never_closes_is_not_held_back_for_ever(proxy, local, dialect):
    gate = Gate()
    text = Text("<searchWeb>", *["word " * 1000] * 40, gate, "The end.")
    assert ask(proxy, local.script(Reply(text)).url, dialect, on_text=gate.opens_on("<searchWeb>")).text == text.text


def test_too_many_calls_are_all_answered_but_not_all_run(proxy, local, searxng, dialect):
    word = unique()
    script = local.script(Reply(*(search(f"{word} {number}") for number in range(100))), Reply("Done."))
    assert ask(proxy, script.url, dialect).text.endswith("Done."), script.refusals
    assert len(searxng.asked(word)) == 16


@pytest.mark.parametrize(
    "arguments", [json.dumps({"query": "word " * 100_000}), f'{{"query": {DEEP}}}'], ids=["long", "deep"]
)
def test_an_oversized_call_is_refused_in_a_few_words(proxy, local, searxng, arguments):
    script, before = local.script(Reply(Call("web_search", arguments)), Reply("Sorry.")), len(searxng.queries)
    outcome = ask(proxy, script.url, "chat")
    assert outcome.text.endswith("Sorry.") and len(outcome.text) < 5000, script.refusals
    assert "query" in script.read(1) and len(searxng.queries) == before
