"""Reading a Responses stream."""

import re
from dataclasses import dataclass, field

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.decoder import Decoder, EventKind
from websearch.dialects.parts import Edits, Event, Part, Piece, Repaired, Slot
from websearch.dialects.responses.conversation import is_answer

_DELTA = re.compile(rb'(?:event: ?|data: ?\{"type": ?")response\.(?:(function_call_arguments)|[a-z_]+)\.delta\b')
_RUN_BY_PROVIDER = (
    "web_search",
    "web_extractor",
    "file_search",
    "code_interpreter",
    "image_generation",
    "mcp",
    "clock",
)
_TERMINAL = ("response.completed", "response.incomplete", "response.failed", "response.done")
# For each family of text events: the item's type, the list that holds the text, and the type of its entries.
_TEXT_EVENTS = {
    "output_text": ("message", "content", "output_text"),
    "reasoning_text": ("reasoning", "content", "reasoning_text"),
    "reasoning": ("reasoning", "content", "reasoning_text"),
    "reasoning_summary_text": ("reasoning", "summary", "summary_text"),
}
_PART_EVENTS = {"content_part": "content", "reasoning_summary_part": "summary"}


@dataclass(eq=False, slots=True)
class Item(Part):
    """An output item. Its texts are parts of their own, by list and position."""

    texts: dict[tuple[str, int], Part] = field(default_factory=dict)

    def assembled(self, edits: Edits | None = None, repaired: Repaired | None = None) -> Json:
        """Return the item as the client sees it after `edits`, or without them as the model wrote it."""
        item = _copied(self.item)
        if item.get("type") == "function_call":
            name = self.name.removeprefix(f"{item.get('namespace')}/")
            item |= {"call_id": self.id, "name": name, "arguments": self.text}
        for (key, position), part in self.texts.items():
            entries = item[key] = jsons.objects(item.get(key))
            if position >= len(entries):
                entries.append(dict(part.item))
            entry = entries[min(position, len(entries) - 1)]
            if repaired and part in repaired:
                entry["text"] = repaired[part].text
            elif edits or not self.closed or not entry.get("text"):
                entry["text"] = edits.shown(part) if edits else part.text
        if not self.closed:
            item["status"] = "completed"
        return item


class ResponsesDecoder(Decoder):
    CUT_SHORT = ("incomplete",)

    def __init__(self) -> None:
        super().__init__()
        self.items: list[Item] = []
        self._known: dict[str | int, Item] = {}

    def event_kind(self, frame: bytes) -> EventKind:
        match = _DELTA.match(frame)
        if not match:
            return "other"
        return "arguments" if match[1] else "text"

    def _is_native_error(self, frame: bytes, data: Json) -> bool:
        return data.get("type") == "error"

    def _read(self, event: Event, data: Json) -> None:
        kind = jsons.string(data.get("type"))
        family, _, step = kind.removeprefix("response.").rpartition(".")
        if family == "output_item":
            body = jsons.obj(data.get("item"))
            item = self._find(data, body) if step == "done" else None
            self._absorb(event, item or self._begin(data, body), body, done=step == "done")
        elif "response" in data:
            self._read_response(event, kind, jsons.obj(data["response"]))
        elif family in _TEXT_EVENTS:
            item_type, key, entry_type = _TEXT_EVENTS[family]
            item = self._find(data, {"type": item_type}) or self._begin(data, {"type": item_type})
            part = self._text_part(item, key, jsons.integer(data.get(f"{key}_index")) or 0, {"type": entry_type})
            event.pieces.append(Piece(item))
            if step == "delta":
                event.pieces.append(part.add(jsons.string(data.get("delta")), (data, "delta")))
            else:
                _repeat(event, part, (data, "text"), done=True)
        elif ("item_id" in data or "output_index" in data) and (item := self._find(data, {})):
            self._read_within(event, item, data, family, step)

    def _read_within(self, event: Event, item: Item, data: Json, family: str, step: str) -> None:
        event.pieces.append(Piece(item))
        if family == "function_call_arguments":
            if step == "delta" or not item.chunks:
                item.add(jsons.arguments_text(data.get("delta", data.get("arguments"))))
        elif key := _PART_EVENTS.get(family):
            position = jsons.integer(data.get(f"{key}_index")) or 0
            self._read_entry(event, item, key, position, jsons.obj(data.get("part")), done=step == "done")

    def _read_response(self, event: Event, kind: str, response: Json) -> None:
        self.head = response
        if kind not in _TERMINAL:
            return
        event.closing = self.ended = True
        self.stop = "incomplete" if "incomplete" in (response.get("status"), kind.rpartition(".")[2]) else "completed"
        self.usage = jsons.obj(response.get("usage"))
        if kind == "response.failed" or response.get("error") or response.get("status") in ("failed", "cancelled"):
            self._fail({"error": response.get("error") or "The response failed."}, kind == "response.failed")
        # Some providers tell of an item, or of its end, only here.
        for position, body in enumerate(jsons.objects(response.get("output"))):
            item = self._by_id(body) or next(
                (item for item in self.items[position : position + 1] if item.item.get("type") == body.get("type")),
                None,
            )
            if item is None or not item.closed:
                self._absorb(event, item or self._begin({}, body), body, done=True)

    def _by_id(self, *holders: Json) -> Item | None:
        ids = (jsons.identifier(holder.get(key)) for holder in holders for key in _id_keys(holder))
        return next((self._known[each] for each in ids if each in self._known), None)

    def _find(self, data: Json, body: Json) -> Item | None:
        item = self._by_id(body, data)
        if item:
            return item
        index = jsons.integer(data.get("output_index"))
        if index is not None:
            item = self._known.get(index)
        elif self.items:
            item = self.items[-1]
        return item if item and not item.closed and body.get("type") in (None, item.item.get("type")) else None

    def _begin(self, data: Json, body: Json) -> Item:
        kind = jsons.string(body.get("type"))
        item = Item("other", {"type": kind, "id": data["item_id"]} if data.get("item_id") else {"type": kind})
        if kind in ("message", "reasoning"):
            item.kind = "shell"
        elif kind == "mcp_approval_request" or (kind.endswith("_call") and kind[:-5] not in _RUN_BY_PROVIDER):
            item.kind, item.named = "call", kind != "function_call"
        if kind == "message":
            item.item["role"] = "assistant"
        self.items.append(item)
        self._open(item)
        for key in (jsons.integer(data.get("output_index")), jsons.identifier(data.get("item_id"))):
            if key is not None and key != "":
                self._known[key] = item
        return item

    def _absorb(self, event: Event, item: Item, body: Json, done: bool) -> None:
        item.item = item.item | body
        item.closed, item.signed = done, bool(body.get("encrypted_content"))
        for key in _id_keys(body):
            if jsons.identifier(body.get(key)):
                self._known[jsons.identifier(body[key])] = item
        event.pieces.append(Piece(item))
        item.id = jsons.identifier(body.get("call_id")) or item.id
        self._note_run_by_provider(item, body)
        if body.get("type") == "function_call":
            name = full_name(body)
            item.name, item.named = name or item.name, bool(name) or done
            if done and (arguments := jsons.arguments_text(body.get("arguments"))):
                item.chunks = [arguments]
        elif item.kind == "shell":
            for key in ("summary", "content"):
                for position, entry in enumerate(jsons.objects(body.get(key))):
                    self._read_entry(event, item, key, position, entry, done)
            for part in item.texts.values():
                part.signed, part.closed = item.signed, part.closed or done

    def _note_run_by_provider(self, item: Item, body: Json) -> None:
        """A call is not the client's if it says that the server runs it, or if the same reply holds its output."""
        if item.kind == "call" and body.get("execution") == "server":
            item.kind = "other"
        answered = self._known.get(item.id) if is_answer(body) else None
        if answered and answered.kind == "call" and answered.item.get("type") != "function_call":
            answered.kind = "other"

    def _read_entry(self, event: Event, item: Item, key: str, position: int, entry: Json, done: bool) -> None:
        if isinstance(entry.get("text"), str):
            _repeat(event, self._text_part(item, key, position, entry), (entry, "text"), done)
        elif entry:
            event.pieces.append(Piece(self._open(Part("other"))))

    def _text_part(self, item: Item, key: str, position: int, entry: Json) -> Part:
        if (key, position) not in item.texts:
            is_reasoning = item.item.get("type") == "reasoning"
            item.texts[key, position] = self._open(Part("reasoning" if is_reasoning else "text", dict(entry)))
        return item.texts[key, position]

    def whole(self, repaired: Repaired) -> Json:
        items = (repaired.get(item, item) for item in self.items)
        return self.head | {"output": [item.assembled(repaired=repaired) for item in items if isinstance(item, Item)]}


def _id_keys(holder: Json) -> tuple[str, ...]:
    """Return the keys whose values identify an item. An output shares its `call_id` with the call that it answers."""
    return ("id",) if is_answer(holder) else ("call_id", "item_id", "id")


def full_name(call: Json) -> str:
    """A tool inside a namespace is the client's, whatever its own name. `functions` is the namespace of all others."""
    namespace, name = jsons.string(call.get("namespace")), jsons.string(call.get("name"))
    return name if namespace in ("", "functions") else f"{namespace}/{name}"


def _repeat(event: Event, part: Part, slot: Slot, done: bool) -> None:
    """A whole text repeats its deltas, unless there were none."""
    holder, key = slot
    if done and not part.chunks:
        event.pieces.append(part.add(jsons.string(holder.get(key)), slot))
    elif done:
        event.pieces.append(Piece(part))
        event.repeats.append((part, slot))
    part.closed |= done


def _copied(item: Json) -> Json:
    """Deep enough that an edit of a text in one leaves the other alone."""
    lists = (key for key in _PART_EVENTS.values() if isinstance(item.get(key), list))
    return item | {key: [dict(entry) for entry in jsons.objects(item[key])] for key in lists}
