"""Writing a Chat Completions stream."""

import time

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.chat.decoder import ChatDecoder
from websearch.dialects.chat.details import DetailsWriter
from websearch.dialects.errors import Failure, openai_error
from websearch.dialects.parts import Event, Part, Piece, new_id
from websearch.dialects.writer import Ending, Writer

DONE = b"data: [DONE]\n\n"
_HEAD_KEYS = ("id", "object", "created", "model")
# Gemini refuses a call without a thought signature. Google documents this value for one that it did not make itself.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatWriter(Writer):
    def __init__(self, model: str = "") -> None:
        super().__init__(model)
        self._head: Json = {}
        self._has_role = False
        self._names_sent: dict[Part, str] = {}
        self._details = DetailsWriter()

    def finish(self, ending: Ending) -> bytes:
        return super().finish(ending) + DONE

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        if not self._head:
            values = (new_id("chatcmpl-"), "chat.completion.chunk", int(time.time()), self.model)
            self._head = dict(zip(_HEAD_KEYS, values, strict=True))
        return self._head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    def _start(self) -> list[Json]:
        if self._has_role:
            return []
        self._has_role = True
        return [self._chunk({"role": "assistant", "content": ""})]

    def _close_round(self) -> list[Json]:
        self._details.close_round()
        return []

    def _relay(self, event: Event, data: Json) -> list[Json]:
        if not self._head and data.get("id"):
            self._head = {key: data[key] for key in _HEAD_KEYS if key in data}
        choices = jsons.objects(data.get("choices"))
        if not choices:
            return []
        delta = dict(jsons.obj(choices[0].get("delta")))
        role = delta.pop("role", None)
        delta.pop("tool_calls", None)
        if isinstance(delta.get("content"), list):  # Our own text is a string, and clients cannot join the two.
            for key, kind in (("content", "text"), ("reasoning_content", "reasoning")):
                delta[key] = "".join(self.edits.shown_of(piece) for piece in event.pieces if piece.part.kind == kind)
        details = jsons.objects(delta.get("reasoning_details"))
        if details:
            delta["reasoning_details"] = self._details.relay(details)
        pieces = (piece for piece in event.pieces if piece.part.kind == "call" and piece.part not in self.edits.taken)
        calls = [self._call(piece) for piece in pieces]
        if calls:
            delta["tool_calls"] = calls
        if not self._has_role and (role or self.altered):
            self._has_role, delta["role"] = True, "assistant"
        # An empty `reasoning_content` is kept: providers that send one want it back.
        if not any(delta.values()) and not isinstance(delta.get("reasoning_content"), str):
            return []
        choice = {key: value for key, value in choices[0].items() if key not in ("native_finish_reason", "usage")}
        chunk = {key: value for key, value in data.items() if key != "usage"}
        return [chunk | self._head | {"choices": [choice | {"index": 0, "delta": delta, "finish_reason": None}]}]

    def _call(self, piece: Piece) -> Json:
        """Clients join every string that they get, so each is sent once."""
        call, original = piece.part, piece.slots[0][0]
        delta = {key: value for key, value in original.items() if key not in ("id", "type", "function")}
        delta["index"] = self._index(call, original.get("index"))
        if call not in self._names_sent:
            delta |= {"type": call.item.get("type", "function")} | self._call_fields(call)
        unsent = call.name.removeprefix(self._names_sent.get(call, ""))
        self._names_sent[call] = call.name
        if "custom" not in call.item:
            delta["function"] = ({"name": unsent} if unsent else {}) | {"arguments": piece.text}
        return delta

    def _text(self, text: str) -> list[Json]:
        return [self._chunk({"content": text})]

    def _own_call(self, call: Part) -> list[Json]:
        delta = {
            "index": self._index(call),
            "type": "function",
            "function": {"name": call.name, "arguments": call.text},
        }
        if "gemini" in self.model.lower() and delta["index"] == 0:
            delta |= _UNSIGNED
        return [self._chunk({"tool_calls": [delta | self._call_fields(call)]})]

    def _finish(self, ending: Ending) -> list[Json]:
        last, usage = ending.last, ending.usage()
        usual = "tool_calls" if ending.calls_tools else "stop"
        chunk = self._chunk({}, last.stop if last and ending.keeps_stop_reason else usual)
        if last is None:
            usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        if isinstance(last, ChatDecoder) and last.usage_came_alone:
            return [chunk, self._head | {"choices": [], "usage": usage}]
        return [chunk | {"usage": usage} if usage else chunk]

    def _error(self, failure: Failure) -> list[Json]:
        return [openai_error(failure)]
