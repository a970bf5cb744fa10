"""A private network with loopback only, so that other people's programs reach nothing but our stand-ins."""

import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import ROOT
from websearch.launcher.processes import processes

_OUTSIDE = "OUTER_MOUNT_NAMESPACE"
_OUTER_PROCESSES = "OUTER_PID_NAMESPACE"
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def run_pytest(folder, own_processes=False, **variables):
    """Replace this process with pytest, in new network and mount namespaces and a clean environment."""
    if not shutil.which("unshare"):
        sys.exit("These tests need Linux and its `unshare` command.")
    environment = {"PATH": os.environ["PATH"], _OUTSIDE: os.readlink("/proc/self/ns/mnt"), **variables}
    unshare = ["unshare", "--net", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if own_processes:  # The shell is the namespace's first process, which must collect the orphans.
        unshare += ["--pid", "--kill-child", "--mount-proc", "bash", "-c", '"$@"; exit', "bash"]
        environment[_OUTER_PROCESSES] = os.readlink("/proc/self/ns/pid")
    os.chdir(ROOT)
    os.execvpe("unshare", [*unshare, sys.executable, "-m", "pytest", "-v", folder, *sys.argv[1:]], environment)


def enter():
    """Stop unless `run_pytest` started this process, then bring loopback up."""
    if _OUTSIDE not in os.environ or os.environ[_OUTSIDE] == os.readlink("/proc/self/ns/mnt"):
        pytest.exit("These tests run only in a private network: start them with their make target.", 2)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def cover(path, replacement):
    """Show `replacement` in the place of a system file, to this namespace alone."""
    subprocess.run(["mount", "--bind", replacement, os.path.realpath(path)], check=True)


def end_leftovers():
    """Ends the daemons that a test's programs left. With `own_processes`, no other process is in sight."""
    assert os.environ[_OUTER_PROCESSES] != os.readlink("/proc/self/ns/pid")
    for pid in processes().keys() - {1, os.getpid()}:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
