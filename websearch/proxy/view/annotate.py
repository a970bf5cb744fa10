"""Writing a turn's record, mark and comment into its flow, where they stay until it is replayed."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

from mitmproxy import http

from websearch.common.text import one_line
from websearch.proxy import marks
from websearch.proxy.patches import masking
from websearch.proxy.view import bodies, progress
from websearch.reports import flow_metadata
from websearch.reports.record import TurnRecord
from websearch.reports.reply_steps import stop_reason
from websearch.turn.reply import Reply
from websearch.turn.steps import FollowUpSent, Note
from websearch.turn.verdict import UNFINISHED, verdict_of

logger = logging.getLogger(__name__)

_PREAMBLE = re.compile(r"^The request that [^:]*failed: ")
_CLIENT_LEFT = "client left"
_AT_NATIVE_HOST = "The proxy passed it on, since its host is in `intercept.native_hosts`."
_SELF_SUFFICIENT = "The proxy passed it on, since the client gets a search there and no search provider is configured."
_NO_KEY = (
    "Replayed without its key, which a saved flow, a copy or another host never gets. "
    "Type it over [redacted] in the request, and replay again."
)


def follow(flow: http.HTTPFlow, record: Callable[[], TurnRecord], body: Callable[[], bytes] = bytes) -> None:
    """Show a running turn, given the means to get its record and its streamed reply so far. `attach` ends this."""
    if masking.are_kept():
        progress.start(flow, lambda: _attach_so_far(flow, record()), body)


def note_passed_on(flow: http.HTTPFlow, native: bool) -> None:
    """Record why the proxy leaves a side request to the service that it is addressed to."""
    flow.metadata[flow_metadata.PASSED_ON_KEY] = _AT_NATIVE_HOST if native else _SELF_SUFFICIENT


def attach(flow: http.HTTPFlow, record: TurnRecord) -> None:
    """Write the record of a turn or side request that has ended."""
    progress.stop(flow)
    if record.has_web_calls:
        _write_record(flow, record)
        comment = f"{marks.assign_label(flow)} {flow_metadata.summary(record)}".strip()
        if not record.request:
            comment += " (side request)"
    else:
        _write_reasons(flow, record)
        if record.request and not (record.steps or record.failure):  # Nearly every turn ends here.
            return
        comment = f"{marks.assign_label(flow)} earlier results cut" if record.cut_earlier_results else ""
    cause = _cause(record)
    if record.client_left and (record.has_web_calls or not record.request):
        marks.put(flow, marks.LEFT, marks.joined(_CLIENT_LEFT, comment))
    elif cause:
        marks.put(flow, marks.FAILED, marks.joined(one_line(record.credentials.redactor.error(cause)), comment))
    elif record.denied:
        marks.put(flow, marks.DENIED, marks.joined(comment, one_line(record.denied[0].reason)))
    elif comment:
        marks.put(flow, marks.SEARCHED if record.tool_results else "", comment)


def _attach_so_far(flow: http.HTTPFlow, record: TurnRecord) -> None:
    if not record.has_web_calls:
        return
    _write_record(flow, replace(record, running=True))
    if record.unfinished_calls:
        state = "running " + ", ".join(flow_metadata.counted_kinds(record.unfinished_calls))
    elif record.steps and isinstance(record.steps[-1], Reply):
        state = f"waiting for follow-up {sum(isinstance(step, Reply) for step in record.steps[1:])}"
    else:
        state = "waiting to send a follow-up"
    marks.put(flow, marks.SEARCHED, f"{marks.assign_label(flow)} {state}")


def _write_record(flow: http.HTTPFlow, record: TurnRecord) -> None:
    milliseconds = round((time.time() - flow.request.timestamp_start) * 1000)
    flow.metadata[flow_metadata.KEY] = flow_metadata.of(record, milliseconds)


def _write_reasons(flow: http.HTTPFlow, record: TurnRecord) -> None:
    flow.metadata[flow_metadata.NOT_RUN_KEY] = record.not_run
    if record.notes:
        flow.metadata[flow_metadata.NOTES_KEY] = record.notes
    if record.request and masking.are_kept():  # This parses the request, which is wasted if nobody can look.
        flow.metadata[flow_metadata.NO_SEARCH_KEY] = record.request.why_no_search


def _cause(record: TurnRecord) -> str:
    """Return what ended the turn without an answer, or else what kept results from the model."""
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


def note_ending(flow: http.HTTPFlow) -> None:
    """Mark a turn that ended badly without its record saying so, as when its first request was refused.

    Call this after the flow's keys are masked.
    """
    is_ok = flow.response and flow.response.status_code == 200
    if (is_ok and not masking.are_kept()) or flow_metadata.KEY in flow.metadata or flow.marked == marks.FAILED:
        return
    mark, cause = _ending_of(flow)
    cause, comment = one_line(cause), marks.own_comment(flow)
    if not cause or cause in comment:
        return
    if flow_metadata.PASSED_ON_KEY in flow.metadata or bodies.request_in(flow):
        parts = (comment, cause) if comment == _NO_KEY else (cause, comment)
        marks.put(flow, mark, marks.joined(*parts))


def note_failed_follow_up(flow: http.HTTPFlow) -> None:
    """Mark a follow-up that got no answer. Call this after its keys are masked."""
    is_ok = flow.response and flow.response.status_code == 200
    if flow.error and (is_ok or not flow.response):
        mark, cause = marks.LEFT if flow.error.msg == "cancelled" else marks.FAILED, flow.error.msg
    elif flow.response and not is_ok:
        mark, cause = marks.FAILED, bodies.error_in(flow.response)
    elif flow.response and masking.are_kept():
        # A dump gets this flow as it ends, which may be before its turn has judged the reply.
        reply = bodies.reply_in(flow)
        mark, cause = marks.FAILED, verdict_of(reply).flaw if reply else bodies.error_in(flow.response) or "no reply"
    else:
        return
    if cause:
        marks.put(flow, mark, marks.joined(one_line(cause), marks.own_comment(flow)))


def _ending_of(flow: http.HTTPFlow) -> tuple[str, str]:
    """Return the mark and the cause that a flow's response and error call for. Both are empty if all went well."""
    reply = bodies.reply_in(flow, with_text=False)
    verdict = verdict_of(reply) if reply else UNFINISHED
    if reply and verdict.kind != "failed":  # Clients may hang up as soon as they have its last event.
        return "", f"stopped with `{stop_reason(reply)}`" if stop_reason(reply) else ""
    if verdict != UNFINISHED:
        return marks.FAILED, verdict.flaw
    error = bodies.error_in(flow.response) if flow.response and not reply else ""
    if error:
        return marks.FAILED, error
    if flow.error and _client_left(flow, flow.error.msg):
        return marks.LEFT, _CLIENT_LEFT
    if flow.error:
        return marks.FAILED, flow.error.msg
    return (marks.FAILED, "the reply broke off") if reply else ("", "")


def _client_left(flow: http.HTTPFlow, error: str) -> bool:
    """A replayed flow has no client. An HTTP/2 client may cancel a request and keep its connection."""
    return not flow.is_replay and (not flow.client_conn.connected or "reset by client" in error)


def start_replay(flow: http.HTTPFlow) -> None:
    """Make the flow a turn of its own, even if it was a follow-up. Revert brings back what it was."""
    marks.start_new_turn(flow, had_record=flow_metadata.KEY in flow.metadata)
    for key in flow_metadata.ALL_KEYS:
        flow.metadata.pop(key, None)
    if masking.lacks_key(flow):
        logger.warning("websearch: %s", _NO_KEY)
        marks.put(flow, "", _NO_KEY)
