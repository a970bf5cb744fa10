"""The fast path: passing events on with hardly any parsing, until one may hold a call."""

from websearch import limits
from websearch.dialects import sse
from websearch.dialects.base import Dialect
from websearch.dialects.stream import Event, Part
from websearch.turn.calls import bare_name
from websearch.turn.leaks import SUSPECT, opening
from websearch.turn.names import kind_of, may_become_web_name


class Skimmer:
    """It passes only what a `Reply` would pass unchanged. Once `alerted`, it passes nothing more."""

    def __init__(self, dialect: Dialect) -> None:
        self.alerted = False
        self.framer = sse.Framer()
        self._is_plain_delta = dialect.is_plain_delta
        self._decoder = dialect.decoder()  # Sees only the events that are parsed.
        self._has_substance = False
        self._held: list[bytes] = []
        self._opener = ""  # The held text, which ends in what may be the start of a call.
        self._opener_part: Part | None = None

    @property
    def saw_whole_reply(self) -> bool:
        return not self.alerted and not self._held and self._has_substance and self._decoder.complete

    def feed(self, data: bytes) -> bytes:
        passed = []
        for frame in self.framer.feed(data):
            if self._has_substance and not self._held and self._is_plain_delta(frame) and not SUSPECT.search(frame):
                passed.append(frame)
                continue
            self.alerted = self._is_alarming(self._decoder.read(frame)) or len(self._held) > limits.HELD_EVENTS
            if self.alerted:
                break
            self._held.append(frame)
            if not self._opener:
                passed += self._held
                self._held.clear()
        return b"".join(passed)

    def _is_alarming(self, event: Event) -> bool:
        for piece in event.pieces:
            part = piece.part
            self._has_substance = self._has_substance or piece.has_substance
            if part.kind == "call":
                if kind_of(bare_name(part.name)) or (not part.named and may_become_web_name(part.name)):
                    return True
                self._opener = ""
            elif piece.text and part.kind != "other":
                text = self._opener + piece.text if part is self._opener_part else piece.text
                verdict = opening(text)
                if verdict == "whole":
                    return True
                self._opener, self._opener_part = text if verdict == "partial" else "", part
            if part.closed and part is self._opener_part:
                self._opener = ""
        if event.closing:
            self._opener = ""
        return event.closing and (not self._has_substance or bool(self._decoder.error))
