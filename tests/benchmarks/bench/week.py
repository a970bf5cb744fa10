"""A service through a simulated week: suspends, dropped connections, an upgrade, a clock jump and a nearly full disk.

The week runs in a mount namespace of its own, for its small disk, and the service's processes get a clock of their own.
A reply is lost if the client still lacks it after two retries, which is what the official SDKs allow.
"""

import itertools
import json
import os
import select
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from tests.benchmarks.bench.table import Figure
from tests.support import PATIENCE, ROOT
from tests.support.account import Account
from tests.support.certificates import Authority, trusting
from tests.support.installation import Installation
from tests.support.provider import Provider
from tests.support.server import Gate, as_stream, eventually, free_port
from tests.support.web import Pages, Searxng, fact, hit, results, unique
from tests.support.wire import MODEL, PATHS, Reply, search
from websearch.launcher.asking import ask_proxy

HOUR, DAY = 3600, 24 * 3600
_TURNS_A_DAY = 30
_RETRIES = 2
_SETTINGS = "{fetch: {allow_hosts: [127.0.0.1]}, intercept: {stall_timeout: 4}}"
# Python imports this at its start. The file holds how far the time of day and the uptime are ahead.
_SITECUSTOMIZE = """
import mmap, struct, time
with open({file!r}, "rb") as file:
    ahead = mmap.mmap(file.fileno(), 16, access=mmap.ACCESS_READ)
wall, gettime, BOOT = time.time, time.clock_gettime, time.CLOCK_BOOTTIME
time.time = lambda: wall() + struct.unpack("dd", ahead)[0]
time.clock_gettime = lambda clock: gettime(clock) + (struct.unpack("dd", ahead)[1] if clock == BOOT else 0)
"""


class SimulatedClock:
    """For every Python process that has `folder` on its path."""

    def __init__(self, folder):
        folder.mkdir()
        self._file, self._wall, self._uptime = folder / "ahead", 0, 0
        self._file.write_bytes(bytes(16))
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(file=str(self._file)))

    def pass_time(self, seconds):
        self._uptime += seconds
        self.jump(seconds)

    def jump(self, seconds):
        self._wall += seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("dd", self._wall, self._uptime))


class Network:
    """Carries connections to a loopback port, and can lose those that are open."""

    def __init__(self, target):
        self._target, self._open, self._silenced = target, set(), set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        self._silenced |= self._open

    def hang_up(self):
        for near in list(self._open):
            with suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self.listener.accept()[:1], daemon=True).start()

    def _carry(self, near):
        self._open.add(near)
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._target)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(1 << 16)
                if not data:
                    break
                if near not in self._silenced:
                    (far if source is near else near).sendall(data)
        self._open.discard(near)


class Week:
    def __init__(self, stack, folder):
        self.disk, company = folder / "disk", Authority(folder)
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", self.disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.disk])
        stand_ins = (Provider(company.server(http2=True)), Searxng(), Pages())
        self.provider, self.searxng, self.pages = map(stack.enter_context, stand_ins)
        self.network, self.clock = Network(self.provider.port), SimulatedClock(folder / "clock")
        self.origin, self.url = f"https://localhost:{self.network.port}", f"http://127.0.0.1:{free_port()}"
        self.installed = Installation(folder / "installed")
        self.installed.install("1")
        self.account = Account(folder / "home", self.searxng.url)
        self.account.write(".config/websearch/config.yaml", _SETTINGS)
        self.account.variables |= {
            "PYTHONPATH": f"{self.installed.folder}:{folder / 'clock'}",
            "XDG_STATE_HOME": str(self.disk),
            "SSL_CERT_FILE": str(company.path),
            "ANTHROPIC_BASE_URL": self.origin,
        }
        self.log = folder / "log"
        with self.log.open("wb") as log:
            command = [*self.account.program, "serve", "--port", self.url.rpartition(":")[2]]
            options = {"env": self.account.variables, "cwd": self.account.project, "stdout": log, "stderr": log}
            self.service = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(self.service.terminate)
        eventually(lambda: ask_proxy(self.url), self.log.read_text)
        tls = trusting(self.account.home / ".mitmproxy/mitmproxy-ca-cert.pem")
        limits = httpx.Limits(keepalive_expiry=None)  # One HTTP/2 connection for as long as it lasts.
        client = httpx.Client(proxy=self.url, verify=tls, http2=True, limits=limits, timeout=PATIENCE, trust_env=False)
        self.client = stack.enter_context(client)
        self.answered = []  # Each turn's query and the reply's text.
        self.lost_replies = self.retries = self.unread_pages = 0

    def processes(self):
        service = psutil.Process(self.service.pid)
        return [service, *service.children(recursive=True)]

    def proxies(self):
        return psutil.Process(self.service.pid).children()

    def ask(self, script, messages):
        """Return the streamed reply's text, or None if it failed or broke off."""
        body = {"model": MODEL, "stream": True, "messages": messages}
        try:
            reply = self.client.post(script.at(self.origin) + PATHS["chat"], json=body)
        except httpx.TransportError:
            return None
        events = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
        if reply.status_code != 200 or any("error" in event for event in events) or "[DONE]" not in reply.text:
            return None
        return "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])

    def turn(self, gate=None):
        """One turn that searches and reads a page. With `gate`, its first attempt waits there in mid-reply."""
        query = unique()
        page = self.pages.add(f"<h1>{query}</h1><p>The notes on {query} are by Amber Heron: {fact(query)}.</p>")
        self.searxng.answer(results(hit(page, f"The release code is {fact(query)}.")), query)
        for attempt in range(1 + _RETRIES):
            first = Reply("Let me look.", search(query))
            if gate and not attempt:
                head, *rest = first.stream("chat")
                first = as_stream([head, gate, *rest])
            script = self.provider.script(first, Reply("Done."), checked=False)
            text = self.ask(script, [{"role": "user", "content": "What is the release code?"}])
            if text and text.endswith("Done.") and fact(query) in script.read(1):
                self.answered.append((query, text))
                self.unread_pages += "Amber Heron" not in script.read(1)
                return
            self.retries += 1
        self.lost_replies += 1

    def work(self, turns=_TURNS_A_DAY):
        for _ in range(turns):
            self.turn()

    def during_a_reply(self, event):
        """Call `event` while a reply is under way, with the gate that lets the provider go on."""
        gate = Gate()
        with ThreadPoolExecutor() as pool:
            turn = pool.submit(self.turn, gate)
            assert gate.reached.wait(PATIENCE)
            event(gate)
            turn.result()

    def night(self, lose_connections):
        processes = self.processes()
        for process in processes:
            process.suspend()
        lose_connections()
        self.clock.pass_time(DAY)
        for process in processes:
            process.resume()

    def upgrade(self):
        """Turns go on all the while, and no retry hides a failure."""
        retries = self.retries
        self.installed.remove()
        for _ in range(10):
            self.turn()
            time.sleep(0.15)
        self.installed.install("2")
        eventually(lambda: self.turn() or time.sleep(0.1) or "the new code serves" in self.log.read_text())
        self.work(5)
        time.sleep(3)  # A busy HTTP/2 connection moves when it pauses.
        self.work()
        eventually(lambda: len(self.proxies()) == 1)
        self.lost_replies += self.retries - retries
        assert ask_proxy(self.url).version == "2"

    def jump_the_clock(self):
        for leap in (40 * DAY, -41 * DAY, DAY):
            self.clock.jump(leap)
            self.work(_TURNS_A_DAY // 3)

    def fill_the_disk(self):
        with (self.disk / "ballast").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.disk).free - 50_000)
        self.work()
        (self.disk / "ballast").unlink()

    def lost_entries(self):
        """Count the searches that the history lacks, and those whose results a resumed conversation lacks."""
        lost = 0
        for _, text in self.answered:
            script = self.provider.script(Reply("Fine."), checked=False)
            said = zip(itertools.cycle(("user", "assistant")), ("What is the release code?", text, "Go on."))
            self.ask(script, [{"role": role, "content": content} for role, content in said])
            lost += not script.requests or "Amber Heron" not in script.read(0)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        self.service.terminate()
        self.service.wait()
        listed = json.loads(self.account.run("history", "--limit", "0", "--json").stdout)
        return lost + len({query for query, _ in self.answered} - {entry["target"] for entry in listed})

    def footprint(self):
        processes = self.processes()
        (proxy,) = self.proxies()
        megabytes = sum(each.memory_full_info().pss for each in processes) / 1e6
        return {"processes": len(processes), "megabytes": megabytes, "descriptors": proxy.num_fds()}

    def play(self):
        network = self.network
        self.work()
        self.night(network.hang_up)
        self.upgrade()
        early = self.footprint()
        self.night(network.silence)
        self.work()
        self.night(network.hang_up)
        self.during_a_reply(lambda _: network.silence())
        self.during_a_reply(lambda _: network.hang_up())
        self.work()
        self.night(network.hang_up)
        self.jump_the_clock()
        self.night(network.hang_up)
        self.fill_the_disk()
        self.during_a_reply(lambda gate: self.night(gate.open))
        self.work()
        late = self.footprint()
        counts = {name: getattr(self, name) for name in ("lost_replies", "retries", "unread_pages")}
        counts |= {"turns": len(self.answered), "lost_entries": self.lost_entries()}
        return counts | {"early": early, "late": late}


def week(_):
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", __name__]
    found = json.loads(subprocess.check_output(command, cwd=ROOT))
    yield Figure(
        f"A week of {found['turns']} searching turns: lost replies", "chat", "", [found["lost_replies"]], most=0
    )
    yield Figure("A week: lost entries", "chat", "", [found["lost_entries"]], most=0)
    yield Figure("A week: retries by the client", "chat", "", [found["retries"]])
    yield Figure("A week: unread pages", "chat", "", [found["unread_pages"]])
    for name, unit in (("processes", ""), ("megabytes", "MB"), ("descriptors", "")):
        title = "memory" if unit else name
        yield Figure(
            f"A week: {title} on day 7, beside day 2", "chat", unit, [found["late"][name]], [found["early"][name]]
        )


ROWS = (week,)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as resources:
        print(json.dumps(Week(resources, Path(scratch)).play()))
