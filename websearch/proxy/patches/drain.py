"""Ends a proxy's connections without losing a reply, once another process serves its port.

mitmproxy can only stop at once. It also cannot tell an addon whether a connection is between requests.
"""

import asyncio
from typing import Any

from mitmproxy import ctx
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.layer import CommandGenerator, Layer, NextLayer
from mitmproxy.proxy.layers import http as core

from websearch.proxy.patches.sockets import writer_of

# A connection is closed once it has been idle this long. Right after a reply, the next request may be on its way.
_IDLE_SECONDS = 1.0
_ACCEPT_SECONDS = 0.01  # For the connections that were just accepted to be set up.


async def drain() -> None:
    """Stop accepting connections, close each that falls idle, and return when none is left. Tunnels are not cut."""
    proxyserver = ctx.master.addons.get("proxyserver")
    await _stop_accepting([server for instance in proxyserver.servers for server in instance._servers])
    writers = [writer_of(handler.client, handler.client) for handler in proxyserver.connections.values()]
    last_active: dict[object, float] = {}
    while proxyserver.connections or any(writer and writer.transport.get_write_buffer_size() for writer in writers):
        for handler in list(proxyserver.connections.values()):
            activity = handler.timeout_watchdog.last_activity
            if last_active.get(handler) == activity:
                _close_if_idle(handler)
            last_active[handler] = activity
        await asyncio.sleep(_IDLE_SECONDS)


async def _stop_accepting(servers: list[asyncio.Server]) -> None:
    """asyncio drops a connection whose server is closed between its acceptance and its set-up."""
    for server in servers:
        for listener in server.sockets:
            asyncio.get_running_loop().remove_reader(listener.fileno())
    await asyncio.sleep(_ACCEPT_SECONDS)
    for server in servers:
        server.close()


def _close_if_idle(handler: Any) -> None:
    innermost, writer = _innermost(handler.layer.context.layers[-1]), writer_of(handler.client, handler.client)
    if not writer or not isinstance(innermost, core.HttpLayer):
        return
    protocol: Any = innermost.connections.get(handler.client)
    if not isinstance(protocol, core.Http2Server):
        handler.close_connection(handler.client)
    elif protocol._handle_event is not _wait_for_close and not any(protocol.h2_conn.stream_buffers.values()):
        protocol.h2_conn.close_connection()
        protocol._handle_event = _wait_for_close  # type: ignore[method-assign]
        tls = [each for each in innermost.context.layers if isinstance(each, layers.ClientTLSLayer)][-1]
        for command in tls.send_data(protocol.h2_conn.data_to_send()):
            if isinstance(command, commands.SendData):
                writer.write(command.data)


def _wait_for_close(event: events.Event) -> CommandGenerator[None]:
    """Leave it to an HTTP/2 client to close the connection after our GOAWAY.

    Some read that only after they have sent their next request. GOAWAY has them send it again, but a reset would not.
    """
    if isinstance(event, events.ConnectionClosed):
        yield commands.CloseConnection(event.connection)


def _innermost(layer: Layer) -> Layer:
    """Return the layer that handles a connection's bytes. It is an `HttpLayer` only while no request is open."""
    inner: Layer | None
    if isinstance(layer, NextLayer):
        inner = layer.layer
    elif isinstance(layer, core.HttpLayer):
        inner = next(iter(layer.streams.values()), None)  # A tunnel's layers are under the request that opened it.
    else:
        inner = getattr(layer, "child_layer", None)
    return layer if inner is None else _innermost(inner)
