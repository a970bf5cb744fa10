"""A web call, whichever way the model made it."""

import json
import re
from dataclasses import dataclass, field

from websearch.dialects import jsons
from websearch.dialects.jsons import Json
from websearch.dialects.parts import Kind, Part, new_id
from websearch.turn.leaks import parse_call
from websearch.turn.names import kind_of

_VALID_NAME = re.compile(r"[\w-]+", re.ASCII)
_TARGET_KEYS = {
    "search": ("query", "q", "search_query", "search_term", "queries", "search_queries", "keywords", "objective"),
    "fetch": ("url", "uri", "link", "urls"),
}


@dataclass(frozen=True)
class Call:
    kind: Kind
    arguments: Json = field(default_factory=dict)
    part: Part | None = None  # The structured call that it came as, if it was not leaked.

    @property
    def target(self) -> str:
        """The query or URL."""
        given = {key.lower(): value for key, value in self.arguments.items()}
        values = (
            jsons.strings(given.get(key)) or [jsons.identifier(given.get(key))] for key in _TARGET_KEYS[self.kind]
        )
        return next((value[0].strip() for value in values if value[0].strip()), "")


def bare_name(name: str) -> str:
    """A server that half parsed a call leaves its markup in the name."""
    return name.partition("<")[0].strip()


def structured(part: Part, ids_used: set[str]) -> Call:
    """Also mends `part`, since providers refuse their own malformed calls in a follow-up."""
    in_name = parse_call(part.name) if "<" in part.name else None
    arguments = (in_name.arguments if in_name else {}) | _arguments(part)
    part.name, part.chunks = bare_name(part.name), [jsons.encode(arguments)]
    if not part.id or part.id in ids_used:
        part.id = new_id("call_")
    ids_used.add(part.id)
    kind = kind_of(part.name)
    assert kind
    if not _VALID_NAME.fullmatch(part.name):
        part.name = f"web_{kind}"
    return Call(kind, arguments, part)


def _arguments(part: Part) -> Json:
    """Gateways send `{}` first, repeat the whole, add stray tokens, resend all so far, or encode it twice."""
    decoder = json.JSONDecoder(strict=False)
    for text in (part.text, *part.chunks[-1:]):
        try:
            value = decoder.raw_decode(text.strip().removeprefix("{}").lstrip())[0]
        except (ValueError, RecursionError):
            continue
        if arguments := jsons.parse(value) if isinstance(value, str) else jsons.obj(value):
            return arguments
    return {}
