"""A model request as sections of text: what it asks for, and all that came since the model last spoke."""

from collections.abc import Iterator
from typing import NamedTuple

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.text import counted
from websearch.dialects.conversation import is_system
from websearch.proxy.view.bodies import SentRequest
from websearch.proxy.view.layout import MOST_CHARS, both_ends, section

_PREVIEW_CHARS = 600


class _LastMessage(NamedTuple):
    sender: str
    text: str

    def section(self, limit: int) -> str:
        return section("last message", f"from {self.sender}", both_ends(self.text, limit) or "[empty]")


def request_sections(request: SentRequest) -> Iterator[str]:
    dialect, body = request.dialect, request.body
    messages = counted(len(dialect.messages(body)), "message")
    yield section("request", f"{dialect.model(body)}, {messages}, {request.size:,} bytes", "The JSON view has it all.")
    yield from (message.section(MOST_CHARS) for message in _last_messages(request))
    names = dialect.tool_names(body)
    if names:
        yield section("tools", text=", ".join(names))


def preview(request: SentRequest | None) -> list[str]:
    """Return the section that shows, beside a reply, what the model was last told."""
    return [message.section(_PREVIEW_CHARS) for message in _last_messages(request)[-1:]] if request else []


def _last_messages(request: SentRequest) -> list[_LastMessage]:
    """Return what came after the model's last entry, or that entry if the request ends with it."""
    entries = [entry for entry in request.dialect.messages(request.body) if not is_system(entry)]
    messages: list[_LastMessage] = []
    for entry in reversed(entries):
        if entry.get("role") != "user" and not request.dialect.answers_a_call(entry):
            return messages or [_LastMessage("the model", _text_of(entry.get("content", [entry])))]
        messages[:0] = _messages_in(entry)
    return messages


def _messages_in(entry: Json) -> list[_LastMessage]:
    if entry.get("role") != "user":
        output = next((entry[key] for key in ("content", "output", "tools") if key in entry), "")
        return [_LastMessage("a tool", _text_of(output))]
    content = entry.get("content")
    results = [block for block in jsons.objects(content) if block.get("type") == "tool_result"]
    if not results:
        return [_LastMessage("the user", _text_of(content))]
    messages = [_LastMessage("a tool", _text_of(block.get("content"))) for block in results]
    beside = _text_of([block for block in jsons.objects(content) if block.get("type") != "tool_result"])
    return [*messages, _LastMessage("the user", beside)] if beside else messages


def _text_of(content: object) -> str:
    """Return a message's text, in which any other content, such as an image, stands as its type in brackets."""
    if isinstance(content, str):
        return content
    texts = []
    for block in jsons.objects(content if isinstance(content, list) else [content]):
        if isinstance(block.get("text"), str):
            texts.append(block["text"])
        elif "type" in block:
            name = jsons.string(block.get("tool_name") or block.get("name"))
            texts.append(f"[{block['type']} {name}]" if name else f"[{block['type']}]")
        else:
            texts.append(jsons.encode(block))
    return "\n".join(texts)
