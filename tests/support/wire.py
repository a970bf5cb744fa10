"""Scripted model replies in the Messages ("anthropic"), Chat and Responses dialects.

    reply = Reply(Reasoning("Hm."), Text("Let me ", "look."), search("zig release"))
    reply.stream("chat")   # a list of SSE frames
    reply.whole("chat")    # the unstreamed body, as a dict

A piece of `Text` that is no string, such as a `Gate`, keeps its place among the frames.
"""

import itertools
import json
from dataclasses import dataclass, field

DIALECTS = ("anthropic", "chat", "responses")
PATHS = {"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}
MODEL = "test-model"

_serial = itertools.count(1)


class Text:
    def __init__(self, *pieces):
        self.pieces = pieces
        self.text = "".join(piece for piece in pieces if isinstance(piece, str))


class Reasoning(Text):
    def __init__(self, *pieces, signed=True):
        super().__init__(*pieces)
        self.signature = f"signature-{next(_serial)}" if signed else ""


@dataclass
class Call:
    name: str
    arguments: dict | str  # A string goes out as it is, so it may be broken JSON.
    id: str = field(default_factory=lambda: f"call_{next(_serial)}")

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    @property
    def pieces(self):
        middle = len(self.text) // 2
        return self.text[:middle], self.text[middle:]


@dataclass
class Verbatim:
    """A Messages block or Responses item of any other type."""

    value: dict
    pieces = ()


def search(query, name="web_search"):
    return Call(name, {"query": query})


def fetch(url, name="web_fetch"):
    return Call(name, {"url": url})


def tag(query):
    return f"<searchWeb>{query}</searchWeb>"


def frame(event):
    """One SSE frame, named after the event's type if it has one."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def events(raw):
    """The payloads of a stream: dicts, and the string "[DONE]"."""
    lines = (line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:"))
    return ["[DONE]" if line == b"[DONE]" else json.loads(line) for line in lines]


def question(dialect, **fields):
    """A small request's body, streamed unless `fields` say otherwise."""
    key = "input" if dialect == "responses" else "messages"
    return {"model": MODEL, "stream": True, key: [{"role": "user", "content": "Look it up."}]} | fields


def dialect_of(path):
    path = path.partition("?")[0]
    return next((name for name, suffix in PATHS.items() if path.endswith(suffix.removeprefix("/v1"))), None)


class Reply:
    """One reply. A plain string stands for `Text`. `stop` is "end", "tool", "length" or "refusal"."""

    def __init__(self, *parts, stop=None, tokens=(10, 5)):
        self.parts = [Text(part) if isinstance(part, str) else part for part in parts]
        self.calls = [part for part in self.parts if isinstance(part, Call)]
        self.stop = stop or ("tool" if self.calls else "end")
        self.input_tokens, self.output_tokens = tokens
        self.serial = next(_serial)

    def whole(self, dialect):
        return {"anthropic": _message, "chat": _completion, "responses": _response}[dialect](self)

    def stream(self, dialect):
        encode = {"anthropic": _message_events, "chat": _chunks, "responses": _response_events}[dialect]
        return [frame(step) if isinstance(step, dict) else step for step in encode(self)]


def _deltas(part, event_for):
    return [event_for(piece) if isinstance(piece, str) else piece for piece in part.pieces]


# Messages


def _block(part):
    match part:
        case Reasoning():
            return {"type": "thinking", "thinking": part.text, "signature": part.signature}
        case Text():
            return {"type": "text", "text": part.text}
        case Call():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    return part.value


def _message(reply):
    stop = {"end": "end_turn", "tool": "tool_use", "length": "max_tokens", "refusal": "refusal"}[reply.stop]
    return {
        "id": f"msg_{reply.serial}",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": [_block(part) for part in reply.parts],
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _block_events(index, part):
    blank, kind, key = {
        Reasoning: ({"thinking": "", "signature": ""}, "thinking_delta", "thinking"),
        Text: ({"text": ""}, "text_delta", "text"),
        Call: ({"input": {}}, "input_json_delta", "partial_json"),
        Verbatim: ({}, None, None),
    }[type(part)]
    delta = {"type": "content_block_delta", "index": index}
    yield {"type": "content_block_start", "index": index, "content_block": _block(part) | blank}
    yield from _deltas(part, lambda piece: delta | {"delta": {"type": kind, key: piece}})
    if isinstance(part, Reasoning) and part.signature:
        yield delta | {"delta": {"type": "signature_delta", "signature": part.signature}}
    yield {"type": "content_block_stop", "index": index}


def _message_events(reply):
    message = _message(reply)
    usage = message["usage"] | {"output_tokens": 0}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None, "usage": usage}}
    for index, part in enumerate(reply.parts):
        yield from _block_events(index, part)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.output_tokens}}
    yield {"type": "message_stop"}


# Chat


def _tool_call(call, arguments):
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _completion(reply):
    message = {"role": "assistant", "content": "".join(p.text for p in reply.parts if type(p) is Text) or None}
    if reasoning := "".join(part.text for part in reply.parts if isinstance(part, Reasoning)):
        message["reasoning_content"] = reasoning
    if reply.calls:
        message["tool_calls"] = [_tool_call(call, call.text) for call in reply.calls]
    stop = {"end": "stop", "tool": "tool_calls", "length": "length", "refusal": "content_filter"}[reply.stop]
    return {
        "id": f"chatcmpl-{reply.serial}",
        "object": "chat.completion",
        "created": 1,
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _chunks(reply):
    head = _completion(reply) | {"object": "chat.completion.chunk"}
    (choice,), usage = head.pop("choices"), head.pop("usage")

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    def part_chunks(part):
        if not isinstance(part, Call):
            key = "reasoning_content" if isinstance(part, Reasoning) else "content"
            return _deltas(part, lambda piece: chunk({key: piece}))
        index = {"index": reply.calls.index(part)}
        rest = _deltas(part, lambda piece: chunk({"tool_calls": [index | {"function": {"arguments": piece}}]}))
        return [chunk({"tool_calls": [index | _tool_call(part, "")]}), *rest]

    yield chunk({"role": "assistant", "content": ""})
    for part in reply.parts:
        yield from part_chunks(part)
    yield chunk({}, choice["finish_reason"])
    yield head | {"choices": [], "usage": usage}
    yield b"data: [DONE]\n\n"


# Responses


def _item(part, serial):
    match part:
        case Reasoning():
            item = {"type": "reasoning", "id": f"rs_{serial}", "summary": [{"type": "summary_text", "text": part.text}]}
            return item | ({"encrypted_content": part.signature} if part.signature else {})
        case Text():
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": content}
        case Call():
            item = {"type": "function_call", "id": f"fc_{serial}", "call_id": part.id, "name": part.name}
            item["arguments"] = part.text
        case _:
            return part.value
    return item | {"status": "completed"}


def _response(reply):
    cut_short = {"length": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop)
    return {
        "id": f"resp_{reply.serial}",
        "object": "response",
        "created_at": 1,
        "model": MODEL,
        "status": "incomplete" if cut_short else "completed",
        "incomplete_details": cut_short and {"reason": cut_short},
        "output": [_item(part, f"{reply.serial}_{index}") for index, part in enumerate(reply.parts)],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _item_events(index, part, item):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": index, **fields}

    place = {"item_id": item["id"]}
    if isinstance(part, Text):
        key, wrapper, kind, position = (
            ("summary", "reasoning_summary_part", "reasoning_summary_text", "summary_index")
            if isinstance(part, Reasoning)
            else ("content", "content_part", "output_text", "content_index")
        )
        place[position] = 0
        opened = {name: value for name, value in item.items() if name != "encrypted_content"}
        yield event("output_item.added", item=opened | {key: [], "status": "in_progress"})
        yield event(f"{wrapper}.added", **place, part=item[key][0] | {"text": ""})
        yield from _deltas(part, lambda piece: event(f"{kind}.delta", **place, delta=piece))
        yield event(f"{kind}.done", **place, text=part.text)
        yield event(f"{wrapper}.done", **place, part=item[key][0])
    elif isinstance(part, Call):
        yield event("output_item.added", item=item | {"arguments": "", "status": "in_progress"})
        yield from _deltas(part, lambda piece: event("function_call_arguments.delta", **place, delta=piece))
        yield event("function_call_arguments.done", **place, arguments=part.text)
    else:
        yield event("output_item.added", item=item)
    yield event("output_item.done", item=item)


def _response_events(reply):
    response = _response(reply)
    opened = response | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    steps = [{"type": "response.created", "response": opened}]
    for index, (part, item) in enumerate(zip(reply.parts, response["output"], strict=True)):
        steps += _item_events(index, part, item)
    steps.append({"type": f"response.{response['status']}", "response": response})
    number = itertools.count()
    return [step | {"sequence_number": next(number)} if isinstance(step, dict) else step for step in steps]
