"""Reading a Messages stream."""

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.decoder import Decoder, EventKind
from websearch.dialects.errors import is_error_event
from websearch.dialects.parts import Event, Part, Piece, Repaired

_BLOCK_OF_DELTA = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
    "compaction_delta": "compaction",
}


class AnthropicDecoder(Decoder):
    CUT_SHORT = ("max_tokens", "refusal", "model_context_window_exceeded", "pause_turn", "content_filter", "sensitive")
    VOIDS_CALLS = ("schema_enforcement_failed",)

    def __init__(self) -> None:
        super().__init__()
        self.stop_fields: Json = {}
        self._by_index: dict[int | None, Part] = {}

    def event_kind(self, frame: bytes) -> EventKind:
        if not frame.startswith((b"event: content_block_delta", b"event:content_block_delta")):
            return "other"
        return "arguments" if b'"partial_json":' in frame else "text"

    def _is_native_error(self, frame: bytes, data: Json) -> bool:
        return is_error_event(frame) and bool(data.get("error"))

    def _read(self, event: Event, data: Json) -> None:
        index = jsons.integer(data.get("index"))
        match data.get("type"):
            case "content_block_delta":
                event.pieces.append(self._add(index, jsons.obj(data.get("delta"))))
            case "content_block_start":
                event.pieces.append(self._begin(index, jsons.obj(data.get("content_block"))))
            case "content_block_stop" if part := self._by_index.get(index):
                part.closed = True
                event.pieces.append(Piece(part))
            case "message_start":
                self.head = jsons.obj(data.get("message"))
                self._count(self.head)
                if self.head.get("content"):
                    event.pieces.append(Piece(Part("other")))
            case "message_delta":
                self.stop_fields = jsons.obj(data.get("delta"))
                self.stop = jsons.string(self.stop_fields.get("stop_reason"))
                self._count(data)
                event.closing = True
            case "message_stop":
                event.closing = self.ended = True

    def _count(self, holder: Json) -> None:
        self.usage |= {key: value for key, value in jsons.obj(holder.get("usage")).items() if value is not None}

    def _begin(self, index: int | None, block: Json) -> Piece:
        part = self._by_index[index] = self._by_index[None] = self._open(Part("other", dict(block)))
        match block.get("type"):
            case "text":
                part.kind = "text"
                return part.add(jsons.string(block.get("text")), (block, "text"))
            case "thinking":
                part.kind, part.signed = "reasoning", bool(block.get("signature"))
                return part.add(jsons.string(block.get("thinking")), (block, "thinking"))
            case "tool_use":
                part.kind, part.name = "call", jsons.string(block.get("name"))
                part.id = jsons.identifier(block.get("id"))
                return part.add(jsons.arguments_text(block.get("input")))
        return Piece(part)

    def _add(self, index: int | None, delta: Json) -> Piece:
        kind = jsons.string(delta.get("type"))
        part = self._by_index.get(index) or self._begin(index, {"type": _BLOCK_OF_DELTA.get(kind)}).part
        if kind in ("text_delta", "thinking_delta"):
            key = _BLOCK_OF_DELTA[kind]
            return part.add(jsons.string(delta.get(key)), (delta, key))
        if kind == "input_json_delta":
            return part.add(jsons.arguments_text(delta.get("partial_json")))
        if kind == "signature_delta":
            part.item["signature"] = jsons.string(part.item.get("signature")) + jsons.string(delta.get("signature"))
            part.signed = bool(part.item["signature"])
        elif kind == "citations_delta":
            part.item["citations"] = [*jsons.objects(part.item.get("citations")), delta.get("citation")]
        elif kind == "compaction_delta":  # It holds the block's fields whole.
            part.item |= {key: value for key, value in delta.items() if key != "type"}
        return Piece(part)

    def whole(self, repaired: Repaired) -> Json:
        blocks = [_block(repaired.get(part, part)) for part in self.parts]
        return self.head | self.stop_fields | {"content": blocks, "usage": self.usage}


def _block(part: Part) -> Json:
    if part.kind == "text":
        return part.item | {"text": part.text}
    if part.kind == "reasoning":
        return {"signature": ""} | part.item | {"thinking": part.text}
    if part.kind == "call":
        return part.item | {"id": part.id, "name": part.name, "input": jsons.parse(part.text) or {}}
    return part.item | {"input": jsons.parse(part.text) or {}} if part.chunks else part.item
