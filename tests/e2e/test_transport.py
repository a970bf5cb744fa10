"""Every way a turn can travel, and traffic that is none of ours."""

import gzip
import json
import socket
import threading
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor

import brotli
import pytest
import zstandard

from tests.support import PATIENCE
from tests.support.certificates import trusting
from tests.support.provider import Provider, failure
from tests.support.relay import Relay
from tests.support.sdk import KEY, ask
from tests.support.server import RETIRE, Gate, Response, as_stream, eventually
from tests.support.web import Searxng, fact, unique
from tests.support.wire import DIALECTS, PATHS, Call, Reasoning, Reply, Text, question, search, tag


def searches(proxy, provider, dialect, origin=None, **options):
    """Asserts that a searching turn works and streams, and returns its script and outcome."""
    query, first, second = unique(), Gate(), Gate()
    script = provider.script(Reply(Text("Looking.", first, tag(query))), Reply(Text("It is", second, " 4711.")))

    def advance(text):
        first.opens_on("Looking.")(text)
        second.opens_on("It is")(text)

    outcome = ask(proxy, script.at(origin) if origin else script.url, dialect, on_text=advance, **options)
    assert outcome.text.endswith("It is 4711.") and fact(query) in script.read(1)
    return script, outcome


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_a_turn_without_a_web_call_arrives_byte_for_byte_as_it_streams(proxy, provider, dialect, http2):
    gate = Gate()
    text = Text("if a < b: <div>é\u2028", "</div> Look", gate, " here.")
    steps = [b": comment\n\n", *Reply(Reasoning("Hm."), text, Call("read_file", {"q": "web_search"})).stream(dialect)]
    steps = [step if step is gate else step.replace(b"\n", b"\r\n") for step in steps]
    script = provider.script(as_stream(steps, headers={"x-request-id": "7"}))
    outcome = ask(proxy, script.url, dialect, on_text=gate.opens_on("Look"), http={"http2": http2})
    assert outcome.raw == b"".join(step for step in steps if step is not gate)
    assert outcome.headers["x-request-id"] == "7"


def test_a_request_and_an_unstreamed_reply_keep_their_bytes(proxy, provider, dialect):
    key = "input" if dialect == "responses" else "messages"
    request = (
        f'{{ "model":"m",  "t": 1.50, "{key}": [{{"role": "user", "content": "\\u00e9 é web_search"}}] }}'.encode()
    )
    reply = json.dumps(Reply("a < b").whole(dialect), indent=3).encode()
    script = provider.script(Response(reply, content_type="application/json"))
    assert proxy.post(script.url + PATHS[dialect], content=request, headers={"x-mine": "1"}).content == reply
    assert (script.requests[0].body, script.requests[0].headers["x-mine"]) == (request, "1")


@pytest.mark.parametrize("status", [401, 429, 529])
def test_a_providers_error_is_unchanged(proxy, provider, dialect, status):
    error = failure(status, "Not now.", headers={"retry-after": "3"})
    outcome = ask(proxy, provider.script(error).url, dialect)
    assert (outcome.status, outcome.raw, outcome.headers["retry-after"]) == (status, error.body, "3")


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_a_search_over_either_http_version(proxy, provider, dialect, http2):
    script, outcome = searches(proxy, provider, dialect, http={"http2": http2})
    version = "2" if http2 else "1.1"
    assert (outcome.version, script.requests[0].version) == (f"HTTP/{version}", version)


def test_an_http2_client_and_an_http1_provider(launch, authority):
    with Provider(authority.server(http2=False)) as provider:
        arguments = ["--set", "connection_strategy=lazy"]  # Or the client is offered only what the provider speaks.
        with launch(hosts={"api.z.ai:443": provider.port}, arguments=arguments) as proxy:
            proxy.tls.set_alpn_protocols(["h2", "http/1.1"])
            proxy.tls.set_alpn_protocols = lambda _: None  # Some versions of httpx would put HTTP/1.1 first.
            for dialect in DIALECTS:
                script, outcome = searches(proxy, provider, dialect, http={"http2": True})
                assert (outcome.version, script.requests[0].version) == ("HTTP/2", "1.1")


def test_a_waiting_http2_stream_does_not_hold_up_its_connection(proxy, provider, searxng):
    gate = Gate()
    waiting, other = (
        provider.script(Reply(search(searxng.hold(gate))), Reply("Late.")),
        provider.script(Reply("Prompt.")),
    )
    body = question("chat")
    with proxy.client(http2=True) as client, client.stream("POST", waiting.url + PATHS["chat"], json=body) as late:
        assert gate.reached.wait(PATIENCE)
        prompt = client.post(other.url + PATHS["chat"], json=body)
        assert "Prompt." in prompt.text and prompt.extensions["stream_id"] == 3
        gate.open()
        assert b"Late." in late.read()


def compressed(steps, encoding):
    """Each frame is flushed, as a streaming server would."""
    if encoding == "br":
        packer = brotli.Compressor()
        pack, flush, finish = packer.process, packer.flush, packer.finish
    else:
        zstd = encoding == "zstd"
        packer = (
            zstandard.ZstdCompressor().compressobj()
            if zstd
            else zlib.compressobj(wbits=31 if encoding == "gzip" else 15)
        )
        mode = zstandard.COMPRESSOBJ_FLUSH_BLOCK if zstd else zlib.Z_SYNC_FLUSH
        pack, flush, finish = packer.compress, lambda: packer.flush(mode), packer.flush
    return [*(pack(step) + flush() if isinstance(step, bytes) else step for step in steps), finish()]


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd"])
def test_compressed_replies_are_decoded_as_they_arrive(proxy, provider, dialect, encoding):
    query, gate = unique(), Gate()
    replies = Reply(Text("Looking.", gate, tag(query))), Reply("Done.")
    headers = {"content-encoding": encoding}
    script = provider.script(
        *(as_stream(compressed(each.stream(dialect), encoding), headers=headers) for each in replies)
    )
    assert ask(proxy, script.url, dialect, on_text=gate.opens_on("Looking.")).text.endswith("Done.")
    assert fact(query) in script.read(1)


def test_a_compressed_unstreamed_reply(proxy, provider, dialect):
    bodies = (json.dumps(reply.whole(dialect)).encode() for reply in (Reply(search(unique())), Reply("Done.")))
    headers = {"content-encoding": "gzip"}
    script = provider.script(*(Response(gzip.compress(body), 200, "application/json", headers) for body in bodies))
    assert ask(proxy, script.url, dialect, stream=False).text.endswith("Done.")


def test_an_unknown_encoding_passes_unread(proxy, provider):
    reply = Reply(tag(unique())).stream("chat")
    outcome = ask(proxy, provider.script(as_stream(reply, headers={"content-encoding": "rot26"})).url, "chat")
    assert (outcome.raw, outcome.headers["content-encoding"]) == (b"".join(reply), "rot26")
    proxy.logged("websearch: .*rot26")


def test_two_encodings_in_two_header_lines_pass_unread(proxy, local):
    reply = Reply(tag(unique())).stream("chat")
    twice = compressed(compressed(reply, "gzip"), "br")
    script = local.script(as_stream(twice, headers={"content-encoding": "gzip", "Content-Encoding": "br"}))
    assert ask(proxy, script.url, "chat").raw == b"".join(reply)


def test_a_host_in_extra_hosts_is_watched(proxy, provider):
    searches(proxy, provider, "chat", "https://my-watched.example.test")


@pytest.mark.parametrize(
    "host",
    ["api.anthropic.com", "api.groq.com", f"{uuid.uuid4().hex}.example.test"],
    ids=["native", "skipped", "unknown"],
)
def test_other_hosts_are_tunnelled_and_logged_once(proxy, provider, authority, host):
    reply = Reply(tag(unique()))
    url = provider.script(reply, repeat=True).at(f"https://{host}")
    for _ in range(2):  # The client trusts the provider's certificate and not the proxy's.
        assert ask(proxy, url, "chat", http={"verify": trusting(authority.path)}).raw == b"".join(reply.stream("chat"))
    if host.endswith(".test"):
        proxy.logged(f"websearch: .*{host}.*extra_hosts")
        assert len([line for line in proxy.log.splitlines() if "websearch: " in line and host in line]) == 1
        eventually(lambda: host in proxy.status["tunnelled"])


def test_a_tunnel_whose_server_speaks_first(proxy):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(("127.0.0.1", proxy.port)) as client,
    ):
        client.settimeout(PATIENCE)
        server.settimeout(PATIENCE)
        client.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % server.getsockname()[1])
        with server.accept()[0] as peer, client.makefile("rb") as lines:
            assert b" 200 " in lines.readline() and lines.readline() == b"\r\n"
            peer.sendall(b"220 Hello\r\n")
            assert lines.readline() == b"220 Hello\r\n"


@pytest.mark.parametrize("server", ["provider", "local"])
def test_a_download_is_not_buffered(proxy, request, server):
    gate = Gate()
    script = request.getfixturevalue(server).script(Response([b"<searchWeb>x</searchWeb>", gate, b"rest"]))
    with proxy.client() as client, client.stream("GET", f"{script.url}/file.bin") as reply:
        chunks = reply.iter_bytes()
        start = next(chunks)
        gate.open()
        assert start + b"".join(chunks) == b"<searchWeb>x</searchWeb>rest"


def test_an_upload_is_not_buffered(proxy):
    arrived = threading.Event()

    def body():
        yield b"first part"
        assert arrived.wait(PATIENCE)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(PATIENCE)
        upload = pool.submit(proxy.post, f"http://127.0.0.1:{server.getsockname()[1]}/upload", content=body())
        with server.accept()[0] as peer, peer.makefile("rb") as lines:
            assert b"first part\r\n" in lines
            arrived.set()
            assert b"0\r\n" in lines
            peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            assert upload.result().status_code == 204


def test_a_side_request_is_answered_although_the_host_is_unreachable(proxy):
    query = unique()
    outcome = ask(proxy, "https://api.z.ai:8443", "chat", f"Perform a web search for the query: {query}", tools=())
    assert fact(query) in outcome.text


def test_upstream_mode_carries_turns_follow_ups_and_searches(launch, provider, authority):
    with Searxng(authority.server()) as searxng:
        routes = {"api.z.ai:443": provider.port, "searx.example.test:443": searxng.port}
        with Relay(routes) as relay:
            arguments = ["--mode", f"upstream:{relay.url}", "--upstream-auth", "user:word"]
            with launch(searxng_url="https://searx.example.test", arguments=arguments) as proxy:
                for dialect in DIALECTS:
                    searches(proxy, provider, dialect)
                retiring = provider.script(Reply(Text("Looking", RETIRE, "."), search(unique())), Reply("Done."))
                assert ask(proxy, retiring.url, "chat", http={"http2": True}).text.endswith("Done.")
    assert relay.targets.count("api.z.ai:443") == len(DIALECTS) + 2 and "searx.example.test:443" in relay.targets
    assert all("dXNlcjp3b3Jk" in head and KEY not in head for head in relay.heads)


def test_reverse_mode(launch, provider):
    with launch(arguments=["--mode", "reverse:https://unlisted.example.test"]) as proxy:
        for dialect in DIALECTS:
            script, _ = searches(None, provider, dialect, proxy.url)
            assert {request.headers["host"] for request in script.requests} == {"unlisted.example.test"}


@pytest.mark.parametrize("http2", [False, True], ids=["http1", "http2"])
def test_one_connection_serves_turn_after_turn(proxy, provider, dialect, http2):
    turns = [(Reply(search(unique())), Reply("It is 4711.")), (Reply(),), (Reply("It is 4711."),)] * 2
    script = provider.script(*(reply for turn in turns for reply in turn))
    with proxy.client(http2=http2) as client:
        replies = [client.post(script.url + PATHS[dialect], json=question(dialect)) for _ in turns]
    assert ["It is 4711." in reply.text for reply in replies] == [True, False, True] * 2
    assert len({reply.extensions["network_stream"] for reply in replies}) == 1
