"""The register of running supervisors, in which a later run finds the proxy that serves a CLI's daemon.

Each supervisor has a file that is named by its process id.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from websearch.common import jsons
from websearch.common.paths import state_folder
from websearch.launcher.processes import Running, is_still_running, lineage

_FOLDER = "keepers"  # Supervisors of earlier releases may still be running, and they use this name.


class RegisteredRun(NamedTuple):
    log: Path
    ancestors: set[int | None]  # Every process that its proxy serves descends from one of these.


def register(log: Path, orphans: list[int]) -> None:
    """List this process as a supervisor. `orphans` are the descendants that it could not adopt."""
    with suppress(OSError):
        (state_folder(_FOLDER) / str(os.getpid())).write_text(jsons.encode({"log": str(log), "orphans": orphans}))


def unregister() -> None:
    with suppress(OSError):
        (state_folder(_FOLDER) / str(os.getpid())).unlink()


def live_runs(table: dict[int, Running]) -> Iterator[RegisteredRun]:
    """Yield the runs whose supervisor is still running, and delete the files of the others."""
    for file in state_folder(_FOLDER).iterdir():
        with suppress(OSError):
            entry, supervisor = jsons.parse(file.read_bytes()), jsons.integer(file.name)
            log = jsons.text_at(entry, "log")
            if not is_still_running(supervisor, file, table, "websearch"):
                file.unlink()
            elif log:
                yield RegisteredRun(Path(log), {supervisor, *jsons.list_at(entry, "orphans")})


def log_serving(pid: int, table: dict[int, Running]) -> Path | None:
    """Return the log of the run whose proxy is being kept up for that process."""
    line = lineage(pid, table)
    return next((run.log for run in live_runs(table) if run.ancestors.intersection(line)), None)
