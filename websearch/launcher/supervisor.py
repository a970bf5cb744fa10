"""The process that keeps the proxy up for as long as the command, or anything that it started, lives.

The launcher must end with the command, since the shell waits for it. So it forks this process, which starts
the command in the launcher's process group, then leaves the terminal. The two talk in lines of JSON:

    launcher:   {"command", "program", "environment"}
    supervisor: {"pid"} or {"errno"}; {"status", "left"} at the command's end
    supervisor: {"stopped", "signal"} whenever the command stops, with the number of that stop
    launcher:   {"resumed"} with that number, once it has stopped likewise and been continued
    supervisor: {"refused"} if the proxy cannot start, at any time; {"restarts"} whenever it has died

The launcher shuts its side down when it no longer needs the proxy. If the command still runs then, the launcher has
been killed, and the command is ended too.
"""

import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.launcher import registry
from websearch.launcher.processes import Descendants, adopt_orphans, end_with_parent
from websearch.launcher.proxy import ProxyProcess

FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
RELAYED = (*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
KILL_AFTER_SECONDS = 3  # For a command that is told to end, and does not.

# For the command's helpers to notice its end, and for the proxy to write its last counts.
_STRAGGLER_SECONDS = 0.5
_POLL_SECONDS = 0.5
_WAKE_SECONDS = 0.05


class Supervisor:
    def __init__(self, proxy: ProxyProcess, launcher: socket.socket) -> None:
        self._proxy, self._launcher, self._launcher_pid = proxy, launcher, os.getppid()
        self._adopts = adopt_orphans()
        self._descendants = Descendants()
        self._signals, self._signal_end = socket.socketpair()
        self._unread = b""
        self._is_needed = True  # By the launcher.
        self._was_told_to_end = False
        self._command: subprocess.Popen[bytes] | None = None
        self._command_is_stopped = False
        self._stops = 0  # How often the command has stopped.
        self._resumed = 0  # The last of those stops that the launcher has come back from.
        self._witness: int | None = None  # Where orphans are not adopted: a pipe that they inherit.
        self._report_at: float | None = None
        self._timers: dict[Callable[[], None], float] = {}

    def run(self) -> None:
        self._signal_end.setblocking(False)
        signal.set_wakeup_fd(self._signal_end.fileno(), warn_on_full_buffer=False)
        for number in (*RELAYED, signal.SIGCHLD):
            # A handler, unlike SIG_IGN, is not inherited. What nohup has set should be.
            if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        try:
            self._proxy.start()
            self._follow_upgrade()
            while self._step():
                pass
        finally:
            registry.unregister()
            self._proxy.close()

    @property
    def _command_runs(self) -> bool:
        return self._command is not None and self._command.returncode is None

    def _step(self) -> bool:
        """Wait for something to happen, and return whether the proxy is still needed."""
        sources = [self._signals.fileno()]
        if self._is_needed:
            sources.append(self._launcher.fileno())
        if self._witness is not None:
            sources.append(self._witness)
        ready = select.select(sources, [], [], max(min(self._timers.values()) - time.monotonic(), 0))[0]
        if self._signals.fileno() in ready and signal.SIGTERM in self._signals.recv(4096):
            self._was_told_to_end = True
            self._signal_command(signal.SIGTERM, signal.SIGCONT)
        if self._witness in ready and not os.read(self._witness, 4096):
            self._witness = None
            self._after(0, self._check_descendants)
        self._reap()
        if self._launcher.fileno() in ready:
            self._listen()
        for action, moment in list(self._timers.items()):
            if moment <= time.monotonic():
                del self._timers[action]
                action()
        if self._is_needed or self._command_runs:
            return True
        has_users = bool(self._descendants.members) or self._witness is not None
        return has_users and not self._was_told_to_end

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        """Run `action` once after that time, unless it is due sooner already."""
        moment = time.monotonic() + seconds
        self._timers[action] = min(moment, self._timers.get(action, moment))

    def _say(self, **message: object) -> None:
        with suppress(OSError):  # The launcher has gone.
            self._launcher.sendall(jsons.encode(message).encode() + b"\n")

    def _listen(self) -> None:
        try:
            data = self._launcher.recv(65536)
        except OSError:
            data = b""
        if not data:
            self._is_needed = False
            self._signal_command(signal.SIGTERM, signal.SIGCONT)
            self._after(KILL_AFTER_SECONDS, lambda: self._signal_command(signal.SIGKILL))
        *lines, self._unread = (self._unread + data).split(b"\n")
        for message in (jsons.obj(jsons.loads(line)) for line in lines):
            if "command" in message:
                self._start_command(message)
            else:
                self._launcher_resumed(message["resumed"])

    def _launcher_resumed(self, stop: int) -> None:
        """The shell's `fg` continues the command too, which may then have stopped anew. That stop must stand."""
        self._resumed = stop
        self._reap()
        if self._command_is_stopped and stop == self._stops:
            self._signal_command(signal.SIGCONT)

    def _wake_launcher(self) -> None:
        """Continue the launcher, and repeat until it answers, since it may be just about to stop itself."""
        is_awaited = self._is_needed and os.getppid() == self._launcher_pid
        if is_awaited and not self._command_is_stopped:
            with suppress(ProcessLookupError):
                os.kill(self._launcher_pid, signal.SIGCONT)
            if self._resumed < self._stops:
                self._after(_WAKE_SECONDS, self._wake_launcher)

    def _signal_command(self, *numbers: int) -> None:
        if self._command and self._command_runs:
            for number in numbers:
                with suppress(PermissionError):  # It runs under sudo.
                    os.kill(self._command.pid, number)

    def _start_command(self, order: Json) -> None:
        if not self._adopts:
            self._witness, inherited = os.pipe()
            os.set_inheritable(inherited, True)
        try:
            self._command = subprocess.Popen(
                order["command"],
                executable=order["program"],
                env=order["environment"],
                close_fds=False,
                preexec_fn=end_with_parent,
            )
        except OSError as error:
            self._say(errno=error.errno)
        else:
            self._say(pid=self._command.pid)
            if not self._adopts:
                self._after(0, self._check_descendants)
        os.setsid()
        _let_go_of_inherited_files()
        registry.register(self._proxy.files.log, [])

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            except ChildProcessError:
                return
            if not pid:
                return
            has_ended = os.WIFEXITED(status) or os.WIFSIGNALED(status)
            if self._command and self._command_runs and pid == self._command.pid:
                self._command_changed(self._command, status, has_ended)
            elif has_ended and pid == self._proxy.pid:
                self._proxy_ended(os.waitstatus_to_exitcode(status))
            elif has_ended and self._adopts and self._command and not self._command_runs:
                self._after(0, self._check_descendants)

    def _command_changed(self, command: subprocess.Popen[bytes], status: int, has_ended: bool) -> None:
        self._command_is_stopped = os.WIFSTOPPED(status)
        if self._command_is_stopped:
            self._stops += 1
            self._say(stopped=self._stops, signal=os.WSTOPSIG(status))
            return
        self._after(0, self._wake_launcher)
        if has_ended:
            command.returncode = os.waitstatus_to_exitcode(status)
            self._report_at = time.monotonic() + _STRAGGLER_SECONDS
            self._after(0, self._check_descendants)

    def _proxy_ended(self, exit_status: int) -> None:
        pause = self._proxy.ended(exit_status)
        if pause is None:
            self._proxy.release_ports()
            self._say(refused=True)
        else:
            self._after(pause, self._restart)
            self._say(restarts=self._proxy.restarts)

    def _restart(self) -> None:
        try:
            self._proxy.start()
        except OSError:  # Out of memory or of processes, which may be what ended it.
            self._after(1, self._restart)

    def _follow_upgrade(self) -> None:
        self._after(self._proxy.follow_upgrade(), self._follow_upgrade)

    def _check_descendants(self) -> None:
        """List the command's descendants, and report its end once those that were about to end have done so.

        Where orphans are adopted, the end of each is a signal. Elsewhere only the clock leads to the next check.
        """
        if not self._command:
            return
        before = self._descendants.members
        members = self._descendants.refresh(self._proxy.pids)
        if not self._adopts and [each.pid for each in members] != [each.pid for each in before]:
            registry.register(self._proxy.files.log, [each.pid for each in members])
        names = [each.name for each in members]
        if not names and self._witness is not None:
            names = ["a process"]
        if self._report_at is not None and (not names or time.monotonic() >= self._report_at):
            self._report_at = None
            self._say(status=self._command.returncode, left=names)
            self._wake_launcher()
        if self._report_at is not None:
            self._after(self._report_at - time.monotonic(), self._check_descendants)
        if not self._adopts:
            self._after(_POLL_SECONDS, self._check_descendants)


def _let_go_of_inherited_files() -> None:
    """Whoever reads the launcher's output waits until every copy of it is closed. Our own are not inheritable."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if os.get_inheritable(descriptor):
                os.dup2(nothing, descriptor)
    os.close(nothing)
