"""Results that come back in a Responses history."""

from collections.abc import Iterator

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.conversation import (
    Restorer,
    Results,
    as_parts,
    before_system,
    joined,
    regroup,
    split_content,
    unrefused,
)
from websearch.dialects.responses.hosted import read_hosted


def user_item(text: str) -> Json:
    return {"type": "message", "role": "user", "content": as_parts(text, "input_text")}


def is_answer(item: Json) -> bool:
    return jsons.string(item.get("type")).endswith("_output")


def move_results(items: list[Json], restorer: Restorer) -> list[Json] | None:
    split = unrefused(piece for item in items for piece in _split(item, restorer))
    if not any(isinstance(piece, Results) for piece in split):
        return None
    moved: list[Json] = []
    waiting: list[str] = []
    unanswered: set[str] = set()
    for piece in _unbound(split) if restorer.binds else split:
        if isinstance(piece, Results):
            waiting.append(piece.text)
            continue
        if _is_blank(piece):  # All that is left of a message that was only a leaked call.
            continue
        # Nothing may come between calls and their answers.
        if waiting and (not unanswered or piece.get("role") == "user"):
            _add_results(moved, waiting)
            waiting = []
        moved.append(piece)
        if is_answer(piece):
            unanswered.discard(jsons.string(piece.get("call_id")))
        elif call_id := jsons.string(piece.get("call_id")):
            unanswered.add(call_id)
    if waiting:
        _add_results(moved, waiting)
    return moved


def _unbound(pieces: list[Json | Results]) -> list[Json | Results]:
    """Leave out the reasoning that follows a reply's results, since moving those breaks its signature."""
    kept: list[Json | Results] = []
    after_results = False
    for piece in pieces:
        if isinstance(piece, Results):
            after_results = True
            while kept and isinstance(last := kept[-1], dict) and last.get("type") == "reasoning":
                kept.pop()
        elif piece.get("role") == "user" or is_answer(piece):
            after_results = False
        elif _is_blank(piece) or (after_results and piece.get("type") == "reasoning"):
            continue
        kept.append(piece)
    return kept


def _is_blank(item: Json) -> bool:
    parts = as_parts(item.get("content"))
    return item.get("role") == "assistant" and not any(regroup(parts))


def _split(item: Json, restorer: Restorer) -> Iterator[Json | Results]:
    if item.get("type") == "web_search_call":
        yield restorer.hosted(read_hosted(item)) or item
        return
    content = item.get("content")
    parts = list(split_content(content, restorer, "output_text")) if item.get("role") == "assistant" else []
    if not any(isinstance(part, Results) for part in parts):
        yield item
        return
    anonymous = {key: value for key, value in item.items() if key != "id"}
    for group in regroup(parts):
        if isinstance(group, Results):
            yield group
        else:
            yield anonymous | {"content": jsons.text_of(group) if isinstance(content, str) else group}


def _add_results(items: list[Json], results: list[str]) -> None:
    """Reasoning must be followed by the assistant's next item, so results go before it."""
    position = len(items)
    while position and items[position - 1].get("type") == "reasoning":
        position -= 1
    text, position = "\n\n".join(results), before_system(items[:position])
    before = items[position - 1] if position else {}
    if before.get("role") == "user":
        content = as_parts(before.get("content"), "input_text") + as_parts(text, "input_text")
        items[position - 1] = before | {"content": content}
    elif before.get("type") in ("function_call_output", "custom_tool_call_output"):  # No user's follows a tool's.
        items[position - 1] = before | {"output": joined(before.get("output"), text, "input_text")}
    else:
        items.insert(position, user_item(text))
