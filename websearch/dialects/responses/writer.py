"""Writing a Responses stream."""

import time
from collections.abc import Iterable

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.errors import Failure
from websearch.dialects.parts import Event, HostedCall, Part, new_id
from websearch.dialects.responses.decoder import Item
from websearch.dialects.responses.hosted import hosted_item
from websearch.dialects.writer import Ending, Writer, frames

_NO_USAGE = {
    "input_tokens": 0,
    "output_tokens": 0,
    "total_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}
# Codex retries all codes but a few. Of those, it shows the message only for `invalid_prompt`.
_FINAL_CODES = ("context_length_exceeded", "insufficient_quota")


def item_events(item: Json, index: int) -> list[Json]:
    at = {"item_id": item.get("id"), "output_index": index}
    opened = item | {"status": "in_progress"}
    inner: list[Json] = []
    match item.get("type"):
        case "message":
            opened["content"] = []
            for position, part in enumerate(jsons.objects(item.get("content"))):
                inner += [event | {"content_index": position} for event in _part_events(part)]
        case "function_call":
            opened["arguments"] = ""
            inner = [
                {"type": "response.function_call_arguments.delta", "delta": item.get("arguments")},
                {"type": "response.function_call_arguments.done", "arguments": item.get("arguments")},
            ]
        case "web_search_call":
            steps = ["in_progress", "searching"]
            if item.get("status") == "completed":
                steps.append("completed")
            inner = [{"type": f"response.web_search_call.{step}"} for step in steps]
    return [
        {"type": "response.output_item.added", "output_index": index, "item": opened},
        *(event | at for event in inner),
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


def _part_events(part: Json) -> list[Json]:
    done = {"type": "response.content_part.done", "part": part}
    if "text" not in part:
        return [{"type": "response.content_part.added", "part": part}, done]
    return [
        {"type": "response.content_part.added", "part": part | {"text": ""}},
        {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []},
        {"type": "response.output_text.done", "text": part["text"], "logprobs": []},
        done,
    ]


def message_item(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": new_id("msg_"), "status": "completed", "role": "assistant", "content": content}


class ResponsesWriter(Writer):
    def __init__(self, model: str = "") -> None:
        super().__init__(model)
        self._head: Json = {}
        self._sequence = 0
        self._ids: dict[Part, str] = {}
        self._ids_used: set[str] = set()
        self._output: dict[Part, Json] = {}

    def _frames(self, events: Iterable[Json]) -> bytes:
        numbered = [event | {"sequence_number": number} for number, event in enumerate(events, self._sequence)]
        self._sequence += len(numbered)
        return frames(numbered)

    def _start(self) -> list[Json]:
        if self._head:
            return []
        self._head = {"id": new_id("resp_"), "object": "response", "created_at": int(time.time()), "model": self.model}
        self._head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        return [{"type": "response.created", "response": self._head | {"status": "in_progress", "output": []}}]

    def _relay(self, event: Event, data: Json) -> list[Json]:
        if not self.altered:
            number = jsons.integer(data.get("sequence_number"))
            self._sequence = (self._sequence if number is None else number) + 1
        if event.closing:
            # These items began or ended only in the final response.
            parts = (piece.part for piece in event.pieces if piece.part not in self.edits.taken)
            late = [part for part in parts if isinstance(part, Item)]
            self._head = self._head or jsons.obj(data.get("response"))
            return [each for item in late for each in self._end_item(item)]
        if "response" in data:
            if self._head:
                return []
            self._head = jsons.obj(data["response"])
            return [data]
        item = event.pieces[0].part if event.pieces else None
        if not isinstance(item, Item):
            return [data]
        if item in self.edits.taken:
            return []
        events = self._start()
        if item not in self._indexes:
            index = self._index(item, data.get("output_index"))
            if data["type"] != "response.output_item.added":
                events += item_events(self._identified(item, item.item), index)[:1]
        data = data | {"output_index": self._index(item)}
        if "item" not in data:
            in_content = "content_part" in data["type"] or data["type"].startswith("response.output_text")
            return [*events, ({"content_index": 0} if in_content else {}) | data | {"item_id": self._id(item)}]
        data["item"] = self._identified(item, jsons.obj(data["item"]))
        if data["type"] == "response.output_item.done":
            self._output[item] = data["item"]
        return [*events, data]

    def _end_item(self, item: Item) -> list[Json]:
        begun = item in self._indexes
        self._output[item] = self._identified(item, item.assembled(self.edits))
        events = item_events(self._output[item], self._index(item))
        return events[-1:] if begun else events

    def _close_round(self) -> list[Json]:
        left_open = [item for item in self._indexes if isinstance(item, Item) and item not in self._output]
        return [event for item in left_open for event in self._end_item(item)]

    def _id(self, item: Item) -> str:
        """Providers leave ids out, and use them again in the next round."""
        if item not in self._ids:
            given = jsons.identifier(item.item.get("id")) or item.id
            self._ids[item] = given if given and given not in self._ids_used else new_id(f"{given or 'item'}_")
            self._ids_used.add(self._ids[item])
        return self._ids[item]

    def _identified(self, item: Item, body: Json) -> Json:
        is_call = item.kind == "call" and "call_id" in body
        return body | {"id": self._id(item)} | (self._call_fields(item, "call_id") if is_call else {})

    def _own(self, item: Json) -> list[Json]:
        part = Part("other")
        self._output[part] = item
        return item_events(item, self._index(part))

    def _text(self, text: str) -> list[Json]:
        return self._own(message_item(text))

    def _hosted(self, call: HostedCall) -> list[Json]:
        return self._own(hosted_item(call))

    def _own_call(self, call: Part) -> list[Json]:
        item = {"type": "function_call", "id": new_id("fc_"), "status": "completed", "name": call.name}
        return self._own(item | {"arguments": call.text} | self._call_fields(call, "call_id"))

    def _response(self, last: Json, status: str) -> Json:
        output = [self._output[part] for part in self._indexes if part in self._output]
        response = self._head | last | {"id": self._head.get("id"), "status": status, "output": output}
        response.pop("output_text", None)
        return response

    def _finish(self, ending: Ending) -> list[Json]:
        last = ending.last
        status = "incomplete" if last and last.cut_short and ending.keeps_stop_reason else "completed"
        response = self._response(last.head if last else {}, status) | {"usage": _NO_USAGE | ending.usage()}
        return [{"type": f"response.{status}", "response": response}]

    def _error(self, failure: Failure) -> list[Json]:
        if failure.retryable:
            code = "rate_limit_exceeded" if failure.cause == "rate_limit" else "server_error"
        else:
            code = failure.code if failure.code in _FINAL_CODES else "invalid_prompt"
        response = self._response({}, "failed") | {"error": {"code": code, "message": failure.message}}
        return [{"type": "response.failed", "response": response}]
