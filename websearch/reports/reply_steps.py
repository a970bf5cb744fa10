"""What a model's reply holds, as the steps that a flow's record keeps and the view shows."""

from collections.abc import Iterable, Iterator

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.decoder import Decoder
from websearch.dialects.parts import Part

CLIENT_CALL, PROVIDER_CALL = "client call", "provider call"
# Where a call that is no function call has its input: custom tools, shells, `apply_patch` and the provider's own.
_INPUT_KEYS = ("input", "action", "operation", "arguments", "queries", "code")


def content_steps(decoder: Decoder, shown: Iterable[tuple[Part, str]], text_type: str) -> Iterator[Json]:
    """Yield a step for each part in `shown`, given with its text, and for each refusal in the reply."""
    has_unread_content = False
    for part, text in shown:
        item_type = jsons.string(part.item.get("type"))
        if part.kind == "call":
            yield _call_step(CLIENT_CALL, part, text)
        elif part.kind in ("text", "reasoning") and text.strip():
            yield {"type": text_type if part.kind == "text" else "reasoning", "text": text.strip()}
        elif part.kind == "other" and item_type.endswith(("_call", "tool_use")):
            yield _call_step(PROVIDER_CALL, part, text)
        elif part.kind == "other" and item_type:
            yield {"type": "content", "target": item_type, "text": ""}
        elif part.kind == "other":
            has_unread_content = True
    if has_unread_content:
        yield from _unread_content(decoder.whole({}))


def stop_reason(decoder: Decoder) -> str:
    """Return why a reply stopped, or an empty string if the model simply ended it."""
    if decoder.stopped_normally:
        return ""
    return jsons.text_at(decoder.head, "incomplete_details", "reason") or decoder.stop


def stop_note(decoder: Decoder, noun: str = "reply") -> Json | None:
    """Return a note on why a reply stopped early. A stop that means a failure is an error, and gets none."""
    reason = stop_reason(decoder)
    if not reason or decoder.stopped_by_failure:
        return None
    if decoder.cut_short:
        return {"type": "note", "text": f"The {noun} was cut short: it stopped with `{reason}`."}
    return {"type": "note", "text": f"The {noun} stopped with `{reason}`."}


def _call_step(step_type: str, part: Part, text: str) -> Json:
    call = part.item | jsons.obj(part.item.get("custom"))
    name = part.name or jsons.string(call.get("name")) or jsons.string(call.get("type"))
    given = text or next((call[key] for key in _INPUT_KEYS if call.get(key)), "")
    return {"type": step_type, "target": name, "text": _readable(given)}


def _readable(given: object) -> str:
    """Write a call's input with one argument to a line, and with the line breaks of a patch or a script."""
    arguments = jsons.parse(given) if isinstance(given, str) else given
    if not isinstance(arguments, dict):
        return given if isinstance(given, str) else jsons.encode(given)
    lines = (f"{name}: {value if isinstance(value, str) else jsons.encode(value)}" for name, value in arguments.items())
    return "\n".join(lines)


def _unread_content(whole: Json) -> Iterator[Json]:
    """Yield what Chat and Responses put in a message beside its text, which their decoders give no part of its own."""
    messages = [jsons.obj(choice.get("message")) for choice in jsons.objects(whole.get("choices"))]
    messages += [entry for item in jsons.objects(whole.get("output")) for entry in jsons.objects(item.get("content"))]
    for message in messages:
        if message.get("refusal"):
            yield {"type": "refusal", "text": jsons.string(message["refusal"])}
        call = jsons.obj(message.get("function_call"))
        if call:
            yield _call_step(CLIENT_CALL, Part("call", call), "")
        yield from ({"type": "content", "target": key, "text": ""} for key in ("audio", "images") if message.get(key))
