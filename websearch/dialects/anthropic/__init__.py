"""Anthropic's Messages dialect."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.anthropic import conversation
from websearch.dialects.anthropic.decoder import AnthropicDecoder
from websearch.dialects.anthropic.hosted import KINDS
from websearch.dialects.anthropic.writer import AnthropicWriter, block_events, end_events, error_event
from websearch.dialects.base import Dialect, Round, name_of, search_tool
from websearch.dialects.conversation import Restorer, as_parts, speaker_of
from websearch.dialects.errors import Failure
from websearch.dialects.url_sources import UrlSources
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


def _blocks(body: Json) -> Iterator[Json]:
    for message in jsons.objects(body.get("messages")):
        yield from jsons.objects(message.get("content"))


def _tool_changes(body: Json) -> Iterator[Json]:
    """Yield the blocks that add or remove a tool, in order. A compaction block holds those of what it replaced."""
    for block in _blocks(body):
        if block.get("type") in ("tool_addition", "tool_removal"):
            yield block
        elif block.get("type") == "compaction":
            yield from jsons.objects(block.get("tool_changes"))


def _definition(change: Json) -> Json:
    return jsons.obj(jsons.dig(change, "tool", "definition"))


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
        return [jsons.identifier(block.get("id")) for block in _blocks(body) if block.get("type") == "tool_use"]

    def answers_a_call(self, entry: Json) -> bool:
        return any(block.get("type") == "tool_result" for block in jsons.objects(entry.get("content")))

    def conversation(self, body: Json) -> Iterator[MessageText]:
        yield MessageText("system", jsons.text_of(body.get("system")))
        names: dict[str, str] = {}
        for message in self.messages(body):
            content = message.get("content")
            for block in jsons.objects(content):
                if block.get("type") == "tool_use":
                    name = names[jsons.identifier(block.get("id"))] = jsons.string(block.get("name"))
                    yield MessageText("call", jsons.encode(block.get("input")), name)
                elif block.get("type") == "tool_result":
                    name = names.get(jsons.identifier(block.get("tool_use_id")), "")
                    yield MessageText("tool", jsons.text_of(block.get("content")), name)
            yield MessageText(speaker_of(message), jsons.text_of(content))

    def trims_history(self, body: Json) -> bool:
        edits = jsons.objects(jsons.dig(body, "context_management", "edits"))
        return any(not jsons.string(edit.get("type")).startswith("clear_thinking") for edit in edits)

    def tools(self, body: Json) -> list[Json]:
        """A message may define more tools."""
        return super().tools(body) + list(filter(None, map(_definition, _tool_changes(body))))

    def withdrawn_tools(self, body: Json) -> set[str]:
        last_change = {}
        for change in _tool_changes(body):
            name = jsons.text_at(change, "tool", "name") or jsons.string(_definition(change).get("name"))
            last_change[name] = change.get("type")
        return {name for name, kind in last_change.items() if kind == "tool_removal"}

    def forbid_calls(self, body: Json) -> None:
        body["tool_choice"] = {"type": "none"}

    def remove_tools(self, body: Json, names: Container[str]) -> None:
        """A tool stays if a message may refer to it, since the provider refuses a reference to an unknown one."""
        is_deferred = any(tool.get("defer_loading") and name_of(tool) in names for tool in self.tools(body))
        if not is_deferred and not any(_tool_changes(body)):
            super().remove_tools(body, names)

    def unforce(self, body: Json) -> None:
        choice = jsons.obj(body.get("tool_choice"))
        body["tool_choice"] = {key: value for key, value in choice.items() if key != "name"} | {"type": "auto"}

    def output_format(self, body: Json) -> Json:
        return jsons.obj(jsons.obj(body.get("output_config")).get("format") or body.get("output_format"))

    def hosted_tools(self, body: Json) -> list[Hosted]:
        return [_hosted(kind, tool) for tool in self.tools(body) if (kind := _hosted_kind(tool))]

    def url_sources(self, body: Json) -> UrlSources | None:
        options = [jsons.obj(tool.get("url_sources")) for tool in self.tools(body) if _hosted_kind(tool) == "fetch"]
        return UrlSources(options[-1]) if options and options[-1] else None

    def swap_hosted(self, body: Json, functions: Sequence[Function]) -> None:
        by_kind = {function.kind: function for function in functions}
        waiting, tools = dict(by_kind), []
        for tool in jsons.objects(body.get("tools")):
            kind = _hosted_kind(tool)
            if kind is None:
                tools.append(tool)
            elif kind in waiting:
                tools.append(self._in_place_of(tool, waiting.pop(kind)))
        if tools:
            body["tools"] = tools
        for change in _tool_changes(body):
            kind = _hosted_kind(_definition(change))
            if kind:
                change["tool"]["definition"] = self._in_place_of(_definition(change), by_kind[kind])

    def _in_place_of(self, hosted: Json, function: Function) -> Json:
        cache_mark = {"cache_control": hosted["cache_control"]} if "cache_control" in hosted else {}
        return self.function_tool(function) | cache_mark

    def function_tool(self, function: Function) -> Json:
        return {"name": function.name, "description": function.description, "input_schema": function.schema}

    def move_results(self, messages: list[Json], restorer: Restorer) -> list[Json] | None:
        return conversation.move_results(messages, restorer)

    def without_signed_reasoning(self, messages: list[Json]) -> list[Json]:
        return conversation.without_signed_reasoning(messages)

    def continuation(self, round_: Round) -> list[Json]:
        blocks = round_.reply["content"]
        said = [block for block in blocks if block.get("type") != "text" or block["text"].strip()]
        answers = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in round_.results]
        return [
            {"role": "assistant", "content": said + as_parts(round_.stand_in)},
            {"role": "user", "content": answers + as_parts(round_.message)},
        ]
