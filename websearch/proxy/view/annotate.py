"""What a flow keeps of its turn, from its end until it is replayed."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from itertools import pairwise

from mitmproxy import http

from websearch.common import jsons
from websearch.common.text import one_line
from websearch.dialects.errors import error_message
from websearch.proxy import marks
from websearch.proxy.patches import masking
from websearch.proxy.view import exchange
from websearch.reports import flow_metadata
from websearch.reports.record import TurnRecord
from websearch.turn.reply import Reply
from websearch.turn.steps import FollowUpSent, Note
from websearch.turn.verdict import verdict_of

logger = logging.getLogger(__name__)

_PREAMBLE = re.compile(r"^The request that [^:]*failed: ")
_AT_NATIVE_HOST = "It was passed on, since its host is in `intercept.native_hosts`."
_SELF_SUFFICIENT = "It was passed on, since the client gets a search there and no search provider is configured."
_NO_KEY = (
    "Replayed without its key, which a saved flow, a copy or another host never gets. "
    "Type it over [redacted] in the request, and replay again."
)


def follow(flow: http.HTTPFlow, record: Callable[[], TurnRecord], body: Callable[[], bytes] | None = None) -> None:
    """Show a running turn, given the means to get its record and its streamed reply so far. `attach` ends this."""


def note_passed_on(flow: http.HTTPFlow, native: bool) -> None:
    """Record why the proxy leaves a side request to the service that it is addressed to."""
    flow.metadata[flow_metadata.PASSED_ON_KEY] = _AT_NATIVE_HOST if native else _SELF_SUFFICIENT


def attach(flow: http.HTTPFlow, record: TurnRecord) -> None:
    searched = bool(record.tool_results) or any(isinstance(step, Reply) and step.calls for step in record.steps)
    comment = ""
    if searched:
        flow.metadata[flow_metadata.KEY] = flow_metadata.of(
            record, round((time.time() - flow.request.timestamp_start) * 1000)
        )
        comment = f"{marks.label(flow)} {flow_metadata.summary(record)}".strip()
    else:
        flow.metadata[flow_metadata.NOT_RUN_KEY] = record.not_run
    if not (record.steps or record.failure or record.request is None):
        return
    if record.client_left and (searched or record.request is None):
        marks.put(flow, marks.LEFT, "; ".join(filter(None, ("client left", comment))))
    elif cause := _cause(record):
        cause = one_line(record.credentials.redactor.error(cause))
        marks.put(flow, marks.FAILED, "; ".join(filter(None, (cause, comment))))
    elif searched:
        marks.put(flow, marks.SEARCHED, comment)


def _cause(record: TurnRecord) -> str:
    """What ended the turn without an answer, or else what kept results from the model."""
    return _PREAMBLE.sub("", record.failure) or _bad_ending(record) or next(_losses(record), "")


def _bad_ending(record: TurnRecord) -> str:
    match record.steps[-1:]:
        case [Note(text)]:
            return text
        case [Reply() as reply] if record.tool_results:
            return reply.verdict.flaw
        case [Reply() as reply]:
            return reply.decoder.error or ("a web call was not run: see the log" if reply.calls else "")
    return ""


def _losses(record: TurnRecord) -> Iterator[str]:
    yield from filter(None, (tool_result.result.error for tool_result in record.tool_results))
    for reason, step in pairwise(record.steps):
        if isinstance(reason, Note) and isinstance(step, FollowUpSent) and step.detail == "nothing":
            yield reason.text


def note_failed_follow_up(flow: http.HTTPFlow) -> None:
    """After its keys are masked."""
    response = flow.response
    if response and response.status_code != 200:
        body = response.get_text(strict=False) or ""
        said = error_message(jsons.parse(body)) or body[:2000]
        marks.put_cause(flow, one_line(f"HTTP {response.status_code}: {said}"))
    elif flow.error:
        marks.put_cause(flow, one_line(flow.error.msg), marks.LEFT if flow.error.msg == "cancelled" else marks.FAILED)
    elif masking.are_kept():
        # A dump gets this flow as it ends, which may be before its turn has judged the reply.
        decoder = exchange.reply_in(flow)
        flaw = verdict_of(decoder).flaw if decoder else "no reply"
        if flaw:
            marks.put_cause(flow, one_line(flaw))


def start_replay(flow: http.HTTPFlow) -> None:
    """The flow becomes a turn of its own, even if it was a follow-up. Revert brings back what it was."""
    flow.metadata.pop(flow_metadata.NOT_RUN_KEY, None)
    marks.clear(flow, had_record=bool(flow.metadata.pop(flow_metadata.KEY, None)))
    if masking.lacks_key(flow):
        logger.warning("websearch: %s", _NO_KEY)
        marks.put(flow, "", _NO_KEY)
