"""A client's model request: what must change on the way up, and whose calls are whose."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.redaction import Credentials
from websearch.config import Config
from websearch.conversation.blocks import may_hold_version_2
from websearch.conversation.restore import ResultRestorer
from websearch.conversation.saved import SavedResults
from websearch.dialects.base import Dialect
from websearch.dialects.conversation import binds_reasoning
from websearch.store import Store
from websearch.tools.envelope import stretches
from websearch.tools.model import Hosted, Kind, MessageText
from websearch.tools.names import bare_name, kind_of
from websearch.tools.schemas import function

_NAMES_A_TOOL_TO: dict[Kind, re.Pattern[str]] = {
    "search": re.compile(r"web.?search|search.?web|browser_search", re.IGNORECASE),
    "fetch": re.compile(r"web.?(?:fetch|extract)|fetch.?(?:web|url)|^fetch$", re.IGNORECASE),
}
_CHEAP_TO_PARSE_BYTES = 16_384
_DEFERRED_LIST = re.compile(r"deferred tools|ToolSearch|tool_search")
_DEFERRED_NAME = re.compile(r'^(?:([\w.-]+)|- "([\w.-]+)":.*)$', re.MULTILINE)


@dataclass(frozen=True)
class Origin:
    """What is known of a request besides its body."""

    credentials: Credentials = field(default_factory=Credentials)
    native: bool = False  # Its provider's own search is preferred.
    session: Callable[[Json], str] = lambda _: ""  # Finds the client's id for the conversation, given the body.
    wanted: Collection[str] = ()  # The kinds of tool to offer, as far as the settings leave that open.
    housekeeping: tuple[str, ...] = ()  # How prompts open that have the model work on text rather than talk.


def offered_kinds(config: Config, wanted: Collection[str]) -> list[Kind]:
    """Return the kinds of tool to add to a request that lacks them, given those that its client is known to want."""
    kinds: list[Kind] = []
    if config.intercept.offer is False:
        return kinds
    if config.intercept.offer or "search" in wanted:
        kinds.append("search")
    if config.fetch.enabled and "fetch" in wanted:
        kinds.append("fetch")
    return kinds


class ModelRequest:
    """Most requests need no change and get no web call, so nothing is parsed until it is asked for."""

    def __init__(self, dialect: Dialect, raw: bytes, config: Config, store: Store, origin: Origin) -> None:
        self.dialect, self.raw, self.config, self.origin = dialect, raw, config, origin
        self._store = store
        self.hosted: dict[Kind, Hosted] = {}
        self._own_names: set[str] = set()

    @cached_property
    def body(self) -> Json:
        return jsons.parse(self.raw) or {}

    @cached_property
    def conversation(self) -> list[MessageText]:
        return [said for said in self.dialect.conversation(self.body) if said.text]

    @property
    def saved(self) -> SavedResults:
        return SavedResults(self._store, self.origin.credentials, lambda: self.session)

    @property
    def is_model_call(self) -> bool:
        return self.dialect.is_model_call(self.body)

    @property
    def counts_as_turn(self) -> bool:
        """Whether it is a model call, without parsing a long one, which would delay its reply."""
        if len(self.raw) <= _CHEAP_TO_PARSE_BYTES:
            return self.is_model_call
        return f'"{self.dialect.conversation_key}"'.encode() in self.raw

    @property
    def model(self) -> str:
        return self.dialect.model(self.body)

    @property
    def streamed(self) -> bool:
        return self.dialect.is_streamed(self.body)

    @property
    def several_choices(self) -> bool:
        return self.dialect.wants_several_choices(self.body)

    @property
    def wants_json(self) -> bool:
        return jsons.string(self.dialect.output_format(self.body).get("type")).startswith("json")

    @cached_property
    def expects_prose(self) -> bool:
        """Whether a call written as text may be taken for one."""
        no_tools = self.dialect.chosen_tool(self.body) == "none"
        return not (no_tools or self.wants_json or self.several_choices or self._is_housekeeping)

    @property
    def session(self) -> str:
        return self.origin.session(self.body)

    @property
    def opening(self) -> str:
        """The first user message, less the results that later requests have added to it."""
        return next(stretches(next((said.text for said in self.conversation if said.role == "user"), ""))).text.strip()

    @property
    def _is_housekeeping(self) -> bool:
        asked = [said.text for said in self.conversation if said.role == "user"]
        # Without a reply between them, every user message is part of the one question.
        current = asked[-1:] if any(said.role == "assistant" for said in self.conversation) else asked
        prompts = [said.text for said in self.conversation if said.role == "system"]
        return any(text[:200].lstrip().startswith(self.origin.housekeeping) for text in (*prompts, *current))

    @cached_property
    def _declared(self) -> set[str]:
        names = set(self.dialect.tool_names(self.body))
        for said in self.conversation:
            if said.role in ("system", "user") and _DEFERRED_LIST.search(said.text):
                names.update(map("".join, _DEFERRED_NAME.findall(said.text)))
        return names

    def takes(self, name: str) -> bool:
        """Whether the proxy runs a structured call to `name`."""
        name = bare_name(name)
        if kind_of(name) is None:
            return False
        listed = self.config.intercept.declared.of(self.dialect.name)
        return name in self._own_names or name in listed or name not in self._declared

    async def prepare(self) -> bytes | None:
        """The body to send up, or None if it goes as it came."""
        if not (self._offered or self.dialect.may_need_changes(self.raw) or may_hold_version_2(self.raw)):
            return None
        if not self.is_model_call:
            return None
        changes = [await self._resume(), await self._move_results()]
        if not self.origin.native and not self.several_choices:
            changes.append(self._swap_hosted() or self._offer())
        return jsons.encode(self.body).encode() if any(changes) else None

    async def _resume(self) -> bool:
        if stored := await self.saved.turn(self.dialect.continues_stored(self.body)):
            self.dialect.resume(self.body, stored.last_id, stored.owed)
        return bool(stored)

    async def _move_results(self) -> bool:
        dialect, history = self.dialect, self.dialect.messages(self.body)
        saved = await self.saved.results(dialect.replayed_calls(history))
        restorer = ResultRestorer(
            saved, self.origin.native, dialect.hosted_blocks_carry_results, binds_reasoning(self.model)
        )
        moved = dialect.move_results(history, restorer)
        if moved is not None:
            self.body[self.dialect.conversation_key] = moved
            self.__dict__.pop("conversation", None)
        return moved is not None

    def _swap_hosted(self) -> bool:
        tools = self.dialect.hosted_tools(self.body)
        if not tools:
            return False
        self.hosted = {tool.kind: tool for tool in tools if self.config.fetch.enabled or not tool.implied}
        functions = [function(kind, self.dialect.function_names(self.body)) for kind in self.hosted]
        self._own_names.update(each.name for each in functions)
        self.dialect.swap_hosted(self.body, functions)
        return True

    @property
    def _offered(self) -> list[Kind]:
        return offered_kinds(self.config, self.origin.wanted)

    def _offer(self) -> bool:
        lacking = (kind for kind in self._offered if not any(map(_NAMES_A_TOOL_TO[kind].search, self._declared)))
        if not (functions := list(map(function, lacking))) or not self.expects_prose:
            return False
        self._own_names.update(each.name for each in functions)
        self.dialect.add_tools(self.body, functions)
        return True
