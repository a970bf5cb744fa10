"""What a long day brings, over TLS and at the default settings: distant providers, long histories, slow readers."""

import contextlib
import socket
import threading
import time
from functools import partial

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, BytesMessage, Request

from tests.benchmarks.bench.distance import Distance
from tests.benchmarks.bench.proxies import HOST
from tests.benchmarks.bench.rows import cpu_of, events, first_byte, first_text, interleaved, plain_turn
from tests.benchmarks.bench.stand_ins import FIRST_TEXT, answer_to
from tests.benchmarks.bench.table import Figure
from tests.benchmarks.bench.workload import request, searched_history
from tests.support import PATIENCE
from tests.support.server import eventually
from tests.support.sluggard import Sluggard
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Reply, Text, search

ROUND_TRIP = 0.15
QUICK_TURNS = 200
VERSIONS = {"HTTP/1.1": False, "HTTP/2": True}


def defaults(bench):
    for row in (partial(events, kinds=["code as text"]), first_byte, first_text):
        yield from row(bench.defaults)


def _two_exchanges(query, subject):
    """The addon makes the second itself. Through bare mitmdump the client does, on the connection that it has."""
    client, prompts = subject
    start = time.perf_counter()
    for prompt in prompts:
        reply = client.post(f"https://{HOST}{PATHS['chat']}", content=request("chat", prompt))
    assert answer_to(query) in reply.text, reply.text
    return (time.perf_counter() - start) * 1e3


def follow_up(bench):
    bench, query = bench.defaults, unique()  # One query, so that the search is cached and takes no time.
    bench.provider.search_first()
    with (
        Distance(bench.provider.port, ROUND_TRIP) as distance,
        bench.fresh(bare=True, port=distance.port) as bare,
        bench.fresh(port=distance.port) as addon,
    ):
        for version, http2 in VERSIONS.items():
            with bare.mitm.client(http2=http2) as by_hand, addon.mitm.client(http2=http2) as client:
                subjects = {"baseline": (by_hand, [query, fact(query)]), "addon": (client, [query])}
                before, rounds = distance.connections, min(bench.rounds, 7)
                values = interleaved(rounds, subjects, partial(_two_exchanges, query))
            name = f"{ROUND_TRIP * 1e3:g} ms of round trip, {version}"
            yield Figure(f"A request and its follow-up, {name}", "chat", "ms", **values, limit=1.1)
            added = distance.connections - before - len(subjects)
            yield Figure(f"Connections opened for {rounds + 1} follow-ups, {name}", "chat", "", [added], most=0)


def _history_cost(bench, dialect, history, frames, proxy):
    body = request(dialect, f"And {unique()}?", history=history)
    cost = cpu_of(proxy, lambda: plain_turn(bench, proxy, dialect, body, frames)) * 1e3
    assert (bench.provider.last_body == body) == (proxy is bench.bare), "the results must move to the user's side"
    return cost


def history(bench):
    bench, entries = bench.defaults, searched_history(blocks=100, size=2_000_000)
    for dialect in bench.dialects:
        frames = Reply(Text(FIRST_TEXT, " good.")).stream(dialect)
        bench.provider.replay(frames)
        measure = partial(_history_cost, bench, dialect, entries, frames)
        values = interleaved(bench.rounds, bench.proxies(dialect), measure)
        yield Figure("CPU, a 2 MB history with 100 result blocks", dialect, "ms", **values, limit=3)


def quick_turns(bench):
    """Through bare mitmdump a turn that would search is one request, and through the addon two."""
    bench, dialect, query = bench.defaults, bench.dialects[0], unique()
    body = request(dialect, query, size=4_000_000)
    plain, call = (Reply(part).stream(dialect) for part in (FIRST_TEXT, search(query)))

    def peak(replies, bare=False):
        bench.provider.in_turn(replies * QUICK_TURNS)
        with bench.fresh(bare=bare) as proxy:
            assert all(FIRST_TEXT.encode() in proxy.post(dialect, body).body for _ in range(QUICK_TURNS))
            return [proxy.peak_megabytes()]

    name, bare = f"Peak memory, {QUICK_TURNS} quick turns of 4 MB", peak([plain], bare=True)
    yield Figure(name, dialect, "MB", peak([plain]), bare, limit=1.3)
    yield Figure(f"{name} that each search", dialect, "MB", peak([call, plain]), bare, limit=1.3)


def _events(peer, state):
    while data := peer.recv(1 << 16):
        state.receive_data(data)
        yield from state.events()


def _push(listener, tls, megabytes):
    """One WebSocket's server, which stays until its client leaves."""
    peer = listener.accept()[0]
    with tls.wrap_socket(peer, server_side=True) if tls else peer as peer, contextlib.suppress(OSError):
        state = WSConnection(ConnectionType.SERVER)
        arriving = _events(peer, state)
        next(arriving)
        peer.sendall(state.send(AcceptConnection()))
        for _ in range(megabytes * 10):
            peer.sendall(state.send(BytesMessage(b"x" * 100_000)))
        list(arriving)


def _kept_of_websocket(listener, tls, proxy):
    threading.Thread(target=_push, args=(listener, tls, 100), daemon=True).start()
    connection = proxy.connect() if tls else proxy.connect_plainly(listener.getsockname())
    with contextlib.closing(connection):
        connection.connect()
        peer, state, left, before = connection.sock, WSConnection(ConnectionType.CLIENT), 10**8, proxy.megabytes()
        peer.sendall(state.send(Request(HOST if tls else "127.0.0.1", "/socket")))
        arriving = _events(peer, state)
        while left:
            left -= len(getattr(next(arriving), "data", b""))
        return max(proxy.megabytes() - before, 0.1)


def websocket(bench):
    bench, kept = bench.defaults, {"baseline": [], "addon": []}
    servers = {"on a watched host": bench.authority.server(), "on loopback": None}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        for name, values in kept.items():
            with bench.fresh(bare=name == "baseline", port=listener.getsockname()[1]) as proxy:
                time.sleep(1)  # Until its start is over.
                values += [_kept_of_websocket(listener, tls, proxy) for tls in servers.values()]
    for place, bare, addon in zip(servers, kept["baseline"], kept["addon"], strict=True):
        name = f"Memory kept of 100 MB over an app's WebSocket {place}"
        yield Figure(name, "", "MB", [addon], [bare], most=5)


def _added_while_unread(bench, proxy, http2, replies):
    """The provider sends all that it can, and only then the client reads."""
    sent = bench.provider.in_turn(replies)
    url, before = f"https://{HOST}{PATHS['chat']}", proxy.megabytes()
    with Sluggard(proxy.port, proxy.mitm.ca, url, request("chat", "Well?"), http2) as client:
        eventually(lambda: sent.bytes > 100_000 and time.monotonic() - sent.time > 1 and cpu_of(proxy, _rest) < 0.02)
        added = proxy.megabytes() - before
        assert client.read().count(b"word") == 8_000_000
    return max(added, 0.1)


def _rest():
    time.sleep(0.2)


def stopped_client(bench):
    bench, query = bench.defaults, unique()
    call, long = Reply(search(query)).stream("chat"), Reply(Text(*["word " * 1000] * 8000)).stream("chat")
    for version, http2 in VERSIONS.items():
        added = {}
        for name, replies in {"baseline": [long], "addon": [call, long]}.items():
            with bench.fresh(bare=name == "baseline") as proxy:
                bench.provider.in_turn([call, Reply(FIRST_TEXT).stream("chat")])
                proxy.post("chat", request("chat", "Well?"))  # Loads whatever is loaded late.
                added[name] = [_added_while_unread(bench, proxy, http2, replies)]
        name = f"Memory added while a client does not read a 41 MB follow-up, {version}"
        yield Figure(name, "chat", "MB", **added, most=25)


ROWS = (defaults, follow_up, history, quick_turns, websocket, stopped_client)
