"""Hooks that decide who is served, and what no client may reach through the proxy."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from mitmproxy import connection, ctx, http
from mitmproxy.proxy import layer, layers, server_hooks

from websearch.common.hosts import is_loopback, matches
from websearch.proxy.accounts import Account, account_of, is_surely_own
from websearch.proxy.patches.sockets import writer_of
from websearch.proxy.runtime import Runtime
from websearch.proxy.status import Status

logger = logging.getLogger(__name__)

_WARNINGS = {
    Account.CHILD: "a command under another account gets no search; `allow_clients: [127.0.0.1]` would give it one",
    Account.OTHER: "refused a client of another account on this machine; `allow_clients: [127.0.0.1]` would admit it",
}


class Admission:
    """A proxy that the launcher starts spends its user's keys, so on this machine it serves that account alone."""

    name = "websearch-admission"

    def __init__(self, runtime: Runtime, status: Status) -> None:
        self._runtime, self._status = runtime, status
        self._own: set[str] = set()  # The ids of the clients that are known to be the user's.
        self._passed_on: set[str] = set()  # And of those whose traffic is forwarded unread.
        self._lookups = ThreadPoolExecutor(2, "websearch-accounts")  # asyncio's own threads may all wait for DNS.

    def is_own(self, client: connection.Client) -> bool:
        return client.id in self._own

    async def client_connected(self, client: connection.Client) -> None:
        peer = client.peername[0]
        is_listed = matches(self._runtime.config.allow_clients, peer)
        if not is_loopback(peer):
            if not is_listed:
                client.error = "websearch serves loopback clients only"
                logger.warning("websearch: refused %s; `allow_clients` would admit it", peer)
        elif ctx.options.websearch_launched:
            # mitmproxy goes on after a hook's error, so the client is refused until it is known.
            former_error, client.error = client.error, "websearch serves its own account only"
            account = await self._account_of(client)
            if is_listed or account in (Account.OWN, Account.CHILD):
                client.error = former_error
            if account is Account.OWN:
                self._own.add(client.id)
            elif account is Account.CHILD and not is_listed:
                self._passed_on.add(client.id)
            if account in _WARNINGS and not is_listed:
                self._status.warn(_WARNINGS[account])

    async def _account_of(self, client: connection.Client) -> Account:
        ends = client.peername[:2], client.sockname[:2]
        if is_surely_own(*ends):
            return Account.OWN
        return await asyncio.get_running_loop().run_in_executor(self._lookups, account_of, *ends)

    def client_disconnected(self, client: connection.Client) -> None:
        self._own.discard(client.id)
        self._passed_on.discard(client.id)

    def next_layer(self, choice: layer.NextLayer) -> None:
        if choice.context.client.id in self._passed_on and choice.context.server.address:
            choice.layer = layers.TCPLayer(choice.context, ignore=True)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn.id in self._passed_on:
            flow.request.stream = True  # A request that streams is never read.

    def server_connected(self, data: server_hooks.ServerConnectionHookData) -> None:
        """Cut a connection to mitmweb before a byte is sent. Only now is it certain where a name has led."""
        server = data.server
        if "web_port" not in ctx.options or not server.peername or not server.sockname:
            return
        host, port = server.peername[:2]
        if port == ctx.options.web_port and (is_loopback(host) or host == server.sockname[0]):
            logger.warning("websearch: refused a connection to mitmweb through the proxy; open it directly")
            writer = writer_of(data.client, server)
            if writer:
                writer.transport.abort()
