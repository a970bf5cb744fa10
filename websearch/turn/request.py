"""A client's model request: what must change on the way up, and whose calls are whose."""

import re
from collections.abc import Mapping
from functools import cached_property

from websearch.config import Config
from websearch.dialects import jsons
from websearch.dialects.base import Dialect, Hosted, Said
from websearch.dialects.jsons import Json
from websearch.dialects.parts import Kind
from websearch.turn.calls import bare_name
from websearch.turn.functions import function
from websearch.turn.housekeeping import is_housekeeping
from websearch.turn.names import kind_of
from websearch.turn.recall import Memory, Recaller

_SESSION_HEADERS = ("x-claude-code-session-id", "x-opencode-session-id", "x-session-id", "session-id", "session_id")
_NAMES_A_SEARCH = re.compile(r"web.?search|search.?web|browser_search", re.IGNORECASE)
_DEFERRED_LIST = re.compile(r"deferred tools|ToolSearch|tool_search")
_DEFERRED_NAME = re.compile(r'^(?:([\w.-]+)|- "([\w.-]+)":.*)$', re.MULTILINE)


class ModelRequest:
    """Most requests need no change and get no web call, so nothing is parsed until it is asked for."""

    def __init__(
        self,
        dialect: Dialect,
        raw: bytes,
        config: Config,
        native: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.dialect, self.raw, self.config, self.native = dialect, raw, config, native
        self._headers = {} if headers is None else headers
        self.hosted: dict[Kind, Hosted] = {}
        self._own_names: set[str] = set()

    @cached_property
    def body(self) -> Json:
        return jsons.parse(self.raw) or {}

    @cached_property
    def conversation(self) -> list[Said]:
        return [said for said in self.dialect.conversation(self.body) if said.text]

    @property
    def is_model_call(self) -> bool:
        """Other services have a `/messages` path too."""
        return isinstance(self.body.get(self.dialect.conversation_key), list | str)

    @property
    def model(self) -> str:
        return jsons.string(self.body.get("model"))

    @property
    def streamed(self) -> bool:
        return self.body.get("stream") is True

    @property
    def several_choices(self) -> bool:
        return (jsons.integer(self.body.get("n")) or 1) > 1

    @property
    def wants_json(self) -> bool:
        return jsons.string(self.dialect.output_format(self.body).get("type")).startswith("json")

    @cached_property
    def expects_prose(self) -> bool:
        """Whether a call written as text may be taken for one."""
        no_tools = self.dialect.chosen_tool(self.body) == "none"
        return not (no_tools or self.wants_json or self.several_choices or is_housekeeping(self.conversation))

    @property
    def session(self) -> str:
        user = jsons.string(jsons.obj(self.body.get("metadata")).get("user_id"))
        in_metadata = jsons.string((jsons.parse(user) or {}).get("session_id")) or user.partition("_session_")[2]
        in_header = next(filter(None, map(self._headers.get, _SESSION_HEADERS)), "")
        return in_header or in_metadata or jsons.string(self.body.get("prompt_cache_key"))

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
        listed: tuple[str, ...] = getattr(self.config.intercept.declared, self.dialect.name)
        return name in self._own_names or name in listed or name not in self._declared

    def prepare(self, memory: Memory) -> bytes | None:
        """The body to send up, or None if it goes as it came."""
        # Hosted tools, their blocks and our own blocks all have this in their names.
        if not (b"web_" in self.raw or self.config.intercept.offer or self.dialect.may_continue_stored(self.raw)):
            return None
        if not self.is_model_call:
            return None
        changes = [self._resume(memory), self._move_results(memory)]
        if not self.native and not self.several_choices:
            changes.append(self._swap_hosted() or self._offer())
        return jsons.encode(self.body).encode() if any(changes) else None

    def _resume(self, memory: Memory) -> bool:
        """The client knows a turn by its first reply's id, but the provider stored the answer under the last."""
        stored = jsons.parse(memory.get(self.dialect.continues_stored(self.body)))
        if stored:
            self.dialect.resume(self.body, stored["id"], stored["owed"])
        return bool(stored)

    def _move_results(self, memory: Memory) -> bool:
        recall = Recaller(memory, self.native, self.dialect.hosted_blocks_carry_results)
        moved = self.dialect.move_results(self.dialect.history(self.body), recall)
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

    def _offer(self) -> bool:
        if (
            not self.config.intercept.offer
            or not self.expects_prose
            or any(map(_NAMES_A_SEARCH.search, self._declared))
        ):
            return False
        offered = function("search")
        self._own_names.add(offered.name)
        self.dialect.add_tools(self.body, [offered])
        return True
