"""Keeping a flow up to date while its turn runs, so that mitmweb and a dump saved meanwhile show how far it has got.

Nothing here runs unless flows are shown or saved.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable

from mitmproxy import ctx, hooks, http

from websearch.common import limits
from websearch.common.compression import CompressionError, Decompressor
from websearch.proxy.patches import masking
from websearch.reports.flow_metadata import RUNNING_KEY

_REFRESH_SECONDS = 0.5
_CPU_SHARE = 0.05  # A long reply is refreshed less often, so that one turn's refreshes take no more than this.


class BodyCopy:
    """A stream callback that keeps a decoded copy of a response which passes unchanged, up to a limit."""

    def __init__(self, encoding: str) -> None:
        self._decompressor = Decompressor(encoding, limits.REPLY_BYTES)
        self._copy = bytearray()

    def __call__(self, data: bytes) -> bytes:
        if len(self._copy) < limits.EVENT_BYTES:
            with contextlib.suppress(CompressionError):  # The client will say so, and the copy ends here.
                self._copy += self._decompressor.feed(data)
        return data

    def content(self) -> bytes:
        return bytes(self._copy)


class _RunningFlow:
    def __init__(self, flow: http.HTTPFlow, annotate: Callable[[], None], body: Callable[[], bytes]) -> None:
        self.annotate = annotate
        self.timer: asyncio.TimerHandle | None = None
        self._flow, self._body = flow, body
        self._shown: object = None
        self._body_length = 0

    def refresh(self) -> bool:
        """Bring the flow up to date, and return whether that changed it."""
        flow, response = self._flow, self._flow.response
        self.annotate()
        body = self._body()
        # Once a response streams and some of its body has gone, so have its headers, and editing it changes nothing.
        is_streaming = response and (response.stream is True or isinstance(response.stream, BodyCopy))
        if response and is_streaming and len(body) != self._body_length:
            self._body_length = len(body)
            response.headers.pop("content-encoding", None)
            response.raw_content = masking.masked_reply(body, masking.credentials(masking.original(flow)).redactor)
        before, self._shown = self._shown, (flow.comment, self._body_length)
        return before != self._shown

    def refresh_in(self, seconds: float) -> None:
        self.timer = asyncio.get_running_loop().call_later(seconds, self._on_timer)

    def _on_timer(self) -> None:
        if not self._flow.live:  # It ended while the script, and so its last hook, was gone.
            stop(self._flow)
            return
        started = time.thread_time()
        if self.refresh():
            ctx.master.addons.trigger(hooks.UpdateHook([self._flow]))
        self.refresh_in(max(_REFRESH_SECONDS, (time.thread_time() - started) / _CPU_SHARE))


_running: dict[str, _RunningFlow] = {}


def start(flow: http.HTTPFlow, annotate: Callable[[], None] = lambda: None, body: Callable[[], bytes] = bytes) -> None:
    """Until `stop`, have `annotate` record the turn's steps in the flow, and give it what `body` returns."""
    stop(flow)
    flow.metadata[RUNNING_KEY] = True
    running = _running[flow.id] = _RunningFlow(flow, annotate, body)
    if masking.are_shown():
        running.refresh_in(_REFRESH_SECONDS)


def stop(flow: http.HTTPFlow) -> None:
    running = _running.pop(flow.id, None)
    if running:
        flow.metadata.pop(RUNNING_KEY, None)
        if running.timer:
            running.timer.cancel()


def update_steps(flow: http.HTTPFlow) -> None:
    """Record a running turn's steps now, since somebody is looking."""
    if flow.id in _running:
        _running[flow.id].annotate()


def refresh_all() -> None:
    """Bring every running flow up to date, before mitmproxy saves those that are still open."""
    for running in _running.values():
        running.refresh()
