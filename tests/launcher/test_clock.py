"""The files of runs outlast a clock that jumps."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from websearch.common.paths import state_folder
from websearch.launcher import logs
from websearch.launcher.processes import is_still_running, processes
from websearch.launcher.registry import RegisteredRun

HOUR, DAY = 3600, 24 * 3600


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """It has one log, written at its start. `run` starts a run at a time of day and an uptime."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    log, start = state_folder("logs") / "first.log", time.time()
    log.touch()

    def run(clock, uptime):
        monkeypatch.setattr(logs, "time", SimpleNamespace(time=lambda: start + clock))
        monkeypatch.setattr(logs, "uptime", lambda: HOUR + uptime)
        logs.delete_old(log.parent)

    run(0, 0)
    return SimpleNamespace(log=log, run=run)


def test_a_clock_that_is_ahead_for_a_moment_deletes_nothing(machine):
    for clock, uptime in ((40 * DAY, DAY), (40 * DAY + 60, DAY + 60), (DAY + 600, DAY + 600), (2 * DAY, 2 * DAY)):
        machine.run(clock, uptime)
    assert machine.log.exists()
    machine.run(7 * DAY + HOUR, 7 * DAY + HOUR)
    assert not machine.log.exists()


def test_a_week_in_which_the_machine_was_off_counts_once_a_later_run_confirms_it(machine):
    machine.run(8 * DAY, -HOUR / 2)
    assert machine.log.exists()
    machine.run(9 * DAY + HOUR, DAY + HOUR / 2)
    assert not machine.log.exists()


def test_the_log_of_a_run_that_is_still_going_on_stays(machine, monkeypatch):
    monkeypatch.setattr(logs, "live_runs", lambda _: [RegisteredRun(machine.log, set())])
    machine.run(8 * DAY, 8 * DAY)
    assert machine.log.exists()


def test_a_process_is_still_known_when_the_clock_makes_it_look_too_young(tmp_path):
    (file := tmp_path / "pid").touch()
    os.utime(file, (0, 0))
    with subprocess.Popen([sys.executable, "-c", "input()", "/bin/claude"], stdin=subprocess.PIPE) as daemon:
        table = processes()
        assert is_still_running(daemon.pid, file, table, "claude")
        assert not is_still_running(daemon.pid, file, table, "codex")
        daemon.kill()
