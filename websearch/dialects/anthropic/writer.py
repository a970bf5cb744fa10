"""Writing a Messages stream."""

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.anthropic.decoder import AnthropicDecoder
from websearch.dialects.anthropic.hosted import hosted_blocks
from websearch.dialects.errors import Cause, Failure
from websearch.dialects.parts import Event, HostedCall, Part, new_id
from websearch.dialects.writer import Ending, Writer

# Claude Code streams again after `overloaded_error`, and falls back to an unstreamed request after others.
_ERROR_TYPES: dict[Cause, str] = {
    "empty": "overloaded_error",
    "server": "api_error",
    "too_long": "invalid_request_error",
    "filtered": "invalid_request_error",
    "invalid": "invalid_request_error",
}


def error_event(failure: Failure) -> Json:
    kind = _ERROR_TYPES.get(failure.cause, f"{failure.cause}_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}


def block_events(block: Json, index: int) -> list[Json]:
    """Clients read text and input from deltas only, and other blocks from their start."""
    start, deltas = block, []
    match block.get("type"):
        case "text":
            start, deltas = block | {"text": ""}, [{"type": "text_delta", "text": block.get("text")}]
        case "thinking":
            start = block | {"thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block.get("thinking")},
                {"type": "signature_delta", "signature": block.get("signature") or ""},
            ]
        case "tool_use" | "server_tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": jsons.arguments_text(block.get("input")) or "{}"}]
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def end_events(stop_fields: Json, usage: Json) -> list[Json]:
    return [
        {"type": "message_delta", "delta": stop_fields, "usage": {"output_tokens": 0} | usage},
        {"type": "message_stop"},
    ]


class AnthropicWriter(Writer):
    KEEP_ALIVE = b'event: ping\ndata: {"type":"ping"}\n\n'

    def __init__(self, model: str = "") -> None:
        super().__init__(model)
        self._started = False
        self._open: list[Part] = []

    def _start(self) -> list[Json]:
        if self._started:
            return []
        self._started = True
        message: Json = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": self.model}
        message |= {"content": [], "stop_reason": None, "stop_sequence": None}
        return [{"type": "message_start", "message": message | {"usage": {"input_tokens": 0, "output_tokens": 0}}}]

    def _relay(self, event: Event, data: Json) -> list[Json]:
        kind = data.get("type")
        if kind == "message_start":
            if self._started:
                return []
            self._started = True
            return [data]
        if not event.pieces:
            return [] if event.closing or kind == "content_block_stop" else [data]
        part = event.pieces[0].part
        if part in self.edits.taken:
            return []
        events = self._start()
        is_new = part not in self._indexes
        index = self._index(part, data.get("index"))
        if is_new:
            self._open.append(part)
            if kind != "content_block_start":
                events += block_events(part.item, index)[:1]
            elif part.kind == "call":
                data = data | {"content_block": {"input": {}} | data["content_block"] | self._call_fields(part)}
        if kind == "content_block_stop":
            if part not in self._open:
                return []
            self._open.remove(part)
        return [*events, data | {"index": index}]

    def _close_round(self) -> list[Json]:
        left_open, self._open = self._open, []
        return [{"type": "content_block_stop", "index": self._index(part)} for part in left_open]

    def _own(self, *blocks: Json) -> list[Json]:
        return [event for block in blocks for event in block_events(block, self._index(Part("other")))]

    def _text(self, text: str) -> list[Json]:
        return self._own({"type": "text", "text": text})

    def _hosted(self, call: HostedCall) -> list[Json]:
        return self._own(*hosted_blocks(call))

    def _own_call(self, call: Part) -> list[Json]:
        return self._own(
            {"type": "tool_use", "name": call.name, "input": jsons.parse(call.text)} | self._call_fields(call)
        )

    def _finish(self, ending: Ending) -> list[Json]:
        last = ending.last
        stop: Json = {"stop_reason": "tool_use" if ending.calls_tools else "end_turn", "stop_sequence": None}
        if isinstance(last, AnthropicDecoder) and ending.keeps_stop_reason:
            stop = last.stop_fields
        # Clients keep a count from `message_start` unless it is overwritten.
        stale = (key for usage in ending.usages[:1] for key in usage if key.endswith("input_tokens"))
        usage = dict.fromkeys(stale, 0) | ending.usage()
        if ending.hosted_uses:
            uses = {f"web_{kind}_requests": ending.hosted_uses.get(kind, 0) for kind in ("search", "fetch")}
            usage["server_tool_use"] = uses
        return end_events(stop, usage)

    def _error(self, failure: Failure) -> list[Json]:
        return [error_event(failure)]
