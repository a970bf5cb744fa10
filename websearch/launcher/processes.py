"""Which processes descend from a run, and which runs still have a supervisor."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from websearch.common import jsons
from websearch.common.paths import state_folder

_SET_CHILD_SUBREAPER = 36


class Running(NamedTuple):
    pid: int
    parent: int
    name: str
    started: float


def adopt_orphans() -> bool:
    """Whether descendants that lose their parent now become our children, as only Linux allows."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0)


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

    def look(self, apart_from: int | None) -> list[Running]:
        table = processes()
        known = {os.getpid(), *(each.pid for each in self.members)}
        lines = ((each, lineage(each.pid, table)) for each in table.values() if each.pid != os.getpid())
        self.members = [each for each, line in lines if known.intersection(line) and apart_from not in line]
        return self.members


def enter(log: Path, orphans: list[int]) -> None:
    with suppress(OSError):
        (state_folder("keepers") / str(os.getpid())).write_text(jsons.encode({"log": str(log), "orphans": orphans}))


def leave() -> None:
    with suppress(OSError):
        (state_folder("keepers") / str(os.getpid())).unlink()


def wrote(pid: int | None, file: Path, table: dict[int, Running]) -> bool:
    """Whether the process that `file` names is running, and not a later one with its number."""
    with suppress(OSError):
        return pid in table and table[pid].started < file.stat().st_mtime + 2
    return False


def entries(table: dict[int, Running]) -> Iterator[tuple[Path, set[int | None]]]:
    """Each running supervisor's log, and the processes from which all that it serves descend."""
    for file in state_folder("keepers").iterdir():
        with suppress(OSError):
            entry, supervisor = jsons.parse(file.read_bytes()), jsons.integer(file.name)
            if not wrote(supervisor, file, table):
                file.unlink()
            elif log := jsons.text_at(entry, "log"):
                yield Path(log), {supervisor, *jsons.list_at(entry, "orphans")}


def log_serving(pid: int, table: dict[int, Running]) -> Path | None:
    """The log of the proxy that is being kept for that process."""
    line = lineage(pid, table)
    return next((log for log, ancestors in entries(table) if ancestors.intersection(line)), None)
