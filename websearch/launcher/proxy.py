"""A proxy on a port that the launcher keeps open, so that no request is refused while it starts or restarts."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from websearch.common.paths import state_folder
from websearch.common.text import one_line
from websearch.launcher import certificates
from websearch.launcher.errors import CommandError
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
KEEP_LOGS_SECONDS = 7 * 24 * 3600

_LONGEST_PAUSE = 5  # Seconds between starts that keep failing.
_NEARLY_FULL = 100_000  # Bytes.


class RunFiles:
    """The log, the counts and the saved flows of one run."""

    def __init__(self, log: Path) -> None:
        self.log, self.counts, self.flows = log, log.with_suffix(".json"), log.with_suffix(".flows")

    @classmethod
    def new(cls) -> "RunFiles":
        folder = state_folder("logs")
        _tidy(folder)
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
        """It may have failed before the addon was loaded, so only the log can tell."""
        lines = ["no message"]
        with suppress(OSError):
            lines += self.log.read_text("utf-8", "replace").strip().splitlines()
        last = next(line for line in reversed(lines) if not re.search("logged during startup|Loading script", line))
        return f"the proxy did not start: {one_line(last, 1000).removeprefix('websearch: ')} (log: {self.log})"


class ProxyProcess:
    def __init__(self, listener: socket.socket, arguments: Sequence[str], files: RunFiles, logged: bool) -> None:
        """Unless `logged`, it writes where we do."""
        self.files, self.restarts = files, 0
        self.listener, self.port = listener, listener.getsockname()[1]
        self._arguments, self._logged = [*arguments, f"--set=websearch_status={files.counts}"], logged
        self._arguments += ["--listen-port", str(self.port)]
        self._last_good: int | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._started, self._pause = 0.0, 0.0

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self) -> None:
        arguments, shared = self._arguments, []
        if sys.platform == "win32":  # It cannot inherit a socket.
            self.listener.close()
        else:
            self._last_good = self._last_good or _nameless_file()
            shared = [self.listener.fileno(), self._last_good]
            arguments = [*arguments, "--no-server", f"--set=websearch_socket={shared[0]}"]
            arguments.append(f"--set=websearch_last_good={shared[1]}")
        log = None
        if self._logged:
            try:
                log = os.open(self.files.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            except OSError:
                log = os.open(os.devnull, os.O_WRONLY)
        try:
            self._process, self._started = start_mitmproxy(arguments, log, shared), time.monotonic()
        finally:
            if log is not None:
                os.close(log)

    def wait(self, seconds: float | None = None) -> int | None:
        """Its exit status, or None if it still runs."""
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def ended(self, exit_status: int) -> float | None:
        """The seconds to wait before `start`, or None if it refused its very first start."""
        assert self._process
        self._process.returncode = exit_status
        self.close()
        is_early = time.monotonic() - self._started < START_SECONDS
        if exit_status > 0 and is_early and not self.restarts and not self.files.status().port:
            return None
        self.restarts += 1
        pause, self._pause = self._pause * is_early, min(self._pause * is_early * 2 + 0.1, _LONGEST_PAUSE)
        return pause

    def close(self) -> None:
        if self._process:
            stop_mitmproxy(self._process)
            self._process = None


def listen(port: int = 0, host: str = "127.0.0.1") -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise CommandError(f"cannot listen on port {port} ({cause}): choose another with --port") from None


def command_line(config_path: Path | None, web: bool, options: Sequence[tuple[str, object]]) -> list[str]:
    """Without `config_path` the proxy finds its settings by itself, and so notices a file that is made later."""
    if web:
        with listen() as probe:
            argv = ["mitmweb", "--no-web-open-browser", "--web-host", "127.0.0.1"]
            argv += ["--web-port", str(probe.getsockname()[1])]
    else:
        argv = ["mitmdump", "--flow-detail", "0"]  # Its line per flow has the URL, which can hold a key.
    usual = [("ssl_verify_upstream_trusted_ca", certificates.provider_roots())]
    usual += [("websearch_config", str(config_path))] if config_path else []
    return [*argv, "-s", str(ADDON_SCRIPT), *(f"--set={name}={value}" for name, value in (*usual, *options))]


def _nameless_file() -> int:
    """Return a descriptor for the proxy's last good settings. They may hold keys, so no path leads to them."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.memfd_create("websearch-settings")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _tidy(folder: Path) -> None:
    for old in folder.iterdir():
        with suppress(OSError):  # Another launcher may be tidying too.
            if old.stat().st_mtime < time.time() - KEEP_LOGS_SECONDS:
                old.unlink()
