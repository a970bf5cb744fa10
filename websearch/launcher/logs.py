"""Deleting the files of old runs, in a way that a clock which jumps ahead cannot hurry."""

import time
from contextlib import suppress
from pathlib import Path

from websearch.common.paths import state_path
from websearch.launcher.processes import processes
from websearch.launcher.registry import live_runs
from websearch.store.clock import Clock, uptime
from websearch.store.logs import LOG_DAYS

KEEP_SECONDS = LOG_DAYS * 24 * 3600


def delete_old(folder: Path) -> None:
    """Delete the files that were last written over a week ago, unless their run is still going on."""
    oldest, old = _earliest_time(folder) - KEEP_SECONDS, []
    for file in folder.iterdir():
        with suppress(OSError):  # Another launcher may be deleting too.
            if file.stat().st_mtime < oldest:
                old.append(file)
    running = {run.log.stem for run in live_runs(processes())} if old else set()
    for file in old:
        if file.stem not in running:
            with suppress(OSError):
                file.unlink()


def _earliest_time(folder: Path) -> float:
    """Return the time that has surely come, going by what earlier runs saw of the clock."""
    clock, file = Clock(time.time, uptime), state_path("clock.json")
    clock.resume(file, last_written=folder)
    clock.observe()
    clock.save(file)
    return clock.earliest()
