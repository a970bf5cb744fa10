"""Running the user's command as if the shell had started it.

It shares our terminal and process group, so keys and resizes reach it with no help from us.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from types import FrameType

if sys.platform == "win32":

    def run_child(command: Sequence[str], program: str, environment: Mapping[str, str]) -> int:
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call([program, *command[1:]], env=environment)

else:
    _FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
    _RELAYED = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

    def run_child(command: Sequence[str], program: str, environment: Mapping[str, str]) -> int:
        """The command's exit status, or 128 plus the signal that ended it."""
        child: subprocess.Popen[bytes] | None = None
        early: list[int] = []

        def relay(number: int, _: FrameType | None) -> None:
            if child is None:
                early.append(number)
            elif child.returncode is None and not (number in _FROM_KEYBOARD and _in_foreground()):
                os.kill(child.pid, number)

        for relayed in _RELAYED:
            if signal.getsignal(relayed) != signal.SIG_IGN:  # As under nohup, which the command should inherit.
                signal.signal(relayed, relay)
        child = subprocess.Popen(command, executable=program, env=environment, close_fds=False)
        for number in early:
            os.kill(child.pid, number)

        while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
            _suspend()
            os.kill(child.pid, signal.SIGCONT)
        child.returncode = os.waitstatus_to_exitcode(status)
        return child.returncode if child.returncode >= 0 else 128 - child.returncode

    def _in_foreground() -> bool:
        try:
            with open("/dev/tty", "rb", buffering=0) as terminal:
                return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        except OSError:
            return False

    def _suspend() -> None:
        """Full-screen programs read Ctrl-Z as a key and stop only themselves, while the shell waits for us."""
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
