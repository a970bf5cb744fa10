"""The record of a turn that searched, in the form in which its flow keeps it.

It is saved in flow dumps, so keys may be added but never changed. docs/result-blocks.md lists them.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.text import counted, one_line, printable
from websearch.dialects.parts import Part
from websearch.reports.record import TurnRecord
from websearch.search.model import SearchResult
from websearch.tools.result import ToolResult
from websearch.turn.reply import Reply
from websearch.turn.steps import FollowUpSent, Note, Step, Tokens

KEY = "websearch"
NOT_RUN_KEY = "websearch_not_run"  # For a turn without a web call: why what looked like one was not run.
PASSED_ON_KEY = "websearch_passed_on"  # For a side request that the proxy did not answer: why.
_CLIENT_LEFT = "The client left before the turn ended."
_GIVES = {"all": "with the results", "snippets": "with snippets only", "nothing": "without the results"}
_GOT = {"snippets": "the model got snippets only", "nothing": "the model got none of this"}


def of(record: TurnRecord, milliseconds: int) -> Json:
    tokens = {"all": Tokens.used_by(record.steps), "follow_ups": record.follow_up_tokens}
    metadata = {
        "version": 2,
        "summary": summary(record),
        "milliseconds": milliseconds,
        "steps": list(_steps(record)),
    }
    if record.request:
        metadata["tokens"] = {name: used._asdict() for name, used in tokens.items()}
    return jsons.obj(jsons.with_strings(metadata, lambda text: record.credentials.redactor.content(printable(text))))


def summary(record: TurnRecord) -> str:
    """Such as "2 searches, searxng, 412 ms"."""
    kinds = Counter(tool_result.call.kind for tool_result in record.tool_results)
    facts = [counted(count, kind) for kind, count in kinds.items()]
    results = [tool_result.result for tool_result in record.tool_results]
    facts += dict.fromkeys(
        result.provider for result in results if isinstance(result, SearchResult) and result.provider
    )
    if failed := sum(bool(result.error) for result in results):
        facts.append(f"{failed} failed")
    if "snippets" in record.delivered.values():
        facts.append("cut to snippets")
    return ", ".join([*facts, f"{record.milliseconds} ms"]) if results else ""


def part_step(part: Part, text: str, text_type: str = "text") -> Json | None:
    if part.kind == "call":
        return {"type": "client call", "target": one_line(part.name), "text": one_line(text)}
    if part.kind in ("text", "reasoning") and text.strip():
        return {"type": text_type if part.kind == "text" else part.kind, "text": text.strip()}
    return None


def _steps(record: TurnRecord) -> Iterator[Json]:
    follow_ups = 0
    for step, following in pairwise([*record.steps, None]):
        if isinstance(step, ToolResult):
            yield _call_step(step, record)
        elif isinstance(step, Note):
            yield {"type": "note", "text": step.text}
        elif isinstance(step, FollowUpSent):
            follow_ups += 1
            yield _follow_up_step(f"{follow_ups}, {_GIVES[step.detail]}", following, record)
        elif step:
            yield from _reply_steps(step, record, follow_ups > 0, isinstance(following, ToolResult))
    if record.client_left:
        yield {"type": "error", "text": _CLIENT_LEFT}
    if record.failure:
        yield {"type": "error", "text": record.failure}


def _follow_up_step(target: str, reply: Step | None, record: TurnRecord) -> Json:
    facts = []
    if isinstance(reply, Reply):
        if any(used := Tokens.used_by([reply])):
            facts.append(f"{used.input:,} tokens in, {used.output:,} out")
        facts.append(one_line(record.credentials.redactor.error(reply.verdict.flaw)))
    return {"type": "follow-up", "target": target, "summary": "; ".join(filter(None, facts)), "text": ""}


def _reply_steps(reply: Reply, record: TurnRecord, had_results: bool, calls_ran: bool) -> Iterator[Json]:
    decoder = reply.decoder
    answers = had_results and reply.verdict.kind == "answer" and not reply.calls and not reply.calls_client_tools
    yield from filter(None, (part_step(part, text, "answer" if answers else "text") for part, text in reply.shown))
    yield from ({"type": "note", "text": reason} for reason in reply.not_run)
    if answers and decoder.cut_short:
        yield {"type": "note", "text": f"The answer was cut short: the reply stopped with `{decoder.stop}`."}
    if not calls_ran:
        fate = "cancelled" if record.client_left else "not run"
        for taken in reply.calls:
            yield {"type": taken.call.kind, "target": one_line(taken.call.target, 2000), "summary": fate, "text": ""}


def _call_step(tool_result: ToolResult, record: TurnRecord) -> Json:
    given, result = record.given(tool_result), tool_result.result
    facts = [tool_result.summary.rstrip(".")]
    if given is None:
        facts.append("no reply shows that the model got this")
    elif given != tool_result.text:
        facts.append(_GOT.get(record.delivered.get(tool_result) or "", "shortened for the client's next request"))
    hits = result.hits if isinstance(result, SearchResult) else [] if result.error else [result]
    return {
        "type": tool_result.call.kind,
        "target": one_line(tool_result.call.target, 2000),
        "summary": "; ".join(facts),
        "text": given or "",
        "sources": [{"title": one_line(hit.title), "url": one_line(hit.url, 2000)} for hit in hits],
    }
