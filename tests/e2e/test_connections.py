"""Which connection a follow-up takes, and what a client sees when a connection fails."""

import http.client
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import PATIENCE
from tests.support.certificates import Authority, trusting
from tests.support.provider import Provider, failure
from tests.support.sdk import ask
from tests.support.server import CLOSE, GO_AWAY, RESET, RETIRE, Gate, Response, as_stream, eventually, free_port
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Reply, Text, question, search

CLOSED = (httpx.RemoteProtocolError, httpx.ReadError, httpx.ConnectError)


@pytest.fixture(params=[False, True], ids=["http1", "http2"])
def http2(request):
    return request.param


@pytest.fixture
def own(authority):
    """A provider whose connections all belong to one test."""
    with Provider(authority.server(http2=True)) as server:
        yield server


def answered(proxy, script, http2, server=None, **options):
    """Runs the turn, and returns the number of the connection that each request came on."""
    url = script.at(f"https://localhost:{server.port}") if server else script.url
    outcome = ask(proxy, url, "chat", http={"http2": http2}, **options)
    assert outcome.text.endswith("Done."), outcome
    assert {request.version for request in script.requests} == {"2" if http2 else "1.1"}
    ports = [request.connection for request in script.requests]
    return [list(dict.fromkeys(ports)).index(port) for port in ports]


def test_follow_ups_take_the_turns_connection(proxy, provider, http2, stream):
    script = provider.script(*(Reply(search(unique())) for _ in range(3)), Reply("Done."))
    assert answered(proxy, script, http2, stream=stream) == [0, 0, 0, 0]


def test_so_they_do_over_plain_http(proxy, local):
    assert answered(proxy, local.script(Reply(search(unique())), Reply("Done.")), http2=False) == [0, 0]


def test_so_does_the_clients_next_turn(proxy, provider, http2):
    script = provider.script(*(reply for _ in range(2) for reply in (Reply(search(unique())), Reply("Done."))))
    with proxy.client(http2=http2) as client:
        assert all("Done." in client.post(script.url + PATHS["chat"], json=question("chat")).text for _ in range(2))
    assert len({request.connection for request in script.requests}) == 1


def test_so_does_a_retry_after_a_long_refusal(proxy, provider, http2, stream):
    script = provider.script(Reply(search(unique())), failure(503, "Busy. " * 15_000), Reply("Done."))
    assert answered(proxy, script, http2, stream=stream) == [0, 0, 0]


def test_turns_that_share_an_http2_connection_get_their_own_follow_ups(proxy, provider, searxng):
    gate = Gate()
    queries = [searxng.hold(gate) for _ in range(3)]
    scripts = [provider.script(Reply(search(query)), Reply(f"Done with {fact(query)}.")) for query in queries]
    with proxy.client(http2=True) as client:
        requests = [client.build_request("POST", each.url + PATHS["chat"], json=question("chat")) for each in scripts]
        replies = [client.send(request, stream=True) for request in requests]
        gate.open()
        for query, reply in zip(queries, replies, strict=True):
            assert f"Done with {fact(query)}.".encode() in reply.read()
    assert len({request.connection for script in scripts for request in script.requests}) == 1


def test_a_connection_that_is_closed_during_the_search_is_replaced(proxy, own, searxng, http2, stream):
    gate = Gate()
    script = own.script(Reply(search(searxng.hold(gate))), Reply(search(unique())), Reply("Done."))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(answered, proxy, script, http2, own, stream=stream)
        assert gate.reached.wait(PATIENCE)
        own.hang_up()
        gate.open()
        assert turn.result() == [0, 1, 1]


@pytest.mark.parametrize("how", [GO_AWAY, RESET], ids=["go-away", "reset"])
def test_a_follow_up_that_meets_a_closing_connection_is_sent_again(proxy, own, searxng, http2, how):
    query = unique()
    script = own.script(Reply(search(query)), Response(before=(how,)), Reply("Done."))
    assert answered(proxy, script, http2, own) == [0, 0, 0 if http2 and how is RESET else 1]
    assert script.requests[1].body == script.requests[2].body and len(searxng.asked(query)) == 1


def test_replies_outlast_a_graceful_goaway(proxy, own):
    script = own.script(Reply(Text("Looking", RETIRE, "."), search(unique())), Reply(Text("Do", RETIRE, "ne.")))
    assert answered(proxy, script, True, own) == [0, 1]


def test_a_retired_connection_is_closed_after_its_last_reply(proxy, own):
    gate = Gate()
    scripts = own.script(Reply(Text("Do", gate, "ne."))), own.script(Response(before=(GO_AWAY,)))
    slow, unserved = (script.at(f"https://localhost:{own.port}") + PATHS["chat"] for script in scripts)
    with proxy.client(http2=True) as client, client.stream("POST", slow, json=question("chat")) as reply:
        with pytest.raises(CLOSED):
            client.post(unserved, json=question("chat"))
        proxy.logged(f"localhost:{own.port} failed: .*GOAWAY")
        gate.open()
        assert b"[DONE]" in reply.read()
        eventually(lambda: scripts[0].requests[0].connection not in proxy.probe()["connections"])


def test_a_follow_up_that_we_end_shows_why(proxy, provider):
    before, packed = len(proxy.log), as_stream([b"No gzip.", Gate()], headers={"content-encoding": "gzip"})
    assert ask(proxy, provider.script(Reply(search(unique())), packed).url, "chat").error
    proxy.logged("<< the reply could not be decompressed", before)


def test_a_new_connection_is_verified_too(proxy, own, tmp_path):
    def change_certificate(request):
        own.tls = Authority(tmp_path).server()
        return as_stream(Reply(search(unique())).stream("chat"), headers={"connection": "close"})

    script = own.script(change_certificate, Reply("Done."))
    assert "ertificate verify failed" in ask(proxy, script.at(f"https://localhost:{own.port}"), "chat").error
    assert len(script.requests) == 1


def test_a_stream_that_outlasts_its_reply_is_closed_before_the_next_request(proxy, provider, http2):
    first, second, closed = Gate(), Gate(), []

    def after(gate, answer):
        return lambda request: closed.append(gate.is_abandoned_now()) or answer

    def unending(gate):
        return as_stream([*Reply(search(unique())).stream("chat"), gate])

    script = provider.script(unending(first), after(first, unending(second)), after(second, Reply("Done.")))
    assert answered(proxy, script, http2) == ([0, 0, 0] if http2 else [0, 1, 2])
    assert closed == [True, True]


def test_a_refusal_that_never_ends_is_closed_before_the_retry(proxy, provider):
    gate, closed = Gate(), []
    refusal = failure(503, "Busy.")
    refusal.body = [refusal.body, gate]
    script = provider.script(
        Reply(search(unique())), refusal, lambda _: closed.append(gate.is_abandoned_now()) or Reply("Done.")
    )
    answered(proxy, script, http2=False)
    assert closed == [True]


def test_a_refusal_that_breaks_off_is_still_a_refusal(proxy, provider, http2):
    script = provider.script(Reply(search(unique())), Response([b"Bad k", CLOSE], 401))
    assert "401" in ask(proxy, script.url, "chat", http={"http2": http2}).error and len(script.requests) == 2


@pytest.mark.parametrize("origin", ["http://localhost", "http://127.0.0.1", "https://localhost", "https://127.0.0.1"])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_port_where_nothing_listens_gets_no_page(proxy, origin, method):
    with proxy.client() as client, pytest.raises(CLOSED):
        client.request(method, f"{origin}:{free_port()}/health", content=b"x" * (method == "POST"))


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_nor_does_one_inside_a_tunnel(proxy, host):
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=PATIENCE)
    connection.set_tunnel(host, free_port())
    with pytest.raises(ConnectionError):
        connection.request("GET", "/")
        connection.getresponse()
    connection.close()


@pytest.mark.parametrize(
    "answer",
    [Response(before=(CLOSE,)), Response(before=(RESET,)), Response([b"Half", CLOSE])],
    ids=["closed", "reset", "midway"],
)
@pytest.mark.parametrize("path", ["/health", PATHS["chat"]])
def test_a_local_server_that_hangs_up_gets_no_page(proxy, local, answer, path):
    with pytest.raises(CLOSED):
        proxy.post(local.script(answer).url + path, json=question("chat", stream=False))


def test_nor_does_a_server_that_speaks_no_http(proxy):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(PATIENCE)
        reply = pool.submit(proxy.post, f"http://localhost:{server.getsockname()[1]}/")
        with server.accept()[0] as peer:
            assert peer.recv(1 << 16)
            peer.sendall(b"SSH-2.0-Mock\r\n\r\n")
            assert isinstance(reply.exception(), CLOSED)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_nor_does_a_local_model_that_is_away_but_the_log_says_why(proxy, dialect, scheme):
    port, agent = free_port(), {"user-agent": "claude-cli/2.1.0 (external, cli)"}
    with pytest.raises(CLOSED):
        proxy.post(f"{scheme}://localhost:{port}{PATHS[dialect]}", json=question(dialect), headers=agent)
    eventually(lambda: f"connection to localhost:{port} failed" in proxy.log)


@pytest.fixture(scope="module")
def away(launch):
    """A proxy, and the port at which its hosted provider is not listening."""
    port = free_port()
    with launch(hosts={"api.z.ai:443": port}) as proxy:
        yield proxy, port


def test_a_hosted_provider_that_is_away_is_an_error_in_the_dialect(away, dialect):
    outcome = ask(away[0], "https://api.z.ai", dialect)
    assert outcome.status == 502 and "the connection to api.z.ai:443 failed" in outcome.error
    assert "trust" not in outcome.error


def test_a_provider_under_an_unknown_ca_is_refused_with_the_option_that_trusts_it(away, tmp_path):
    proxy, port = away
    with Provider(Authority(tmp_path).server(), port) as provider:
        outcome = ask(proxy, provider.script(Reply("Hello.")).at("https://api.z.ai"), "chat")
    assert outcome.status == 502 and not provider.requests
    assert "verify failed" in outcome.error and "--set ssl_verify_upstream_trusted_ca=FILE" in outcome.error


def test_a_hosted_provider_that_is_away_is_named_and_then_reached_by_the_same_client(away, authority, http2):
    proxy, port = away
    tls = trusting(proxy.ca)
    tls.set_alpn_protocols(["h2" if http2 else "http/1.1"])
    tls.set_alpn_protocols = lambda _: None  # With no server to ask, the proxy takes what httpx puts first.
    with proxy.client(http2=http2, verify=tls) as client:
        url = f"https://api.z.ai/script-0{PATHS['chat']}"
        refused = client.post(url, json=question("chat"))
        assert (refused.status_code, refused.http_version) == (502, "HTTP/2" if http2 else "HTTP/1.1")
        assert "connection to api.z.ai:443 failed" in refused.json()["error"]["message"]
        with Provider(authority.server(http2=True), port) as provider:
            provider.script(Reply("Back."))
            assert "Back." in client.post(url, json=question("chat")).text
