"""Gemini's requests and replies in Chat's shape, so that the view reads them as it reads any other turn.

This is for display only. The proxy sends Gemini's turns on as they are.
"""

import re

from websearch.common import jsons, sse
from websearch.common.jsons import Json

_TURN_PATH = re.compile(r"(?:/models/(?P<model>[^/:]+))?:(?:streamG|g)enerateContent(?:\?|$)")


def serves(path: str) -> bool:
    return bool(_TURN_PATH.search(path))


def as_chat_request(path: str, body: Json) -> Json:
    request = jsons.obj(body.get("request")) or body  # The API for Google accounts wraps it.
    if "contents" not in request:
        return {}
    in_path = _TURN_PATH.search(path)
    tools = []
    for tool in jsons.objects(request.get("tools")):
        tools += jsons.objects(tool.get("functionDeclarations"))
        tools += [{"type": name} for name in tool if name != "functionDeclarations"]
    return {
        "model": body.get("model") or (in_path["model"] if in_path else ""),
        "messages": [_message(content) for content in jsons.objects(request["contents"])],
        "tools": tools,
    }


def as_chat_events(body: bytes) -> list[bytes]:
    """A reply is one object, a list of them, or a stream with one in each event."""
    whole = jsons.loads(body)
    if whole is None:
        whole = [jsons.loads(sse.payload(frame) or frame) for frame in sse.Framer().feed(body + b"\n\n")]
    events, calls = [], 0
    for chunk in jsons.objects(whole if isinstance(whole, list) else [whole]):
        if "error" in chunk:
            events.append(chunk)
            continue
        reply = jsons.obj(chunk.get("response")) or chunk
        candidate = next(iter(jsons.objects(reply.get("candidates"))), {})
        for part in jsons.objects(jsons.dig(candidate, "content", "parts")):
            events.append({"choices": [{"delta": _delta(part, calls)}]})
            calls += "functionCall" in part
        stop = candidate.get("finishReason") or jsons.dig(reply, "promptFeedback", "blockReason")
        if stop:
            events.append({"choices": [{"delta": {}, "finish_reason": stop}]})
    return [sse.frame(jsons.encode(event).encode()) for event in events]


def _message(content: Json) -> Json:
    role = "assistant" if content.get("role") == "model" else "user"
    return {"role": role, "content": [_block(part) for part in jsons.objects(content.get("parts"))]}


def _block(part: Json) -> Json:
    if "functionResponse" in part:
        response = jsons.obj(jsons.dig(part, "functionResponse", "response"))
        output = response.get("output")
        return {"type": "tool_result", "content": output if isinstance(output, str) else jsons.arguments_text(response)}
    if "text" in part:
        return part
    media = part.get("inlineData") or part.get("fileData")
    return {"type": jsons.text_at(media, "mimeType") or next(iter(part), "")}


def _delta(part: Json, index: int) -> Json:
    call = jsons.obj(part.get("functionCall"))
    if call:
        function = {"name": call.get("name"), "arguments": jsons.encode(call.get("args", {}))}
        return {"tool_calls": [{"index": index, "id": f"call_{index}", "function": function}]}
    if "inlineData" in part:
        return {"images": [True]}
    return {"reasoning" if part.get("thought") else "content": part.get("text")}
