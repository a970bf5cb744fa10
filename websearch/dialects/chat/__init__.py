"""OpenAI's Chat Completions dialect."""

from collections.abc import Iterator, Sequence

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.base import Dialect, Round, name_of, search_tool
from websearch.dialects.chat import conversation, details
from websearch.dialects.chat.decoder import REASONING_KEYS, ChatDecoder
from websearch.dialects.chat.writer import DONE, ChatWriter
from websearch.dialects.conversation import Restorer, speaker_of
from websearch.dialects.writer import SIGNATURE_KEYS, frames
from websearch.tools.model import Function, Hosted, MessageText

# Groq and Mistral refuse any field that they do not know, even one of their own streams'. These carry reasoning.
_SEALED_KEYS = ("reasoning_details", "reasoning_opaque", "reasoning_items", "thinking_blocks", "encrypted_content")
_MESSAGE_KEYS = ("role", "extra_content", *REASONING_KEYS, *_SEALED_KEYS)
_CALL_KEYS = ("id", "function", *SIGNATURE_KEYS)


def _only(keys: tuple[str, ...], fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key in keys}


class Chat(Dialect):
    name = "chat"
    path_suffix = "/chat/completions"
    has_hosted_blocks = False
    joins_text = True
    decoder = ChatDecoder
    writer = ChatWriter

    def as_stream(self, body: Json) -> bytes | None:
        if not isinstance(body.get("choices"), list) or body.get("error"):
            return None
        choices = []
        for choice in jsons.objects(body["choices"]):
            delta = dict(jsons.obj(choice.get("message")))
            calls = jsons.objects(delta.get("tool_calls"))
            if calls:
                delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
            choices.append({"index": choice.get("index"), "delta": delta, "finish_reason": choice.get("finish_reason")})
        return frames([body | {"object": "chat.completion.chunk", "choices": choices}]) + DONE

    def conversation(self, body: Json) -> Iterator[MessageText]:
        names: dict[str, str] = {}
        for message in self.messages(body):
            role, text = message.get("role"), jsons.text_of(message.get("content"))
            if role in ("tool", "function"):
                name = names.get(jsons.identifier(message.get("tool_call_id"))) or jsons.string(message.get("name"))
                yield MessageText("tool", text, name)
            else:
                yield MessageText(speaker_of(message), text)
            for call in jsons.objects(message.get("tool_calls")):
                name = names[jsons.identifier(call.get("id"))] = name_of(call)
                arguments = jsons.dig(call, "function", "arguments") or jsons.dig(call, "custom", "input")
                yield MessageText("call", jsons.arguments_text(arguments), name)

    def call_ids(self, body: Json) -> list[str]:
        calls = (call for message in self.messages(body) for call in jsons.objects(message.get("tool_calls")))
        return [jsons.identifier(call.get("id")) for call in calls]

    def output_format(self, body: Json) -> Json:
        return jsons.obj(body.get("response_format"))

    def hosted_tools(self, body: Json) -> list[Hosted]:
        return [search_tool(options)] if isinstance(options := body.get("web_search_options"), dict) else []

    def swap_hosted(self, body: Json, functions: Sequence[Function]) -> None:
        del body["web_search_options"]
        self.add_tools(body, functions)

    def function_tool(self, function: Function) -> Json:
        inner = {"name": function.name, "description": function.description, "parameters": function.schema}
        return {"type": "function", "function": inner}

    def move_results(self, messages: list[Json], restorer: Restorer) -> list[Json] | None:
        return conversation.move_results(messages, restorer)

    def without_signed_reasoning(self, messages: list[Json]) -> list[Json]:
        return [details.carrying(each, []) if each.get("reasoning_details") else each for each in messages]

    def continuation(self, round_: Round) -> list[Json]:
        said = round_.reply["choices"][0]["message"]
        messages = [_only(_MESSAGE_KEYS, said) | {"content": round_.stand_in or said["content"] or ""}]
        calls = said.get("tool_calls")
        if calls:
            messages[0]["tool_calls"] = [_only(_CALL_KEYS, call) | {"type": "function"} for call in calls]
        messages += [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in round_.results]
        if round_.message:
            messages.append({"role": "user", "content": round_.message})
        return messages
