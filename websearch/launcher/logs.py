"""Deleting the files of old runs, in a way that a clock which jumps ahead cannot hurry."""

import time
from contextlib import suppress
from pathlib import Path

from websearch.common.paths import state_folder
from websearch.launcher.processes import entries, processes

KEEP_SECONDS = 7 * 24 * 3600
_CONFIRM_SECONDS = 3600


def delete_old(folder: Path) -> None:
    """Delete the files that were last written over a week ago, unless their run is still going on."""
    oldest, old = _confirmed_time() - KEEP_SECONDS, []
    for file in folder.iterdir():
        with suppress(OSError):  # Another launcher may be deleting too.
            if file.stat().st_mtime < oldest:
                old.append(file)
    running = {log.stem for log, _ in entries(processes())} if old else set()
    for file in old:
        if file.stem not in running:
            with suppress(OSError):
                file.unlink()


def _confirmed_time() -> float:
    """Return the time of day, less any leap ahead that no run has seen at least an hour before.

    A file holds a reading of the clock, what was believed of it, and the system's uptime then, which cannot jump.
    """
    file, now, uptime = state_folder("clock") / "reading", time.time(), time.monotonic()
    try:
        read, believed, earlier_uptime = map(float, file.read_text().split())
    except (OSError, ValueError):
        confirmed = now
    else:
        has_rebooted = uptime < earlier_uptime
        elapsed = uptime if has_rebooted else uptime - earlier_uptime
        if elapsed < _CONFIRM_SECONDS and not has_rebooted:
            return min(now, believed + elapsed)
        confirmed = min(now, read + elapsed)
    with suppress(OSError):
        file.write_text(f"{now} {confirmed} {uptime}")
    return confirmed
