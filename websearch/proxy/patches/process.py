"""Changes to how the mitmproxy process lives.

mitmproxy exits when a log line or a flow cannot be written, can only listen on a socket of its own making, and leaves
finished flows in reference cycles. None of that suits a proxy that runs all day behind the launcher.
"""

import asyncio
import gc
import io
import logging
import socket
import sys
from contextlib import suppress
from functools import cache, partial
from typing import Any

from mitmproxy import ctx, flow
from mitmproxy.addons.termlog import TermLogHandler
from mitmproxy.proxy import mode_servers

from websearch.common.hosts import is_loopback
from websearch.common.tasks import spawn

logger = logging.getLogger(__name__)
_GARBAGE_BYTES = 32 << 20
_DELAY_SECONDS = 0.05  # Lets the reply's last bytes go out first.


def keep_logging_harmless() -> None:
    """mitmproxy exits when a log line cannot be written, as on a full disk."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        with suppress(OSError):
            sys.stdout.reconfigure(line_buffering=True)  # Or a log that goes to a file or a pipe stays empty for long.
    for handler in logging.getLogger().handlers:
        if isinstance(handler, TermLogHandler):
            handler.emit = partial(_emit, handler)  # type: ignore[method-assign]


def _emit(handler: TermLogHandler, record: logging.LogRecord) -> None:
    with suppress(SystemExit):
        TermLogHandler.emit(handler, record)


def keep_saving_harmless() -> None:
    """mitmproxy exits when a flow cannot be saved. That suits a user's own -w, but not the launcher's."""
    saver = ctx.master.addons.get("save")

    def save_flow(finished: flow.Flow) -> None:
        try:
            type(saver).save_flow(saver, finished)
        except SystemExit:
            logger.warning("websearch: no more flows are saved")
            with suppress(OSError):
                saver.stream.fo.close()
            saver.stream = None

    saver.save_flow = save_flow


@cache
def exempt_modules() -> None:
    """Call after the imports. Every stream waits during a full collection, which would mostly walk modules."""
    gc.freeze()


class Sweeper:
    """mitmproxy leaves each flow in reference cycles, and Python's collector counts objects, not megabytes."""

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, size: int) -> None:
        """A request of that size has finished."""
        self._bytes += size
        if self._bytes > _GARBAGE_BYTES:
            self._bytes = 0
            asyncio.get_running_loop().call_later(_DELAY_SECONDS, gc.collect)


async def take_socket(descriptor: int, ready: asyncio.Event) -> None:
    """Serve a socket that the launcher keeps open, having turned `server` off. Connections wait until `ready`."""
    inherited, usual = socket.socket(fileno=descriptor), mode_servers.AsyncioServerInstance.listen
    inherited.set_inheritable(False)

    async def listen(instance: mode_servers.AsyncioServerInstance[Any], host: str, port: int) -> Any:
        if port != inherited.getsockname()[1]:
            return await usual(instance, host, port)
        sockets = [inherited.dup()]
        if not host and is_loopback(inherited.getsockname()[0]):
            sockets.append(_on_every_interface(inherited))
        servers = [
            await asyncio.start_server(instance.handle_stream, sock=each, backlog=socket.SOMAXCONN, start_serving=False)
            for each in sockets
        ]
        for server in servers:
            spawn(serve_when_ready(server), "opening the port")
        return servers

    async def serve_when_ready(server: asyncio.Server) -> None:
        await ready.wait()
        if server.sockets:  # Otherwise it has been closed meanwhile.
            await server.start_serving()

    mode_servers.AsyncioServerInstance.listen = listen  # type: ignore[method-assign, assignment]
    ctx.options.update(server=True)
    await ctx.master.addons.get("proxyserver").setup_servers()


def _on_every_interface(loopback: socket.socket) -> socket.socket:
    """Listen on the same port for other machines too. The launcher's socket cannot be closed to make way."""
    loopback.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    try:
        wide = socket.create_server(("0.0.0.0", loopback.getsockname()[1]), reuse_port=True)
    finally:
        loopback.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 0)
    return wide
