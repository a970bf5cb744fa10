"""Fails the requests on a connection whose server has sent a fatal TLS alert after the handshake.

In TLS 1.3 that is how a gateway refuses a client certificate, or the lack of one. mitmproxy logs the alert, takes the
connection's end for one that it has reported already, and leaves the client waiting.
"""

import re

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import tls
from OpenSSL import SSL

_ALERT = re.compile(r"TLS Error: .*? alert ([a-z ]+)")


def install() -> None:
    tls.ServerTLSLayer.receive_data = _receive_data  # type: ignore[method-assign, assignment]


def _receive_data(self: tls.ServerTLSLayer, data: bytes) -> CommandGenerator[None]:
    alert = None
    for command in tls.TLSLayer.receive_data(self, data):
        if type(command) is commands.Log:
            alert = alert or _ALERT.match(command.message)
        yield command
    if alert and self.tls.get_shutdown() & SSL.RECEIVED_SHUTDOWN:
        self.conn.error = f"the server ended the connection with the TLS alert '{alert[1]}'"
        self.conn.state &= ~ConnectionState.CAN_READ
        yield from self.event_to_child(events.ConnectionClosed(self.conn))
