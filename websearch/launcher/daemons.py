"""Finding a CLI's background process, which takes its turns with the variables that it started with."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from websearch.clients.discovery import base_url
from websearch.common import jsons
from websearch.launcher.asking import ask_proxy, hosts_of
from websearch.launcher.environment import CommandEnvironment
from websearch.launcher.processes import is_still_running, processes
from websearch.launcher.proxy import RunFiles
from websearch.launcher.registry import live_runs, log_serving
from websearch.reports.status import Counts


class FoundDaemon(NamedTuple):
    finding: str
    is_harmless: bool = False
    earlier_run: RunFiles | None = None  # Whose proxy it keeps.


def running_daemon(environment: CommandEnvironment, command: Sequence[str]) -> FoundDaemon | None:
    daemon = environment.client and environment.client.daemon
    if not daemon or sys.platform == "win32" or any(word.partition("=")[0] in daemon.unless for word in command):
        return None
    if not daemon.is_used_by(command):
        return None
    for file in daemon.pid_files():
        with suppress(OSError):
            pid = jsons.integer(jsons.dig(jsons.loads(file.read_bytes()), "pid"))
            if not pid:
                continue
            table = processes()
            if is_still_running(pid, file, table, program=daemon.stop.split()[0]):
                log = log_serving(pid, table)
                earlier = RunFiles(log) if log else None
                return _judge(f"{daemon.title} (process {pid})", daemon.stop, environment, earlier)
    return None


def earlier_counts(environment: CommandEnvironment) -> dict[Path, Counts]:
    """Return the counts of each proxy that the CLI's daemon may be using, by the path of its log."""
    if environment.client and environment.client.daemon and sys.platform != "win32":
        with suppress(OSError):
            return {run.log: RunFiles(run.log).status() for run in live_runs(processes())}
    return {}


def _judge(subject: str, stop: str, environment: CommandEnvironment, earlier: RunFiles | None) -> FoundDaemon:
    cure = f"End it first with: {stop}"
    if not earlier:
        harm = "the turns that it takes get no search from this proxy"
        return FoundDaemon(f"{subject} was not started by websearch run, so {harm}. {cure}")
    finding = f"{subject} keeps the proxy of an earlier run"
    port = earlier.status().port
    description = ask_proxy(f"http://127.0.0.1:{port}") if port else None
    for host in environment.watched:
        url = base_url(host if "://" in host else f"https://{host}")
        if url and description and environment.hosts.reads(url) and not hosts_of(description).reads(url):
            return FoundDaemon(f"{finding}, which does not watch {host}. {cure}", False, earlier)
    return FoundDaemon(f"{finding}, with that run's options and variables", True, earlier)
