"""Finding a place for results that come back inside the assistant's messages."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, Protocol

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.dialects.parts import HostedCall

_CLAUDE = re.compile("claude|opus|sonnet|haiku|fable|mythos", re.IGNORECASE)
_OLDER = re.compile(r"(?:claude|opus|sonnet|haiku)[ _-]?[34](?!\d)", re.IGNORECASE)


def binds_reasoning(model: str) -> bool:
    """Claude's newest models refuse signed reasoning once anything before it has changed."""
    return bool(_CLAUDE.search(model)) and not _OLDER.search(model)


class Results(NamedTuple):
    """Results as the model should read them."""

    text: str
    replaces: bool = False  # It stands for the results just before it, which the provider refused.


class Restorer(Protocol):
    @property
    def binds(self) -> bool:
        """Whether reasoning must go if it comes after results, which a follow-up gave in another form."""

    def split(self, text: str) -> list[str | Results]:
        """The assistant's own words, and the result blocks between them."""

    def hosted(self, call: HostedCall) -> Results | None:
        """The results of a hosted call, or None if the provider should get it as it is."""


def split_content(content: Any, restorer: Restorer, text_type: str = "text") -> Iterator[Json | Results]:
    """A message's content as parts, with result blocks taken out of the text."""
    for part in [{"type": text_type, "text": content}] if isinstance(content, str) else jsons.objects(content):
        pieces = restorer.split(part["text"]) if isinstance(part.get("text"), str) else []
        if not any(isinstance(piece, Results) for piece in pieces):
            yield part
            continue
        # A request may hold only so many cache marks, so splitting must not multiply them.
        bare = {key: value for key, value in part.items() if key != "cache_control"}
        for piece in pieces:
            if isinstance(piece, Results):
                yield piece
            else:
                yield (part if piece is pieces[-1] else bare) | {"text": piece}


def unrefused(items: Iterable[Json | Results]) -> list[Json | Results]:
    """Leave out the results that the provider refused, since it would refuse every later request too."""
    kept: list[Json | Results] = []
    for item in items:
        while isinstance(item, Results) and item.replaces and kept and isinstance(kept[-1], Results):
            kept.pop()
        kept.append(item)
    return kept


def regroup(
    items: Iterable[Json | Results],
    is_reasoning: Callable[[Json], bool] = lambda _: False,
    is_call: Callable[[Json], bool] = lambda _: False,
) -> Iterator[list[Json] | Results]:
    """Cut an assistant message at its results.

    Providers refuse blank text, a message of reasoning alone, and anything between a call and its answer.
    So blanks go, reasoning joins what comes next, and results that follow a call come last.
    """
    group: list[Json] = []
    last: list[Results] = []
    for item in items:
        if not isinstance(item, Results):
            if not isinstance(item.get("text"), str) or item["text"].strip():
                group.append(item)
        elif any(map(is_call, group)):
            last.append(item)
        else:
            if not all(map(is_reasoning, group)):
                yield group
                group = []
            yield item
    if not all(map(is_reasoning, group)):
        yield group
    yield from last


def is_system(entry: Json) -> bool:
    return entry.get("role") in ("system", "developer")


def speaker_of(entry: Json) -> Literal["user", "assistant", "system"]:
    """Return a message's role, where any that is neither the user's nor the assistant's counts as the system's."""
    role = entry.get("role")
    return role if role in ("user", "assistant") else "system"


def before_system(entries: list[Json]) -> int:
    """Where the user's next words go. Claude wants the assistant's after a system entry amid the conversation."""
    place = len(entries)
    while place and is_system(entries[place - 1]):
        place -= 1
    return place or len(entries)


def joined(first: Any, second: Any, text_type: str = "text") -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return as_parts(first, text_type) + as_parts(second, text_type)


def as_parts(content: Any, text_type: str = "text") -> list[Json]:
    if isinstance(content, str):
        return [{"type": text_type, "text": content}] if content else []
    return jsons.objects(content)
