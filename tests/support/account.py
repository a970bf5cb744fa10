"""A user with an empty home folder and a clean environment, who types `websearch ...`."""

import json
import os
import subprocess
import sys

from tests.support import PATIENCE
from tests.support.certificates import put_proxy_ca
from tests.support.wire import MODEL, PATHS

WEBSEARCH = (sys.executable, "-m", "websearch")
PRINT_ENVIRONMENT = (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")
WAITING = (sys.executable, "-c", "import os, sys; print(os.environ['HTTPS_PROXY'], flush=True); sys.stdin.read()")
_POST = """
import sys, urllib.request
for url in sys.argv[2:]:
    request = urllib.request.Request(url, sys.argv[1].encode(), {"content-type": "application/json"})
    print(urllib.request.urlopen(request).read().decode())
"""


def asking(*base_urls):
    """A command that has only its environment to go by, and prints one Chat reply from each provider."""
    body = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": "What is the release code?"}]})
    return sys.executable, "-c", _POST, body, *(url + PATHS["chat"] for url in base_urls)


class Account:
    def __init__(self, home, searxng_url, program=WEBSEARCH):
        assert searxng_url, "without SEARXNG_URL the embedded search would ask real engines"
        self.home, self.program = home, program
        self.project = home / "project"
        self.project.mkdir(parents=True)
        self.variables = {"HOME": str(home), "PATH": os.environ["PATH"], "SEARXNG_URL": searxng_url}

    def with_ca(self):
        """As after a first run, which saves a start of mitmproxy."""
        put_proxy_ca(self.home / ".mitmproxy")
        return self

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *arguments, stdin=subprocess.DEVNULL, program=None, **variables):
        return subprocess.Popen(
            [*(program or self.program), *arguments],
            env=self.variables | variables,
            cwd=self.project,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, **variables):
        return finish(self.start(*arguments, **variables))

    def plainly(self, *command, **variables):
        """Runs a command without us."""
        return finish(self.start(program=command, **variables), seconds=180)

    def script(self, name, text):
        path = self.write(name, f"#!/bin/sh\n{text}")
        path.chmod(0o755)
        return path

    @property
    def status(self):
        """The counts of its only run."""
        files = self.home.glob(".local/state/websearch/logs/*.json")
        return next((json.loads(file.read_bytes()) for file in files), {})

    @property
    def log(self):
        return "".join(log.read_text() for log in sorted(self.home.glob(".local/state/websearch/logs/*.log")))


def finish(process, seconds=PATIENCE):
    try:
        output, errors = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        output, errors = process.communicate()
        raise AssertionError(f"still running after {seconds} s:\n{output}\n{errors}") from None
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)
