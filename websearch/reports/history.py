"""What the history says of a flow's searches and fetches."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from websearch.common import limits
from websearch.common.redaction import loggable_url, mask_secrets, masker
from websearch.common.text import one_line
from websearch.reports.record import TurnRecord
from websearch.search.model import SearchResult
from websearch.store.history import HistoryEntry
from websearch.tools.envelope import enveloped
from websearch.tools.result import ToolResult
from websearch.turn.steps import Note, ResultsCut, Tokens

_LINE_CHARS = 2000


def entries(record: TurnRecord) -> Iterator[HistoryEntry]:
    runs = [list(run) for _, run in groupby(record.steps, lambda step: isinstance(step, ToolResult))]
    for number, (run, after) in enumerate(pairwise([*runs, []]), 1):
        # The calls past a reply's limit are refused alike, and the first stands for them all.
        tool_results = [step for step in run[: limits.CALLS_PER_REPLY + 1] if isinstance(step, ToolResult)]
        troubles = [step.text for step in after if isinstance(step, Note | ResultsCut)]
        if number >= len(runs) - 1:
            troubles.append(record.failure)
        for tool_result in tool_results:
            entry = _entry(record, tool_result, troubles if tool_result is tool_results[-1] else [])
            if tool_result is tool_results[-1]:
                tokens = Tokens.used_by(after)
                entry = replace(entry, follow_up_input_tokens=tokens.input, follow_up_output_tokens=tokens.output)
            yield entry


def _entry(record: TurnRecord, tool_result: ToolResult, troubles: list[str]) -> HistoryEntry:
    call, result = tool_result.call, tool_result.result
    if isinstance(result, SearchResult):
        mask = masker(record.credentials, call.target)
        urls, provider, pages_read = [hit.url for hit in result.hits], result.provider, result.pages_read
        failures = [result.error, *result.failed_over, *(f"Not read: {page}" for page in result.unread)]
    else:
        mask = masker(record.credentials, call.target, result.url)
        urls, provider, pages_read = [] if result.error else [result.url], "", int(not result.error)
        failures = [result.error]

    def line(text: str) -> str:
        return one_line(mask_secrets(mask(text)), _LINE_CHARS)

    given = record.given(tool_result)
    text = given or tool_result.text
    if record.request:  # A side request's client has its own way of presenting it.
        text = enveloped(call.kind, line(call.target), text, bool(result.error))
    return HistoryEntry(
        time=tool_result.ended,
        user=line(record.credentials.user),
        client=record.client,
        model=line(record.request.model) if record.request else "",
        kind=call.kind,
        target=line(call.target),
        provider=provider,
        urls=list(map(line, urls)),
        pages_read=pages_read,
        cached=result.cached,
        milliseconds=result.milliseconds,
        failed=bool(result.error),
        failures=[line(each) for each in (*failures, *troubles) if each],
        given=given is not None,
        text=loggable_url(mask(text)),
    )
