"""One flow that may be a model turn or a side request, from its request to its record."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from mitmproxy import http
from mitmproxy.proxy import mode_specs
from mitmproxy.utils import human

from websearch import clients, dialects, side_requests
from websearch.clients.rules import LaunchRules
from websearch.common import jsons, limits
from websearch.common.compression import CompressionError, Decompressor
from websearch.common.hosts import is_loopback
from websearch.common.redaction import Credentials
from websearch.common.tasks import spawn
from websearch.common.text import one_line
from websearch.conversation.saved import SavedResults
from websearch.dialects.errors import Failure
from websearch.proxy import listening
from websearch.proxy.patches import followup, masking
from websearch.proxy.patches.stream import Splice, after_sending, attach, stream_of, while_client_waits
from websearch.proxy.runtime import Runtime
from websearch.proxy.view import annotate
from websearch.relay.relay import Relay
from websearch.relay.unstreamed import Answer, replace_refusal, replace_whole
from websearch.reports.record import TurnRecord
from websearch.side_requests.base import Incoming, SideRequest
from websearch.tools.model import Call, CallContext, Hosted
from websearch.tools.result import ToolResult
from websearch.turn.calls import deny
from websearch.turn.errors import ProviderError
from websearch.turn.loop import Turn
from websearch.turn.request import ModelRequest, Origin
from websearch.turn.steps import Step

logger = logging.getLogger(__name__)

# Schemes whose signature covers the body: AWS's, the HMAC schemes of other clouds, and HTTP Signatures.
_SIGNING_SCHEME = re.compile(r"AWS4-|\S*HMAC\S* |Signature ", re.IGNORECASE)


def _headers_of(message: http.Message) -> dict[str, str]:
    """Return the headers by their names in lower case. mitmproxy's own lookup goes through all of them each time."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in message.headers.fields:
        name, value = raw_name.decode(errors="replace").lower(), raw_value.decode(errors="surrogateescape")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _origin_of(headers: Mapping[str, str], credentials: Credentials, launch: LaunchRules, native: bool) -> Origin:
    return Origin(
        credentials,
        native=native,
        session=partial(clients.session, headers),
        wanted=clients.offered_tools(headers, launch),
        housekeeping=clients.HOUSEKEEPING,
        rules=lambda system_prompt: clients.web_rules(headers, system_prompt, launch),
        signed=bool(_SIGNING_SCHEME.match(headers.get("authorization", ""))) or "signature-input" in headers,
    )


class FlowHandler:
    """Handles one flow. It holds keys, so it cannot live in `flow.metadata`, which is saved."""

    def __init__(self, flow: http.HTTPFlow, runtime: Runtime, on_relayed: Callable[[http.HTTPFlow], None]) -> None:
        self._flow, self._runtime, self._on_relayed = flow, runtime, on_relayed
        self._credentials = masking.credentials(flow.request, masking.user_of(flow))
        self._request: ModelRequest | None = None  # Set if it is a turn.
        self._unstreamed: Decompressor | None = None  # Set if the reply is to be read whole.
        self._error_body = bytearray()
        self._is_passed_on = True  # False if it is answered here.

    @property
    def is_turn(self) -> bool:
        if self._request:
            return self._request.counts_as_turn
        return self._is_passed_on and clients.is_foreign_turn(self._flow.request.path)

    async def read_request(self) -> None:
        """Answers a side request, and prepares a turn's."""
        request, runtime = self._flow.request, self._runtime
        host, path, headers = request.host, request.path, _headers_of(request)
        body = (request.get_content(strict=False) if "content-encoding" in headers else request.raw_content) or b""
        if len(body) > limits.REQUEST_BYTES:
            return
        native = runtime.is_native(host, request.port)
        model_request = None
        turn_dialect = dialects.for_path(path)
        dialect = turn_dialect or dialects.counting_at(path)
        if dialect:
            origin = _origin_of(headers, self._credentials, runtime.launch, native)
            model_request = ModelRequest(dialect, body, runtime.config, runtime.store, origin)
        side = side_requests.recognise(Incoming(host, path, headers, body, model_request))
        if side and not native and (runtime.toolbox.searcher.has_own_provider or not side.self_sufficient):
            self._is_passed_on = False
            await self._answer(side, headers)
            return
        if side:
            annotate.note_passed_on(self._flow, native)
        if model_request:
            changed = await model_request.prepare()
            if changed:
                request.headers.pop("content-encoding", None)
                request.content = changed
            if turn_dialect:
                self._request = model_request
                stream_of(self._flow).explain = partial(self._explain, model_request)

    def read_response_head(self, response: http.Response) -> None:
        """Chooses between relaying the reply, reading it whole and letting it stream past."""
        if not self._request:
            return
        headers = _headers_of(response)
        length = jsons.integer(headers.get("content-length"))
        if response.status_code != 200:
            self._expect_refusal(self._request, response)
            return
        if self._request.settles_conversation:
            spawn(self._request.note_accepted(), "the saving of a conversation's state")
        if (length or 0) > limits.REPLY_BYTES:
            logger.warning("websearch: a reply of over %d MB passes unread", limits.REPLY_BYTES >> 20)
            return
        try:
            decompressor = Decompressor(headers.get("content-encoding", ""), limits.REPLY_BYTES)
        except CompressionError as error:
            logger.warning("websearch: a reply %s, and passes unread", error)
            return
        is_events = "event-stream" in headers.get("content-type", "")
        if length != 0 and (is_events or (length is None and self._request.streamed)):
            self._splice(self._relay(self._turn(self._request)), decompressor)
        else:
            self._unstreamed, response.stream = decompressor, False
            stream_of(self._flow).may_ask_again = True

    async def read_response(self, response: http.Response) -> None:
        if self._error_body:
            masking.store_body(self._flow, bytes(self._error_body), self._credentials)
        elif self._unstreamed and self._request:
            try:
                body = self._unstreamed.feed(response.raw_content or b"")
            except CompressionError as error:
                logger.warning("websearch: a reply %s, so it passes unread", error)
                return
            turn = self._turn(self._request)
            annotate.follow(self._flow, partial(self._record_of, turn))
            answer = await while_client_waits(self._flow, replace_whole(turn, body))
            if answer:
                self._flow.response = _response(answer, response)
            self._report(turn)

    def _expect_refusal(self, request: ModelRequest, response: http.Response) -> None:
        """An error streams past, unless results that were put back into the request may have caused it."""
        if not request.can_step_down:
            response.stream = partial(_keep, self._error_body)
            return
        response.stream = False
        stream = stream_of(self._flow)
        stream.may_ask_again, stream.second_try = True, partial(self._ask_with_less, request, response)

    async def _ask_with_less(self, request: ModelRequest, refusal: http.Response) -> None:
        body = refusal.get_content(strict=False) or b""
        error = ProviderError.of_refusal(refusal.status_code, refusal.headers, body)
        if error.cause not in ("too_long", "filtered"):
            return
        turn = self._turn(request)
        relay = self._relay(turn)
        answer = await replace_refusal(turn, relay, error)
        if answer:
            self._flow.response = _response(answer, refusal)
        if relay.finished:
            self._report(turn)
        else:
            self._splice(relay, Decompressor("", limits.REPLY_BYTES))

    async def _answer(self, side: SideRequest, headers: Mapping[str, str]) -> None:
        runtime, steps, started = self._runtime, list[Step](), list[Call]()
        # A side request shows none of the CLI's tools, so only what the launcher found can deny it.
        rules = clients.web_rules(headers, str, runtime.launch)

        async def run(call: Call, context: CallContext, hosted: Hosted | None) -> ToolResult:
            if call.kind in rules.denied:
                steps.append(deny(call, rules.denied[call.kind]))
                return ToolResult.failure(call, rules.denied[call.kind])
            started.append(call)
            hide = self._credentials.redactor.content
            tool_result = await runtime.toolbox.run(call, replace(context, hide=hide), hosted)
            steps.append(tool_result)
            return tool_result

        record = TurnRecord(steps, self._credentials, rules.client, started=started)
        annotate.follow(self._flow, lambda: record)
        answer = await while_client_waits(self._flow, side.serve(run, SavedResults(runtime.store, self._credentials)))
        if answer:
            self._flow.response = _response(answer)
        ended = replace(record, client_left=answer is None)
        annotate.attach(self._flow, ended)
        after_sending(self._flow, partial(runtime.record, ended))

    def _explain(self, turn: ModelRequest, cause: str) -> http.Response | None:
        """The answer to a request whose server could not be reached, or None to close the client's connection."""
        flow, request = self._flow, self._flow.request
        if not turn.is_model_call:
            return None
        server = human.format_address((request.host, request.port))
        cause = listening.with_cure(one_line(cause))
        message = self._credentials.redactor.error(f"websearch: the connection to {server} failed: {cause}")
        logger.warning("%s", message)
        addresses_us = isinstance(flow.client_conn.proxy_mode, mode_specs.ReverseMode)
        if is_loopback(request.host) and not addresses_us:
            return None  # It may well be a test suite, asking its own mock.
        return _response(Answer(jsons.encode(turn.dialect.error_body(Failure(message))).encode(), status=502))

    def _turn(self, request: ModelRequest) -> Turn:
        runtime, follow_ups = self._runtime, followup.FollowUps(self._flow, request.config.intercept.stall_timeout)
        return Turn(request, lambda: runtime.toolbox, follow_ups.ask)

    def _relay(self, turn: Turn) -> Relay:
        """Return a relay that records its flow when it finishes, if it has been spliced into the response by then."""
        flow = self._flow

        def record() -> None:
            if flow.response and flow.response.stream:
                masking.store_body(flow, relay.tape.delivered, self._credentials)
                self._report(turn)
                self._on_relayed(flow)

        relay = Relay(turn, record, stream_of(flow).backlog.is_full)
        annotate.follow(flow, partial(self._record_of, turn), lambda: relay.tape.delivered)
        return relay

    def _splice(self, relay: Relay, decompressor: Decompressor) -> None:
        def feed(data: bytes) -> None:
            try:
                if not relay.ending:
                    relay.feed(decompressor.feed(data))
            except CompressionError as error:
                relay.end(f"the reply {error}")

        is_plain = decompressor.is_plain
        attach(self._flow, Splice(relay.feed, relay, relay.lets_through) if is_plain else Splice(feed, relay))

    def _record_of(self, turn: Turn) -> TurnRecord:
        request, failure = turn.request, str(turn.failure or "")
        client = request.rules.client if turn.steps else ""  # Finding it may take a parse of the request.
        return TurnRecord(turn.steps, self._credentials, client, request, failure, turn.abandoned, turn.delivered)

    def _report(self, turn: Turn) -> None:
        if turn.failure:
            logger.warning("websearch: a turn ended in an error: %s", one_line(turn.loggable(str(turn.failure)), 1000))
        record = self._record_of(turn)
        if record.steps:
            self._runtime.record(record)
        annotate.attach(self._flow, record)


def _keep(kept: bytearray, data: bytes) -> bytes:
    if len(kept) < limits.EVENT_BYTES:
        kept.extend(data)
    return data


def _response(answer: Answer, providers: http.Response | None = None) -> http.Response:
    """The provider's headers stay: clients read request ids and rate limits there."""
    headers = providers.headers.copy() if providers else http.Headers()
    for name in ("content-encoding", "transfer-encoding", "x-should-retry"):
        headers.pop(name, None)
    headers["content-type"] = answer.content_type
    if answer.final:
        headers["x-should-retry"] = "false"
    if answer.retry_after is not None:
        headers["retry-after"] = str(answer.retry_after)
    return http.Response.make(answer.status, answer.body, headers)
