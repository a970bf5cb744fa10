"""What a flow keeps of its turn: a mark, a comment, and the steps that the content view shows.

The steps are saved in flow dumps, so their keys may be added to but never changed.
"""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from mitmproxy import http

from websearch.dialects import jsons
from websearch.dialects.jsons import Json
from websearch.search import Found
from websearch.text import one_line, printable
from websearch.turn.outcome import Outcome
from websearch.turn.reply import Reply
from websearch.turn.toolbox import summary

KEY = "websearch"
# mitmweb does not wrap lines.
_WRAPPER = textwrap.TextWrapper(88, "    ", "    ", break_long_words=False, break_on_hyphens=False)
_PLURALS = {"search": "searches", "fetch": "fetches"}


def attach(flow: http.HTTPFlow, steps: Sequence[Reply | Outcome], failure: str, hide: Callable[[str], str]) -> None:
    outcomes = [step for step in steps if isinstance(step, Outcome)]
    if outcomes:
        flow.marked = ":mag:"
        records = [record for step in steps for record in _records(step)]
        if failure:
            records.append({"type": "error", "text": failure})
        clean = [{key: hide(printable(value)) for key, value in record.items()} for record in records]
        flow.metadata[KEY] = {"version": 1, "steps": clean}
    if outcomes or failure:
        flow.comment = "; ".join(filter(None, (flow.comment, _comment(outcomes), one_line(failure))))


def _comment(outcomes: Sequence[Outcome]) -> str:
    """Such as "2 searches, searxng, 412 ms"."""
    kinds = Counter(outcome.call.kind for outcome in outcomes)
    facts = [f"{count} {kind if count == 1 else _PLURALS[kind]}" for kind, count in kinds.items()]
    results = [outcome.result for outcome in outcomes]
    facts += dict.fromkeys(result.provider for result in results if isinstance(result, Found) and result.provider)
    if failed := sum(bool(result.error) for result in results):
        facts.append(f"{failed} failed")
    return ", ".join([*facts, f"{sum(result.milliseconds for result in results)} ms"]) if results else ""


def _records(step: Reply | Outcome) -> Iterator[Json]:
    if isinstance(step, Outcome):
        call = step.call
        yield {"type": call.kind, "target": one_line(call.target), "summary": summary(step.result), "text": step.text}
        return
    for part in step.decoder.parts:
        if part.kind in ("text", "reasoning") and part.shown.strip():
            yield {"type": part.kind, "text": part.shown.strip()}
        elif part.kind == "call" and not part.taken:
            yield {"type": "client call", "target": one_line(part.name), "text": one_line(part.text)}


def as_text(report: Json) -> str:
    """Only headings start at the margin, so web text cannot pass for one."""
    steps, sections = jsons.objects(report.get("steps")), []
    last_call = max((number for number, step in enumerate(steps) if "summary" in step), default=0)
    for number, step in enumerate(steps):
        kind = "answer" if step["type"] == "text" and number > last_call else step["type"]
        lines = [f"{kind.upper()}  {step.get('target', '')}".rstrip()]
        if "summary" in step:
            lines += [f"  ({step['summary']})", ""]
        lines += [_WRAPPER.fill(line) for line in step["text"].split("\n")]
        sections.append("\n".join(lines))
    return printable("\n\n".join(sections))
