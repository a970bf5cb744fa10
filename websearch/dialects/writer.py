"""What writing a reply has in common in every dialect."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from websearch.common import jsons, sse
from websearch.common.jsons import Json
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import Failure
from websearch.dialects.ids import ShownIds
from websearch.dialects.parts import Edits, Event, HostedCall, Part
from websearch.tools.model import Kind

# Where Gemini, and gateways before it, put a call's thought signature.
SIGNATURE_KEYS = ("extra_content", "provider_specific_fields", "thought_signature")


@dataclass(frozen=True)
class Ending:
    """How a turn ends. `last` is None for a reply of the proxy's own."""

    last: Decoder | None = None
    usages: tuple[Json, ...] = ()
    client_calls: bool = False
    hosted_uses: Mapping[Kind, int] = field(default_factory=dict)
    handed_over: bool = False  # The proxy wrote the calls that the client is to run.

    @property
    def calls_tools(self) -> bool:
        return self.client_calls or self.handed_over

    @property
    def keeps_stop_reason(self) -> bool:
        """Whether the provider's unusual stop reason stands. A call that the proxy wrote is whole, and is to be run."""
        if self.handed_over and not self.client_calls:
            return False
        return self.last is not None and not self.last.stopped_normally

    def usage(self) -> Json:
        """Clients judge the context by the input count, so that is the last round's; what was spent adds up."""
        rounds = [usage for usage in self.usages if usage]
        usage = dict(rounds[-1]) if rounds else {}
        usage |= _summed(rounds, ("output_tokens", "completion_tokens", "cost"))
        for key in ("output_tokens_details", "completion_tokens_details"):
            details = jsons.obj(usage.get(key))
            if details:
                usage[key] = details | _summed([jsons.obj(each.get(key)) for each in rounds], details)
        if "total_tokens" in usage:
            counts = _summed([usage], ("input_tokens", "prompt_tokens", "output_tokens", "completion_tokens"))
            usage["total_tokens"] = sum(counts.values())
        return usage


def _summed(rounds: list[Json], keys: Iterable[str]) -> Json:
    numbers = {key: [each[key] for each in rounds if type(each.get(key)) in (int, float)] for key in keys}
    return {key: sum(values) for key, values in numbers.items() if values}


class Writer(ABC):
    """Writes what the client sees: the provider's bytes until something changes, then one renumbered message."""

    KEEP_ALIVE: ClassVar[bytes] = b": keep-alive\n\n"

    def __init__(self, model: str = "") -> None:
        self.model = model
        self.edits = Edits()
        self.altered = False
        self.ids = ShownIds()
        self._signed: Part | None = None  # A call that we took, whose signature the client has not had.
        self._heirs: dict[Part, Json] = {}
        self._indexes: dict[Part, int] = {}
        self._next_index = 0

    def relay(self, event: Event) -> bytes:
        edited = self.edits.applied_to(event)
        if edited or event.closing or any(piece.part in self.edits.taken for piece in event.pieces):
            self.altered = True
        if event.data is None:
            return event.raw if not self.altered or sse.payload(event.raw) is None else b""
        for piece in event.pieces:
            if piece.part.kind == "call":
                self._note_call(piece.part)
        events = self._relay(event, edited or event.data)
        return self._frames(events) if self.altered else event.raw

    def close_round(self) -> bytes:
        self.altered = True
        return self._frames(self._start() + self._close_round())

    def next_reply(self) -> bytes:
        """Prepare for the events of another reply, whose calls have signatures of their own."""
        self._signed = None
        return self.close_round()

    def text(self, text: str) -> bytes:
        return self.close_round() + self._frames(self._text(text))

    def hosted(self, call: HostedCall) -> bytes:
        return self.close_round() + self._frames(self._hosted(call))

    def call(self, name: str, arguments: Json, replaced_id: str = "") -> bytes:
        """Write a structured call to one of the client's tools, in place of a call that was taken out."""
        opening = self.close_round()
        call = Part("call", name=name, id=self.ids.for_new_call(name, replaced_id), chunks=[jsons.encode(arguments)])
        self._note_call(call)
        return opening + self._frames(self._own_call(call))

    def finish(self, ending: Ending) -> bytes:
        return self.close_round() + self._frames(self._finish(ending))

    def error(self, failure: Failure) -> bytes:
        self.altered = True
        return self._frames(self._start() + self._error(failure))

    def _note_call(self, call: Part) -> None:
        """Note a call for the client. Only a reply's first call is signed, and the first sent back must be."""
        if call in self.edits.taken:
            self._signed = self._signed or (call if _signature(call) else None)
        elif not self.altered:
            self.ids.keep(call)
        elif self._signed and call not in self._indexes:
            self._heirs[call], self._signed = _signature(call) or _signature(self._signed), None

    def _call_fields(self, call: Part, id_key: str = "id") -> Json:
        """What a call of the client's must open with, once the reply has been changed."""
        return {id_key: self.ids.of(call, len(self.edits.taken))} | self._heirs.get(call, {}) if self.altered else {}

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

    def _own_call(self, call: Part) -> list[Json]:
        """Return the events of a whole call. Only a dialect that a known CLI speaks needs them."""
        raise NotImplementedError

    @abstractmethod
    def _start(self) -> list[Json]:
        """The opening events, unless the client has had them."""

    @abstractmethod
    def _relay(self, event: Event, data: Json) -> list[Json]:
        """What the client gets for one of the provider's events. `data` is as it may see it, and stays unchanged."""

    @abstractmethod
    def _text(self, text: str) -> list[Json]: ...

    @abstractmethod
    def _finish(self, ending: Ending) -> list[Json]: ...

    @abstractmethod
    def _error(self, failure: Failure) -> list[Json]: ...


def _signature(call: Part) -> Json:
    return {key: call.item[key] for key in SIGNATURE_KEYS if call.item.get(key)}


def frames(events: Iterable[Json]) -> bytes:
    return b"".join(sse.frame(jsons.encode(event).encode(), jsons.string(event.get("type"))) for event in events)
