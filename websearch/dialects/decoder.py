"""What reading a reply has in common in every dialect."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from websearch.common import jsons, sse
from websearch.common.jsons import Json
from websearch.dialects import errors
from websearch.dialects.parts import Event, Part, Repaired

# An event that only adds "text" to a part, or only "arguments" to a call that has begun. When in doubt, "other".
EventKind = Literal["text", "arguments", "other"]

_FAILED_STOP = re.compile("error|fail|abort|cancel|insufficient|timeout|overload", re.IGNORECASE)
_NORMAL_STOPS = (
    "",
    "stop",
    "end_turn",
    "end",
    "eos",
    "eos_token",
    "completed",
    "tool_calls",
    "tool_use",
    "function_call",
)


class Decoder(ABC):
    """Reads one provider reply, event by event. It copes with events that were skipped."""

    CUT_SHORT: ClassVar[tuple[str, ...]] = ()
    VOIDS_CALLS: ClassVar[tuple[str, ...]] = ()  # After these stop reasons, the reply's calls must not be run.
    # For the fast path: the key that an event's text comes after, and every string that could be such text.
    TEXT_KEY: ClassVar[bytes] = b'"delta"'
    TEXTS: ClassVar[re.Pattern[bytes]] = re.compile(
        rb'"(?:text|thinking|content|reasoning\w*|summary|delta)"\s*:\s*("(?:[^"\\]++|\\.)++")'
    )

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.head: Json = {}
        self.stop = ""
        self.usage: Json = {}
        self.error = ""  # The provider's message, if it ended in an error.
        self.error_is_native = False  # It came in a form that the dialect's clients read.
        self.error_payload: Json = {}  # That error, or else what it said outside the reply and after its last text.
        self.ended = False  # The terminal event has come.

    @property
    def complete(self) -> bool:
        return self.ended or bool(self.stop)

    @property
    def cut_short(self) -> bool:
        """Whether the reply stopped for length, a refusal or a filter, which explains an empty one."""
        return self.stop in self.CUT_SHORT or self.voids_calls

    @property
    def voids_calls(self) -> bool:
        return self.stop in self.VOIDS_CALLS

    @property
    def stopped_normally(self) -> bool:
        return self.stop.lower() in _NORMAL_STOPS

    @property
    def stopped_by_failure(self) -> bool:
        """Such as Z.AI's `network_error`."""
        return not self.voids_calls and bool(_FAILED_STOP.search(self.stop))

    @property
    def output_tokens(self) -> int:
        return jsons.integer(self.usage.get("output_tokens", self.usage.get("completion_tokens"))) or 0

    def read(self, frame: bytes) -> Event:
        event = Event(frame)
        text = (sse.payload(frame) or b"").strip()
        if text == b"[DONE]":
            event.closing = self.ended = True
            return event
        if text.startswith(b"{"):
            event.data = jsons.parse(text.decode(errors="replace"))
            event.malformed = event.data is None
        data = event.data
        is_error = bool(data and (data.get("error") or data.get("type") == "error"))
        if data is not None and not is_error:
            self._read(event, data)
            if self.error_payload and not self.error and any(piece.text for piece in event.pieces):
                self.error_payload = {}  # The reply went on, so it was only news.
            if event.pieces or self.ended or (self.parts and self.event_kind(frame) != "other"):
                return event
        error_payload = errors.error_payload_in(frame, data)
        if is_error or errors.is_certain(error_payload) or (errors.is_error_event(frame) and not event.pieces):
            self._fail(error_payload or data or {}, self._is_native_error(frame, data or {}))
            event.closing, event.data, event.malformed = True, None, False
        elif error_payload:
            self.error_payload = error_payload
        return event

    def _fail(self, error_payload: Json, native: bool) -> None:
        self.error_payload, self.error_is_native, self.ended = error_payload, native, True
        self.error = errors.error_message(error_payload) or jsons.encode(error_payload)

    def _is_native_error(self, frame: bytes, data: Json) -> bool:
        return bool(data.get("error"))

    def _open(self, part: Part) -> Part:
        self.parts.append(part)
        return part

    def event_kind(self, frame: bytes) -> EventKind:
        """What an event is, as far as its bytes tell without parsing."""
        return "other"

    @abstractmethod
    def _read(self, event: Event, data: Json) -> None: ...

    @abstractmethod
    def whole(self, repaired: Repaired) -> Json:
        """The reply as an unstreamed body."""
