"""Sends a follow-up as one more stream of the client's own connection.

mitmproxy opens a stream only for a client's request. One of our own reuses the warm connection to the provider, obeys
upstream mode and the trusted CAs, and shows as a flow.
"""

import asyncio
import itertools
import time
from dataclasses import dataclass

from mitmproxy import http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as core

from websearch.common import limits
from websearch.common.compression import CompressionError, Decompressor
from websearch.proxy import marks
from websearch.proxy.patches import masking
from websearch.proxy.patches.errors import CANCEL, CloseOnErrorStream, cause_of
from websearch.proxy.patches.goaway import HAD_ENOUGH
from websearch.proxy.patches.stream import SplicedStream, linger_for, stream_of
from websearch.relay.stall import StallWatch
from websearch.turn.errors import ProviderError, UnreachableError, UnreadableError
from websearch.turn.reading import Body

_stream_ids = itertools.count(2, 2)  # A client's are odd.
_REFUSAL_SECONDS = 2.0  # For an error's body. Its status and headers say enough if that never ends.


class _Arrival:
    """A follow-up's response, decoded into a queue that ends with None or an error."""

    def __init__(self, parent: SplicedStream, stall_timeout: float) -> None:
        self.queue: asyncio.Queue[bytes | ProviderError | None] = asyncio.Queue()
        self.head: http.Response | None = None
        self.received = bytearray()
        self.failure = ""  # Why it was ended early.
        self.passed_on = 0  # How much of `received` the turn has had.
        self.ended = asyncio.Event()
        self._backlog, self._decompressor = parent.backlog, Decompressor("", limits.REPLY_BYTES)
        silence = f"no answer for {stall_timeout:g} s (`intercept.stall_timeout`)"
        self._stall = StallWatch(stall_timeout, lambda: self.end(ProviderError(silence, 504)), self._backlog.is_full)

    @property
    def is_refusal(self) -> bool:
        return self.head is not None and self.head.status_code != 200

    def take(self, event: core.HttpEvent) -> None:
        if self.ended.is_set():
            return
        self._stall.heard = time.monotonic()
        try:
            if isinstance(event, core.ResponseHeaders):
                self.head = event.response
                self.queue.put_nowait(b"")
                self._decompressor = Decompressor(self.head.headers.get("content-encoding", ""), limits.REPLY_BYTES)
            elif isinstance(event, core.ResponseData):
                self._feed(self._decompressor.feed(event.data))
            elif isinstance(event, core.ResponseEndOfMessage):
                self.end()
            elif isinstance(event, core.ResponseProtocolError):
                self.end(UnreachableError(self._stall.cause(cause_of(event))))
        except CompressionError as error:
            self.end(UnreadableError(f"the reply {error}"))

    def end(self, error: ProviderError | None = None) -> None:
        self.failure = self.failure or str(error or "")
        self._stall.cancel()
        self.ended.set()
        self.queue.put_nowait(error)

    def _unread(self) -> int:
        return 0 if self.ended.is_set() else len(self.received) - self.passed_on

    def _feed(self, data: bytes) -> None:
        self.received += data
        self.queue.put_nowait(data)
        self._backlog.push_back(self._unread)
        if len(self.received) > limits.REPLY_BYTES:
            self.end(UnreadableError(f"the reply is over {limits.REPLY_BYTES >> 20} MB"))


@dataclass
class _Begin(core.HttpEvent):
    pass


class _FollowUpStream(CloseOnErrorStream):
    """What a stream would send to its client goes to `answer`."""

    def __init__(self, parent: SplicedStream, flow: http.HTTPFlow, answer: _Arrival) -> None:
        context = parent.layer.context.fork()
        context.server = parent.context.server
        super().__init__(context, next(_stream_ids))
        self.flow, self._answer = flow, answer
        self.had_enough = False  # The reply's last event has been read, perhaps before the body's end.
        self._credentials = masking.credentials(flow.request)
        self._at_provider = self._unwanted = self._recorded = False

    def begin(self) -> CommandGenerator[None]:
        self.layer.streams[self.stream_id] = self
        yield core.ReceiveHttp(_Begin(self.stream_id))

    def hang_up(self) -> CommandGenerator[None]:
        self._unwanted = True
        if self._at_provider:
            self._at_provider = False
            cause = HAD_ENOUGH if self.had_enough else "cancelled"
            yield core.SendHttp(core.RequestProtocolError(self.stream_id, cause, CANCEL), self.context.server)
        if not self._recorded and self.had_enough:
            yield core.ReceiveHttp(core.ResponseEndOfMessage(self.stream_id))
        elif not self._recorded:
            yield core.ReceiveHttp(
                core.RequestProtocolError(self.stream_id, self._answer.failure or "cancelled", CANCEL)
            )
        yield core.DropStream(self.stream_id)
        for server, waiting in list(self.layer.waiting_for_establishment.items()):
            if self._paused and waiting == [self._paused.command]:  # Or the next request would wait for it too.
                yield commands.CloseConnection(server)

    def handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, core.ResponseEndOfMessage | core.ResponseProtocolError):
            self._at_provider = False
        for command in super().handle_event(event):
            if not isinstance(command, core.SendHttp):
                self._notice(command)
                yield command
            elif command.connection is self.context.client:
                self._answer.take(command.event)
            elif not self._unwanted:
                self._at_provider = True
                yield command
        if self._recorded and not self._paused:
            vars(self).pop("flow", None)  # mitmproxy's reference cycles keep a stream for long.

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, _Begin):
            request, number = self.flow.request, self.stream_id
            body = request.raw_content or b""
            yield from self.state_wait_for_request_headers(core.RequestHeaders(number, request, False, self.flow))
            for part in (core.RequestData(number, body), core.RequestEndOfMessage(number)):
                if not self._recorded:
                    yield from self.client_state(part)
        elif not self._recorded:
            yield from super()._handle_event(event)

    def _notice(self, command: commands.Command) -> None:
        """Note what a hook says of the follow-up, before other addons see it."""
        if isinstance(command, core.HttpResponseHeadersHook) and self.flow.response:
            self.flow.response.stream = self.flow.response.raw_content is None  # Otherwise an addon answered.
        elif isinstance(command, core.HttpResponseHook | core.HttpErrorHook):
            self._recorded = True
            response = self._answer.head
            if response:
                response.headers.pop("content-encoding", None)
                masking.store_body(self.flow, bytes(self._answer.received), self._credentials)
            masking.redact(self.flow)


class FollowUps:
    """Sends a flow's request again with other bodies, one at a time."""

    def __init__(self, parent: http.HTTPFlow, stall_timeout: float) -> None:
        self._parent, self._stall_timeout = parent, stall_timeout
        self._stream = stream_of(parent)
        self._count = 0

    def _flow(self, body: bytes) -> http.HTTPFlow:
        parent = self._parent
        self._count += 1
        flow = http.HTTPFlow(parent.client_conn, parent.server_conn)
        flow.request = masking.original(parent)
        flow.request.timestamp_start = time.time()
        for header in ("content-encoding", "transfer-encoding", "idempotency-key"):
            flow.request.headers.pop(header, None)
        flow.request.content = body
        flow.is_replay = "request"  # Exempts it from `proxyauth`.
        marks.tie(flow, parent, self._count)
        return flow

    async def ask(self, body: bytes) -> Body:
        answer = _Arrival(self._stream, self._stall_timeout)
        stream = _FollowUpStream(self._stream, self._flow(body), answer)
        del body
        try:
            await self._stream.start_child(stream)
            while (data := await answer.queue.get()) is not None and not answer.is_refusal:
                if isinstance(data, ProviderError):
                    raise data
                answer.passed_on += len(data)
                yield data
            if answer.head and answer.is_refusal:
                await linger_for(answer.ended, _REFUSAL_SECONDS)
                raise ProviderError.of_refusal(answer.head.status_code, answer.head.headers, bytes(answer.received))
        except GeneratorExit:
            stream.had_enough = True
            await linger_for(answer.ended)
            raise
        finally:
            answer.end()
            self._stream.end_child()
