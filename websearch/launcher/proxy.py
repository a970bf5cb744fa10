"""A proxy on a port that the launcher keeps open, so that no request is refused while it starts or restarts."""

import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO

from websearch.common.paths import state_folder
from websearch.common.text import one_line
from websearch.launcher import certificates, logs
from websearch.launcher.errors import CommandError
from websearch.launcher.installation import Fingerprint, fingerprint
from websearch.launcher.mitmproxy_process import start_mitmproxy, stop_mitmproxy
from websearch.reports.status import Counts

_PACKAGE = Path(__file__).resolve().parent.parent
# In a wheel the script has a folder to itself, because mitmproxy puts that folder on sys.path.
_BUNDLED = _PACKAGE / "bundled"

if (_BUNDLED / "addon.py").exists():
    ADDON_SCRIPT, COMMENTED_CONFIG = _BUNDLED / "addon.py", _BUNDLED / "config.example.yaml"
else:
    ADDON_SCRIPT, COMMENTED_CONFIG = _PACKAGE.parent / "addon.py", _PACKAGE.parent / "config.yaml"
START_SECONDS = 60
# An earlier release's launcher says these to a later release's proxy, so they never change, and nor do its options.
SERVING, RETIRE = b"serving\n", b"retire\n"

_UPGRADE_POLL_SECONDS = 2.0
_SUCCESSOR_POLL_SECONDS = 0.1
_LONGEST_PAUSE = 5  # Seconds between starts that keep failing.
_NEARLY_FULL = 100_000  # Bytes.


class RunFiles:
    """The log, the counts and the saved flows of one run."""

    def __init__(self, log: Path) -> None:
        self.log, self.counts, self.flows = log, log.with_suffix(".json"), log.with_suffix(".flows")

    @classmethod
    def new(cls) -> "RunFiles":
        folder = state_folder("logs")
        logs.delete_old(folder)
        return cls(folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.log")

    def status(self) -> Counts:
        """Return what the addon has counted so far."""
        with suppress(OSError):
            return Counts.from_json(self.counts.read_bytes())
        return Counts()

    def disk_is_full(self) -> bool:
        with suppress(OSError):
            return shutil.disk_usage(self.log.parent).free < _NEARLY_FULL
        return False

    def start_failure(self) -> str:
        """Return why the proxy did not start. Only the log can tell, since the addon may never have loaded."""
        lines = ["no message"]
        with suppress(OSError):
            lines += self.log.read_text("utf-8", "replace").strip().splitlines()
        last = next(line for line in reversed(lines) if not re.search("logged during startup|Loading script", line))
        return f"the proxy did not start: {one_line(last, 1000).removeprefix('websearch: ')} (log: {self.log})"


class ProxyProcess:
    """The mitmproxy process that serves a port. During an upgrade there are also its successor and its predecessors."""

    def __init__(self, listener: socket.socket, arguments: Sequence[str], files: RunFiles, logged: bool) -> None:
        """With `logged` the proxy writes to the run's log, and otherwise to our own output."""
        self.files, self.restarts = files, 0
        self.port: int = listener.getsockname()[1]
        self._logged = logged
        self._listeners = {"websearch_socket": listener}  # By the option that passes each on.
        self._arguments = [*arguments, f"--set=websearch_status={files.counts}", "--listen-port", str(self.port)]
        if arguments[0] == "mitmweb":
            self._listeners["websearch_web_socket"] = web_listener = listen()
            self._arguments += ["--web-port", str(web_listener.getsockname()[1])]
        self._last_good: int | None = None
        self._current: _Instance | None = None
        self._successor: _Instance | None = None
        self._predecessors: list[_Instance] = []
        self._code_started: Fingerprint | None = None  # That of the newest process, even if it failed.
        self._code_seen: Fingerprint | None = None
        self._started, self._pause = 0.0, 0.0

    @property
    def pid(self) -> int | None:
        return self._current.process.pid if self._current else None

    @property
    def pids(self) -> set[int]:
        return {each.process.pid for each in self._instances()}

    def start(self) -> None:
        self._current, self._started = self._new_instance(), time.monotonic()

    def wait(self, seconds: float) -> int | None:
        """Return its exit status, or None if it still runs."""
        assert self._current
        return self._current.wait(seconds)

    def ended(self, exit_status: int) -> float | None:
        """Return the seconds to wait before `start`, or None if it refused its very first start."""
        assert self._current
        self._current.process.returncode = exit_status
        has_served = self._current.has_served() or self.files.status().port
        for instance in filter(None, (self._current, self._successor)):
            instance.stop()
        self._current = self._successor = None
        if time.monotonic() - self._started >= START_SECONDS:
            self._pause = 0.0
        elif exit_status > 0 and not self.restarts and not has_served:
            return None
        self.restarts += 1
        pause, self._pause = self._pause, min(self._pause * 2 + 0.1, _LONGEST_PAUSE)
        return pause

    def follow_upgrade(self) -> float:
        """Move to the installed code if that has changed, and return the seconds after which to call this again.

        The running process serves until its successor does, so an installation that is broken costs nothing.
        """
        for instance in [each for each in self._predecessors if each.process.poll() is not None]:
            instance.stop()
            self._predecessors.remove(instance)
        if self._current and self._successor:
            self._hand_over(self._current, self._successor)
        elif self._current and self._has_new_code():
            with suppress(OSError):  # The interpreter is being replaced too, or memory is short. Try again later.
                self._successor = self._new_instance()
        return _SUCCESSOR_POLL_SECONDS if self._successor else _UPGRADE_POLL_SECONDS

    def release_ports(self) -> None:
        for listener in self._listeners.values():
            listener.close()

    def close(self) -> None:
        for instance in self._instances():
            instance.stop()
        self._current, self._successor, self._predecessors = None, None, []
        self.release_ports()

    def _instances(self) -> list["_Instance"]:
        return [each for each in (self._current, self._successor, *self._predecessors) if each]

    def _has_new_code(self) -> bool:
        """An installer takes a while, so the code counts as new only once it has stopped changing."""
        before, self._code_seen = self._code_seen, fingerprint(_PACKAGE, ADDON_SCRIPT)
        return before is not None and before == self._code_seen and before != self._code_started

    def _hand_over(self, current: "_Instance", successor: "_Instance") -> None:
        if successor.process.poll() is not None:
            successor.stop()
            self._successor = None
            self._log("websearch: the newly installed code did not start, so the former code goes on serving\n")
        elif successor.has_served():
            current.retire()
            self._predecessors.append(current)
            self._current, self._successor = successor, None

    def _new_instance(self) -> "_Instance":
        code = fingerprint(_PACKAGE, ADDON_SCRIPT)  # Before any of it is imported.
        ours, theirs = socket.socketpair()
        with theirs, self._output() as output:
            shared: dict[str, int] = {}
            if sys.platform == "win32":  # It cannot inherit a socket.
                self.release_ports()
            else:
                self._last_good = self._last_good or _nameless_file()
                shared = {option: listener.fileno() for option, listener in self._listeners.items()}
                shared |= {"websearch_last_good": self._last_good, "websearch_control": theirs.fileno()}
            arguments = [*self._arguments, *(f"--set={option}={number}" for option, number in shared.items())]
            if shared:
                arguments.append("--no-server")  # Only the addon opens the port, so nothing serves without it.
            process = start_mitmproxy(arguments, output, list(shared.values()))
        self._code_started = code
        return _Instance(process, ours)

    def _output(self) -> AbstractContextManager[IO[bytes] | None]:
        if not self._logged:
            return nullcontext()
        try:
            return open(self.files.log, "ab", buffering=0, opener=partial(os.open, mode=0o600))
        except OSError:
            return open(os.devnull, "wb")

    def _log(self, line: str) -> None:
        with suppress(OSError), self._output() as output:
            os.write((output or sys.stderr).fileno(), line.encode())


class _Instance:
    """One mitmproxy process, and the socket over which it says `SERVING` and is told to `RETIRE`."""

    def __init__(self, process: subprocess.Popen[bytes], control: socket.socket) -> None:
        self.process, self._control = process, control
        self._heard = b""
        self._has_hung_up = False

    def has_served(self) -> bool:
        self._listen(0)
        return self._heard.startswith(SERVING)

    def wait(self, seconds: float) -> int | None:
        """The socket closes as the process ends, and waiting for that needs no polling."""
        self._listen(seconds)
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds if self._has_hung_up else 0)
        return None

    def _listen(self, seconds: float) -> None:
        if select.select([self._control], [], [], seconds)[0]:
            try:
                data = self._control.recv(4096)
            except ConnectionError:
                data = b""
            self._heard += data
            self._has_hung_up = not data

    def retire(self) -> None:
        with suppress(OSError):  # It has just died.
            self._control.send(RETIRE)

    def stop(self) -> None:
        stop_mitmproxy(self.process)
        self._control.close()


def listen(port: int = 0, host: str = "127.0.0.1") -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise CommandError(f"cannot listen on port {port} ({cause}): choose another with --port") from None


def command_line(config_path: Path | None, web: bool, options: Sequence[tuple[str, object]]) -> list[str]:
    """Return mitmproxy's arguments. Without `config_path` the proxy finds its settings, even ones made later."""
    if web:
        argv = ["mitmweb", "--no-web-open-browser", "--web-host", "127.0.0.1"]
    else:
        argv = ["mitmdump", "--flow-detail", "0"]  # Its line per flow has the URL, which can hold a key.
    usual = [("websearch_launched", "true"), ("ssl_verify_upstream_trusted_ca", certificates.provider_roots())]
    if os.path.isdir(ca_folder := os.getenv("SSL_CERT_DIR", "")):
        usual.append(("ssl_verify_upstream_trusted_confdir", ca_folder))
    if config_path:
        usual.append(("websearch_config", str(config_path)))
    return [*argv, "-s", str(ADDON_SCRIPT), *(f"--set={name}={value}" for name, value in (*usual, *options))]


def _nameless_file() -> int:
    """Return a descriptor for the proxy's last good settings. They may hold keys, so no path leads to them."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.memfd_create("websearch-settings")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
