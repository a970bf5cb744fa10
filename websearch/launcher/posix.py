"""The launcher's side: running the user's command as if the shell had started it.

The command shares our terminal and process group, so keys and resizes reach it with no help from us.
"""

import os
import select
import signal
import socket
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType

import psutil

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.launcher.errors import CommandError
from websearch.launcher.proxy import START_SECONDS, ProxyProcess
from websearch.launcher.supervisor import FROM_KEYBOARD, KILL_AFTER_SECONDS, RELAYED, Supervisor


class SupervisedCommand:
    """Making one starts the proxy."""

    def __init__(self, proxy: ProxyProcess) -> None:
        self.left: list[str] = []  # The names of the processes that outlived the command.
        self.restarts = 0
        self.was_told_to_end = False
        self._files = proxy.files
        self._command: psutil.Process | None = None
        ours, theirs = socket.socketpair()
        self.supervisor = os.fork()
        if not self.supervisor:
            try:
                ours.close()
                Supervisor(proxy, theirs).run()
            except BaseException:
                with proxy.files.log.open("a") as log:
                    traceback.print_exc(file=log)
            finally:
                os._exit(0)
        theirs.close()
        proxy.release_ports()
        # A supervisor that stayed stopped would never report the command's end.
        self._on_child = signal.signal(signal.SIGCHLD, lambda *_: _send(self.supervisor, signal.SIGCONT))
        self._socket, self._messages = ours, ours.makefile("rb", buffering=0)

    def wait_until_serving(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._files.status().port:
            if select.select([self._socket], [], [], 0.02)[0] and self._next().get("refused"):
                raise CommandError(self._files.start_failure())
            if time.monotonic() > deadline:
                raise CommandError(f"the proxy did not start within {START_SECONDS} s (log: {self._files.log})")

    def run(self, command: Sequence[str], program: str, environment: Mapping[str, str]) -> int:
        """The command's exit status, or 128 plus the signal that ended it."""
        pid, refused = 0, False
        early: list[int] = []

        def relay(number: int, _: FrameType | None = None) -> None:
            self.was_told_to_end |= number in (signal.SIGTERM, signal.SIGHUP)
            if not pid:
                early.append(number)
            elif not (number in FROM_KEYBOARD and _in_foreground()):
                _send(pid, number)

        # What is ignored, as under nohup, stays so.
        before = {each: signal.signal(each, relay) for each in RELAYED if signal.getsignal(each) != signal.SIG_IGN}
        self._say(command=list(command), program=program, environment=dict(environment))
        try:
            while "status" not in (message := self._next()):
                if "errno" in message:
                    raise CommandError(f"cannot run {command[0]}: {os.strerror(message['errno'])}", 126)
                if "pid" in message:
                    pid = message["pid"]
                    with suppress(psutil.Error):
                        self._command = psutil.Process(pid)
                if message.get("refused"):
                    refused = True
                    relay(signal.SIGTERM)
                if message.get("stopped"):
                    _suspend(message["signal"])
                    self._say(resumed=message["stopped"])
                while pid and early:
                    _send(pid, early.pop(0))
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        self.left, status = message["left"], int(message["status"])
        if refused:
            raise CommandError(self._files.start_failure())
        return status if status >= 0 else 128 - status

    def close(self) -> None:
        """Returns once the proxy has ended, unless it stays for what the command left."""
        with self._socket, self._messages, suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            if not self.left:
                os.waitpid(self.supervisor, 0)
        signal.signal(signal.SIGCHLD, self._on_child)

    def _say(self, **message: object) -> None:
        with suppress(OSError):  # The supervisor has gone, which the next reading tells.
            self._socket.sendall(jsons.encode(message).encode() + b"\n")

    def _next(self) -> Json:
        try:
            message = jsons.parse(self._messages.readline())
        except ConnectionResetError:
            message = None
        if message is None:
            if self._command:
                _end(self._command)
            raise CommandError(f"the proxy's supervisor was killed, so the run was ended. Log: {self._files.log}")
        self.restarts = message.get("restarts", self.restarts)
        return message


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def _end(command: psutil.Process) -> None:
    """End a command that has lost its proxy. It is not our child, so it may stay a zombie."""
    deadline = time.monotonic() + KILL_AFTER_SECONDS
    with suppress(psutil.Error):
        command.terminate()
        command.resume()
        while command.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.02)
        command.kill()


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _suspend(number: int) -> None:
    """Stop as the command did, until continued. A program may stop only itself, while the shell waits for us."""
    if number == signal.SIGSTOP:
        signal.raise_signal(number)
        return
    handler = signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.signal(number, handler)
