"""Hooks for HTTP flows: side requests are answered, model turns are relayed, and the rest streams through."""

import asyncio
import logging
from dataclasses import asdict
from enum import Enum, auto
from functools import partial
from typing import Any

from mitmproxy import http, tcp
from mitmproxy.proxy import mode_specs

from websearch import clients, dialects, side_requests
from websearch.clients.hosts import WatchedHosts
from websearch.common import jsons, limits
from websearch.proxy import marks
from websearch.proxy.handler import FlowHandler
from websearch.proxy.patches import masking
from websearch.proxy.patches.process import Sweeper
from websearch.proxy.patches.stream import after_sending
from websearch.proxy.runtime import Runtime
from websearch.proxy.status import Status
from websearch.proxy.view import annotate
from websearch.reports.status import DESCRIPTION_HOST

logger = logging.getLogger(__name__)

_SDK_USER_AGENTS = ("OpenAI/", "AsyncOpenAI/")  # Their `responses.connect()` does not fall back to HTTP.


class Requests:
    name = "websearch-requests"

    def __init__(self, runtime: Runtime, status: Status) -> None:
        self._runtime, self._status = runtime, status
        self._holding_keys: dict[str, http.HTTPFlow] = {}
        self._read: dict[str, FlowHandler | None] = {}  # None until the request's body has come.
        self._sweeper = Sweeper()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.live:  # It is being read from a file.
            return
        self._holding_keys[flow.id] = flow
        if flow.is_replay and flow.modified():  # A follow-up is a replay too, but of nothing that has run before.
            annotate.start_replay(flow)
        if flow.response or marks.PARENT in flow.metadata:
            return
        if flow.request.host == DESCRIPTION_HOST:
            description = jsons.encode(asdict(self._runtime.description()))
            flow.response = http.Response.make(200, description, {"content-type": "application/json"})
            return
        match _handling_of(flow, self._runtime.hosts):
            case Handling.READ:
                self._read[flow.id] = None
            case Handling.REFUSE_UPGRADE:
                flow.response = http.Response.make(426, "websearch reads turns over HTTP only.")
            case handling:
                flow.request.stream = flow.request.stream or True
                if handling is Handling.TOO_LARGE:
                    logger.warning("websearch: a request of over %d MB passes unread", limits.REQUEST_BYTES >> 20)
                elif handling is Handling.PASS_UPGRADE:
                    logger.warning("websearch: turns over a WebSocket pass unread, and get no search")

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.id not in self._read or flow.response or flow.error or flow.request.stream:
            return
        # A relayed flow closes itself: the script, and so our `response` hook, may be gone by its end.
        opened = self._read[flow.id] = FlowHandler(flow, self._runtime, self._close)
        with masking.hidden_while_waiting(flow):
            await opened.read_request()
        after_sending(flow, partial(self._count, opened))

    def _count(self, opened: FlowHandler) -> None:
        if opened.is_turn:
            self._status.count_turn()

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        if flow.id not in self._holding_keys or not response or marks.PARENT in flow.metadata:
            return
        if response.raw_content is None:  # Otherwise an addon answered.
            response.stream = response.stream or True
            if response.stream is True and (opened := self._read.get(flow.id)):
                opened.read_response_head(response)

    async def response(self, flow: http.HTTPFlow) -> None:
        try:
            if flow.response and (opened := self._read.get(flow.id)):
                with masking.hidden_while_waiting(flow):
                    await opened.read_response(flow.response)
        finally:
            self._close(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._close(flow)

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        if flow.live and flow.websocket:
            _drop_once_sent(flow.websocket.messages)

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """What follows any other upgrade, such as Docker's."""
        if flow.live:
            _drop_once_sent(flow.messages)

    def shut_down(self) -> None:
        """mitmproxy is about to save the flows that are still open."""
        for flow in list(self._holding_keys.values()):
            self._close(flow)

    def _close(self, flow: http.HTTPFlow) -> None:
        self._read.pop(flow.id, None)
        if self._holding_keys.pop(flow.id, None):
            self._sweeper.add(len(flow.request.raw_content or b""))
            masking.redact(flow)
            if marks.PARENT in flow.metadata:
                annotate.note_failed_follow_up(flow)


def _drop_once_sent(messages: list[Any]) -> None:
    """mitmproxy would keep them all. Each hook has its own task, which ends when every addon has seen the message."""

    def drop_oldest(_: object) -> None:
        del messages[:1]

    hook = asyncio.current_task()
    if hook:
        hook.add_done_callback(drop_oldest)


class Handling(Enum):
    PASS = auto()  # It streams through.
    READ = auto()  # It may be a model turn or a side request.
    TOO_LARGE = auto()
    REFUSE_UPGRADE = auto()  # So that the client falls back to HTTP.
    PASS_UPGRADE = auto()  # Turns are held over it, by a client that has no other way.


def _handling_of(flow: http.HTTPFlow, hosts: WatchedHosts) -> Handling:
    """Decide what becomes of a request, by its head alone."""
    request = flow.request
    host, port, path, headers = request.host, request.port, request.path, request.headers
    if hosts.skips(host, port):
        return Handling.PASS
    dialect = dialects.for_path(path)
    if dialect and dialect.has_websocket and headers.get("upgrade", "").lower() == "websocket":
        if clients.is_agents_websocket(headers):
            return Handling.REFUSE_UPGRADE
        if not isinstance(flow.client_conn.proxy_mode, mode_specs.ReverseMode) and not hosts.watches(host, port):
            return Handling.PASS
        is_sdk = headers.get("user-agent", "").startswith(_SDK_USER_AGENTS)
        return Handling.PASS_UPGRADE if is_sdk else Handling.REFUSE_UPGRADE
    if request.method != "POST" or not (dialect or dialects.counting_at(path) or side_requests.may_be_one(host, path)):
        return Handling.PASS
    length = jsons.integer(headers.get("content-length")) or 0
    return Handling.TOO_LARGE if length > limits.REQUEST_BYTES else Handling.READ
