"""Hooks for connections: how they are routed, what is decrypted, and what fails in a client."""

import logging
import re
from datetime import UTC, datetime

from mitmproxy import connection, ctx, http, tls
from mitmproxy.proxy import layer, layers, mode_specs, server_hooks

from websearch import clients, dialects, side_requests
from websearch.common.hosts import matches
from websearch.common.text import one_line
from websearch.proxy import listening
from websearch.proxy.patches import certstore, sockets
from websearch.proxy.runtime import Runtime
from websearch.proxy.status import Status

logger = logging.getLogger(__name__)

_PLAIN_HTTP = re.compile(rb"[A-Z]{3,7} [/h]")


class Connections:
    name = "websearch-connections"

    def __init__(self, runtime: Runtime, status: Status) -> None:
        self._runtime, self._status = runtime, status

    def running(self) -> None:
        if not ctx.master.addons.get(_NoEarlyDial.name):
            ctx.master.addons.add(_NoEarlyDial())

    def client_connected(self, client: connection.Client) -> None:
        writer = sockets.writer_of(client, client)
        if writer:
            sockets.set_options(writer)
            sockets.allow_silence(client)

    def server_connected(self, data: server_hooks.ServerConnectionHookData) -> None:
        writer = sockets.writer_of(data.client, data.server)
        if writer:
            sockets.set_options(writer)

    def http_connect(self, flow: http.HTTPFlow) -> None:
        host, port = flow.request.host, flow.request.port
        if flow.response:
            return
        if self._runtime.route.bypasses_upstream(host):
            flow.server_conn.via = None
        if self._runtime.hosts.watches(host, port):
            # Otherwise an unreachable host gets a 502, though we might answer for it.
            flow.response = http.Response.make(200)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.server_conn.via and self._runtime.route.bypasses_upstream(flow.request.host):
            flow.server_conn = connection.Server(address=(flow.request.host, flow.request.port))
            if not flow.request.is_http2:
                flow.request.authority = ""

    def response(self, flow: http.HTTPFlow) -> None:
        """Reading the request now does not delay the reply's first byte."""
        if flow.live and dialects.for_path(flow.request.path):
            for cure in clients.cures_for(flow.request.raw_content or b""):
                if self._status.note(self._status.counts.cures, cure):
                    logger.warning("websearch: %s", cure)

    def next_layer(self, choice: layer.NextLayer) -> None:
        context, hosts = choice.context, self._runtime.hosts
        if choice.layer or not context.server.address or isinstance(context.client.proxy_mode, mode_specs.ReverseMode):
            return
        host, port = context.server.address[:2]
        if hosts.watches(host, port) or context.server.transport_protocol != "tcp":
            return
        skipped = hosts.skips(host, port)
        if not skipped and _PLAIN_HTTP.match(choice.data_client()):  # Some clients tunnel plain HTTP too.
            return
        choice.layer = layers.TCPLayer(context, ignore=True)
        if self._status.note(self._status.counts.tunnelled, host := one_line(host)):
            is_listed = matches(hosts.skipped, host, port)
            cure = "it is in `skip_hosts`" if is_listed else "if it is a model provider, add it to `extra_hosts`"
            logger.info("websearch: %s is not watched and passes encrypted; %s", host, cure)

    def tls_start_client(self, _: tls.TlsData) -> None:
        certstore.forget_invalid(ctx.master.addons.get("tlsconfig").certstore, datetime.now(UTC))

    def tls_failed_client(self, data: tls.TlsData) -> None:
        address = data.context.server.address
        host = one_line(data.conn.sni or (address[0] if address else "the proxy"))
        if self._status.note(self._status.counts.rejected, host):
            logger.warning(
                "websearch: a client of %s does not trust our certificate. Before starting it, set "
                "%s or SSL_CERT_FILE (Python) to %s, or start it with `websearch run`",
                host,
                listening.ca_variables_by_client(),
                listening.ca_file(),
            )


class _NoEarlyDial:
    """Search services that we stand in for are dialled only if a request passes. This must follow `tlsconfig`."""

    name = "websearch-no-early-dial"

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        address = data.context.server.address
        if address and side_requests.may_be_one(address[0], ""):
            data.establish_server_tls_first = False
