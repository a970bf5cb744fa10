"""The machine's processes: which are running, and which descend from a run."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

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
    """Return `pid` and the ids of its ancestors, the nearest first."""
    line: list[int] = []
    while pid in table and pid not in line:
        line.append(pid)
        pid = table[pid].parent
    return line


class Descendants:
    """Remembers the descendants that it has seen, since an orphan's ancestry is lost unless we adopt it."""

    def __init__(self) -> None:
        self.members: list[Running] = []

    def refresh(self, apart_from: set[int]) -> list[Running]:
        """Return the descendants, without the processes in `apart_from` and theirs."""
        table = processes()
        known = {os.getpid(), *(each.pid for each in self.members)}
        lines = ((each, lineage(each.pid, table)) for each in table.values() if each.pid != os.getpid())
        self.members = [each for each, line in lines if known.intersection(line) and apart_from.isdisjoint(line)]
        return self.members


def is_still_running(pid: int | None, file: Path, table: dict[int, Running], program: str = "") -> bool:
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
