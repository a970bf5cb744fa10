"""A reply in no dialect. Only a decoder changes a `Part` or an `Event`, and only the turn changes `Edits`."""

import bisect
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from websearch.common.jsons import Json
from websearch.tools.model import Kind

Slot = tuple[Json, str]  # Where in an event a text stands.
Repaired = Mapping["Part", "Part"]  # For a malformed call, the call as it should have been.


@dataclass(eq=False, slots=True)
class Part:
    """A block of a reply. A "shell" only contains other parts, and "other" is content that we do not read."""

    kind: Literal["text", "reasoning", "call", "shell", "other"]
    item: Json = field(default_factory=dict)
    chunks: list[str] = field(default_factory=list)  # Its text, or a call's arguments.
    name: str = ""
    id: str = ""
    named: bool = True  # False while the name may still grow.
    signed: bool = False
    closed: bool = False
    length: int = 0  # Of what was added to it.

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    def add(self, text: str, *slots: Slot) -> "Piece":
        if text:
            self.chunks.append(text)
        self.length += len(text)
        return Piece(self, text, slots, self.length - len(text))


class Piece(NamedTuple):
    """What one event adds to one part."""

    part: Part
    text: str = ""
    slots: tuple[Slot, ...] = ()
    start: int = 0  # Its offset in the part's text.

    @property
    def has_content(self) -> bool:
        return bool(self.text.strip()) or self.part.signed or self.part.kind in ("call", "other")


@dataclass(slots=True)
class Event:
    raw: bytes
    data: Json | None = None
    pieces: list[Piece] = field(default_factory=list)
    repeats: list[tuple[Part, Slot]] = field(default_factory=list)  # Places that repeat a part's whole text.
    closing: bool = False  # It belongs to the reply's end, which a follow-up postpones.
    malformed: bool = False


@dataclass
class Edits:
    """What the client is not to see of a turn's replies."""

    taken: set[Part] = field(default_factory=set)  # Calls that the proxy runs.
    cuts: dict[Part, list[tuple[int, int]]] = field(default_factory=dict)  # Spans of text, in order.
    fillers: dict[Part, str] = field(default_factory=dict)  # What stands in place of a part's first cut.

    def shown(self, part: Part) -> str:
        return self.shown_of(Piece(part, part.text))

    def shown_of(self, piece: Piece) -> str:
        text, start, cuts = piece.text, piece.start, self.cuts.get(piece.part, ())
        kept, position = [], 0
        for number in range(bisect.bisect_right(cuts, start, key=lambda cut: cut[1]), len(cuts)):
            cut_start, cut_end = cuts[number]
            if cut_start >= start + len(text):
                break
            kept.append(text[position : max(cut_start - start, 0)])
            if number == 0 and cut_start >= start:
                kept.append(self.fillers.get(piece.part, ""))
            position = cut_end - start
        return "".join(kept) + text[position:]

    def applied_to(self, event: Event) -> Json | None:
        """A copy of the event's data without what is cut, or None if it holds nothing of that."""
        texts: dict[int, Json] = {}
        for piece in event.pieces:
            if self.cuts.get(piece.part) and (shown := self.shown_of(piece)) != piece.text:
                for holder, key in piece.slots:
                    texts.setdefault(id(holder), {})[key] = shown
        for part, (holder, key) in event.repeats:
            if self.cuts.get(part):
                texts.setdefault(id(holder), {})[key] = self.shown(part)
        return _replaced(event.data, texts) if texts else None


def _replaced(value: Any, fields_by_id: dict[int, Json]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(inner, fields_by_id) for key, inner in value.items()} | fields_by_id.get(id(value), {})
    return [_replaced(inner, fields_by_id) for inner in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class Source:
    title: str
    url: str
    date: str = ""
    sealed: str = ""  # Opaque to the client, which sends it back.


@dataclass(frozen=True)
class HostedCall:
    """A call and its result as a hosted tool reports them."""

    id: str
    kind: Kind
    target: str
    sources: tuple[Source, ...] = ()
    title: str = ""
    text: str = ""
    error_code: str = ""
    occurrence: int = 0  # How many calls with the same kind and target come before it in its conversation.


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
