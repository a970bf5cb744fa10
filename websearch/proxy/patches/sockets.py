"""Options for mitmproxy's sockets, which it shows to no addon.

mitmproxy closes a connection that is silent for ten minutes, though a local model may think for longer and a tunnel may
be idle for days. Here TCP's keep-alive takes over, which ends only the connections whose peer has gone.
"""

import asyncio
import math
import socket
from contextlib import suppress

from mitmproxy import connection, ctx

from websearch.proxy.patches.backpressure import sockets_of

_IDLE_SECONDS, _PROBE_SECONDS, _PROBES = 60, 15, 8
_KEEP_IDLE = "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE"  # The second is macOS's name.
_OPTIONS = (
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),  # On macOS, asyncio does not set it on the sockets that it accepts.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, getattr(socket, _KEEP_IDLE), _IDLE_SECONDS),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _PROBE_SECONDS),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, _PROBES),
)


def writer_of(client: connection.Client, peer: connection.Connection) -> asyncio.StreamWriter | None:
    """Return the TCP stream to `peer`, which is the client itself or a server that was dialled for it."""
    writer = getattr(sockets_of(client).get(peer), "writer", None)
    return writer if isinstance(writer, asyncio.StreamWriter) else None


def set_options(writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):  # The peer has left already.
        for level, name, value in _OPTIONS:
            writer.get_extra_info("socket").setsockopt(level, name, value)


def allow_silence(client: connection.Client) -> None:
    """Turn off mitmproxy's limit on this client's silence, unless the user has set one."""
    if "tcp_timeout" not in ctx.options or not ctx.options.has_changed("tcp_timeout"):
        ctx.master.addons.get("proxyserver").connections[client.id].timeout_watchdog.timeout = math.inf
