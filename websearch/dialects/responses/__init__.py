"""OpenAI's Responses dialect."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.base import Dialect, Round, search_tool, without_tools
from websearch.dialects.conversation import Restorer, speaker_of
from websearch.dialects.responses import conversation
from websearch.dialects.responses.decoder import ResponsesDecoder, full_name
from websearch.dialects.responses.writer import ResponsesWriter, item_events, message_item
from websearch.dialects.writer import frames
from websearch.tools.model import Function, Hosted, MessageText

_HOLD_TOOLS = ("additional_tools", "tool_search_output")
_STORED_STATE_KEYS = (b'"previous_response_id"', b'"conversation"')


def _is_hosted(tool: Json) -> bool:
    return jsons.string(tool.get("type")).startswith("web_search") or tool.get("type") == "web_extractor"


def _flattened(tools: list[Json]) -> Iterator[Json]:
    for tool in tools:
        if tool.get("type") != "namespace":
            yield tool
            continue
        for inner in jsons.objects(tool.get("tools")):
            yield inner | {"name": full_name(inner | {"namespace": tool.get("name")})}


def _without(holder: Json, names: Container[str]) -> Json:
    """Return a copy of an item or a namespace without the named tools, which may be in its `functions` namespace."""
    tools = without_tools(holder.get("tools"), names)
    return holder | {"tools": [_without(tool, names) if tool.get("name") == "functions" else tool for tool in tools]}


class Responses(Dialect):
    name = "responses"
    path_suffix = "/responses"
    counting_suffix = "/input_tokens"
    conversation_key = "input"
    hosted_blocks_carry_results = False
    has_websocket = True
    decoder = ResponsesDecoder
    writer = ResponsesWriter

    def as_stream(self, body: Json) -> bytes | None:
        status = body.get("status") or "completed"
        if not isinstance(body.get("output"), list) or status not in ("completed", "incomplete", "failed"):
            return None
        events: list[Json] = [{"type": "response.created", "response": body | {"status": "in_progress", "output": []}}]
        for index, item in enumerate(jsons.objects(body["output"])):
            events += item_events(item, index)
        return frames([*events, {"type": f"response.{status}", "response": body}])

    def messages(self, body: Json) -> list[Json]:
        given = body.get("input")
        return [conversation.user_item(given)] if isinstance(given, str) else jsons.objects(given)

    def conversation(self, body: Json) -> Iterator[MessageText]:
        yield MessageText("system", jsons.text_of(body.get("instructions")))
        names: dict[str, str] = {}
        for item in self.messages(body):
            kind = jsons.string(item.get("type"))
            call_id = jsons.identifier(item.get("call_id"))
            if item.get("role"):
                yield MessageText(speaker_of(item), jsons.text_of(item.get("content")))
            elif conversation.is_answer(item):
                yield MessageText("tool", jsons.text_of(item.get("output")), names.get(call_id, ""))
            elif kind.endswith("_call"):
                name = names[call_id] = full_name(item).replace("/", "__") or kind
                arguments = item.get("arguments") or item.get("input") or item
                yield MessageText("call", jsons.arguments_text(arguments), name)

    def answers_later(self, body: Json) -> bool:
        return body.get("background") is True and not self.is_streamed(body)

    def trims_history(self, body: Json) -> bool:
        return body.get("truncation") == "auto" or bool(body.get("context_management"))

    def call_ids(self, body: Json) -> list[str]:
        calls = (item for item in self.messages(body) if "call_id" in item and not self.answers_a_call(item))
        return [jsons.identifier(call["call_id"]) for call in calls]

    def answers_a_call(self, entry: Json) -> bool:
        return conversation.is_answer(entry)

    def tools(self, body: Json) -> list[Json]:
        """Codex's Lite turns keep theirs in an input item, and a tool search loads more."""
        holders = (item for item in self.messages(body) if item.get("type") in _HOLD_TOOLS)
        return list(_flattened([tool for holder in (body, *holders) for tool in jsons.objects(holder.get("tools"))]))

    def output_format(self, body: Json) -> Json:
        return jsons.obj(jsons.obj(body.get("text")).get("format"))

    def hosted_tools(self, body: Json) -> list[Hosted]:
        tools = list(filter(_is_hosted, jsons.objects(body.get("tools"))))
        if not tools:
            return []
        tool = min(tools, key=lambda each: each["type"] == "web_extractor")
        filters = jsons.obj(tool.get("filters"))
        allowed, blocked = (jsons.strings(filters.get(key)) for key in ("allowed_domains", "blocked_domains"))
        both = (search_tool(tool), Hosted("fetch", implied=True))
        return [replace(each, allowed_domains=allowed, blocked_domains=blocked) for each in both]

    def most_hosted_calls(self, body: Json) -> int | None:
        return jsons.integer(body.get("max_tool_calls"))

    def swap_hosted(self, body: Json, functions: Sequence[Function]) -> None:
        body["tools"] = [tool for tool in jsons.objects(body.get("tools")) if not _is_hosted(tool)]
        self.add_tools(body, functions)
        named = [{"type": "function", "name": function.name} for function in functions]
        choice = jsons.obj(body.get("tool_choice"))
        if _is_hosted(choice):
            body["tool_choice"] = named[0]
        elif any(map(_is_hosted, allowed := jsons.objects(choice.get("tools")))):
            choice["tools"] = [tool for tool in allowed if not _is_hosted(tool)] + named
        if "include" in body:
            body["include"] = [each for each in jsons.strings(body["include"]) if not each.startswith("web_search")]

    def function_tool(self, function: Function) -> Json:
        tool = {"type": "function", "name": function.name, "description": function.description}
        return tool | {"parameters": function.schema, "strict": False}

    def add_tools(self, body: Json, functions: Sequence[Function]) -> None:
        """Beside the client's own, wherever it keeps them."""
        holder = next((item for item in self.messages(body) if item.get("type") == "additional_tools"), None)
        if holder is None or body.get("tools"):
            super().add_tools(body, functions)
            return
        groups = (tool for tool in jsons.objects(holder.get("tools")) if tool.get("type") == "namespace")
        super().add_tools(next((group for group in groups if group.get("name") == "functions"), holder), functions)

    def remove_tools(self, body: Json, names: Container[str]) -> None:
        super().remove_tools(body, names)
        items = self.messages(body)
        body["input"] = [_without(item, names) if item.get("type") == "additional_tools" else item for item in items]

    def without_signed_reasoning(self, messages: list[Json]) -> list[Json]:
        return [item for item in messages if item.get("type") != "reasoning"]

    def move_results(self, messages: list[Json], restorer: Restorer) -> list[Json] | None:
        return conversation.move_results(messages, restorer)

    def continuation(self, round_: Round) -> list[Json]:
        output = round_.reply["output"]
        items = [item for item in output if item["type"] != "message" or jsons.text_of(item.get("content")).strip()]
        if round_.stand_in:
            items.append(message_item(round_.stand_in))
        return items + self.answers(round_)

    def answers(self, round_: Round) -> list[Json]:
        items = [{"type": "function_call_output", "call_id": call.id, "output": text} for call, text in round_.results]
        return [*items, conversation.user_item(round_.message)] if round_.message else items

    def may_need_changes(self, raw: bytes) -> bool:
        return super().may_need_changes(raw) or any(raw.rfind(key) >= 0 for key in _STORED_STATE_KEYS)

    def conversation_id(self, body: Json) -> str:
        return jsons.string(body.get("conversation")) or jsons.text_at(body, "conversation", "id")

    def stores_reply(self, body: Json) -> bool:
        return body.get("store") is not False

    def continues_stored(self, body: Json) -> str:
        return jsons.string(body.get("previous_response_id"))

    def resume(self, body: Json, reply_id: str, owed: list[Json]) -> None:
        items = owed + self.messages(body)
        if self.continues_stored(body):
            body["previous_response_id"] = reply_id
        body["input"] = sorted(items, key=lambda item: not conversation.is_answer(item))
