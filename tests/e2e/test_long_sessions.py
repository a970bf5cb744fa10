"""What a proxy holds on to: finished turns, descriptors, and replies that a client does not read."""

import itertools
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.support import PATIENCE, ROOT
from tests.support.provider import Provider, failure
from tests.support.server import RESET, as_stream, eventually
from tests.support.sluggard import Sluggard
from tests.support.web import fact, unique
from tests.support.wire import PATHS, Reply, Text, events, question, search, tag

MB = 1 << 20
AT_ONCE = 100
WORDS = "word " * 10_000
STOPPED = "a client has stopped reading"
SETTINGS = {
    "extra_hosts": ["localhost"],
    "search": {"timeout": PATIENCE, "read_pages": 1},
    "fetch": {"allow_hosts": ["127.0.0.1"]},
}
NEEDS_PRLIMIT = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")


@pytest.fixture(scope="module")
def cramped(launch):
    """It has 256 descriptors, and cannot raise that limit."""
    gauges = ["-s", Path(__file__).with_name("gauges.py")]
    proxy = launch(SETTINGS, arguments=gauges, environment={"PYTHONPATH": str(ROOT)}, forked=False)
    if hasattr(resource, "prlimit"):
        resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (256, 256))  # Python is still starting.
    with proxy:
        yield proxy


@NEEDS_PRLIMIT
def test_a_hundred_searching_turns_fit_into_256_descriptors(cramped, local):
    together = threading.Barrier(AT_ONCE, timeout=PATIENCE)

    def turn(query):
        def once_all_are_open(request):
            together.wait()
            return Reply(search(query))

        script = local.script(once_all_are_open, Reply("Done."))
        assert "Done." in client.post(script.url + PATHS["chat"], json=question("chat")).text
        assert fact(query) in script.read(1)

    with cramped.client(limits=httpx.Limits()) as client, ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(turn, [unique() for _ in range(AT_ONCE)]))
    assert "Too many open files" not in cramped.log


@pytest.fixture
def meter(cramped):
    with cramped.client() as client:
        client.get("http://meter.test/start")
        yield lambda what: int(client.get(f"http://meter.test/{what}").text)
        client.get("http://meter.test/stop")


def large_turn(client, script, size, stream=True):
    body = question("chat", messages=[{"role": "user", "content": "x" * size}], stream=stream)
    assert "Done." in client.post(script.url + PATHS["chat"], json=body).text


def test_nothing_holds_on_to_a_finished_turn(cramped, provider, meter):
    with cramped.client() as client:
        for answers in (
            [Reply("Done.")],
            [Reply(search(unique())), failure(503, "Busy."), Reply("Done.")],
            [Reply(search(unique())), failure(401, "Done.")],
        ):
            for stream in (True, False):
                large_turn(client, provider.script(*answers), 2 * MB, stream)
                assert meter("reachable") < 2 * MB


def test_finished_turns_do_not_wait_for_pythons_collector(cramped, local, meter):
    with cramped.client() as client:
        for _ in range(4):
            large_turn(client, local.script(Reply(search(unique())), Reply("Done.")), 9 * MB)
    eventually(lambda: meter("allocated") < 64 * MB)  # Each left three copies.


class Flood:
    """A reply that goes on until it is told to `end`, or to break off."""

    def __init__(self):
        self.count, self.ending = 0, None

    def steps(self, opening):
        frames = Reply(Text(opening, WORDS, "Done.")).stream("chat")
        middle = next(index for index, frame in enumerate(frames) if WORDS.encode() in frame)
        self._rest = frames[middle + 1 :]
        yield from frames[:middle]
        while not self.ending:
            self.count += 1
            yield frames[middle]
        yield from self.ending

    def end(self, *steps):
        self.ending = steps or self._rest


OPENINGS = {"first reply": "So. ", "reply that is read closely": f"Write `{tag('x')}`. ", "follow-up": "So. "}
CASES = list(itertools.product(OPENINGS, ("http1", "http2")))
BROKEN = ("follow-up that breaks off", "http1")


def reconfigure(proxy, settings):
    before = len(proxy.log)
    proxy.configure(settings)
    proxy.logged("websearch: reloaded", before)


@pytest.fixture(scope="module")
def unread(cramped, authority):
    """Clients that read nothing for longer than `stall_timeout`, and then all."""
    floods, clients = {case: Flood() for case in (*CASES, BROKEN)}, {}
    reconfigure(cramped, SETTINGS | {"intercept": {"stall_timeout": 3}})
    with Provider(authority.server(http2=True)) as provider, ExitStack() as stack:
        stack.callback(reconfigure, cramped, SETTINGS)
        provider.listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 17)
        for (stage, version), flood in floods.items():
            steps = flood.steps(OPENINGS.get(stage, "So. "))
            script = provider.script(*[Reply(search(unique()))] * ("follow-up" in stage), as_stream(steps))
            url = script.at(f"https://localhost:{provider.port}") + PATHS["chat"]
            client = Sluggard(cramped.port, cramped.ca, url, question("chat"), version == "http2")
            clients[stage, version] = stack.enter_context(client)
        eventually(lambda: cramped.log.count(STOPPED) == len(floods), lambda: cramped.log[-4000:])
        taken = int(cramped.post("http://meter.test/taken").text)
        for case, flood in floods.items():
            flood.end(*[RESET] * (case == BROKEN))
        got = {case: events(client.read()) for case, client in clients.items()}
        return SimpleNamespace(floods=floods, taken=taken, got=got)


def test_a_client_that_stops_reading_holds_its_provider_back(unread):
    assert unread.taken < 4 * MB


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_a_client_that_stops_reading_loses_nothing(unread, case):
    flood, got = unread.floods[case], unread.got[case]
    assert str(got).count(WORDS) == flood.count and "Done." in str(got[-4:])


def test_a_provider_that_hangs_up_on_such_a_client_is_not_blamed(unread):
    assert "after the client had stopped reading" in str(unread.got[BROKEN][-2:])
