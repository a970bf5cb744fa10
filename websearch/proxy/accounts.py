"""Which account of this machine a connection comes from. The client needs to do nothing to show that."""

import os
import socket
import struct
import sys
from contextlib import suppress
from enum import Enum, auto

import psutil

Endpoint = tuple[str, int]

# Linux's socket lookup, as in sock_diag(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST_FLAG = 4, 20, 1
_HEADER = struct.Struct("=IHHII")  # Length, type, flags, sequence number and sender.
_REQUEST = struct.Struct("=BBxxI")  # Family, protocol and the states to look among.
_SOCKET_ID = struct.Struct("!HH16s16sI8s")  # Ports, addresses, interface and cookie.
_ANSWER = struct.Struct("=xB62xII")  # State, and after the socket's id and its queues, user and inode.
_ALL_STATES, _LISTENING, _ANY_COOKIE = 0xFFFFFFFF, 10, b"\xff" * 8


class Account(Enum):
    OWN = auto()  # The proxy's own, or root's, who can read all that the proxy can.
    CHILD = auto()  # One that a process of this run has switched to, as apt does under sudo.
    OTHER = auto()
    GONE = auto()  # The client has closed its socket, so nobody can tell.


def is_surely_own(peer: Endpoint, ours: Endpoint) -> bool:
    """Return True if the kernel says so, which takes microseconds. Otherwise `account_of` must tell."""
    return _user_by_kernel(peer, ours) in (os.geteuid(), 0) if sys.platform == "linux" else False


def account_of(peer: Endpoint, ours: Endpoint) -> Account:
    """Return whose the local socket at `peer` is, which is connected to `ours`. This may list processes."""
    user = _user_by_kernel(peer, ours)
    if user is not None:
        if user in (os.geteuid(), 0):
            return Account.OWN
        return Account.CHILD if user in _other_users_in_run() else Account.OTHER
    if _is_held_by_own_process(peer, ours):
        return Account.OWN
    if _state_of(psutil.Process(), ours, peer) != psutil.CONN_ESTABLISHED:
        return Account.GONE
    return Account.CHILD if _other_users_in_run() else Account.OTHER  # It may be that of any child.


def _user_by_kernel(peer: Endpoint, ours: Endpoint) -> int | None:
    """Return None if no process holds such a socket, or the system has no such lookup."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET6 if ":" in peer[0] else socket.AF_INET
    source, target = (socket.inet_pton(family, host.partition("%")[0]) for host in (peer[0], ours[0]))
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ALL_STATES)
    request += _SOCKET_ID.pack(peer[1], ours[1], source, target, 0, _ANY_COOKIE)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST_FLAG, 0, 0) + request)
            answer = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:  # It is an error.
        return None
    state, user, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A closed socket has no inode and passes for root's, and a listener on the same port is some other socket.
    return user if inode and state != _LISTENING else None


def _is_held_by_own_process(peer: Endpoint, ours: Endpoint) -> bool:
    """Look among this account's processes, those of the run first, since nearly every client is one of them."""
    own_name = psutil.Process().username()
    for find_processes in (_run_processes, psutil.process_iter):
        for process in find_processes():
            with suppress(psutil.Error):
                if process.username() == own_name and _state_of(process, peer, ours):
                    return True
    return False


def _state_of(process: psutil.Process, local: Endpoint, remote: Endpoint) -> str | None:
    """Return the TCP state of that socket, or None if the process does not hold it."""
    for each in process.net_connections("tcp"):
        if [(end[0].removeprefix("::ffff:"), end[1]) for end in (each.laddr, each.raddr) if end] == [local, remote]:
            return each.status
    return None


def _run_processes() -> list[psutil.Process]:
    """Return all that descends from the process that started the proxy."""
    with suppress(psutil.Error):
        return psutil.Process(os.getppid()).children(recursive=True)
    return []


def _other_users_in_run() -> set[int]:
    if sys.platform == "win32":
        return set()
    users = set()
    for process in _run_processes():
        with suppress(psutil.Error):
            users.add(process.uids().effective)
    return users - {os.geteuid()}
