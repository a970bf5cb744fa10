"""A reply in no dialect: what decoders produce and writers consume."""

import bisect
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from websearch.dialects import jsons, sse
from websearch.dialects.jsons import Json

Kind = Literal["search", "fetch"]
# An event that only adds "text" to a part, or only "arguments" to a call that has begun. When in doubt, "other".
Glance = Literal["text", "arguments", "other"]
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
    carries_results: bool = True


@dataclass(frozen=True)
class Ending:
    """How a turn ends. `last` is None for a reply of the proxy's own."""

    last: "Decoder | None" = None
    usages: tuple[Json, ...] = ()
    client_calls: bool = False
    hosted_uses: Mapping[Kind, int] = field(default_factory=dict)

    def usage(self) -> Json:
        """Clients judge the context by the input count, so that is the last round's; what was spent adds up."""
        rounds = [usage for usage in self.usages if usage]
        usage = dict(rounds[-1]) if rounds else {}
        usage |= _summed(rounds, ("output_tokens", "completion_tokens", "cost"))
        for key in ("output_tokens_details", "completion_tokens_details"):
            if details := jsons.obj(usage.get(key)):
                usage[key] = details | _summed([jsons.obj(each.get(key)) for each in rounds], details)
        if "total_tokens" in usage:
            counts = _summed([usage], ("input_tokens", "prompt_tokens", "output_tokens", "completion_tokens"))
            usage["total_tokens"] = sum(counts.values())
        return usage


def _summed(rounds: list[Json], keys: Iterable[str]) -> Json:
    numbers = {key: [each[key] for each in rounds if type(each.get(key)) in (int, float)] for key in keys}
    return {key: sum(values) for key, values in numbers.items() if values}


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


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


class Writer(ABC):
    """Writes what the client sees: the provider's bytes until something changes, then one renumbered message."""

    KEEP_ALIVE: ClassVar[bytes] = b": keep-alive\n\n"

    def __init__(self, model: str = "") -> None:
        self.model = model
        self.altered = False
        self._indexes: dict[Part, int] = {}
        self._next_index = 0

    def relay(self, event: Event) -> bytes:
        if event.edited or event.closing or any(piece.part.taken for piece in event.pieces):
            self.altered = True
        if event.data is None:
            return event.raw if not self.altered or sse.payload(event.raw) is None else b""
        events = self._relay(event, event.data)
        return self._frames(events) if self.altered else event.raw

    def close_round(self) -> bytes:
        self.altered = True
        return self._frames(self._start() + self._close_round())

    def text(self, text: str) -> bytes:
        return self.close_round() + self._frames(self._text(text))

    def hosted(self, call: HostedCall) -> bytes:
        return self.close_round() + self._frames(self._hosted(call))

    def finish(self, ending: Ending) -> bytes:
        return self.close_round() + self._frames(self._finish(ending))

    def error(self, message: str, empty: bool = False) -> bytes:
        self.altered = True
        return self._frames(self._start() + self._error(message, empty))

    def _index(self, part: Part, providers: object = None) -> int:
        """The client's index for `part`. What passed unchanged has kept the provider's."""
        if part not in self._indexes:
            kept = None if self.altered else jsons.integer(providers)
            self._indexes[part] = self._next_index if kept is None else kept
            self._next_index = max(self._next_index, self._indexes[part] + 1)
        return self._indexes[part]

    def _frames(self, events: Iterable[Json]) -> bytes:
        return frames(events)

    def _close_round(self) -> list[Json]:
        """Events that close whatever the provider left open."""
        return []

    def _hosted(self, call: HostedCall) -> list[Json]:
        return []

    @abstractmethod
    def _start(self) -> list[Json]:
        """The opening events, unless the client has had them."""

    @abstractmethod
    def _relay(self, event: Event, data: Json) -> list[Json]: ...

    @abstractmethod
    def _text(self, text: str) -> list[Json]: ...

    @abstractmethod
    def _finish(self, ending: Ending) -> list[Json]: ...

    @abstractmethod
    def _error(self, message: str, empty: bool) -> list[Json]: ...


def frames(events: Iterable[Json]) -> bytes:
    return b"".join(sse.frame(jsons.encode(event).encode(), jsons.string(event.get("type"))) for event in events)
