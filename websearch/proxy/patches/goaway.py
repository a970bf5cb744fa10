"""Retires HTTP/2 connections to servers: those that a server is retiring, and those that have died in silence.

A load balancer sends GOAWAY when a connection is old enough, and serves the open streams to their end (RFC 9113, 6.8).
mitmproxy and h2 would drop them. And after a suspend or a change of network, mitmproxy would send every retry down a
connection that nothing answers on.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from h2.events import Event
from hyperframe.frame import GoAwayFrame
from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as core

HAD_ENOUGH = "read to its last event"  # As the cause for cancelling a stream, it casts no doubt on the connection.
_RETIRED = "the server retired the connection (GOAWAY)"
_DEAD = "the server did not answer a PING, as happens after a suspend or a change of network"
_SUSPECT_SECONDS = 0.2  # A stream that is given up after this much silence may be on a dead connection.
_IDLE_SECONDS = 5  # A connection that was unused for this long must answer a PING.
_PING_SECONDS = 15


@dataclass
class _Retiring(Event):
    last_stream: int


def _read_goaway(as_fatal: Callable[[GoAwayFrame], Any], frame: GoAwayFrame) -> Any:
    """The frames to send and the events to handle."""
    return as_fatal(frame) if frame.error_code else ([], [_Retiring(frame.last_stream_id)])


class DrainingHttp2Client(core.Http2Client):
    _last_stream: int | None = None  # The highest that the server will answer, once it has said so.
    _depth = 0  # Handling one event can cause the next before it is done.
    _deadline: commands.RequestWakeup | None = None  # For the answer to a PING.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        readers: Any = self.h2_conn._frame_dispatch_table
        readers[GoAwayFrame] = partial(_read_goaway, readers[GoAwayFrame])
        self._heard = time.time()  # The monotonic clock stands still in a suspend. A jump of this one costs a PING.
        self._deadlines: set[commands.RequestWakeup] = set()

    def handle_h2_event(self, event: Event) -> CommandGenerator[bool]:
        if isinstance(event, _Retiring):
            return self._handle_goaway(event)
        return super().handle_h2_event(event)

    def _handle_goaway(self, event: _Retiring) -> CommandGenerator[bool]:
        """This is apart so that every other event, and so every token, is spared a generator."""
        self._retire(event.last_stream)
        yield from ()
        return False

    def _handle_event2(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, events.DataReceived):
            self._heard, self._deadline = time.time(), None
        elif isinstance(event, events.Wakeup) and event.command in self._deadlines:
            self._deadlines.remove(event.command)
            if event.command is self._deadline:
                yield from self.close_connection(_DEAD)
            return
        elif isinstance(event, (core.RequestHeaders, core.RequestProtocolError)):
            yield from self._check_alive(event)
        self._depth += 1
        yield from super()._handle_event2(event)
        if self._last_stream is not None and self._depth == 1 and self._handle_event != self.done:
            yield from self._drain(self._last_stream)
        self._depth -= 1

    def _check_alive(self, event: core.RequestHeaders | core.RequestProtocolError) -> CommandGenerator[None]:
        silence = abs(time.time() - self._heard)
        if isinstance(event, core.RequestProtocolError) and event.message != HAD_ENOUGH:
            if silence > _SUSPECT_SECONDS and not self.is_closed(event.stream_id) and self._last_stream is None:
                self._retire(self.h2_conn.highest_outbound_stream_id)
        # While other streams are open, the socket may be paused for a client that does not read.
        elif (
            isinstance(event, core.RequestHeaders)
            and silence > _IDLE_SECONDS
            and not self.h2_conn.open_outbound_streams
        ):
            self.h2_conn.ping(b"liveness")  # It goes out with the headers, ahead of a long body.
            self._deadline = commands.RequestWakeup(_PING_SECONDS)
            self._deadlines.add(self._deadline)
            yield self._deadline

    def _retire(self, last_stream: int) -> None:
        self._last_stream = last_stream
        self.conn.state &= ~ConnectionState.CAN_WRITE  # So the next request gets a new connection.

    def _drain(self, last_stream: int) -> CommandGenerator[None]:
        for unserved in [number for number in self.streams if number > last_stream and not self.is_closed(number)]:
            del self.streams[unserved]
            self.h2_conn.reset_stream(unserved)
            yield core.ReceiveHttp(core.ResponseProtocolError(unserved, _RETIRED, core.ResponseProtocolError.code))
        if not self.h2_conn.open_outbound_streams and not self.stream_queue:
            yield from self.close_connection(_RETIRED)
