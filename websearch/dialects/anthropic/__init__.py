"""Anthropic's Messages dialect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.anthropic import conversation
from websearch.dialects.anthropic.decoder import AnthropicDecoder
from websearch.dialects.anthropic.hosted import KINDS
from websearch.dialects.anthropic.writer import AnthropicWriter, block_events, end_events, error_event
from websearch.dialects.base import Dialect, Round, search_tool
from websearch.dialects.conversation import Restorer, as_parts
from websearch.dialects.errors import Failure
from websearch.dialects.writer import frames
from websearch.tools.model import Function, Hosted, Kind, MessageText

_CHARS_PER_TOKEN = 4


def _hosted_kind(tool: Json) -> Kind | None:
    return KINDS.get(jsons.string(tool.get("type")).rpartition("_")[0])


def _hosted(kind: Kind, tool: Json) -> Hosted:
    tokens = max(jsons.integer(tool.get("max_content_tokens")) or 0, 0)
    return replace(
        search_tool(tool) if kind == "search" else Hosted(kind, max_chars=tokens * _CHARS_PER_TOKEN or None),
        max_uses=jsons.integer(tool.get("max_uses")),
        allowed_domains=jsons.strings(tool.get("allowed_domains")),
        blocked_domains=jsons.strings(tool.get("blocked_domains")),
    )


class Anthropic(Dialect):
    name = "anthropic"
    path_suffix = "/messages"
    counting_suffix = "/count_tokens"
    decoder = AnthropicDecoder
    writer = AnthropicWriter

    def as_stream(self, body: Json) -> bytes | None:
        if "content" not in body or not (body.get("type") == "message" or body.get("role") == "assistant"):
            return None
        events: list[Json] = [{"type": "message_start", "message": body | {"content": [], "stop_reason": None}}]
        for index, block in enumerate(as_parts(body["content"])):
            events += block_events(block, index)
        stop = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}
        return frames(events + end_events(stop, jsons.obj(body.get("usage"))))

    def error_body(self, failure: Failure) -> Json:
        return error_event(failure)

    def call_ids(self, body: Json) -> list[str]:
        blocks = (block for message in self.messages(body) for block in jsons.objects(message.get("content")))
        return [jsons.identifier(block.get("id")) for block in blocks if block.get("type") == "tool_use"]

    def answers_a_call(self, entry: Json) -> bool:
        return any(block.get("type") == "tool_result" for block in jsons.objects(entry.get("content")))

    def conversation(self, body: Json) -> Iterator[MessageText]:
        yield MessageText("system", jsons.text_of(body.get("system")))
        for message in self.messages(body):
            role, content = message.get("role"), message.get("content")
            for block in jsons.objects(content):
                if block.get("type") == "tool_use":
                    yield MessageText("call", jsons.encode(block.get("input")))
                elif block.get("type") == "tool_result":
                    yield MessageText("tool", jsons.text_of(block.get("content")))
            yield MessageText(role if role in ("user", "assistant") else "system", jsons.text_of(content))

    def unforce(self, body: Json) -> None:
        choice = jsons.obj(body.get("tool_choice"))
        body["tool_choice"] = {key: value for key, value in choice.items() if key != "name"} | {"type": "auto"}

    def output_format(self, body: Json) -> Json:
        return jsons.obj(jsons.obj(body.get("output_config")).get("format") or body.get("output_format"))

    def hosted_tools(self, body: Json) -> list[Hosted]:
        return [_hosted(kind, tool) for tool in jsons.objects(body.get("tools")) if (kind := _hosted_kind(tool))]

    def swap_hosted(self, body: Json, functions: Sequence[Function]) -> None:
        waiting = {function.kind: function for function in functions}
        tools = []
        for tool in jsons.objects(body.get("tools")):
            if (kind := _hosted_kind(tool)) is None:
                tools.append(tool)
            elif function := waiting.pop(kind, None):
                cache_mark = {"cache_control": tool["cache_control"]} if "cache_control" in tool else {}
                tools.append(self.function_tool(function) | cache_mark)
        body["tools"] = tools

    def function_tool(self, function: Function) -> Json:
        return {"name": function.name, "description": function.description, "input_schema": function.schema}

    def move_results(self, messages: list[Json], restorer: Restorer) -> list[Json] | None:
        return conversation.move_results(messages, restorer)

    def continuation(self, round_: Round) -> list[Json]:
        blocks = round_.reply["content"]
        said = [block for block in blocks if block.get("type") != "text" or block["text"].strip()]
        answers = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in round_.results]
        return [
            {"role": "assistant", "content": said + as_parts(round_.stand_in)},
            {"role": "user", "content": answers + as_parts(round_.message)},
        ]
