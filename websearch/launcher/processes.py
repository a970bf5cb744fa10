"""Which processes descend from a run, and which runs still have a supervisor."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from websearch.common import jsons
from websearch.common.paths import state_folder

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36


class Running(NamedTuple):
    pid: int
    parent: int
    name: str
    started: float


def adopt_orphans() -> bool:
    """Return whether descendants that lose their parent now become our children, as only Linux allows."""
    return _prctl(_SET_CHILD_SUBREAPER, 1)


def end_with_parent() -> None:
    """On Linux, have this process get SIGTERM when its parent ends, even after it has run another program."""
    _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)


def _prctl(option: int, value: int) -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) == 0)


def processes() -> dict[int, Running]:
    """Return the processes that are running, by id."""
    table = {}
    for process in psutil.process_iter(["ppid", "name", "create_time", "status"]):
        facts = process.info
        if facts["status"] != psutil.STATUS_ZOMBIE and facts["create_time"] is not None:
            table[process.pid] = Running(process.pid, facts["ppid"], facts["name"] or "", facts["create_time"])
    return table


def lineage(pid: int, table: dict[int, Running]) -> list[int]:
    """`pid`, its parent, and so on."""
    line: list[int] = []
    while pid in table and pid not in line:
        line.append(pid)
        pid = table[pid].parent
    return line


class Descendants:
    """Remembers the descendants that it has seen, since an orphan's ancestry is lost unless we adopt it."""

    def __init__(self) -> None:
        self.members: list[Running] = []

    def look(self, apart_from: set[int]) -> list[Running]:
        """Return the descendants, without the processes in `apart_from` and theirs."""
        table = processes()
        known = {os.getpid(), *(each.pid for each in self.members)}
        lines = ((each, lineage(each.pid, table)) for each in table.values() if each.pid != os.getpid())
        self.members = [each for each, line in lines if known.intersection(line) and apart_from.isdisjoint(line)]
        return self.members


def enter(log: Path, orphans: list[int]) -> None:
    """List this process as a supervisor, for later runs to find."""
    with suppress(OSError):
        (state_folder("keepers") / str(os.getpid())).write_text(jsons.encode({"log": str(log), "orphans": orphans}))


def leave() -> None:
    with suppress(OSError):
        (state_folder("keepers") / str(os.getpid())).unlink()


def wrote(pid: int | None, file: Path, table: dict[int, Running], program: str = "") -> bool:
    """Return whether the process that `file` names is running, and not a later one with its number.

    On Linux every process seems to have started later once the clock is set ahead. So one that seems too young
    still counts if `program` is among the first words of its command line.
    """
    if pid is None or pid not in table:
        return False
    with suppress(OSError, psutil.Error):
        if table[pid].started < file.stat().st_mtime + 2:
            return True
        return program in (Path(word).stem for word in psutil.Process(pid).cmdline()[:4] if word)
    return False


def entries(table: dict[int, Running]) -> Iterator[tuple[Path, set[int | None]]]:
    """Yield each running supervisor's log, and the processes from which all that it serves descend."""
    for file in state_folder("keepers").iterdir():
        with suppress(OSError):
            entry, supervisor = jsons.parse(file.read_bytes()), jsons.integer(file.name)
            if not wrote(supervisor, file, table, "websearch"):
                file.unlink()
            elif log := jsons.text_at(entry, "log"):
                yield Path(log), {supervisor, *jsons.list_at(entry, "orphans")}


def log_serving(pid: int, table: dict[int, Running]) -> Path | None:
    """The log of the proxy that is being kept for that process."""
    line = lineage(pid, table)
    return next((log for log, ancestors in entries(table) if ancestors.intersection(line)), None)
