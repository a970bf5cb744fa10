"""Results that come back in a Chat history."""

from collections.abc import Iterator

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.chat import details
from websearch.dialects.conversation import Restorer, Results, before_system, joined, regroup, split_content, unrefused

_STAND_IN = "I searched the web."


def move_results(messages: list[Json], restorer: Restorer) -> list[Json] | None:
    split = [piece for message in messages for piece in _split(message, restorer)]
    if split == messages:
        return None
    moved: list[Json] = []
    waiting: list[str] = []
    for piece in split:
        if isinstance(piece, Results):
            waiting.append(piece.text)
            continue
        if waiting and piece.get("role") != "tool":  # Nothing may come between calls and their answers.
            place = _add_results(moved, waiting)
            waiting = []
            if piece.get("role") == "user":  # The reply was results alone.
                _add_question(moved, place, piece)
                continue
        moved.append(piece)
    if waiting:
        _add_results(moved, waiting)
    return moved


def _split(message: Json, restorer: Restorer) -> Iterator[Json | Results]:
    content = message.get("content")
    items = list(split_content(content, restorer)) if message.get("role") == "assistant" else []
    if not any(isinstance(item, Results) for item in items):
        rounds = details.by_round(message)
        if len(rounds) > 1:
            message = details.carrying(message, [] if restorer.binds else rounds[-1])
        yield message
        return
    groups = list(regroup(unrefused(items)))
    own = [group for group in groups if not isinstance(group, Results)]
    if not own and message.get("tool_calls"):
        own = [[]]
        groups.insert(0, own[0])
    bare = {"role": "assistant"} | ({"reasoning_content": ""} if "reasoning_content" in message else {})
    for group in groups:
        if isinstance(group, Results):
            yield group
            continue
        # The calls and the reasoning stay together, on the last of the assistant's messages.
        is_last = group is own[-1]
        text = jsons.text_of(group) if isinstance(content, str) else group
        piece = (message if is_last else bare) | {"content": text or None}
        if message.get("reasoning_details"):
            piece = details.carrying(piece, _details_for(message, group is groups[0], is_last, restorer.binds))
        yield piece


def _details_for(message: Json, is_first: bool, is_last: bool, binds: bool) -> list[Json]:
    rounds = details.by_round(message)
    if is_last and not binds:
        return rounds[-1]
    return rounds[0] if is_first and (binds or len(rounds) > 1) else []


def _add_results(messages: list[Json], results: list[str]) -> int:
    """Returns where they went. Strict templates refuse a user message after another, or after a tool's."""
    text, place = "\n\n".join(results), before_system(messages)
    if place and (last := messages[place - 1]).get("role") in ("user", "tool"):
        messages[place - 1] = last | {"content": joined(last.get("content"), text)}
        return place - 1
    messages.insert(place, {"role": "user", "content": text})
    return place


def _add_question(messages: list[Json], place: int, question: Json) -> None:
    if messages[place].get("role") == "user":
        messages[place] = question | {"content": joined(messages[place].get("content"), question.get("content"))}
    else:
        thinks = {"reasoning_content": ""} if any("reasoning_content" in each for each in messages) else {}
        messages += [{"role": "assistant", "content": _STAND_IN} | thinks, question]
