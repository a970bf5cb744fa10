"""Who runs a web call: the proxy, the client or nobody. It follows from the client's rules and from its request."""

import re
from collections.abc import Collection, Iterable

from websearch.clients.rules import OwnTool, WebRules
from websearch.common.jsons import Json
from websearch.dialects.base import Dialect
from websearch.tools.model import Hosted, Kind, MessageText
from websearch.tools.names import bare_name, is_common_name, kind_of, seems_to_serve

_DEFERRED_HEADING = re.compile(r"deferred tools|ToolSearch|tool_search")
_LISTED_NAME = re.compile(r"([\w.-]+)(?:: .*)?")  # Claude Code lists one a line after the heading, some with a hint.
_DESCRIBED_NAME = re.compile(r'- "([\w.-]+)":')  # Qwen Code's form.
_WITHDRAWN = "no longer available"


def _deferred_tools(conversation: Iterable[MessageText]) -> dict[str, bool]:
    """Return each tool that a message lists as deferred, and whether it is available according to the last list."""
    available: dict[str, bool] = {}
    for said in conversation:
        if said.role not in ("system", "user") or not _DEFERRED_HEADING.search(said.text):
            continue
        adds, in_list, has_names = None, False, False
        for line in said.text.splitlines():
            described, listed = _DESCRIBED_NAME.match(line), _LISTED_NAME.fullmatch(line)
            if described and adds is not None:
                available[described[1]] = adds
            elif listed and in_list:
                available[listed[1]], has_names = bool(adds), True
            elif _DEFERRED_HEADING.search(line):
                adds, in_list, has_names = _WITHDRAWN not in line, True, False
            elif has_names:  # A hint may run over several lines, so only a blank one ends the list.
                in_list = in_list and bool(line.strip())
            elif line.strip():  # The heading was prose.
                in_list = False
    return available


class Permissions:
    """Decides who runs each call. Make it before any tool is swapped or added, since it reads the request."""

    def __init__(
        self,
        rules: WebRules,
        dialect: Dialect,
        body: Json,
        conversation: Iterable[MessageText],
        listed: Collection[str],
    ) -> None:
        """`listed` holds the names of the declared tools that the settings have the proxy run."""
        self.rules = rules
        self.hosted = {tool.kind: tool for tool in dialect.hosted_tools(body)}
        self.url_sources = dialect.url_sources(body)
        self.added: set[str] = set()  # The names of the functions that the proxy has put into the request.
        self._listed = () if rules.client else listed  # A CLI's own rules cover every tool that it declares.
        names = set(dialect.tool_names(body))
        deferred = _deferred_tools(conversation) or dict.fromkeys(rules.presumed_deferred(names), True)
        self._declared = names | set(deferred)
        self._shown = (names | {name for name in deferred if deferred[name]}) - dialect.withdrawn_tools(body)

    def shows_tool(self, kind: Kind) -> bool:
        """Whether the client gives the model any tool of this kind, such as one of an MCP server."""
        return bool(self.own_tool(kind)) or any(seems_to_serve(name, kind) for name in self._shown)

    def own_tool(self, kind: Kind) -> OwnTool | None:
        return self.rules.own_tool(kind, self._shown)

    def denial(self, kind: Kind) -> str:
        """Return why the user's rules forbid calls of this kind, or an empty string."""
        if kind in self.hosted and not self.hosted[kind].implied:  # The request itself asks for that tool.
            return self.rules.denied.get(kind, "")
        denial, declared = self.rules.denial(kind, self._shown), self.rules.own_tool(kind, self._declared)
        if declared and not denial and not self.own_tool(kind):
            return f"{self.rules.client} has withdrawn its {declared.name} tool."
        return denial

    def may_add(self, kind: Kind) -> bool:
        """Whether the proxy may give the model a tool of this kind that the request does not ask for by name."""
        return not self.denial(kind) and not self.own_tool(kind)

    def limits(self, kind: Kind) -> Hosted | None:
        """Return the hosted options that bind a call. If no tool of its kind is hosted, the other's domains do."""
        other = next(iter(self.hosted.values()), None)
        if kind in self.hosted or other is None:
            return self.hosted.get(kind)
        return Hosted(kind, allowed_domains=other.allowed_domains, blocked_domains=other.blocked_domains)

    def takes(self, name: str) -> bool:
        """Whether the proxy takes a structured call out of the reply. A denied one passes, for the CLI to refuse."""
        name = bare_name(name)
        kind = kind_of(name)
        if kind is None:
            return False
        return name in self.added or (self._is_not_the_clients(name) and not self.denial(kind))

    def takes_leaked(self, name: str) -> bool:
        """Whether the proxy takes a call out of the reply's text."""
        kind = kind_of(bare_name(name))
        if kind is None:
            return False
        if is_common_name(name) or self.takes(name) or self.own_tool(kind):
            return True
        return self._is_not_the_clients(bare_name(name))

    def denial_of_passing(self, name: str) -> str:
        """Return why a structured call that the proxy does not take is forbidden, or an empty string."""
        kind = kind_of(bare_name(name))
        return self.denial(kind) if kind and bare_name(name) not in self._shown else ""

    def _is_not_the_clients(self, name: str) -> bool:
        return name in self._listed or name not in self._declared
