"""A real mitmdump with the addon, in a clean environment with a folder of its own."""

import json
import os
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import httpx
import yaml

from tests.support import PATIENCE, ROOT
from tests.support.certificates import put_proxy_ca, trusting
from tests.support.forks import ForkedMitmdump
from tests.support.server import eventually

MITMDUMP = Path(sys.executable).with_name("mitmdump")
ANY_PORT = ("--listen-host", "127.0.0.1", "--listen-port", "0")


class Mitm:
    """Starts at once; `ready()` or `with` waits until it serves.

    config   settings as a dict, or the file's text. In a dict, `search.read_pages` defaults to 0.
    hosts    {"api.z.ai:443" or "*:443": a stand-in's port}. No other name can be reached.
    trust    the root certificate of the stand-ins
    addon    the script to load, or None for a bare mitmdump
    forked   whether to save the imports, by forking. That is for Linux, and for tests that are not about the start.
    """

    def __init__(
        self,
        folder,
        searxng_url,
        config=None,
        *,
        hosts=None,
        trust=None,
        arguments=(),
        environment=None,
        listen=ANY_PORT,
        addon=ROOT / "addon.py",
        program=MITMDUMP,
        forked=False,
    ):
        assert searxng_url, "without SEARXNG_URL the embedded search would ask real engines"
        self.folder, self.config = folder, folder / "config.yaml"
        self.ca = folder / "mitmproxy" / "mitmproxy-ca-cert.pem"
        self._listening = re.compile(r"websearch: listening on \S+:(\d+)" if addon else r"listening at \S+:(\d+)")
        self.configure(config or {})
        if not self.ca.exists():
            put_proxy_ca(self.ca.parent)
        options = {"confdir": self.ca.parent} | ({"ssl_verify_upstream_trusted_ca": trust} if trust else {})
        command = [program, *listen, "-s", Path(__file__).with_name("probe.py")]
        if addon:
            command += ["-s", addon]
            options |= {"websearch_config": self.config, "websearch_status": folder / "status.json"}
        command += [word for name, value in options.items() for word in ("--set", f"{name}={value}")]
        variables = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "PYTHONUNBUFFERED": "" if addon else "1",  # The addon must see to it that its log lines come out.
            "PYTHONUTF8": "1",
            "SEARXNG_URL": searxng_url,
            "PROBE_HOSTS": json.dumps(hosts or {}),
        }
        start = ForkedMitmdump if forked and program == MITMDUMP and sys.platform == "linux" else subprocess.Popen
        with (folder / "log").open("wb") as log:
            self.process = start(
                [*command, *arguments],
                env=variables | (environment or {}),
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def configure(self, config):
        if isinstance(config, dict):
            config = yaml.safe_dump(config | {"search": {"read_pages": 0} | config.get("search", {})})
        draft = self.config.with_suffix(".new")
        draft.write_text(config)
        draft.replace(self.config)

    def ready(self):
        self.port = int(self.logged(self._listening)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    @property
    def log(self):
        return (self.folder / "log").read_bytes().decode(errors="replace")

    @property
    def status(self):
        return json.loads((self.folder / "status.json").read_text())

    @cached_property
    def tls(self):
        return trusting(self.ca)

    def logged(self, pattern, after=0):
        """Wait for `pattern` in the log, past the first `after` characters, and return the match."""

        def find():
            running = self.process.poll() is None
            match = re.search(pattern, self.log[after:])
            assert match or running, f"mitmdump exited:\n{self.log}"
            return match

        return eventually(find, lambda: f"{pattern!r} is not in the log:\n{self.log[-4000:]}")

    def client(self, **options):
        """A plain HTTP client that uses this proxy and trusts only its certificate."""
        return httpx.Client(
            **{"proxy": self.url, "verify": self.tls, "timeout": PATIENCE, "trust_env": False} | options
        )

    def post(self, url, **request):
        with self.client() as client:
            return client.post(url, **request)

    def probe(self):
        """Its running tasks, TCP sockets and listening addresses."""
        with self.client() as client:
            return client.get("http://probe.test/").json()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdin.close()

    def __enter__(self):
        try:
            return self.ready()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()
