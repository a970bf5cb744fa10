"""The forms in which a result enters the reply: a block of text, or a hosted tool's."""

from websearch.common import limits
from websearch.common.text import one_line, visible
from websearch.conversation import blocks
from websearch.dialects.parts import HostedCall, Source
from websearch.fetch.model import FetchResult
from websearch.tools.result import ToolResult

_MOST_LINKS, _SHORT_CHARS = 5, 700  # Of a block whose results the model has read.


def as_block(tool_result: ToolResult, read_by_model: bool) -> str:
    """A block is short if the model has read the results. Otherwise it holds enough to do without the store."""
    if read_by_model or tool_result.result.error:
        links = _MOST_LINKS
        while len(block := _block(tool_result, _summary(tool_result, links))) >= _SHORT_CHARS and links > 1:
            links -= 1
        return block
    room = limits.RETURNED_CHARS
    while True:  # Quoting and escaping add to the length, by an amount that depends on the text.
        block = _block(tool_result, blocks.escape(tool_result.shortened(room)))
        excess = len(block) - limits.RETURNED_CHARS
        if excess <= 0 or room < 200:
            return block
        room -= min(max(excess, 50), room // 2)


def _block(tool_result: ToolResult, markdown: str) -> str:
    return blocks.write(tool_result.call.kind, tool_result.call.target, markdown, stands_for=tool_result.text)


def _summary(tool_result: ToolResult, links: int) -> str:
    result = tool_result.result
    if result.error:
        return blocks.FAILED + blocks.escape(one_line(result.error, 1000))
    if isinstance(result, FetchResult):
        return f"{blocks.link(result.title, result.url)}, {len(result.text):,} characters"
    lines = (f"{number}. {blocks.link(hit.title, hit.url)}" for number, hit in enumerate(result.hits[:links], 1))
    return "\n".join(lines) or blocks.escape(one_line(tool_result.text, 300))


def as_hosted(tool_result: ToolResult) -> HostedCall:
    call, result = tool_result.call, tool_result.result
    call_id, target = blocks.new_call_id(), one_line(call.target, 2000)
    if result.error:
        return HostedCall(call_id, call.kind, target, error_code=result.code or "unavailable")
    if isinstance(result, FetchResult):
        return HostedCall(call_id, call.kind, target, title=one_line(result.title), text=visible(result.text))
    # The first source carries the text of all, since passages are chosen across pages.
    sources = (
        Source(one_line(hit.title or hit.url), hit.url, hit.date, blocks.seal("" if rank else tool_result.shortened()))
        for rank, hit in enumerate(result.hits)
    )
    return HostedCall(call_id, call.kind, target, tuple(sources))
