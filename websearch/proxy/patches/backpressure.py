"""Stops reading from a provider while its client takes nothing.

mitmproxy does so only for a full socket, and buffers without end behind a shut HTTP/2 window.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from mitmproxy import connection, ctx
from mitmproxy.proxy.layers import http as core

_FRAMES = 64  # Of at most 16 kB each, as a rule.
_UNREAD_BYTES = 512 << 10
_POLL_SECONDS = 0.05


def sockets_of(client: connection.Client) -> dict[connection.Connection, Any]:
    """mitmproxy's reader and writer for the client, and for each connection made on its behalf."""
    handler = ctx.master.addons.get("proxyserver").connections.get(client.id)
    return handler.transports if handler else {}  # A replayed flow has none.


class Backlog:
    """What a client has yet to take.

    mitmproxy stops reading when a client's socket is full. But what exceeds an HTTP/2 client's window never reaches
    the socket, and is buffered without end. So is what arrives faster than a turn reads it.
    """

    def __init__(self, layer: core.HttpLayer) -> None:
        self._client = layer.context.client
        self._http: Any = layer.connections[self._client]
        self._frames = self._http.h2_conn.stream_buffers if isinstance(self._http, core.Http2Server) else {}
        self._paused = False

    def is_full(self) -> bool:
        writer = getattr(sockets_of(self._client).get(self._client), "writer", None)
        if not isinstance(writer, asyncio.StreamWriter):
            return False
        transport = writer.transport
        return self._windows_are_shut() or transport.get_write_buffer_size() > transport.get_write_buffer_limits()[0]

    def push_back(self, unread: Callable[[], int] | None = None) -> None:
        """Call when the provider has sent something. `unread` counts the bytes that the turn has yet to read."""
        if (self._frames or unread) and self._is_too_long(unread):
            for transport, _ in self._providers():
                transport.pause_reading()
            if not self._paused:
                self._wait(unread)

    def _is_too_long(self, unread: Callable[[], int] | None) -> bool:
        return bool(unread and unread() > _UNREAD_BYTES) or self._windows_are_shut()

    def _windows_are_shut(self) -> bool:
        """Return whether all the client's streams are blocked. They share the provider's socket."""
        if not self._frames:
            return False
        streams = list(filter(self._http.is_open_for_us, self._http.h2_conn.streams))
        waiting = [len(self._frames.get(stream, ())) for stream in streams]
        return self._client.connected and all(waiting) and sum(waiting) > _FRAMES

    def _wait(self, unread: Callable[[], int] | None) -> None:
        self._paused = self._is_too_long(unread)
        if self._paused:
            asyncio.get_running_loop().call_later(_POLL_SECONDS, self._wait, unread)
            return
        for transport, reader in self._providers():
            if not reader._paused:  # Otherwise its own buffer is full, and it resumes by itself.
                transport.resume_reading()

    def _providers(self) -> list[tuple[Any, Any]]:
        return [
            (socket.writer.transport, socket.reader)
            for peer, socket in sockets_of(self._client).items()
            if peer is not self._client and isinstance(socket.writer, asyncio.StreamWriter)
        ]
