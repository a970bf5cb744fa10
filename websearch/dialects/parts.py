"""A reply in no dialect: what decoders produce and writers consume."""

import bisect
import secrets
from dataclasses import dataclass, field
from typing import Literal

from websearch.dialects.jsons import Json

Kind = Literal["search", "fetch"]
Slot = tuple[Json, str]  # Where in an event a text stands.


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
    taken: bool = False  # A call that the proxy runs.
    cuts: list[tuple[int, int]] = field(default_factory=list)  # Spans of its text that the client does not see.

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    @property
    def shown(self) -> str:
        return self.without_cuts(self.text, 0)

    def without_cuts(self, text: str, start: int) -> str:
        """What is shown of `text`, which stands at offset `start` in this part."""
        kept, position = [], 0
        for number in range(bisect.bisect_right(self.cuts, start, key=lambda cut: cut[1]), len(self.cuts)):
            cut_start, cut_end = self.cuts[number]
            if cut_start >= start + len(text):
                break
            kept.append(text[position : max(cut_start - start, 0)])
            position = cut_end - start
        return "".join(kept) + text[position:]

    def add(self, text: str, *slots: Slot) -> "Piece":
        if text:
            self.chunks.append(text)
        return Piece(self, text, slots)


@dataclass(slots=True)
class Piece:
    """What one event adds to one part."""

    part: Part
    text: str = ""
    slots: tuple[Slot, ...] = ()
    start: int = 0  # Its offset in the part's text, where that is scanned.

    @property
    def has_substance(self) -> bool:
        return bool(self.text.strip()) or self.part.signed or self.part.kind in ("call", "other")


@dataclass(slots=True)
class Event:
    raw: bytes
    data: Json | None = None
    pieces: list[Piece] = field(default_factory=list)
    repeats: list[tuple[Part, Slot]] = field(default_factory=list)  # Places that repeat a part's whole text.
    closing: bool = False  # It belongs to the reply's end, which a follow-up postpones.
    malformed: bool = False
    edited: bool = False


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


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
