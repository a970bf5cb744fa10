"""Reading a Chat Completions stream."""

import re
from typing import Any, Literal

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.chat.calls import CallAssembler, with_piece
from websearch.dialects.decoder import Decoder, EventKind
from websearch.dialects.parts import Event, Part, Piece, Repaired, Slot

REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text")
_READ_KEYS = ("role", "content", "tool_calls", "reasoning_details", *REASONING_KEYS)
_OTHER_CONTENT = ("refusal", "function_call", "audio", "images")
_FINISHES = re.compile(rb'finish_reason"\s*:\s*"[^"]')
# Two patterns, since one that starts with fixed text is found several times as fast.
_HAS_CONTENT = re.compile(rb'content"\s*:\s*(?:"[^"]|\[[^\]])')
_HAS_REASONING = re.compile(rb'reasoning\w*"\s*:\s*(?:"[^"]|\[[^\]])')
_NO_CALLS = re.compile(rb'"tool_calls": ?(?:null|\[\])')
_BLANKS = rb'(?:"(?:id|name)": ?(?:null|""), ?|"type": ?(?:null|"function"), ?)*+'
_MORE_ARGUMENTS = re.compile(
    rb'"tool_calls": ?\[\{%b"index": ?(\d{1,9}), ?%b' % (_BLANKS, _BLANKS)
    + rb'"function": ?\{%b"arguments": ?"(?:[^"\\]++|\\.)*+"\}\}\]' % _BLANKS
)
_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatDecoder(Decoder):
    CUT_SHORT = ("length", "model_length", "content_filter", "sensitive", "refusal", "model_context_window_exceeded")

    def __init__(self) -> None:
        super().__init__()
        self.usage_came_alone = False
        self._calls = CallAssembler(self._open)
        self._single: dict[str, Part] = {}
        self._reasoning_keys: set[str] = set()
        self._details: list[Json] = []
        self._extras: Json = {}

    def event_kind(self, frame: bytes) -> EventKind:
        if frame.find(b'"delta"') < 0 or frame.find(b'"error"') >= 0 or _FINISHES.search(frame):
            return "other"
        calls = frame.find(b'"tool_calls"')
        if calls < 0 or _NO_CALLS.match(frame, calls):
            return "text"
        match = _MORE_ARGUMENTS.match(frame, calls)
        if not match or not self._calls.is_named(int(match[1])):
            return "other"
        return "other" if _HAS_CONTENT.search(frame) or _HAS_REASONING.search(frame) else "arguments"

    def _read(self, event: Event, data: Json) -> None:
        choices = jsons.objects(data.get("choices"))
        if not self.head.get("id"):
            self.head = {key: value for key, value in data.items() if key not in ("choices", "usage")}
        usage = jsons.obj(data.get("usage"))
        if usage:
            self.usage, self.usage_came_alone = usage, not choices
        for choice in choices:
            if "delta" not in choice and "message" in choice and not self.parts:  # The whole reply in one event.
                choice["delta"] = choice.pop("message")
            self._read_delta(event, jsons.obj(choice.get("delta")))
            self.stop = jsons.string(choice.get("finish_reason")) or self.stop
            event.closing = bool(jsons.string(choice.get("finish_reason")))
            if choice.get("error"):
                self._fail({"error": choice["error"]}, native=False)
                event.closing = True
        if self.stop and not event.pieces:
            event.closing = True

    def _part(self, kind: Literal["text", "reasoning", "other"]) -> Part:
        if kind not in self._single:
            self._single[kind] = self._open(Part(kind))
        return self._single[kind]

    def _read_delta(self, event: Event, delta: Json) -> None:
        self._read_reasoning(event, delta)
        content = delta.get("content")
        if content and isinstance(content, str):
            event.pieces.append(self._part("text").add(content, (delta, "content")))
        for typed in jsons.objects(content):
            thoughts = jsons.objects(typed.get("thinking"))
            if thoughts:
                part = self._part("reasoning")
                event.pieces += [part.add(jsons.string(each.get("text")), (each, "text")) for each in thoughts]
            elif isinstance(typed.get("text"), str):
                event.pieces.append(self._part("text").add(typed["text"], (typed, "text")))
            else:
                event.pieces.append(Piece(self._part("other")))
        calls = delta.get("tool_calls")
        for call in [calls] if isinstance(calls, dict) else jsons.objects(calls):
            if any(value for key, value in call.items() if key not in ("index", "type")):
                event.pieces.append(self._calls.add(call))
        for key, value in delta.items():
            if value and key not in _READ_KEYS:
                self._extras[key] = _extended(self._extras.get(key), value, key)
                if key in _OTHER_CONTENT:
                    event.pieces.append(Piece(self._part("other")))

    def _read_reasoning(self, event: Event, delta: Json) -> None:
        """Gateways repeat the same reasoning under several keys."""
        slots: list[Slot] = [(delta, key) for key in REASONING_KEYS if isinstance(delta.get(key), str)]
        # DeepSeek and Kimi want `reasoning_content` back even when they had none to give.
        self._reasoning_keys.update([key for _, key in slots], delta.keys() & {"reasoning_content"})
        signed = False
        for detail in jsons.objects(delta.get("reasoning_details")):
            key = _DETAIL_TEXT.get(jsons.string(detail.get("type")), "")
            signed |= bool(detail.get("signature") or detail.get("data"))
            self._keep_detail(detail, key)
            if isinstance(detail.get(key), str):
                slots.append((detail, key))
        text = next((holder[key] for holder, key in slots if holder[key]), "")
        if text or signed:
            part = self._part("reasoning")
            part.signed |= signed
            event.pieces.append(part.add(text, *(slot for slot in slots if slot[0][slot[1]] == text)))

    def _keep_detail(self, detail: Json, text_key: str) -> None:
        last = self._details[-1] if self._details else {}
        goes_on = text_key and not (last.get("signature") and detail.get(text_key))  # A signature ends its block.
        if goes_on and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = jsons.string(last.get(text_key)) + jsons.string(detail.get(text_key))
            last |= {key: value for key, value in detail.items() if value} | {text_key: text}
        else:
            self._details.append(dict(detail))

    def _message(self, repaired: Repaired) -> Json:
        text = {kind: repaired.get(part, part).text for kind, part in self._single.items()}
        message: Json = {"role": "assistant", "content": text.get("text") or None} | self._extras
        message |= dict.fromkeys(sorted(self._reasoning_keys), text.get("reasoning", ""))
        if self._details:
            message["reasoning_details"] = self._details
        calls = [_call(repaired.get(part, part)) for part in self.parts if part.kind == "call"]
        if calls:
            message["tool_calls"] = calls
        return message

    def whole(self, repaired: Repaired) -> Json:
        choice = {"index": 0, "message": self._message(repaired), "finish_reason": self.stop}
        usage = {"usage": self.usage} if self.usage else {}
        return self.head | {"object": "chat.completion", "choices": [choice]} | usage


def _extended(earlier: Any, value: Any, key: str) -> Any:
    if key == "function_call":
        return with_piece(earlier, value, "arguments")
    grows = isinstance(value, list) or key == "refusal"
    return earlier + value if grows and type(earlier) is type(value) and isinstance(value, list | str) else value


def _call(part: Part) -> Json:
    if "custom" in part.item:
        return {"id": part.id} | part.item
    return {"id": part.id, "type": "function"} | part.item | {"function": {"name": part.name, "arguments": part.text}}
