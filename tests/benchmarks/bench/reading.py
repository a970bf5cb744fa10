"""Searches that read real pages, over TLS and at the default settings but for `fetch.allow_hosts`."""

import contextlib
import gzip
import importlib
import itertools
import pydoc
import random
import re
import resource
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import httpx

from tests.benchmarks.bench.table import Figure
from tests.benchmarks.bench.workload import request
from tests.benchmarks.eval import corpus
from tests.support import PATIENCE
from tests.support.certificates import Authority, trusting
from tests.support.mitm import Mitm
from tests.support.server import Response, Server, as_stream
from tests.support.web import hit, results, unique
from tests.support.wire import PATHS, Reply, search
from websearch.config import SearchSettings

DEFAULTS = SearchSettings()
PAGES = DEFAULTS.read_pages
SETTINGS = "fetch: {allow_hosts: [127.0.0.1]}\n"
WORKERS = 3  # For searches that meet no PDF.
VERDICTS = PASSAGES, SAID_SO, FAILED, SILENT = "GOT-PASSAGES", "GOT-SNIPPETS-AND-WHY", "GOT-ERROR", "GOT-NOTHING"

_WORDS = "how to change the default value of an option that is used for"
_MODULES = "argparse codecs configparser datetime decimal inspect io ipaddress logging os pathlib ssl tarfile typing"
_QUERY = re.compile(rb"zephyrine [0-9a-f]{10}")
_LOGGED = re.compile(r"(?m)websearch: search .*?(?:(\d+) of \d+ pages? read.*?)?, (\d+) ms")
_HEADERS = {"content-type": "application/json", "authorization": "Bearer sk-made-up-benchmark-key-0123456789"}


@cache
def real_pages(folder):
    """A fixed sample of those of 50 to 300 kB, compressed as sites send them."""
    fitting = (body for body in _saved_pages(folder) if 50e3 <= len(body) <= 300e3)
    if not (sample := list(itertools.islice(fitting, 250))):
        sys.exit(f"{folder} has no .html or .html.gz file of 50 to 300 kB")
    return [gzip.compress(body, 4) for body in sample]


def _saved_pages(folder):
    try:
        folder = folder or corpus.load("manuals")[0]
    except SystemExit:
        print("Debian's manuals cannot be had here, so searches read pydoc's pages. See --pages.", file=sys.stderr)
        yield from (pydoc.html.docmodule(importlib.import_module(name)).encode() for name in _MODULES.split())
        return
    files = sorted(file for file in folder.rglob("*") if file.name.endswith((".html", ".html.gz")) and file.is_file())
    for file in random.Random(1).sample(files, len(files)):
        yield gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


class Web(Server):
    """A model, a SearXNG and the sites that it lists. Each search has URLs of its own, so no cache helps."""

    def __init__(self, authority, pages, together, backend_seconds, site_seconds):
        super().__init__(self._route, authority.server())
        self.site, self.trust = f"https://site.example.test:{self.port}", trusting(authority.path)
        self._pages, self._numbers, self._barrier = pages, itertools.count(), threading.Barrier(together)
        self._backend_seconds, self._site_seconds = backend_seconds, site_seconds

    def _route(self, asked):
        self.requests.clear()
        if asked.method == "POST":
            return as_stream(self._reply(asked.body).stream("chat"))
        if asked.path == "/search":
            time.sleep(self._backend_seconds)
            first = next(self._numbers) * PAGES
            return results(*(hit(f"{self.site}/{place}/{first + place}") for place in range(DEFAULTS.results)))
        place, number = map(int, asked.path.split("/")[1:])
        time.sleep(self._site_seconds[place % len(self._site_seconds)])
        return Response(self._pages[number % len(self._pages)], 200, "text/html", {"content-encoding": "gzip"})

    def _reply(self, body):
        if self.site.encode() in body or b"search failed" in body:
            return Reply(verdict(body.decode()))
        self._barrier.wait(PATIENCE)
        return Reply(search(f"{_WORDS} {_QUERY.search(body)[0].decode()}"))


def verdict(text):
    signs = {PASSAGES: "\\n### ", SAID_SO: "Snippets only", FAILED: "search failed", SILENT: ""}
    return next(name for name, sign in signs.items() if sign in text)


class Rig:
    """A fresh proxy before a `Web`."""

    def __init__(self, mitm, web):
        self.mitm, self.web = mitm, web

    def post(self, client, prompt, **options):
        body = request("chat", prompt, **options)
        return client.post(f"https://api.z.ai{PATHS['chat']}", content=body, headers=_HEADERS).text

    def turns(self, count):
        """What the model got in each of that many turns at once."""

        def turn(_):
            with contextlib.suppress(httpx.HTTPError), self.mitm.client(timeout=120) as client:
                answer = self.post(client, unique())
                return next((word for word in VERDICTS if word in answer), None)

        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(turn, range(count)))

    def searches(self):
        """The pages read and the seconds taken, by the log."""
        return [(int(pages or 0), int(taken) / 1000) for pages, taken in _LOGGED.findall(self.mitm.log)]

    def processes(self):
        pid = self.mitm.process.pid
        return [
            pid,
            *(int(child) for f in Path(f"/proc/{pid}/task").glob("*/children") for child in f.read_text().split()),
        ]

    def megabytes(self, field):
        """Summed over its processes, so that what they share counts more than once."""
        sizes = (re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()) for pid in self.processes())
        return sum(int(size[1]) for size in sizes if size) * 1024 / 1e6

    def cpu(self):
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.processes())


@contextlib.contextmanager
def rig(bench, together=1, backend_seconds=0.1, site_seconds=(0.1,), descriptors=None):
    with tempfile.TemporaryDirectory() as name:
        authority = Authority(folder := Path(name))
        with Web(authority, real_pages(bench.pages), together, backend_seconds, site_seconds) as web:
            hosts = {"api.z.ai:443": web.port, f"site.example.test:{web.port}": web.port}
            mitm = Mitm(folder, web.url, SETTINGS, hosts=hosts, trust=authority.path)
            if descriptors:  # Python is still starting.
                resource.prlimit(mitm.process.pid, resource.RLIMIT_NOFILE, descriptors)
            with mitm:
                yield Rig(mitm, web)


def _burst(bench, count, sites, may_lack=None, megabytes=None, **options):
    """Each figure is the worst of up to three rounds, each on a cold proxy."""
    rounds = []
    for _ in range(min(bench.rounds, 3)):
        with rig(bench, count, **options) as proxy:
            cpu = proxy.cpu()
            got = proxy.turns(count)
            pages, seconds = zip(*proxy.searches(), strict=True)
            lacking, cost = count - got.count(PASSAGES), (proxy.cpu() - cpu) / count * 1e3
            rounds.append(
                {
                    ("without passages", "searches", may_lack): lacking,
                    ("failed, or without passages and silent on why", "searches", 0): lacking - got.count(SAID_SO),
                    (f"unread of a search's {PAGES}, on average", "pages", None): PAGES - statistics.mean(pages),
                    ("the slowest search", "s", None if may_lack is None else DEFAULTS.timeout): max(seconds),
                    ("peak memory of all processes", "MB", megabytes): proxy.megabytes("VmHWM"),
                    ("CPU of all processes for a turn", "ms", None): cost,
                }
            )
    for figure in rounds[0]:
        what, unit, most = figure
        worst = max(each[figure] for each in rounds)
        yield Figure(f"{count} searches at once{sites}: {what}", "chat", unit, [worst], most=most)


def bursts(bench):
    yield from _burst(bench, 50, "", may_lack=2, megabytes=300)
    yield from _burst(bench, 16, ", on sites that take 1 s", may_lack=0, site_seconds=(1,))
    yield from _burst(bench, 200, "")


def descriptors(bench):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for kind, limits in {"as on macOS": (256, most), "as a hard limit": (256, 256)}.items():
        with rig(bench, 100, descriptors=limits) as proxy:
            got = proxy.turns(100)
        name = f"100 searching turns with 256 descriptors {kind}, {got.count(PASSAGES)} with passages: failed"
        yield Figure(name, "chat", "turns", [100 - got.count(PASSAGES) - got.count(SAID_SO)], most=0)


def _floor(web, client, slowest):
    """The backend on a connection that is kept, then the slowest page on a new one."""
    start = time.perf_counter()
    page = client.get(f"{web.url}/search").json()["results"][slowest]["url"]
    httpx.get(page.replace(web.site, web.url), verify=web.trust, trust_env=False).raise_for_status()
    return (time.perf_counter() - start) * 1e3


def _to_passages(proxy, client):
    start = time.perf_counter()
    answer = proxy.post(client, f"Perform a web search for the query: {_WORDS} {unique()}", tools=[])
    assert verdict(answer) == PASSAGES, answer
    return (time.perf_counter() - start) * 1e3


def to_passages(bench):
    """Cold is without workers, as after a minute idle."""
    for seconds, limit in ((0.5, 1.1), (0.1, None)):
        sites = [seconds * share for share in (0.4, 0.2, 1, 0.6, 0.8)]
        times = {"cold": ([], []), "warm": ([], [])}
        for _ in range(starts := min(bench.rounds, 3)):
            with (
                rig(bench, backend_seconds=seconds, site_seconds=sites) as proxy,
                proxy.mitm.client() as client,
                httpx.Client(verify=proxy.web.trust, trust_env=False) as direct,
            ):
                client.get("https://api.z.ai/search")  # The client's connection is not the search's cost.
                direct.get(f"{proxy.web.url}/search")
                for state in ("cold", *["warm"] * (bench.rounds // starts)):
                    times[state][0].append(_to_passages(proxy, client))
                    times[state][1].append(_floor(proxy.web, direct, sites.index(seconds)))
        for state, (addon, floor) in times.items():
            name = f"Query to passages, {state}, against a backend and a slowest page of {seconds * 1e3:.0f} ms each"
            yield Figure(name, "chat", "ms", addon, floor, limit=limit)


def edits(bench):
    """Each edit is followed by a new search, and by one from before the first."""
    with rig(bench) as proxy, proxy.mitm.client() as client:
        query = unique()
        assert PASSAGES in proxy.post(client, query)
        before = proxy.megabytes("VmRSS")
        for edit in range(1, 7):
            logged = len(proxy.mitm.log)
            proxy.mitm.configure(f"{SETTINGS}search: {{timeout: {DEFAULTS.timeout + edit}}}\n")
            proxy.mitm.logged("websearch: reloaded", logged)
            assert PASSAGES in proxy.post(client, unique()) and PASSAGES in proxy.post(client, query)
        name, uncached = "After six edits of the settings", 6 - proxy.mitm.log.count(" read, cached, ")
        yield Figure(f"{name}: workers", "chat", "", [len(proxy.processes()) - 1], most=WORKERS)
        yield Figure(f"{name}: repeated searches that missed the cache", "chat", "", [uncached], most=0)
        yield Figure(
            f"{name}: memory of all processes, against before", "chat", "MB", [proxy.megabytes("VmRSS")], [before]
        )


ROWS = (bursts, descriptors, to_passages, edits)
