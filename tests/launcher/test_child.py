"""The command's terminal and signals, under a real shell's job control."""

import fcntl
import os
import pty
import select
import shlex
import signal
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support import PATIENCE
from tests.support.server import eventually

LAUNCHER = """
import os, sys, types
sys.modules["websearch.launcher.proxy"] = types.SimpleNamespace(START_SECONDS=60, ProxyProcess=object)
from websearch.launcher import posix, supervisor
from websearch.launcher.posix import SupervisedCommand
if os.getenv("AS_ON_MACOS"):
    supervisor.adopt_orphans, supervisor.end_with_parent = lambda: False, lambda: None
posix.KILL_AFTER_SECONDS = supervisor.KILL_AFTER_SECONDS = 0.2
nothing, files = lambda: None, types.SimpleNamespace(log="log")
proxy_ends = lambda: open(os.environ["XDG_STATE_HOME"] + "/ended", "w")
proxy = types.SimpleNamespace(start=nothing, close=proxy_ends, pid=None, pids=set(), files=files)
proxy.release_ports, proxy.follow_upgrade = nothing, lambda: 60
command = SupervisedCommand(proxy)
status = command.run(sys.argv[1:], sys.argv[1], os.environ)
print(*command.left, end="")
sys.exit(status)
"""
SCREEN = """
import os, signal, sys
say = lambda *words: os.write(1, " ".join(map(str, words)).encode() + b"\\n")
signal.signal(signal.SIGINT, lambda *_: say("interrupted"))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
signal.signal(signal.SIGWINCH, lambda *_: say("columns", os.get_terminal_size().columns))
signal.signal(signal.SIGCONT, lambda *_: say("continued"))
say("ready")
while (line := input()) != "quit":
    os.kill(os.getpid(), signal.SIGSTOP) if line == "suspend" else say(line.upper())
sys.exit(7)
"""


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def launching(code):
    return [sys.executable, "-c", LAUNCHER, sys.executable, "-c", code]


class Terminal:
    def __init__(self, folder):
        self.keys, device = pty.openpty()
        self.seen, self._read = "", 0
        # A session leader takes the first terminal that it opens as its own.
        command = ["bash", "-c", f"PS1='prompt> ' exec bash --norc -i <>{os.ttyname(device)} >&0 2>&0"]
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "dumb", "XDG_STATE_HOME": str(folder)}
        self.shell = subprocess.Popen(command, env=variables, start_new_session=True)
        self.expect("prompt>")
        os.close(device)

    def type(self, keys, then):
        os.write(self.keys, keys.encode())
        self.expect(then)

    def expect(self, words):
        def shown():
            if select.select([self.keys], [], [], 0)[0]:
                self.seen += os.read(self.keys, 65536).decode()
            return words in self.seen[self._read :]

        eventually(shown, lambda: f"{words!r} is not in {self.seen!r}")
        self._read = self.seen.index(words, self._read) + len(words)


def test_keys_resizes_and_job_control_reach_the_command(tmp_path):
    (tmp_path / "start").write_text(f"exec {shlex.join(launching(SCREEN))}")
    terminal = Terminal(tmp_path)
    try:
        terminal.type("sh ~/start\n", then="ready")
        terminal.type("\x03", then="interrupted")
        fcntl.ioctl(terminal.keys, termios.TIOCSWINSZ, struct.pack("4H", 30, 111, 0, 0))
        terminal.expect("columns 111")
        for keys in ("\x1a", "suspend\n"):
            terminal.type(keys, then="Stopped")
            terminal.type("fg\n", then="continued")
            terminal.type("still here\n", then="STILL HERE")
        terminal.type("quit\n", then="prompt>")
        terminal.type("echo status $?\n", then="status 7")
        assert terminal.seen.count("interrupted") == 1
    finally:
        os.close(terminal.keys)
        terminal.shell.wait(PATIENCE)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_to_the_launcher_ends_the_command(number):
    code = "import signal, time; signal.signal(2, signal.SIG_DFL); print(flush=True); time.sleep(60)"

    def as_from_a_shell():
        signal.signal(number, signal.SIG_DFL)

    options = {"stdout": subprocess.PIPE, "start_new_session": True, "preexec_fn": as_from_a_shell}
    with subprocess.Popen(launching(code), **options) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(number)
        assert launcher.wait(PATIENCE) == 128 + number


def test_the_command_inherits_open_files_and_nohup():
    reading, writing = os.pipe()
    code = f"import os, signal; os.kill(os.getpid(), signal.SIGHUP); os.write({writing}, b'alive')"
    subprocess.run(["nohup", *launching(code)], pass_fds=[writing], capture_output=True, check=True)
    os.close(writing)
    with open(reading) as pipe:
        assert pipe.read() == "alive"


@pytest.mark.parametrize("how", ["close_fds=False", "close_fds=True"])
def test_where_orphans_are_not_adopted_they_are_still_followed(how, tmp_path):
    """One is known by the file that it inherited. The other waits until the supervisor has seen it."""
    code = f"""
import glob, os, subprocess, time
orphan = subprocess.Popen(["cat"], stdout=subprocess.DEVNULL, start_new_session=True, {how})
seen = lambda: any(str(orphan.pid) in open(file).read() for file in glob.glob("{tmp_path}/*/keepers/*"))
while "True" in "{how}" and not seen():
    time.sleep(0.02)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"AS_ON_MACOS": "1"}}
    with subprocess.Popen(launching(code), **pipes) as launcher:
        assert launcher.stdout.read() in (b"cat", b"a process")
        assert launcher.wait(PATIENCE) == 0 and not (tmp_path / "ended").exists()
    eventually((tmp_path / "ended").exists)


@contextmanager
def running(code="", **variables):
    """Yields the launcher, the supervisor and a command that ends with status 7 at a line of input."""
    code += "\nimport os, sys; print(os.getppid(), os.getpid(), flush=True); sys.stdin.readline(); sys.exit(7)"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(launching(code), **pipes, env=os.environ | variables, process_group=0, bufsize=0) as launcher:
        supervisor, command = (psutil.Process(int(pid)) for pid in launcher.stdout.readline().split())
        try:
            yield launcher, supervisor, command
        finally:
            for process in (command, supervisor, launcher):
                with suppress(psutil.Error):
                    process.kill()


def state_of(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).status().replace(psutil.STATUS_ZOMBIE, "ended")
    return "ended"


@pytest.mark.parametrize("then", ["command", "launcher", "kill", "at once"])
def test_a_stopped_command_stops_the_launcher_and_both_go_on_together(then):
    with running() as (launcher, _, command):
        command.suspend()
        if then != "at once":
            eventually(lambda: state_of(launcher) == state_of(command) == "stopped")
        if then == "kill":
            command.kill()
        else:
            (launcher if then == "launcher" else command).send_signal(signal.SIGCONT)
            launcher.stdin.write(b"\n")
        assert launcher.wait(PATIENCE) == (128 + signal.SIGKILL if then == "kill" else 7)


@pytest.mark.parametrize("stopped", [0, 1], ids=["launcher", "supervisor"])
def test_a_stopped_launcher_or_supervisor_still_ends_with_the_command(stopped):
    with running() as run:
        run[stopped].send_signal(signal.SIGSTOP)
        run[0].stdin.write(b"\n")
        assert run[0].wait(PATIENCE) == 7


def test_a_command_that_stops_again_at_once_stops_the_launcher_again():
    code = "import os, signal; print(os.getppid(), os.getpid(), flush=True)\n"
    code += "for _ in range(20): os.kill(os.getpid(), signal.SIGTSTP)"
    with running(code) as (launcher, _, command):
        for _ in range(20):
            eventually(lambda: state_of(launcher) == state_of(command) == "stopped")
            os.killpg(launcher.pid, signal.SIGCONT)  # As `fg` does.
        launcher.stdin.write(b"\n")
        assert launcher.wait(PATIENCE) == 7


@pytest.mark.parametrize(
    ("killed", "number", "code"),
    [
        ([0], signal.SIGKILL, "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"),
        ([1], signal.SIGKILL, "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"),
        ([1], signal.SIGTERM, ""),
        pytest.param([0, 1], signal.SIGKILL, "", marks=pytest.mark.skipif(sys.platform != "linux", reason="prctl")),
    ],
    ids=["launcher", "supervisor", "supervisor gently", "both"],
)
def test_whichever_is_killed_all_end(killed, number, code):
    with running(code) as run:
        for place in killed:
            run[place].send_signal(number)
        eventually(lambda: all(state_of(process) == "ended" for process in run))


def test_where_orphans_are_not_adopted_signals_lead_to_no_search_for_them(tmp_path, monkeypatch):
    counting = f"""
from websearch.launcher import processes
usual = processes.processes
processes.processes = lambda: print(file=open("{tmp_path}/looks", "a")) or usual()
"""
    monkeypatch.setitem(globals(), "LAUNCHER", counting + LAUNCHER)
    started = time.monotonic()
    with running(AS_ON_MACOS="1") as (_, supervisor, _):
        for _ in range(60):
            supervisor.send_signal(signal.SIGCHLD)
            time.sleep(0.005)
        looks = len(eventually(lambda: (tmp_path / "looks").exists() and (tmp_path / "looks").read_text()))
    assert looks <= 1 + (time.monotonic() - started) / 0.5
