"""Results that come back in a Messages history."""

import re
from collections.abc import Iterator

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.anthropic.hosted import read_hosted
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

# DeepSeek and others answer to Claude's names, sign with nothing or an id, and want their thinking back.
_MERE_ID = re.compile(r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24})?")


def move_results(messages: list[Json], restorer: Restorer) -> list[Json] | None:
    split = [piece for message in messages for piece in _split(message, restorer)]
    if not any(isinstance(piece, Results) for piece in split):
        return None
    moved: list[Json] = []
    waiting: list[Json] = []
    for piece in split:
        if isinstance(piece, Results):
            waiting += as_parts(piece.text)
        elif waiting and piece.get("role") == "user":
            _add_user_content(moved, waiting, as_parts(piece.get("content")))
            waiting = []
        else:
            if waiting:
                _add_user_content(moved, waiting, [])
            moved.append(piece)
            waiting = []
    if waiting:
        _add_user_content(moved, waiting, [])
    return moved


def without_signed_reasoning(messages: list[Json]) -> list[Json]:
    kept = []
    for message in messages:
        blocks = jsons.objects(message.get("content"))
        others = [block for block in blocks if not _is_signed(block)]
        if len(others) == len(blocks):
            kept.append(message)
        elif others:
            kept.append(message | {"content": others})
    return kept


def _split(message: Json, restorer: Restorer) -> Iterator[Json | Results]:
    items = unrefused(_items(message, restorer)) if message.get("role") == "assistant" else []
    if not any(isinstance(item, Results) for item in items):
        yield message
        return
    groups = regroup(items, _is_reasoning, lambda block: block.get("type") == "tool_use")
    for number, group in enumerate(groups):
        if isinstance(group, Results):
            yield group
        else:
            own = [block for block in group if not (number and restorer.binds and _is_signed(block))]
            yield message | {"content": own}


def _is_signed(block: Json) -> bool:
    return _is_reasoning(block) and not _MERE_ID.fullmatch(jsons.string(block.get("signature") or block.get("data")))


def _is_reasoning(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")


def _items(message: Json, restorer: Restorer) -> Iterator[Json | Results]:
    blocks = jsons.objects(message.get("content"))
    uses = {jsons.string(block.get("id")): block for block in blocks if block.get("type") == "server_tool_use"}
    recalled: dict[str, Results] = {}
    for block in blocks:
        call_id = jsons.string(block.get("tool_use_id"))
        if call_id and (call := read_hosted(uses.get(call_id, {}), block)) and (results := restorer.hosted(call)):
            recalled[call_id] = results
    for item in split_content(message.get("content"), restorer):
        if isinstance(item, Results):
            yield item
        elif item.get("type") != "server_tool_use" or jsons.string(item.get("id")) not in recalled:
            yield recalled.get(jsons.string(item.get("tool_use_id")), item)


def _add_user_content(messages: list[Json], results: list[Json], later: list[Json]) -> None:
    """Roles must alternate, and tool results must open their message.

    Gateways turn text beside a tool result into a user message after a tool's, so results join a tool result.
    """
    place, earlier = before_system(messages), []
    if place and messages[place - 1].get("role") == "user":
        place -= 1
        earlier = as_parts(messages.pop(place).get("content"))
    answers = [block for block in earlier + later if block.get("type") == "tool_result"]
    if answers:
        text = "\n\n".join(block["text"] for block in results)
        answers[-1], results = answers[-1] | {"content": joined(answers[-1].get("content"), text)}, []
    others = [block for block in earlier + results + later if block.get("type") != "tool_result"]
    messages.insert(place, {"role": "user", "content": answers + others})
