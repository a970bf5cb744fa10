"""Hooks for HTTP flows: side requests are answered, model turns are relayed, and the rest streams through."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from mitmproxy import http

from websearch import clients, dialects, limits
from websearch.clients import sentence
from websearch.clients.side import Incoming, SideRequest
from websearch.dialects import jsons
from websearch.proxy import encodings, followup, keys, report, seam
from websearch.proxy.services import Services
from websearch.proxy.status import Status
from websearch.text import one_line
from websearch.turn.loop import Turn
from websearch.turn.recall import Memory
from websearch.turn.relay import Relay
from websearch.turn.request import ModelRequest
from websearch.turn.whole import Answer, replace_whole

logger = logging.getLogger(__name__)


@dataclass
class _Open:
    """A flow that still holds its keys. This cannot live in `flow.metadata`, which is saved."""

    flow: http.HTTPFlow
    inspect: bool = False
    request: ModelRequest | None = None
    decode: encodings.Decode | None = None  # Set if the reply is read. One that was not relayed is read whole.
    streamed_error: bytearray | None = None


class Requests:
    name = "websearch-requests"

    def __init__(self, services: Services, status: Status) -> None:
        self._services, self._status = services, status
        self._memory = Memory()
        self._open: dict[str, _Open] = {}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.live:  # It is being read from a file.
            return
        state = self._open[flow.id] = _Open(flow)
        request = flow.request
        if flow.response or followup.PARENT in flow.metadata:
            return
        is_model_path = dialects.for_path(request.path) is not None
        if not self._services.hosts.skips(request.host, request.port):
            if is_model_path and request.headers.get("upgrade", "").lower() == "websocket":
                flow.response = http.Response.make(426, "websearch reads turns over HTTP only.")  # Codex falls back.
                return
            state.inspect = request.method == "POST" and bool(
                is_model_path or clients.recogniser(request.host, request.path)
            )
        if state.inspect and (jsons.integer(request.headers.get("content-length")) or 0) > limits.REQUEST_BYTES:
            logger.warning("websearch: a request of over %d MB passes unread", limits.REQUEST_BYTES >> 20)
            state.inspect = False
        request.stream = request.stream or not state.inspect

    async def request(self, flow: http.HTTPFlow) -> None:
        state = self._open.get(flow.id)
        if not state or not state.inspect or flow.response or flow.error or flow.request.stream:
            return
        request, services = flow.request, self._services
        body = request.get_content(strict=False) or b""
        if len(body) > limits.REQUEST_BYTES:
            return
        native = services.hosts.is_native(request.host, request.port)
        model_request = side = None
        if dialect := dialects.for_path(request.path):
            model_request = ModelRequest(dialect, body, services.config, native, request.headers)
            side = sentence.recognise(model_request)
        elif recognise := clients.recogniser(request.host, request.path):
            side = recognise(Incoming(request.host, request.path, request.headers, body))
        if side and not native and (services.toolbox.searcher.has_own_provider or not side.self_sufficient):
            await self._answer_side_request(flow, side)
        elif model_request:
            if changed := model_request.prepare(self._memory):
                request.headers.pop("content-encoding", None)
                request.content = changed
            state.request = model_request
        if state.request or ":streamGenerateContent" in request.path:
            self._status.counts.turns += 1
            self._status.changed()

    async def _answer_side_request(self, flow: http.HTTPFlow, side: SideRequest) -> None:
        hide = keys.KeyMask(flow.request)
        work = self._services.toolbox.run(side.call, replace(side.asker, hide=hide), side.hosted)
        if outcome := await seam.while_client_waits(flow, work):
            flow.response = _response(side.answer(outcome))
            report.attach(flow, [outcome], "", hide)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        state, response = self._open.get(flow.id), flow.response
        if not state or not response or followup.PARENT in flow.metadata:
            return
        if response.raw_content is not None:  # An addon answered.
            return
        response.stream = response.stream or True
        if not state.request or response.stream is not True:
            return
        encoding = response.headers.get("content-encoding", "")
        length = jsons.integer(response.headers.get("content-length"))
        if response.status_code != 200:
            state.streamed_error = bytearray()
            response.stream = _keeping(state.streamed_error)
        elif (decode := encodings.decoder(encoding)) is None:
            logger.warning("websearch: a reply in the unknown encoding %r passes unread", one_line(encoding, 40))
        elif (length or 0) > limits.REPLY_BYTES:
            logger.warning("websearch: a reply of over %d MB passes unread", limits.REPLY_BYTES >> 20)
        else:
            state.decode, response.stream = decode, False
            is_events = "event-stream" in response.headers.get("content-type", "")
            if length != 0 and (is_events or (length is None and state.request.streamed)):
                self._relay(state, state.request, decode)

    def _turn(self, flow: http.HTTPFlow, request: ModelRequest) -> Turn:
        ask = followup.FollowUps(flow, request.config.intercept.stall_timeout).ask
        return Turn(request, lambda: self._services.toolbox, self._memory, ask, keys.KeyMask(flow.request))

    def _relay(self, state: _Open, request: ModelRequest, decode: encodings.Decode) -> None:
        flow, turn = state.flow, self._turn(state.flow, request)

        def record() -> None:
            if flow.response and flow.response.stream:
                keys.store_body(flow, relay.delivered, turn.hide)
                _report(flow, turn)
                self._close(flow)  # The script, and so our `response` hook, may be gone by now.

        def feed(data: bytes) -> None:
            try:
                if not relay.provider_ended:
                    relay.feed(decode(data))
            except encodings.DecodeError as error:
                relay.end(str(error))

        relay = Relay(turn, record)
        is_plain = decode is bytes
        seam.attach(flow, seam.Splice(relay.feed, relay, relay.lets_through) if is_plain else seam.Splice(feed, relay))

    async def response(self, flow: http.HTTPFlow) -> None:
        state, response = self._open.get(flow.id), flow.response
        if not state or not response:
            return
        try:
            if state.streamed_error:
                keys.store_body(flow, bytes(state.streamed_error), keys.KeyMask(flow.request))
            elif state.decode and state.request:
                turn = self._turn(flow, state.request)
                work = replace_whole(turn, state.decode(response.raw_content or b""))
                if answer := await seam.while_client_waits(flow, work):
                    flow.response = _response(answer, response)
                _report(flow, turn)
        except encodings.DecodeError as error:
            logger.warning("websearch: %s, so it passes unread", error)
        finally:
            self._close(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._close(flow)

    def _close(self, flow: http.HTTPFlow) -> None:
        if self._open.pop(flow.id, None):
            keys.redact(flow)

    def shut_down(self) -> None:
        """mitmproxy is about to save the flows that are still open."""
        for state in list(self._open.values()):
            self._close(state.flow)


def _keeping(kept: bytearray) -> Callable[[bytes], bytes]:
    def keep(data: bytes) -> bytes:
        if len(kept) < limits.EVENT_BYTES:
            kept.extend(data)
        return data

    return keep


def _report(flow: http.HTTPFlow, turn: Turn) -> None:
    if turn.failure:
        logger.warning("websearch: a turn ended in an error: %s", one_line(str(turn.failure), 1000))
    report.attach(flow, turn.steps, str(turn.failure or ""), turn.hide)


def _response(answer: Answer, providers: http.Response | None = None) -> http.Response:
    """The provider's headers stay: clients read request ids and rate limits there."""
    headers = providers.headers.copy() if providers else http.Headers()
    for name in ("content-encoding", "transfer-encoding"):
        headers.pop(name, None)
    headers["content-type"] = answer.content_type
    if answer.final:
        headers["x-should-retry"] = "false"
    return http.Response.make(answer.status, answer.body, headers)
