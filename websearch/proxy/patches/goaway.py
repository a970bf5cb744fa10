"""Lets replies finish on an HTTP/2 connection that its server is retiring.

A load balancer sends GOAWAY when a connection is old enough, and serves the open streams to their end (RFC 9113, 6.8).
mitmproxy and h2 would drop them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from h2.events import Event
from hyperframe.frame import GoAwayFrame
from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as core

_RETIRED = "the server retired the connection (GOAWAY)"


@dataclass
class _Retiring(Event):
    last_stream: int


def _read_goaway(as_fatal: Callable[[GoAwayFrame], Any], frame: GoAwayFrame) -> Any:
    """The frames to send and the events to handle."""
    return as_fatal(frame) if frame.error_code else ([], [_Retiring(frame.last_stream_id)])


class DrainingHttp2Client(core.Http2Client):
    _last_stream: int | None = None  # The highest that the server will answer, once it has said so.
    _depth = 0  # Handling one event can cause the next before it is done.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        readers: Any = self.h2_conn._frame_dispatch_table
        readers[GoAwayFrame] = partial(_read_goaway, readers[GoAwayFrame])

    def handle_h2_event(self, event: Event) -> CommandGenerator[bool]:
        if not isinstance(event, _Retiring):
            return (yield from super().handle_h2_event(event))
        self._last_stream = event.last_stream
        self.conn.state &= ~ConnectionState.CAN_WRITE  # So the next request gets a new connection.
        return False

    def _handle_event2(self, event: events.Event) -> CommandGenerator[None]:
        self._depth += 1
        yield from super()._handle_event2(event)
        if self._last_stream is not None and self._depth == 1 and self._handle_event != self.done:
            yield from self._drain(self._last_stream)
        self._depth -= 1

    def _drain(self, last_stream: int) -> CommandGenerator[None]:
        for unserved in [number for number in self.streams if number > last_stream and not self.is_closed(number)]:
            del self.streams[unserved]
            self.h2_conn.reset_stream(unserved)
            yield core.ReceiveHttp(core.ResponseProtocolError(unserved, _RETIRED, core.ResponseProtocolError.code))
        if not self.h2_conn.open_outbound_streams and not self.stream_queue:
            yield from self.close_connection(_RETIRED)
