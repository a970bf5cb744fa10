"""The fast path: passing events on with hardly any parsing, until one may hold a call."""

from functools import lru_cache
from typing import NamedTuple

from websearch.common import jsons, limits, sse
from websearch.dialects.base import Dialect
from websearch.dialects.decoder import EventKind
from websearch.dialects.parts import Event, Part
from websearch.leaks import AT_START, MID_LINE, OpenerMatch, look
from websearch.tools.names import bare_name, kind_of, may_become_web_name

_TOKEN_BYTES = 64  # With its key.


class _Place(NamedTuple):
    """Where the reply's text has got to."""

    kind: str = ""  # Of the part, or "" if the next text may start one.
    seen: OpenerMatch = AT_START


def _after_text(place: _Place, kind: str, text: str) -> _Place:
    """Where a part may have begun, the text is read both ways. The full reader dismisses a false alarm."""
    seen = look(place.seen, text)
    if kind != place.kind:
        afresh = look(AT_START, text)
        if seen.opener == "none":
            if afresh.opener != "none" or seen == MID_LINE or afresh == AT_START:
                seen = afresh
        elif seen.opener == "partial" and afresh.opener != "none":
            seen = afresh if afresh.tail.endswith(seen.tail) else OpenerMatch("whole", "")
    return _Place(kind, seen)


def _after_field(place: _Place, field: bytes) -> _Place:
    """`field` is a key and its string, as they stand in an event."""
    key, _, literal = field.decode(errors="replace").partition(":")
    if key.startswith(('"text', '"content')):
        kind = "text"
    elif "delta" in key:  # Responses has this one key for both kinds.
        kind = place.kind or "text"
    else:
        kind = "reasoning"
    return _after_text(place, kind, jsons.string(jsons.loads(literal, strict=False)))


_after_token = lru_cache(4096)(_after_field)  # The same tokens come again and again.


class Skimmer:
    """Passes a reply's events as raw bytes while none can be part of a call. Once `alerted`, it passes no more."""

    def __init__(self, dialect: Dialect) -> None:
        self.alerted = False
        self.framer = sse.Framer()
        self._decoder = dialect.decoder()  # Sees only the events that are parsed.
        self._has_content = self._between_events = False
        self._held: list[bytes] = []  # Their text ends in what may be the start of a call.
        self._place = _Place()
        self._part: Part | None = None

    @property
    def saw_whole_reply(self) -> bool:
        return not self.alerted and not self._held and self._has_content and self._decoder.complete

    def feed_token(self, data: bytes) -> bytes | None:
        """The bytes that may now go on, if `data` is one event that needs no parsing. Otherwise it is not fed."""
        if not (self._between_events and sse.is_one_event(data)):
            return None
        place, held = self._skim(data, self._decoder.event_kind(data)), self._held
        if not place or place.seen.opener == "whole" or len(held) > limits.HELD_EVENTS:
            return None
        self._place = place
        if place.seen.opener == "partial":
            held.append(data)
            return b""
        if held:
            data = b"".join(held) + data
            held.clear()
        return data

    def feed(self, data: bytes) -> int:
        """How many more of the stream's bytes may go on."""
        passed = 0
        for frame in self.framer.feed(data):
            if self._has_content and (place := self._skim(frame, self._decoder.event_kind(frame))):
                self._place = place
            else:
                self.alerted = self._is_alarming(self._decoder.read(frame))
            if self.alerted or self._place.seen.opener == "whole" or len(self._held) > limits.HELD_EVENTS:
                self.alerted = True
                break
            self._held.append(frame)
            if self._place.seen.opener == "none":
                passed += sum(map(len, self._held))
                self._held.clear()
        self._between_events = self._has_content and not self.framer.waiting
        return passed

    def _skim(self, frame: bytes, event_kind: EventKind) -> _Place | None:
        """The place after the event, or None if it must be parsed to tell."""
        if event_kind != "text":
            return self._place if event_kind == "arguments" else None
        texts = self._decoder.TEXTS
        first = texts.search(frame, frame.find(self._decoder.TEXT_KEY))
        if not first:
            return self._place
        last = first
        while other := texts.search(frame, last.end()):  # Gateways repeat reasoning under several keys.
            if other[1] != first[1] or other[0].startswith(b'"content"') or first[0].startswith(b'"content"'):
                return None
            last = other
        field = first[0]
        if len(field) <= _TOKEN_BYTES:
            return _after_token(self._place, field)
        return _after_field(self._place, field)

    def _is_alarming(self, event: Event) -> bool:
        for piece in event.pieces:
            part = piece.part
            self._has_content = self._has_content or piece.has_content
            if part is not self._part:
                self._part, self._place = part, self._place._replace(kind="")
            if part.kind == "call":
                if kind_of(bare_name(part.name)) or (not part.named and may_become_web_name(part.name)):
                    return True
                self._place = _Place()
            elif piece.text and part.kind != "other":
                self._place = _after_text(self._place, part.kind, piece.text)
                if self._place.seen.opener == "whole":
                    return True
        if event.closing:
            self._place = _Place()
        return event.closing and (not self._has_content or bool(self._decoder.error))
