"""The process that keeps the proxy up for as long as the command, or anything that it started, lives.

The launcher must end with the command, since the shell waits for it. So it forks this process, which starts
the command in the launcher's process group, then leaves the terminal. The two talk in lines of JSON:

    launcher:   {"command", "program", "environment"}
    supervisor: {"pid"} or {"errno"}; {"stopped"} for each suspension; {"status", "left"} at the command's end
    supervisor: {"refused"} if the proxy cannot start, at any time; {"restarts"} whenever it has died

The launcher shuts its side down when it no longer needs the proxy.
"""

import os
import select
import signal
import socket
import subprocess
import time
from contextlib import suppress

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.launcher.processes import Descendants, adopt_orphans, enter, leave
from websearch.launcher.proxy import ProxyProcess

FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
RELAYED = (*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

# For the command's helpers to notice its end, and for the proxy to write its last counts.
_STRAGGLER_SECONDS = 0.5
_POLL_SECONDS = 0.5


class Supervisor:
    def __init__(self, proxy: ProxyProcess, launcher: socket.socket) -> None:
        self._proxy, self._launcher = proxy, launcher
        self._adopts = adopt_orphans()
        self._descendants = Descendants()
        self._signals, self._signal_end = socket.socketpair()
        self._order = b""
        self._is_needed = True  # By the launcher.
        self._command: subprocess.Popen[bytes] | None = None
        self._witness: int | None = None  # Where orphans are not adopted: a pipe that they inherit.
        self._restart_at: float | None = None
        self._report_at: float | None = None

    def run(self) -> None:
        self._signal_end.setblocking(False)
        signal.set_wakeup_fd(self._signal_end.fileno(), warn_on_full_buffer=False)
        for number in (*RELAYED, signal.SIGCHLD):
            # A handler, unlike SIG_IGN, is not inherited. What nohup has set should be.
            if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        try:
            self._proxy.start()
            while self._step():
                pass
        finally:
            leave()
            self._proxy.close()

    @property
    def _command_runs(self) -> bool:
        return self._command is not None and self._command.returncode is None

    def _step(self) -> bool:
        """Waits for something to happen, and returns whether the proxy is still needed."""
        sources = [self._signals.fileno()]
        if self._is_needed:
            sources.append(self._launcher.fileno())
        if self._witness is not None:
            sources.append(self._witness)
        moments = [each - time.monotonic() for each in (self._restart_at, self._report_at) if each is not None]
        moments += [] if self._adopts else [_POLL_SECONDS]
        ready = select.select(sources, [], [], max(min(moments), 0) if moments else None)[0]
        received = self._signals.recv(4096) if self._signals.fileno() in ready else b""
        if self._witness in ready and not os.read(self._witness, 4096):
            self._witness = None
        if self._launcher.fileno() in ready:
            self._listen()
        self._reap()
        if self._restart_at is not None and time.monotonic() >= self._restart_at:
            self._restart()
        if self._command and not (self._command_runs and self._adopts):
            self._look()
        is_used = self._is_needed or self._command_runs or self._descendants.members or self._witness is not None
        return bool(is_used) and not (signal.SIGTERM in received and not self._is_needed and not self._command_runs)

    def _say(self, **message: object) -> None:
        with suppress(OSError):  # The launcher has gone.
            self._launcher.sendall(jsons.encode(message).encode() + b"\n")

    def _listen(self) -> None:
        try:
            data = self._launcher.recv(65536)
        except OSError:
            data = b""
        self._is_needed = bool(data)
        self._order += data
        if data.endswith(b"\n"):
            self._start_command(jsons.obj(jsons.loads(self._order)))

    def _start_command(self, order: Json) -> None:
        if not self._adopts:
            self._witness, inherited = os.pipe()
            os.set_inheritable(inherited, True)
        try:
            self._command = subprocess.Popen(
                order["command"], executable=order["program"], env=order["environment"], close_fds=False
            )
        except OSError as error:
            self._say(errno=error.errno)
        else:
            self._say(pid=self._command.pid)
        os.setsid()
        _let_go_of_inherited_files()
        enter(self._proxy.files.log, [])

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = child
                if os.WIFSTOPPED(status):
                    if self._command and pid == self._command.pid:
                        self._say(stopped=True)
                elif pid == self._proxy.pid:
                    self._proxy_ended(os.waitstatus_to_exitcode(status))
                elif self._command and self._command_runs and pid == self._command.pid:
                    self._command.returncode = os.waitstatus_to_exitcode(status)
                    self._report_at = time.monotonic() + _STRAGGLER_SECONDS

    def _proxy_ended(self, exit_status: int) -> None:
        if (pause := self._proxy.ended(exit_status)) is None:
            self._proxy.listener.close()
            self._say(refused=True)
        else:
            self._restart_at = time.monotonic() + pause
            self._say(restarts=self._proxy.restarts)

    def _restart(self) -> None:
        self._restart_at = None
        try:
            self._proxy.start()
        except OSError:  # Out of memory or of processes, which may be what ended it.
            self._restart_at = time.monotonic() + 1

    def _look(self) -> None:
        assert self._command
        before, members = self._descendants.members, self._descendants.look(self._proxy.pid)
        if not self._adopts and [each.pid for each in members] != [each.pid for each in before]:
            enter(self._proxy.files.log, [each.pid for each in members])
        names = [each.name for each in members]
        if not names and self._witness is not None:
            names = ["a process"]
        if self._report_at is not None and (not names or time.monotonic() >= self._report_at):
            self._report_at = None
            self._say(status=self._command.returncode, left=names)


def _let_go_of_inherited_files() -> None:
    """Whoever reads the launcher's output waits until every copy of it is closed. Our own are not inheritable."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if os.get_inheritable(descriptor):
                os.dup2(nothing, descriptor)
    os.close(nothing)
