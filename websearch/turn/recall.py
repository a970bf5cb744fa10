"""Getting results back from what a client's history holds of them."""

from collections import OrderedDict
from dataclasses import dataclass

from websearch import limits
from websearch.dialects.history import Results
from websearch.dialects.parts import HostedCall
from websearch.turn import blocks
from websearch.turn.fence import fenced

_EXPIRED = "These results have expired. Search again if you need them."


class Memory:
    """The one piece of state, for Responses clients that send back only an id. The least recently used goes first."""

    def __init__(self, capacity: int = limits.REMEMBERED_CHARS) -> None:
        self._texts: OrderedDict[str, str] = OrderedDict()
        self._room = capacity

    def put(self, key: str, text: str) -> None:
        if key in self._texts:
            self._room += len(key) + len(self._texts.pop(key))
        self._texts[key] = text
        self._room -= len(key) + len(text)
        while self._room < 0:
            self._room += sum(map(len, self._texts.popitem(last=False)))

    def get(self, key: str) -> str:
        if key in self._texts:
            self._texts.move_to_end(key)
        return self._texts.get(key, "")

    def keep_results(self, call: HostedCall, text: str) -> None:
        self.put(call.id, text)
        self.put(f"{call.kind} {call.target}", call.id)  # For clients that drop ids.

    def results(self, call: HostedCall) -> str:
        return self.get(call.id or self.get(f"{call.kind} {call.target}"))


@dataclass(frozen=True)
class Recaller:
    memory: Memory
    native: bool  # The provider accepts its own hosted blocks.
    blocks_carry_results: bool

    def split(self, text: str) -> list[str | Results]:
        return [
            piece
            if isinstance(piece, str)
            else Results(fenced(piece.kind, piece.target, piece.text, piece.text.startswith(blocks.FAILED)))
            for piece in blocks.split(text)
        ]

    def hosted(self, call: HostedCall) -> Results | None:
        if self.native and not blocks.is_own_call_id(call.id):
            return None
        text = "" if self.blocks_carry_results else self.memory.results(call)
        text = text or _from_client(call, self.blocks_carry_results)
        return Results(fenced(call.kind, call.target, text, failed=bool(call.error_code)))


def _from_client(call: HostedCall, carries_results: bool) -> str:
    if call.error_code:
        return f"The web {call.kind} failed: {call.error_code}"
    links = "\n".join(f"{source.title} {source.url}".strip() for source in call.sources)
    if not carries_results:
        return f"{_EXPIRED}\n{links}"
    sealed = "".join(blocks.unseal(source.sealed) for source in call.sources)
    return sealed or links or f"{call.title}\n\n{call.text}".strip() or "No results."
