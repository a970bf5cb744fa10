"""`websearch service install` under a launchd that takes its time, as the real one does."""

import plistlib
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.server import free_port
from websearch.cli import main, service


class Launchd:
    """After `bootout` a service stays listed for two seconds, and cannot be loaded for three."""

    def __init__(self):
        self.now, self.port, self.refused_port, self._unloaded_at = 0, None, None, -60

    def sleep(self, seconds):
        self.now += seconds

    def call(self, command):
        status = 0
        if command[1] == "bootout":
            self.port, self._unloaded_at = None, self.now
        elif command[1] == "print":
            status = 0 if self.port or self.now < self._unloaded_at + 2 else 113
        else:
            with open(command[3], "rb") as file:
                port = plistlib.load(file)["ProgramArguments"][-1]
            if self.now < self._unloaded_at + 3 or port == self.refused_port:
                status = 5
            else:
                self.port = port
        return subprocess.CompletedProcess(command, status, "", "Bootstrap failed: 5: Input/output error")


@pytest.fixture
def launchd(tmp_path, monkeypatch):
    launchd = Launchd()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in service.PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(service, "sys", SimpleNamespace(platform="darwin", executable="python"))
    monkeypatch.setattr(service, "time", SimpleNamespace(monotonic=lambda: launchd.now, sleep=launchd.sleep))
    monkeypatch.setattr(service.shutil, "which", lambda name: name)
    monkeypatch.setattr(service, "_call", launchd.call)
    return launchd


def install(port):
    return main(["service", "install", "--port", port])


def test_a_second_install_replaces_the_service(launchd):
    first, second = str(free_port()), str(free_port())
    assert install(first) == install(second) == 0 and launchd.port == second


def test_a_second_install_that_fails_leaves_the_first_running(launchd, capsys):
    first, launchd.refused_port = str(free_port()), str(free_port())
    assert (install(first), install(launchd.refused_port), launchd.port) == (0, 1, first)
    assert "Input/output error" in capsys.readouterr().err
