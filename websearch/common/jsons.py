"""Reading JSON from peers that bend its shape: a wrong type reads as an empty value."""

import json
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def loads(data: bytes | str, strict: bool = True) -> Any:
    """Parse JSON, or return None. Unless `strict`, strings may hold line breaks, as models write them."""
    try:
        return json.loads(data) if strict else json.loads(data, strict=False)
    except (ValueError, RecursionError):
        return None


def parse(data: bytes | str) -> Json | None:
    """The JSON object in `data`, or None if it holds anything else."""
    value = loads(data)
    return value if isinstance(value, dict) else None


def encode(value: Any) -> str:
    """ASCII on one line, so that no text in it can end an event or a line."""
    return json.dumps(value, separators=(",", ":"))


def obj(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def strings(value: Any) -> tuple[str, ...]:
    return tuple(item for item in (value if isinstance(value, list) else [value]) if item and isinstance(item, str))


def integer(value: Any) -> int | None:
    """Models and gateways also write numbers as strings."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 16:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def dig(value: Any, *path: str) -> Any:
    """The value at `path` in nested JSON objects, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    return found if isinstance(found := dig(value, *path), str) else ""


def list_at(value: Any, *path: str) -> list[Any]:
    return found if isinstance(found := dig(value, *path), list) else []


def identifier(value: Any) -> str:
    return str(value) if type(value) in (str, int) else ""


def arguments_text(value: Any) -> str:
    return encode(value) if isinstance(value, dict) and value else string(value)


def text_of(content: Any) -> str:
    """The text of a message's content, be it a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in objects(content) if isinstance(part.get("text"), str))


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy in which each string, at any depth, has been through `change`. Keys stay."""
    if isinstance(value, dict):
        return {key: with_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
