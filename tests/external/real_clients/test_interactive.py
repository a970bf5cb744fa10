"""The CLIs' own screens, in tmux."""

import json
import re
import shlex
import shutil
import subprocess
import time

import httpx
import pytest

from tests.external.real_clients.clients import claude, codex, opencode
from tests.external.real_clients.internet import PROMPT, QUERY, answer, model
from tests.support.server import Gate, eventually
from tests.support.wire import Reply, Text, search

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Tmux:
    def __init__(self, account):
        self.account = account
        self.started = False

    def send(self, *words):
        variables = self.account.variables | {"LANG": "C.UTF-8", "TERM": "xterm-256color"}
        command = ["tmux", "-S", self.account.home / "tmux", *words]
        return subprocess.check_output(command, env=variables, cwd=self.account.project, text=True)

    @property
    def screen(self):
        return self.send("capture-pane", "-p", "-J")

    def type(self, line):
        self.send("send-keys", "-l", line)
        time.sleep(1)  # An Enter that follows at once is taken for part of a paste.
        self.send("send-keys", "Enter")

    def launch(self, command, ready, options=""):
        if not self.started:  # Only now are the account's variables complete.
            self.send("new-session", "-d", "-x", "120", "-y", "50", "bash --norc")
            self.started = True
        self.type(f"clear; {shlex.join(self.account.program)} run {options} -- {command}")
        self.expect(ready)

    def expect(self, words):
        eventually(lambda: words in self.screen, lambda: f"{words!r} is not on the screen:\n{self.screen}")

    def quit(self):
        def gone():
            self.send("send-keys", "C-c")
            time.sleep(0.3)
            return "websearch: " in self.screen

        eventually(gone, lambda: self.screen)


@pytest.fixture
def tmux(account):
    tmux = Tmux(account)
    yield tmux
    print(tmux.screen)
    tmux.send("kill-server")


def test_claude_code_with_ctrl_c_a_resize_and_ctrl_z(internet, account, tmux):
    stall = Gate()
    moves = iter([Reply(Text("Thinking it over.\n\n", stall)), Reply(search(QUERY, "WebSearch"))])
    claude(internet.script(model(lambda _: next(moves)), repeat=True).url).set_up(account)
    known = {"hasCompletedOnboarding": True, "projects": {str(account.project): {"hasTrustDialogAccepted": True}}}
    account.write(".claude.json", json.dumps(known))
    tmux.launch("claude --model glm-4.7 --allowedTools WebSearch", ready="❯")

    tmux.type("Take your time.")
    eventually(stall.reached.is_set)
    tmux.send("send-keys", "C-c")
    eventually(stall.abandoned.is_set)

    tmux.send("resize-window", "-x", "150")
    tmux.expect("─" * 150)
    tmux.send("send-keys", "C-z")
    tmux.expect("Stopped")
    tmux.type("clear; fg")
    tmux.expect("❯")

    tmux.send("send-keys", "C-u")
    tmux.type(PROMPT)
    tmux.expect(answer(QUERY))
    tmux.quit()
    tmux.expect(", 1 search, ")


def test_codex_twice_although_its_server_would_keep_the_first_proxy(internet, account, tmux):
    client = codex(internet.script(model(Reply(search(QUERY))), repeat=True).url)
    client.files[".codex/config.toml"] += f'[projects."{account.project}"]\ntrust_level = "trusted"\n'
    client.set_up(account)
    for _ in range(2):
        tmux.launch("codex", ready="glm-4.7")
        tmux.type(PROMPT)
        tmux.expect(answer(QUERY))
        tmux.quit()
        tmux.expect(", 1 search, ")


def test_mitmweb_stays_after_the_command_until_the_user_quits(authority, tmux):
    tmux.launch("sh -c 'exit 3'; echo status $?", ready="mitmweb stays at", options="--web")
    address = re.search(r"stays at (\S+)", tmux.screen)[1]
    assert httpx.get(address, follow_redirects=True).status_code == 200
    tmux.send("send-keys", "C-d")
    tmux.expect("status 3")
    with pytest.raises(httpx.ConnectError):
        httpx.get(address)


def test_opencode_without_its_usual_no_proxy(internet, account, tmux):
    opencode(internet.script(model(Reply(search(QUERY, "websearch"))), repeat=True).url).set_up(account)
    tmux.launch("opencode", ready="glm-4.7")
    tmux.type(PROMPT)
    tmux.expect(answer(QUERY))
    tmux.quit()
    tmux.expect(", 1 search, ")
