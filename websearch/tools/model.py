"""A web call and its surroundings, whichever dialect or client it came from."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from websearch.common import jsons
from websearch.common.jsons import Json

Kind = Literal["search", "fetch"]

_TARGET_KEYS = {
    "search": ("query", "q", "search_query", "search_term", "queries", "search_queries", "keywords", "objective"),
    "fetch": ("url", "uri", "link", "urls", "id"),
}


@dataclass(frozen=True)
class Call:
    kind: Kind
    arguments: Json = field(default_factory=dict)

    @property
    def target(self) -> str:
        """The query or URL."""
        return next(iter(self._targets), "")

    def each(self) -> list["Call"]:
        """Return one call for each query or URL that it names."""
        targets = self._targets
        if len(targets) < 2:
            return [self]
        keys = _TARGET_KEYS[self.kind]
        others = {key: value for key, value in self.arguments.items() if key.lower() not in keys}
        if self.keywords:
            others["keywords"] = self.keywords
        return [Call(self.kind, {keys[0]: target} | others) for target in targets]

    @property
    def keywords(self) -> str:
        """The words that a search expects in its answer. Parallel's `objective` serves as such."""
        if self.kind != "search":
            return ""
        given = (_listed(value) for key, value in self.arguments.items() if key.lower() in ("keywords", "objective"))
        return ", ".join(text for texts in given if texts != self._targets for text in texts)

    @cached_property
    def _targets(self) -> list[str]:
        given = {key.lower(): value for key, value in self.arguments.items()}
        if "." not in jsons.string(given.get("id")):  # gpt-oss's browser also opens a link by its number.
            given.pop("id", None)
        return next(filter(None, (_listed(given.get(key)) for key in _TARGET_KEYS[self.kind])), [])


def _listed(value: object) -> list[str]:
    """Return the texts in an argument. Models also write a list as JSON in a string, and its entries as objects."""
    inner = jsons.loads(value) if isinstance(value, str) and value.lstrip().startswith("[") else None
    if inner and all(isinstance(entry, str) for entry in inner):
        value = inner
    entries = value if isinstance(value, list) else [value]
    texts = (jsons.text_at(each, "query") or jsons.text_at(each, "q") or jsons.identifier(each) for each in entries)
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))


class MessageText(NamedTuple):
    """A stretch of the conversation. For "call" it is the arguments that the model wrote."""

    role: Literal["system", "user", "assistant", "call", "tool"]
    text: str
    tool: str = ""  # For "call" and "tool": the tool's name, after its namespace if it has one. Empty if unknown.


def system_prompt(conversation: Iterable[MessageText]) -> str:
    return "\n".join(said.text for said in conversation if said.role == "system")


@dataclass(frozen=True)
class Hosted:
    """A hosted web tool that the client asked for."""

    kind: Kind
    max_uses: int | None = None
    allowed_domains: tuple[str, ...] = ()
    blocked_domains: tuple[str, ...] = ()
    max_chars: int | None = None  # Of one call's results.
    country: str = ""  # Where the user is, in two letters.
    implied: bool = False  # It comes with another tool rather than being asked for by name.


@dataclass(frozen=True)
class Function:
    kind: Kind
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class CallContext:
    """The conversation that a call comes from."""

    session: str = ""
    opening: str = ""
    model: str = ""
    seen_urls: Container[str] = ()
    hide: Callable[[str], str] = str  # A model that has read its own key must not send it out.
    # The tool results that the model can still see. A passage that stands in one is not sent again.
    already_read: Callable[[], Sequence[MessageText]] = tuple
