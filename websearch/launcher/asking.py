"""Asking a running proxy what it is and what it does."""

import socket
from contextlib import suppress
from typing import Literal

import httpx

from websearch.clients.hosts import WatchedHosts
from websearch.common.outbound import Route
from websearch.reports.status import DESCRIPTION_HOST, ProxyDescription

_SECONDS = 2


def ask_proxy(url: str) -> ProxyDescription | None:
    """Return the description of the proxy at `url`, or None if no proxy with this addon answers there."""
    try:
        proxy = Route().through(url if "://" in url else f"http://{url}")
        # The question is in plain HTTP, so there is no server to verify, and loading the roots is slow.
        reply = httpx.get(f"http://{DESCRIPTION_HOST}/", proxy=proxy, verify=False, trust_env=False, timeout=_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError):
        return None
    return ProxyDescription.from_json(reply.content)


def hosts_of(description: ProxyDescription) -> WatchedHosts:
    watched, skipped = tuple(description.watched_hosts), tuple(description.skipped_hosts)
    return WatchedHosts(watched, skipped, tuple(description.local_ports))


def listener_at(host: str, port: int) -> Literal["mitmproxy", "other", "nothing"]:
    """Tell what listens on a port, whether or not it has the addon.

    mitmproxy names itself when it refuses a request without a host, and such a request goes nowhere.
    """
    try:
        connection = socket.create_connection((host, port), _SECONDS / 2)
    except OSError:
        return "nothing"
    with connection, suppress(OSError):
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        if b"\r\nserver: mitmproxy" in connection.recv(4096).lower():
            return "mitmproxy"
    return "other"
