"""Lets a response wait, take bytes from a task and ask its provider again, without holding up other flows.

mitmproxy's stream callback is synchronous, so this subclasses its private `HttpStream`. That is why the
mitmproxy version is capped.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

from mitmproxy import ctx, http
from mitmproxy.flow import Error
from mitmproxy.proxy import commands, events, server_hooks
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as core

from websearch.common.tasks import spawn
from websearch.proxy.patches.backpressure import Backlog, sockets_of
from websearch.proxy.patches.errors import CANCEL, CloseOnErrorStream, cause_of
from websearch.proxy.patches.goaway import HAD_ENOUGH, DrainingHttp2Client
from websearch.relay.relay import Relay

T = TypeVar("T")

# A hook costs as much as several events, so a reply waits this long for one unless its relay is at work.
_HOOK_DELAY = 0.5
# A body's end follows the reply's last event closely. Waiting longer would cost more than a new connection.
_LINGER_SECONDS = 0.25
_streams: WeakValueDictionary[str, "SplicedStream"] = WeakValueDictionary()


@dataclass
class Splice:
    """Lives in `flow.response.stream`, which is never saved."""

    feed: Callable[[bytes], None]
    relay: Relay
    lets_through: Callable[[bytes], bytes | None] = lambda _: None  # What goes on at once, or None to be fed.


class ChildStream(Protocol):
    """A request of our own, on the connections that the client's request has."""

    def begin(self) -> CommandGenerator[None]: ...

    def hang_up(self) -> CommandGenerator[None]:
        """May be called again, and after the end."""


def stream_of(flow: http.HTTPFlow) -> "SplicedStream":
    """Return a flow's stream. This works from the `request` hook on, for a request that is not streamed."""
    return _streams[flow.id]


def attach(flow: http.HTTPFlow, splice: Splice) -> None:
    """Call in `responseheaders`, for a response that has a body."""
    assert flow.response
    flow.response.stream = splice  # type: ignore[assignment]


def after_sending(flow: http.HTTPFlow, work: Callable[[], None]) -> None:
    """Defer `work` until the request has gone up, been answered here, or failed. Call in the `request` hook."""
    stream_of(flow).deferred.append(work)


async def while_client_waits(flow: http.HTTPFlow, work: Coroutine[Any, Any, T]) -> T | None:
    """Await `work` in a hook. If the client leaves, cancel it and return None."""
    stream = stream_of(flow)
    task = stream.work = asyncio.create_task(work)
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
        stream.work = None
    return None if task.cancelled() else task.result()


async def linger_for(ended: asyncio.Event, seconds: float = _LINGER_SECONDS) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await ended.wait()


@dataclass
class WebsearchWakeHook(commands.StartHook):
    """Completes when a task has something to send. The argument is no flow, or each would fire `update`."""

    changed: asyncio.Event


class SplicedStream(CloseOnErrorStream):
    """Tasks cannot issue commands. They queue them and set `_wakeup`, which completes the pending hook."""

    work: asyncio.Task[Any] | None = None
    may_ask_again = False  # Set in `responseheaders`, if the `response` hook may start child streams.
    # Runs, with `may_ask_again`, before any addon sees the whole response. It may replace that, or attach a splice.
    second_try: Callable[[], Coroutine[Any, Any, None]] | None = None
    _splice: Splice | None = None
    _child: ChildStream | None = None
    _hook: WebsearchWakeHook | None = None

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self.layer)

    @cached_property
    def deferred(self) -> list[Callable[[], None]]:
        return []

    @cached_property
    def _wakeup(self) -> asyncio.Event:
        return asyncio.Event()

    @cached_property
    def _provider_done(self) -> asyncio.Event:
        return asyncio.Event()

    @cached_property
    def _pending_commands(self) -> deque[CommandGenerator[None]]:
        return deque()

    # For tasks.

    async def start_child(self, child: ChildStream) -> None:
        """Start a follow-up once the first reply has ended or is closed, since providers count open requests."""
        if self._splice and not self._provider_done.is_set():
            await linger_for(self._provider_done)
        self._pending_commands.extend((self._hang_up(), self._begin(child)))
        self._wakeup.set()

    def end_child(self) -> None:
        self._pending_commands.append(self._hang_up())
        self._wakeup.set()

    # For mitmproxy.

    def handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if type(event) is core.ResponseData and self._splice:
            passed = self._splice.lets_through(event.data)
            if passed is not None:
                # Nearly every token comes this way. A spliced stream is never paused, so nothing is overtaken.
                self.backlog.push_back()
                event.data = passed
                return iter((core.SendHttp(event, self.context.client),) if passed else ())  # type: ignore[return-value]
        # A stream that is paused in a hook only queues events, so these two are caught on the way in.
        if type(event) is core.RequestProtocolError:
            return self._client_left(event)
        if isinstance(event, events.HookCompleted) and event.command is self._hook:
            return self._woken(event)
        return super().handle_event(event)

    def handle_connect_upstream(self) -> CommandGenerator[None]:
        direct = self.context.server.via is None
        yield from self.handle_connect_regular() if direct else super().handle_connect_upstream()  # type: ignore[no-untyped-call]

    def state_consume_request_body(self, event: events.Event) -> CommandGenerator[None]:
        if type(event) is core.RequestEndOfMessage:
            return self._handle_whole_request(event)
        return super().state_consume_request_body(event)  # type: ignore[no-any-return]

    def _handle_whole_request(self, event: core.RequestEndOfMessage) -> CommandGenerator[None]:
        _streams[self.flow.id] = self
        yield from super().state_consume_request_body(event)
        while self.deferred:
            asyncio.get_running_loop().call_soon(self.deferred.pop(0))

    def state_wait_for_response_headers(self, event: core.ResponseHeaders) -> CommandGenerator[None]:
        yield from super().state_wait_for_response_headers(event)
        response = self.flow.response
        if response and isinstance(response.stream, Splice):  # The flow was killed, or has no body after all.
            unused, response.stream = response.stream, False
            unused.relay.cancel()

    def start_response_stream(self) -> CommandGenerator[None]:
        response, self.explain = self.flow.response, None
        assert response
        if isinstance(response.stream, Splice):
            self._splice = response.stream
            self._handle_event = self._handle_spliced
            self._wakeup = response.stream.relay.changed
            response.stream = True
            # The body may change length. Without chunks, a client could also take a broken reply for a whole one.
            response.headers.pop("content-length", None)
            response.headers.pop("content-encoding", None)
            if self.flow.request.http_version == "HTTP/1.1":
                response.headers["transfer-encoding"] = "chunked"
            yield core.SendHttp(core.ResponseHeaders(self.stream_id, response), self.context.client)
            self.server_state = self.state_stream_response_body
            yield commands.RequestWakeup(_HOOK_DELAY)
        else:
            yield from super().start_response_stream()

    def send_response(self, already_streamed: bool = False) -> CommandGenerator[None]:
        self.explain = None
        if self.may_ask_again:
            yield from self._listen()
        if self.second_try:
            yield from self._try_again(self.second_try())
            if self._splice:
                return
        yield from super().send_response(already_streamed)
        if self.may_ask_again:
            self.may_ask_again = False
            self._wakeup.set()

    # Between the two.

    def _try_again(self, work: Coroutine[Any, Any, None]) -> CommandGenerator[None]:
        done = asyncio.Event()
        self.second_try, self.work = None, spawn(work, "a second try")
        self.work.add_done_callback(lambda _: done.set())
        yield WebsearchWakeHook(done)
        self.work = None
        if self.flow.response and isinstance(self.flow.response.stream, Splice):
            self.may_ask_again = False
            self._provider_done.set()
            self._wakeup.set()  # The pending hook waits for this event, and the next will wait for the relay's.
            yield from self.start_response_stream()

    def _listen(self) -> CommandGenerator[None]:
        if not self._hook:
            hook = self._hook = WebsearchWakeHook(self._wakeup)
            # As for a child layer's hook: its completion comes here, and nothing is paused meanwhile.
            hook.blocking = self  # type: ignore[assignment]
            yield hook

    def _woken(self, event: events.Event) -> CommandGenerator[None]:
        self._hook = None
        self._wakeup.clear()
        while self._pending_commands:
            yield from self._pending_commands.popleft()
        if self._splice:
            yield from super().handle_event(event)
        elif self.may_ask_again:
            yield from self._listen()

    def _client_left(self, event: core.RequestProtocolError) -> CommandGenerator[None]:
        if self.work:
            self.work.cancel()
        yield from self._dismiss_children()
        yield from super().handle_event(event)

    def _begin(self, child: ChildStream) -> CommandGenerator[None]:
        if self._splice:
            yield from self._close_first_reply(HAD_ENOUGH)
            self._splice.relay.end()
        self._child = child
        yield from child.begin()

    def _hang_up(self) -> CommandGenerator[None]:
        child, self._child = self._child, None
        if child:
            yield from child.hang_up()

    def _dismiss_children(self) -> CommandGenerator[None]:
        self._pending_commands.clear()
        yield from self._hang_up()

    def _close_first_reply(self, cause: str = "cancelled") -> CommandGenerator[None]:
        if not self._provider_done.is_set():  # Otherwise its connection may be serving another request by now.
            self._provider_done.set()
            yield core.SendHttp(core.RequestProtocolError(self.stream_id, cause, CANCEL), self.context.server)

    def _handle_spliced(self, event: events.Event) -> CommandGenerator[None]:
        splice = self._splice
        if not splice:  # After its end come a last wake-up, and whatever the provider sent before it was cancelled.
            return
        relay = splice.relay
        if type(event) is core.ResponseData:
            splice.feed(event.data)
        elif isinstance(event, core.ResponseEndOfMessage | core.ResponseProtocolError):
            self._provider_done.set()
            relay.end(cause_of(event) if isinstance(event, core.ResponseProtocolError) else "")
        elif isinstance(event, core.RequestProtocolError):
            relay.cancel()
            yield from self._finish(event.message)
            return
        elif not isinstance(event, events.CommandCompleted):
            yield from super()._handle_event(event)
            return
        data = relay.take()
        if data:
            yield core.SendHttp(core.ResponseData(self.stream_id, data), self.context.client)
        if type(event) is core.ResponseData:
            self.backlog.push_back(relay.unread)
        if relay.finished:
            yield from self._finish("the provider's stream broke off" if relay.cut_off else None)
        elif relay.at_work or isinstance(event, events.CommandCompleted):
            yield from self._listen()

    def _finish(self, error: str | None) -> CommandGenerator[None]:
        self._splice = None
        yield from self._dismiss_children()
        yield from self._close_first_reply()
        if error is None:
            yield from self.send_response(already_streamed=True)
        else:
            self.flow.error = Error(error)
            yield core.HttpErrorHook(self.flow)
            yield core.SendHttp(core.ResponseProtocolError(self.stream_id, error, CANCEL), self.context.client)
            self.flow.live = False
            yield core.DropStream(self.stream_id)
        del self.flow  # The wake-up, and then mitmproxy's reference cycles, keep a stream for long.


class Waker:
    name = "websearch-waker"

    async def websearch_wake(self, changed: asyncio.Event) -> None:
        await changed.wait()

    def server_disconnected(self, data: server_hooks.ServerConnectionHookData) -> None:
        """Close the socket. With a hook pending, mitmproxy can cancel a connection twice and skip that."""
        socket = sockets_of(data.client).get(data.server)
        if socket and socket.writer:
            socket.writer.close()


def install() -> None:
    """Have mitmproxy use our stream class. That outlasts the script, so replies in flight survive a reload."""
    core.HttpStream = SplicedStream  # type: ignore[misc]
    core.Http2Client = DrainingHttp2Client  # type: ignore[misc]
    if not ctx.master.addons.get(Waker.name):
        ctx.master.addons.add(Waker())
