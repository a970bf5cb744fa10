"""A turn's record, in the form in which its flow keeps it.

It is saved in flow dumps, so keys may be added but never changed. docs/formats.md lists them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.streamed_keys import mask_keys
from websearch.common.text import counted, one_line, printable, shorten
from websearch.reports.record import TurnRecord
from websearch.reports.reply_steps import CLIENT_CALL, PROVIDER_CALL, content_steps, stop_note
from websearch.search.model import SearchResult
from websearch.tools.model import Call
from websearch.tools.result import ToolResult
from websearch.turn.reply import Reply
from websearch.turn.steps import Denied, FollowUpSent, HandedOver, Note, ResultsCut, Step, Tokens

KEY = "websearch"  # For a turn with a web call, or a side request: its record.
NOT_RUN_KEY = "websearch_not_run"  # For a turn without a web call: why what looked like one was not run.
NO_SEARCH_KEY = "websearch_no_search"  # For such a turn: why its request could get no search, or "" if it could.
NOTES_KEY = "websearch_notes"  # For such a turn: what else the proxy did in it.
PASSED_ON_KEY = "websearch_passed_on"  # For a side request that the proxy did not answer: why.
RUNNING_KEY = "websearch_running"  # Present until the turn ends.
ALL_KEYS = (KEY, NOT_RUN_KEY, NO_SEARCH_KEY, NOTES_KEY, PASSED_ON_KEY, RUNNING_KEY)

_LINE_CHARS = 2000
_CLIENT_LEFT = "The client left before the turn ended."
_GIVES = {
    "all": "with the results",
    "best": "with the best passages only",
    "snippets": "with snippets only",
    "nothing": "without the results",
}
_GOT = {
    "best": "the model got the best passages only",
    "snippets": "the model got snippets only",
    "nothing": "the model got none of this",
}


def of(record: TurnRecord, milliseconds: int) -> Json:
    """Return the value of `KEY`. It holds none of the request's keys."""
    metadata: Json = {"version": 2, "summary": summary(record), "client": record.client, "steps": list(_steps(record))}
    if not record.running:
        metadata["milliseconds"] = milliseconds
    if record.request:
        metadata["tokens"] = {
            "all": Tokens.used_by(record.steps)._asdict(),
            "follow_ups": record.follow_up_tokens._asdict(),
        }
    redactor = record.credentials.redactor
    metadata = jsons.obj(jsons.with_strings(metadata, lambda text: mask_keys(printable(text), redactor)))
    for step in metadata["steps"]:  # Only now, since a cut through a key would leave a part that no mask finds.
        _shorten(step)
    return metadata


def summary(record: TurnRecord) -> str:
    """Return the turn's web calls in a line, such as "2 searches, searxng, 412 ms"."""
    results = [tool_result.result for tool_result in record.tool_results]
    facts = counted_kinds([tool_result.call for tool_result in record.tool_results])
    facts += dict.fromkeys(
        result.provider for result in results if isinstance(result, SearchResult) and result.provider
    )
    failed = sum(bool(result.error) for result in results)
    if failed:
        facts.append(f"{failed} failed")
    if "snippets" in record.delivered.values():
        facts.append("cut to snippets")
    elif "best" in record.delivered.values():
        facts.append("cut to the best passages")
    if results:
        facts.append(f"{record.milliseconds} ms")
    facts += (f"{calls} denied" for calls in counted_kinds([step.call for step in record.denied]))
    handed_over = counted_kinds([step.call for step in record.handed_over])
    facts += (f"{calls} handed to {record.client or 'the CLI'}" for calls in handed_over)
    return ", ".join(facts)


def counted_kinds(calls: Sequence[Call]) -> list[str]:
    """Such as ["2 searches", "1 fetch"]."""
    return [counted(count, kind) for kind, count in Counter(call.kind for call in calls).items()]


def _shorten(step: Json) -> None:
    if "target" in step:
        step["target"] = one_line(step["target"], _LINE_CHARS)
    if step["type"] in (CLIENT_CALL, PROVIDER_CALL):
        step["text"] = shorten(step["text"], _LINE_CHARS)
    for source in step.get("sources", ()):
        source |= {"title": one_line(source["title"]), "url": one_line(source["url"], _LINE_CHARS)}


def _steps(record: TurnRecord) -> Iterator[Json]:
    follow_ups, has_results = 0, False
    for step, following in pairwise([*record.steps, None]):
        match step:
            case Reply():
                yield from _reply_steps(step, record, has_results)
                yield from (_unfinished_step(call, record) for call in record.calls_without_outcome(step))
            case ToolResult():
                yield _result_step(step, record)
            case HandedOver():
                yield _handed_over_step(step, record)
            case Denied():
                yield {"type": "denied", "target": f"{step.call.kind}: {step.call.target}", "text": step.reason}
            case FollowUpSent():
                follow_ups, has_results = follow_ups + 1, True
                yield _follow_up_step(f"{follow_ups}, {_GIVES[step.detail]}", following, record)
            case Note() | ResultsCut():
                yield {"type": "note", "text": step.text}
                if isinstance(following, Reply):  # The client's own request went again, as a follow-up's flow.
                    follow_ups += 1
                    yield _follow_up_step(f"{follow_ups}, with less of the earlier results", following, record)
    if not record.request:
        yield from (_unfinished_step(call, record) for call in record.unfinished_calls)
    if record.client_left:
        yield {"type": "error", "text": _CLIENT_LEFT}
    if record.failure:
        yield {"type": "error", "text": record.failure}


def _is_arriving(reply: Reply, record: TurnRecord) -> bool:
    return record.running and reply is record.steps[-1] and not reply.decoder.complete


def _reply_steps(reply: Reply, record: TurnRecord, had_results: bool) -> Iterator[Json]:
    answers = had_results and reply.verdict.kind == "answer" and not reply.calls and not reply.calls_client_tools
    yield from content_steps(reply.decoder, reply.own_words, "answer" if answers else "text")
    if not _is_arriving(reply, record):
        yield from ({"type": "note", "text": reason} for reason in reply.not_run)
    note = stop_note(reply.decoder, "answer" if answers else "reply")
    if note:
        yield note


def _follow_up_step(target: str, reply: Step | None, record: TurnRecord) -> Json:
    facts = []
    if isinstance(reply, Reply):
        used = Tokens.used_by([reply])
        if any(used):
            facts.append(f"{used.input:,} tokens in, {used.output:,} out")
        if reply.error:
            flaw = str(reply.error)
        elif _is_arriving(reply, record):
            flaw = "running"
        else:
            flaw = "cancelled" if record.client_left and not reply.decoder.complete else reply.verdict.flaw
        if flaw:
            facts.append(one_line(record.credentials.redactor.error(flaw)))
    return {"type": "follow-up", "target": target, "summary": "; ".join(facts), "text": ""}


def _unfinished_step(call: Call, record: TurnRecord) -> Json:
    state = "not run"
    if record.running:
        state = "running"
    elif record.client_left:
        state = "cancelled"
    return {"type": call.kind, "target": call.target, "summary": state, "text": ""}


def _handed_over_step(step: HandedOver, record: TurnRecord) -> Json:
    client = record.client or "the CLI"
    return {
        "type": "handed over",
        "target": f"{step.call.kind}: {step.call.target}",
        "text": f"The proxy gave this to {client} as a call to its own {step.tool}, so that its rules apply.",
        "tool": step.tool,
    }


def _result_step(tool_result: ToolResult, record: TurnRecord) -> Json:
    given, result = record.given(tool_result), tool_result.result
    facts = [tool_result.summary.rstrip(".")]
    detail = record.delivered.get(tool_result)
    if record.running and not detail:
        given = tool_result.text
        facts.append("the model has not answered this yet")
    elif given is None:
        facts.append("no reply shows that the model got this")
    elif detail in _GOT and given != tool_result.text:
        facts.append(_GOT[detail])
    if isinstance(result, SearchResult):
        sources = [{"title": hit.title, "url": hit.url} for hit in result.hits]
    else:
        sources = [] if result.error else [{"title": result.title, "url": result.url}]
    return {
        "type": tool_result.call.kind,
        "target": tool_result.call.target,
        "summary": "; ".join(facts),
        "text": given or "",
        "sources": sources,
    }
