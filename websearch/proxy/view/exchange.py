"""A model request and its reply as text, worked out from their bodies when somebody opens them."""

from collections.abc import Iterator
from itertools import takewhile

from mitmproxy import http

from websearch import dialects
from websearch.common import jsons, sse
from websearch.common.text import counted
from websearch.dialects.base import Dialect
from websearch.dialects.decoder import Decoder
from websearch.proxy.view.layout import section, step_section
from websearch.reports import flow_metadata
from websearch.tools.model import MessageText
from websearch.turn.request import ModelRequest
from websearch.turn.verdict import UNFINISHED, verdict_of

_GLIMPSE_CHARS = 600
_MOST_CHARS = 200_000  # Laying out more would hold up the streams.
_FROM = {"user": "from the user", "tool": "from a tool", "assistant": "from the model", "call": "a call"}


def reply_in(flow: http.HTTPFlow) -> Decoder | None:
    """None unless its response is a model's reply, streamed or not."""
    if not (dialect := dialects.for_path(flow.request.path)):
        return None
    decoder = dialect.decoder()
    for frame in _frames(flow, dialect):
        decoder.read(frame)
    return decoder if decoder.parts or decoder.complete or decoder.head else None


def _frames(flow: http.HTTPFlow, dialect: Dialect) -> list[bytes]:
    if not flow.response or flow.response.status_code != 200:
        return []
    body = flow.response.get_content(strict=False) or b""
    if whole := jsons.parse(body):
        body = dialect.as_stream(whole) or b""
    return sse.Framer().feed(body + b"\n\n")


def request_sections(request: ModelRequest) -> Iterator[str]:
    dialect, body = request.dialect, request.body
    messages = counted(len(dialect.messages(body)), "message")
    yield section("request", f"{request.model}, {messages}, {len(request.raw):,} bytes", "The JSON view has it all.")
    for said in _last_messages(request):
        yield section("last message", _FROM[said.role], _both_ends(said.text, _MOST_CHARS))
    if names := dialect.tool_names(body):
        yield section("tools", text=", ".join(names))


def glimpse(request: ModelRequest) -> Iterator[str]:
    for said in _last_messages(request)[-1:]:
        yield section("last message", _FROM[said.role], _both_ends(said.text, _GLIMPSE_CHARS))


def reply_sections(reply: Decoder, is_follow_up: bool) -> Iterator[str]:
    for part in reply.parts:
        if step := flow_metadata.part_step(part, _both_ends(part.text, _MOST_CHARS), "reply"):
            # The turn's own flow tells who ran a follow-up's calls.
            yield step_section(step | {"type": "call"} if is_follow_up and part.kind == "call" else step)
    verdict = verdict_of(reply)
    if verdict.kind == "failed":
        yield section("error", text="The reply broke off." if verdict == UNFINISHED else verdict.flaw)
    elif verdict.kind == "empty":
        yield section("reply", "empty")


def why_no_search(flow: http.HTTPFlow, request: ModelRequest, reply: Decoder) -> str:
    """Return what the turn's record says of why it ran no search."""
    if flow_metadata.NOT_RUN_KEY not in flow.metadata:
        return "The flow has no record of this turn: it passed unread, or an earlier release saved it."
    if reasons := jsons.strings(flow.metadata[flow_metadata.NOT_RUN_KEY]):
        return "\n".join(reasons)
    if any("web_" in jsons.string(part.item.get(key)) for part in reply.parts for key in ("type", "name")):
        return "The provider ran its own."
    names = " ".join(request.dialect.tool_names(request.body)).lower()
    return "The model asked for none." + ("" if "search" in names else " The request has no search tool.")


def _last_messages(request: ModelRequest) -> list[MessageText]:
    """All that came since the model last spoke."""
    said = [each for each in request.conversation if each.role != "system"]
    return list(takewhile(lambda each: each.role in ("user", "tool"), reversed(said)))[::-1] or said[-1:]


def _both_ends(text: str, limit: int) -> str:
    """Clients put their own notes before the user's words, or after them."""
    text, half = text.strip(), limit // 2
    if len(text) <= limit + half:
        return text
    return f"{text[:half]}\n[… {len(text) - limit:,} characters …]\n{text[-half:]}"
