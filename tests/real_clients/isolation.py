"""A private network with loopback only, so that other people's programs reach nothing but our stand-ins."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

import pytest

from tests.support import ROOT

_OUTSIDE = "OUTER_MOUNT_NAMESPACE"
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def run_pytest(folder, **variables):
    """Replace this process with pytest, in new network and mount namespaces and a clean environment."""
    if not shutil.which("unshare"):
        sys.exit("These tests need Linux and its `unshare` command.")
    environment = {"PATH": os.environ["PATH"], _OUTSIDE: os.readlink("/proc/self/ns/mnt"), **variables}
    unshare = ["unshare", "--net", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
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
