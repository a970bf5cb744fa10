"""What reading a reply has in common in every dialect."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from websearch.dialects import jsons, sse
from websearch.dialects.jsons import Json
from websearch.dialects.parts import Event, Part

# An event that only adds "text" to a part, or only "arguments" to a call that has begun. When in doubt, "other".
Glance = Literal["text", "arguments", "other"]


class Decoder(ABC):
    """Reads one provider reply, event by event. It copes with events that were skipped."""

    CUT_SHORT: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.head: Json = {}
        self.stop = ""
        self.usage: Json = {}
        self.error = ""  # The provider's message, if it ended in an error event.
        self.ended = False  # The terminal event has come.

    @property
    def complete(self) -> bool:
        return self.ended or bool(self.stop)

    @property
    def cut_short(self) -> bool:
        """It stopped for length, refusal or a filter, which explains an empty reply."""
        return self.stop in self.CUT_SHORT

    def read(self, frame: bytes) -> Event:
        event = Event(frame)
        data = (sse.payload(frame) or b"").strip()
        if data == b"[DONE]":
            event.closing = self.ended = True
        elif data.startswith(b"{"):
            event.data = jsons.parse(data.decode(errors="replace"))
            if event.data is None:
                event.malformed = True
            elif event.data.get("error") or event.data.get("type") == "error":
                self.error = jsons.error_message(event.data)
                event.closing = self.ended = True
                event.data = None
            else:
                self._read(event, event.data)
        return event

    def _open(self, part: Part) -> Part:
        self.parts.append(part)
        return part

    @abstractmethod
    def glance(self, frame: bytes) -> Glance:
        """What an event is, as far as its bytes tell without parsing."""

    @abstractmethod
    def _read(self, event: Event, data: Json) -> None: ...

    @abstractmethod
    def whole(self) -> Json:
        """The reply as an unstreamed body."""
