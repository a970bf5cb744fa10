"""What a CLI's user has allowed or denied it on the web."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field

from websearch.common import jsons
from websearch.common.jsons import Json

_WHOLE_PAGE = "Give the content of the page in full."


@dataclass(frozen=True)
class OwnTool:
    """A web tool that a CLI runs itself, under its own prompts and rules."""

    kind: str  # "search" or "fetch".
    name: str
    arguments: Callable[[str, Json], Json]  # Fits a query or URL, and what else the model gave, to the tool's schema.


@dataclass(frozen=True)
class LaunchRules:
    """What the launcher knows of its command that no request shows."""

    offered: tuple[str, ...] = ()  # The kinds of tool to add to any program's requests, as `--offer` asks.
    client: str = ""  # The title of the CLI that it started, if known. The next three are about it alone.
    switched_on: tuple[str, ...] = ()  # The kinds of tool that the CLI has by a switch that the launcher saw set.
    denied: Mapping[str, str] = field(default_factory=dict)  # For each kind that the user switched off, how.
    sandboxed: bool = False  # The CLI's settings run its commands in a sandbox.
    local_ports: tuple[int, ...] = ()  # If any are given, no other port of this machine is a provider's.


@dataclass(frozen=True)
class WebRules:
    """What holds for one request, given who sent it. The defaults are those of any program that is no known CLI."""

    client: str = ""  # Its title.
    own_tools: tuple[OwnTool, ...] = ()  # The web tools that it may show.
    expected: frozenset[str] = frozenset()  # The kinds whose tool it shows unless that was denied.
    denied: Mapping[str, str] = field(default_factory=dict)  # For each kind that the launcher saw denied, why.
    sandboxed: bool = False  # Its commands cannot reach the network, so their output must not do so through us.
    offered: tuple[str, ...] = ()  # The kinds of tool to add if the request lacks them, unless they are denied.
    hosted_tools: tuple[str, ...] = ()  # Its names for a tool that the provider would run, which serves both kinds.
    tool_loader: str = ""  # The tool that it declares when it lists others, its web tools among them, as deferred.
    # Given the text of a user message: whether a model wrote it, as it writes a subagent's task and report.
    model_wrote: Callable[[str], bool] = lambda _: False

    def presumed_deferred(self, declared: Container[str]) -> list[str]:
        """Return the tools to count as deferred in a request that has no list of them, which a router may drop.

        That is safe: a call to one of them is handed to the CLI, which refuses it if it was denied.
        """
        return [tool.name for tool in self.own_tools] if self.tool_loader and self.tool_loader in declared else []

    def own_tool(self, kind: str, shown: Container[str]) -> OwnTool | None:
        """Return the CLI's own tool of this kind, if it is among the tool names that the request shows."""
        return next((tool for tool in self.own_tools if tool.kind == kind and tool.name in shown), None)

    def denial(self, kind: str, shown: Container[str]) -> str:
        """Return why no call of this kind may be run or offered, or an empty string if it may.

        `shown` holds the names of the tools that the client declared or listed as deferred, hosted ones included.
        """
        if kind in self.denied:
            return self.denied[kind]
        if self.own_tool(kind, shown) or any(name in shown for name in self.hosted_tools):
            return ""
        if kind in self.expected:
            name = next((tool.name for tool in self.own_tools if tool.kind == kind), "web")
            return f"{self.client} left its {name} tool out of the request, as it does when that is denied."
        # A user who took away the only web tool that a CLI has does not expect it to gain another.
        if self.expected and not any(tool.name in shown for tool in self.own_tools):
            return f"{self.client} left every web tool out of the request, as it does when they are denied."
        return ""


def query_only(query: str, _: Json) -> Json:
    return {"query": query}


def url_only(url: str, _: Json) -> Json:
    return {"url": url}


def url_and_prompt(url: str, given: Json) -> Json:
    """Return the arguments of a fetch tool that requires a prompt, which a model's call may lack."""
    prompt = jsons.string(given.get("prompt")).strip()
    return {"url": url, "prompt": prompt if len(prompt) > 1 else _WHOLE_PAGE}


def positive(given: Json, key: str, name: str = "") -> Json:
    """Return the given argument, under `name` if the CLI calls it otherwise, provided that it is a positive number."""
    number = jsons.integer(given.get(key)) or 0
    return {name or key: number} if number > 0 else {}
