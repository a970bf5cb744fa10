"""Closes a client's connection when its server cannot be reached or hangs up, as happens without a proxy.

mitmproxy would answer with a 502 page, and would let one failure answer for every later attempt.
"""

from collections.abc import Callable
from typing import Any

from mitmproxy import http
from mitmproxy.proxy import events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as core

from websearch.proxy.patches import masking

# mitmproxy 12 gives errors a code of its own, and 11 an HTTP status.
_CODES = getattr(core, "ErrorCode", None)
CANCEL: Any = getattr(_CODES, "CANCEL", 499)
_NO_PAGE: Any = getattr(_CODES, "KILL", 444)


def cause_of(error: core.ResponseProtocolError) -> str:
    """mitmproxy calls either end of an HTTP/2 connection the client."""
    return error.message.replace("reset by client", "reset by the server") or "connection lost"


def _becomes_a_502(error: core.ResponseProtocolError) -> bool:
    if "Request destination unknown" in error.message:  # It was sent to the proxy itself, which should say so.
        return False
    code: Any = error.code
    return bool((code.http_status_code() if _CODES else code) == 502)


class CloseOnErrorStream(core.HttpStream):
    """A 502 page would tell `curl localhost:3999 && echo up` that something is listening."""

    explain: Callable[[str], http.Response | None] | None = None  # May answer in the server's place, given the cause.

    @property
    def layer(self) -> core.HttpLayer:
        layer = self.context.layers[self.context.layers.index(self) - 1]
        assert isinstance(layer, core.HttpLayer)
        return layer

    def handle_event(self, event: events.Event) -> CommandGenerator[None]:
        return masking.unmasking(self, super().handle_event(event))  # type: ignore[no-any-return]

    def make_server_connection(self) -> CommandGenerator[bool]:
        """mitmproxy would let one failure answer for all later attempts on this client's connection."""
        for server in self.layer.connections:
            server.error = None
        connected = yield from super().make_server_connection()
        self.layer.context.server.error = None  # It was dialled during the client's handshake, for this request.
        return connected

    def handle_protocol_error(
        self, event: core.RequestProtocolError | core.ResponseProtocolError
    ) -> CommandGenerator[None]:
        answer = None
        if isinstance(event, core.ResponseProtocolError) and _becomes_a_502(event):
            event.message, event.code = self.context.server.error or cause_of(event), _NO_PAGE
            if self.explain and self.server_state != self.state_stream_response_body:
                answer = self.explain(event.message)
        for command in super().handle_protocol_error(event):
            if answer and isinstance(command, core.SendHttp) and command.event is event:
                yield core.SendHttp(core.ResponseHeaders(self.stream_id, answer), self.context.client)
                yield core.SendHttp(core.ResponseData(self.stream_id, answer.raw_content or b""), self.context.client)
                yield core.SendHttp(core.ResponseEndOfMessage(self.stream_id), self.context.client)
            else:
                yield command

    def handle_connect_finish(self) -> CommandGenerator[None]:
        cause = self.context.server.error
        if not cause:
            yield from super().handle_connect_finish()  # type: ignore[no-untyped-call]
            return
        yield core.HttpConnectErrorHook(self.flow)
        self.client_state, self.flow.live = self.state_errored, False
        yield core.SendHttp(core.ResponseProtocolError(self.stream_id, cause, _NO_PAGE), self.context.client)
