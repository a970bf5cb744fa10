"""Matching Chat tool-call deltas to calls, however a gateway bends ids, indexes and names."""

from collections.abc import Callable

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.parts import Part, Piece

_OWN_KEYS = ("index", "id", "function", "custom")


class CallAssembler:
    def __init__(self, open_part: Callable[[Part], Part]) -> None:
        self._open_part = open_part
        self._by_index: dict[int | None, Part] = {}
        self._by_id: dict[str, Part] = {}
        self._last: Part | None = None

    def add(self, delta: Json) -> Piece:
        function = jsons.obj(delta.get("function"))
        index, call_id = jsons.integer(delta.get("index")), jsons.identifier(delta.get("id"))
        name, fragment = jsons.string(function.get("name")), jsons.arguments_text(function.get("arguments"))
        call = self._candidate(index, call_id, name)
        if call is None or _starts_another(call, call_id, name, fragment):
            if self._last and self._last.name:
                self._last.named = True
            call = self._open_part(Part("call", named=False))
        self._last = call
        if index is not None:
            self._by_index[index] = call
        if call_id:
            self._by_id[call_id] = call
            call.id = call.id or call_id
        if name.startswith(call.name):  # It may be repeated, or sent again with more.
            call.name = name
        elif not call.named:
            call.name += name
        if (fragment and call.name) or "custom" in delta:
            call.named = True
        if delta.get("custom"):
            call.item["custom"] = with_piece(call.item.get("custom"), delta["custom"], "input")
        call.item |= {key: value for key, value in delta.items() if value and key not in _OWN_KEYS}
        return call.add(fragment, (delta, "function"))

    def is_named(self, index: int) -> bool:
        return index in self._by_index and self._by_index[index].named

    def _candidate(self, index: int | None, call_id: str, name: str) -> Part | None:
        known = self._by_id.get(call_id)
        if known and (index is None or not name):
            return known
        if index is None:
            return self._last
        if index in self._by_index:
            return self._by_index[index]
        # Some gateways count deltas rather than calls.
        last = self._last
        return last if last and not name and not call_id and not _is_whole(last) else None


def with_piece(earlier: object, piece: object, text_key: str) -> Json:
    """Return a call's fields after one more delta, whose text goes on from that of the earlier ones."""
    text = jsons.text_at(earlier, text_key) + jsons.text_at(piece, text_key)
    return jsons.obj(earlier) | {key: value for key, value in jsons.obj(piece).items() if value} | {text_key: text}


def _is_whole(call: Part) -> bool:
    return bool(call.chunks) and call.chunks[-1].rstrip().endswith("}") and jsons.parse(call.text) is not None


def _starts_another(call: Part, call_id: str, name: str, fragment: str) -> bool:
    opens_arguments = fragment.lstrip().startswith("{")
    if call_id and call.id and call_id != call.id:  # Some gateways make up an id for every delta.
        renamed = bool(name and call.name) and name != call.name
        return renamed or _is_whole(call) or (bool(name and call.chunks) and (opens_arguments or not fragment))
    if not name or not call.name:
        return False
    if name != call.name:
        return call.named
    return opens_arguments and _is_whole(call) and call.text not in ("{}", fragment)
