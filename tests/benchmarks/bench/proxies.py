"""The processes under test, with a client and meters for each. The meters need Linux."""

import contextlib
import http.client
import os
import re
import select
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from tests.benchmarks.bench.stand_ins import FIRST_TEXT
from tests.benchmarks.bench.workload import function
from tests.support.certificates import trusting
from tests.support.mitm import Mitm
from tests.support.server import free_port
from tests.support.wire import DIALECTS, PATHS

HOST = "api.z.ai"
KEY = "sk-made-up-benchmark-key-0123456789"
HOSTED_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
_TIMEOUT = 120


@dataclass
class Exchange:
    """Times are seconds since the request was sent."""

    body: bytes
    first_byte: float
    first_text: float
    end: float


class Proxy:
    dialects = DIALECTS

    def __init__(self, pid, port, origin, provider, mitm=None):
        self.pid, self.port, self._origin, self._provider, self.mitm = pid, port, origin, provider, mitm
        self._connection = self.connect()

    def connect(self):
        if not self._provider.tls:
            return self.connect_plainly()
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=_TIMEOUT, context=self._tls)
        connection.set_tunnel(HOST, 443)
        return connection

    def connect_plainly(self, tunnel=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_TIMEOUT)
        if tunnel:
            connection.set_tunnel(*tunnel)
        return connection

    @cached_property
    def _tls(self):
        return trusting(self.mitm.ca)  # Not the one that httpx teaches to offer HTTP/2.

    def tools_for_search(self, dialect):
        return [function(dialect, "write_file")]

    def post(self, dialect, body, connection=None):
        connection = connection or self._connection
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # The proxy dropped it while another row ran.
        headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
        chunks, first_byte, first_text = [], None, None
        start = time.perf_counter()
        connection.request("POST", self._origin + PATHS[dialect], body, headers)
        response = connection.getresponse()
        while chunk := response.read1():
            now = time.perf_counter() - start
            first_byte = first_byte or now
            first_text = first_text or (now if FIRST_TEXT.encode() in chunk else None)
            chunks.append(chunk)
            self._provider.delivered.set()
        exchange = Exchange(b"".join(chunks), first_byte, first_text, time.perf_counter() - start)
        response.close()
        assert response.status == 200, exchange.body
        return exchange

    def cpu(self):
        """Seconds that all its threads have run, from the scheduler's clock, as clock_getcpuclockid(3) gives it."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def megabytes(self, field="VmRSS"):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) * 1024 / 1e6

    def peak_megabytes(self):
        return self.megabytes("VmHWM")


class LiteLlm(Proxy):
    dialects = ("anthropic", "chat")

    def tools_for_search(self, dialect):
        search = HOSTED_SEARCH if dialect == "anthropic" else function(dialect, "litellm_web_search")
        return [*super().tools_for_search(dialect), search]


@contextlib.contextmanager
def mitmdump(provider, searxng, *, bare=False, **options):
    floor = {"addon": None, "arguments": ("-s", Path(__file__).with_name("bare.py"))} if bare else {}
    with tempfile.TemporaryDirectory() as folder, Mitm(Path(folder), searxng.url, **floor, **options) as mitm:
        yield Proxy(mitm.process.pid, mitm.port, "" if provider.tls else provider.url, provider, mitm)


def _litellm_config(provider, searxng):
    routes = {"chat": ("hosted_vllm", f"{provider.url}/v1"), "anthropic": ("anthropic", provider.url)}
    return {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": f"{kind}/mock", "api_base": base, "api_key": KEY}}
            for name, (kind, base) in routes.items()
        ],
        "search_tools": [
            {"search_tool_name": "sx", "litellm_params": {"search_provider": "searxng", "api_base": searxng.url}}
        ],
        "litellm_settings": {
            "callbacks": ["websearch_interception"],
            "websearch_interception_params": {
                "enabled_providers": [kind for kind, _ in routes.values()],
                "search_tool_name": "sx",
            },
        },
        "general_settings": {"master_key": KEY},
    }


@contextlib.contextmanager
def litellm(provider, searxng, program):
    downloads = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        Path(folder, "litellm.yaml").write_text(yaml.safe_dump(_litellm_config(provider, searxng)))
        variables = {"PATH": os.defpath, "HOME": folder, "LITELLM_MODE": "PRODUCTION"}
        variables |= {"LITELLM_TELEMETRY_DISABLED": "true"} | {f"LITELLM_LOCAL_{name}": "True" for name in downloads}
        command = [program, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, env=variables, cwd=folder, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + _TIMEOUT
                while not _listens(port):
                    assert process.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
                    time.sleep(0.2)
                yield LiteLlm(process.pid, port, "", provider)
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as peer:
        return peer.connect_ex(("127.0.0.1", port)) == 0
