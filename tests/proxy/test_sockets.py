"""Silent connections stay open, dead peers are found, and no token waits for Nagle's algorithm."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from mitmproxy import options
from mitmproxy.proxy.server import TimeoutWatchdog

from websearch.proxy.patches import sockets


def test_a_socket_that_asyncio_left_alone_gets_its_options():
    """As on macOS, where an accepted socket names no protocol."""
    with socket.socket() as accepted:
        sockets.set_options(SimpleNamespace(get_extra_info=lambda _: accepted))
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        assert accepted.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


@pytest.mark.parametrize("users_own_limit", [False, True])
def test_silence_closes_a_connection_only_if_the_user_set_a_limit(users_own_limit, monkeypatch):
    async def is_closed():
        closed = asyncio.get_running_loop().create_future()
        watchdog = TimeoutWatchdog(0.01, lambda: asyncio.sleep(0, closed.set_result(True)))
        proxyserver = SimpleNamespace(connections={"id": SimpleNamespace(timeout_watchdog=watchdog)})
        master = SimpleNamespace(addons={"proxyserver": proxyserver})
        monkeypatch.setattr(sockets, "ctx", SimpleNamespace(options=settings, master=master))
        watching = asyncio.create_task(watchdog.watch())
        sockets.allow_silence(SimpleNamespace(id="id"))
        await asyncio.wait([watching], timeout=5 if users_own_limit else 0.1)
        return closed.done()

    settings = options.Options()
    if users_own_limit:
        settings.add_option("tcp_timeout", int, 600, "")
        settings.tcp_timeout = 30
    assert asyncio.run(is_closed()) == users_own_limit
