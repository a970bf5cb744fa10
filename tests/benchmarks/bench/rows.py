"""The measurements. Each checks the replies that it times, and yields figures."""

import http.client
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlencode

from tests.benchmarks.bench.proxies import HOSTED_SEARCH
from tests.benchmarks.bench.stand_ins import FIRST_TEXT, answer_to
from tests.benchmarks.bench.table import Figure
from tests.benchmarks.bench.workload import code_as_text, code_in_call, json_as_text, request
from tests.support.web import fact, unique
from tests.support.wire import Reply, Text

NEAR_BARE = 1.15
EVENTS = 300
AT_ONCE = 200
SOAK_TURNS = 5000
_REPLIES = {"code as text": code_as_text, "JSON as text": json_as_text, "code in a client's call": code_in_call}


def interleaved(rounds, subjects, measure, repeats=1, warm_up=True):
    """Each subject's median of `repeats` in each round. Subjects take turns, in reverse order every other time."""
    values = {name: [] for name in subjects}
    for subject in subjects.values() if warm_up else ():
        measure(subject)
    for turn in range(rounds * repeats):
        for name in list(subjects)[:: -1 if turn % 2 else 1]:
            values[name].append(measure(subjects[name]))
    starts = range(0, rounds * repeats, repeats)
    return {name: [statistics.median(taken[at : at + repeats]) for at in starts] for name, taken in values.items()}


def cpu_of(proxy, work):
    before = proxy.cpu()
    work()
    time.sleep(0.002)  # The proxy finishes a flow just after its client does.
    return proxy.cpu() - before


def plain_turn(bench, proxy, dialect, body, frames):
    exchange = proxy.post(dialect, body)
    if proxy is bench.litellm:  # It writes the events anew.
        assert exchange.body.count(b"data:") > len(frames) // 2, exchange.body[-500:]
    else:
        assert exchange.body == b"".join(frames), "the reply changed on its way"
    return exchange


def searching_turn(proxy, dialect, *, calls=1, size=0, connection=None, searches=True):
    queries = [unique() for _ in range(calls)]
    body = request(dialect, " and ".join(queries), size=size, tools=proxy.tools_for_search(dialect))
    exchange = proxy.post(dialect, body, connection)
    assert not searches or answer_to(*queries).encode() in exchange.body, exchange.body[-1000:]
    return exchange


def _event_cost(bench, dialect, frames, proxy):
    body = request(dialect, "Write it.")
    return cpu_of(proxy, lambda: plain_turn(bench, proxy, dialect, body, frames)) / len(frames) * 1e6


def events(bench, kinds=_REPLIES):
    for what in kinds:
        for dialect in bench.dialects:
            frames = _REPLIES[what](dialect, EVENTS)
            bench.provider.replay(frames, pause=0.0003)
            values = interleaved(bench.rounds, bench.proxies(dialect), partial(_event_cost, bench, dialect, frames))
            yield Figure(f"CPU per event, {what}{bench.label}", dialect, "µs", **values, limit=1.10)


def _first_byte(bench, dialect, body, frames, proxy):
    time.sleep(0.002)  # Lets the last subject finish.
    return plain_turn(bench, proxy, dialect, body, frames).first_byte * 1e3


def first_byte(bench):
    for what, size in {"small": 0, "400 kB": 400_000}.items():
        for dialect in bench.dialects:
            frames = Reply(Text(FIRST_TEXT, " good.")).stream(dialect)
            bench.provider.replay(frames)
            measure = partial(_first_byte, bench, dialect, request(dialect, "Well?", size=size), frames)
            values = interleaved(bench.rounds, bench.proxies(dialect), measure, repeats=9)
            limit = 1.08 if size else NEAR_BARE
            yield Figure(f"First byte, {what} request{bench.label}", dialect, "ms", **values, limit=limit)


def _first_text(bench, dialect, proxy):
    time.sleep(0.002)
    return searching_turn(proxy, dialect, searches=proxy is not bench.bare).first_text * 1e3


def first_text(bench):
    bench.provider.search_first(pause=0.002)
    for dialect in bench.dialects:
        values = interleaved(bench.rounds, bench.proxies(dialect), partial(_first_text, bench, dialect), repeats=5)
        yield Figure(f"First text of a searching turn{bench.label}", dialect, "ms", **values, limit=NEAR_BARE)


def _side_request(bench, dialect, subject):
    query = unique()
    if isinstance(subject, http.client.HTTPConnection):
        start = time.perf_counter()
        origin = "" if subject.port == bench.searxng.port else bench.searxng.url
        subject.request("GET", f"{origin}/search?{urlencode({'q': query, 'format': 'json'})}")
        body, seconds = subject.getresponse().read(), time.perf_counter() - start
    else:
        tools = [HOSTED_SEARCH] if dialect == "anthropic" else []
        exchange = subject.post(dialect, request(dialect, f"Perform a web search for the query: {query}", tools=tools))
        body, seconds = exchange.body, exchange.end
    assert fact(query).encode() in body, body
    return seconds * 1e3


def side_request(bench):
    bench.searxng.delay = 0.1
    direct = http.client.HTTPConnection("127.0.0.1", bench.searxng.port)
    subjects = {"direct": direct, "proxied": bench.bare.connect(), "addon": bench.addon}
    for dialect in bench.dialects:
        times = interleaved(bench.rounds, subjects, partial(_side_request, bench, dialect))
        name = "Side request, against its 100 ms backend"
        yield Figure(f"{name} behind bare mitmdump", dialect, "ms", times["addon"], times["proxied"], limit=1.06)
        yield Figure(f"{name} alone", dialect, "ms", times["addon"], times["direct"])


def idle(bench):
    bench.provider.search_first()
    started, used = {"baseline": [], "addon": []}, {"baseline": [], "addon": []}
    for _ in range(min(bench.rounds, 3)):
        for name in started:
            with bench.fresh(bare=name == "baseline") as proxy:
                time.sleep(1)
                started[name].append(proxy.megabytes())
                for dialect in bench.dialects:
                    searching_turn(proxy, dialect, searches=name == "addon")
                used[name].append(proxy.megabytes())
    yield Figure("Idle memory, at start", "", "MB", **started, litellm=bench.litellm_at_start, limit=1.4)
    yield Figure("Idle memory, after searching", "all", "MB", **used, limit=1.4)


def at_once(bench):
    bench.searxng.delay = 0.1
    bench.provider.search_first(together=AT_ONCE)
    for dialect in bench.dialects:
        with bench.fresh() as proxy, ThreadPoolExecutor(AT_ONCE) as pool:
            turns = [pool.submit(searching_turn, proxy, dialect, connection=proxy.connect()) for _ in range(AT_ONCE)]
            correct = sum(turn.exception() is None for turn in turns)
            name = f"Peak memory, {AT_ONCE} searching turns at once, {correct} correct"
            yield Figure(name, dialect, "MB", [proxy.peak_megabytes()], limit=250 if correct == AT_ONCE else 0)


def _scaled_turn(bench, proxy, dialect, grown, times):
    bench.provider.search_first(words=500 * times if grown == "reply" else 10)
    size, calls = 400_000 * times if grown == "request" else 0, times if grown == "calls" else 1
    return cpu_of(proxy, lambda: searching_turn(proxy, dialect, calls=calls, size=size)) * 1e3


def scale(bench):
    for grown, sizes in {"request": "400 kB to 4 MB", "reply": "500 to 5,000 events", "calls": "1 to 10"}.items():
        for dialect in bench.dialects:
            with bench.fresh() as proxy:
                measure = partial(_scaled_turn, bench, proxy, dialect, grown)
                _scaled_turn(bench, proxy, dialect, "nothing", 1)  # Loads whatever is loaded late.
                rest, added = proxy.megabytes(), []
                for times in (1, 10):
                    measure(times)
                    added.append([max(proxy.peak_megabytes() - rest, 1)])  # Under 1 MB is the allocator's noise.
                values = interleaved(min(bench.rounds, 3), {"baseline": 1, "addon": 10}, measure, warm_up=False)
            yield Figure(f"CPU, {grown} from {sizes}", dialect, "ms", **values, limit=10)
            yield Figure(f"Added memory, {grown} from {sizes}", dialect, "MB", added[1], added[0], limit=10)


def soak(bench):
    bench.provider.search_first()
    warm = SOAK_TURNS // 5
    # The cache and the results in memory are bounded, but their filling would look like a leak.
    with bench.fresh(config={"search": {"cache_seconds": 0}, "store": {"max_megabytes": 2}}) as proxy:
        memory = []
        for turn in range(SOAK_TURNS):
            searching_turn(proxy, bench.dialects[turn % len(bench.dialects)])
            memory.append(proxy.megabytes())
    name = f"Memory after {SOAK_TURNS:,} searching turns, against {warm:,}"
    yield Figure(name, "all", "MB", memory[-1:], [memory[warm - 1]], limit=1.05)


ROWS = (events, first_byte, first_text, side_request, idle, at_once, scale, soak)
