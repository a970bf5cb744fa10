"""One file and one record for each CLI, and what the launcher and the proxy ask of them all."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import PurePath

from websearch.clients.base import Client
from websearch.clients.claude import CLAUDE_CODE
from websearch.clients.cline import CLINE
from websearch.clients.codex import CODEX
from websearch.clients.copilot import COPILOT_CLI
from websearch.clients.discovery import ClientCertificate, ClientSettings, shell_script
from websearch.clients.gemini import GEMINI_CLI, QWEN_CODE
from websearch.clients.hermes import HERMES
from websearch.clients.opencode import KILO, OPENCODE
from websearch.clients.pi import PI
from websearch.clients.rules import LaunchRules, WebRules
from websearch.common.jsons import Json

CLIENTS = (CLAUDE_CODE, OPENCODE, CODEX, QWEN_CODE, GEMINI_CLI, PI, COPILOT_CLI, CLINE, KILO, HERMES)

BASE_URL_VARIABLES = tuple(dict.fromkeys(name for client in CLIENTS for name in client.base_url_variables))
CERTIFICATE_VARIABLES = tuple(name for client in CLIENTS for name in client.certificate_variables)
HOUSEKEEPING = tuple(opening for client in CLIENTS for opening in client.housekeeping)


_BY_PROGRAM = {program: client for client in CLIENTS for program in client.programs}
_BY_TITLE = {client.title: client for client in CLIENTS}
_BY_PROMPT_LINE = {line: client for client in CLIENTS for line in client.prompt_lines}
_PROMPT_LINE = re.compile(f"^(?:{'|'.join(map(re.escape, _BY_PROMPT_LINE))})", re.MULTILINE)
_USER_AGENTS = [(re.compile(rf"(?<![\w-]){client.user_agent}"), client) for client in CLIENTS if client.user_agent]
_KNOWN_FAILURES = [each for client in CLIENTS for each in client.known_failures]
_VERSION_OR_SUFFIX = re.compile(r"(?<=\w)(?:@[^/]*|\.(?:exe|cmd|bat|ps1|sh|[cm]?js))$", re.IGNORECASE)
# These start a program as it is. Any other may point it at a provider of its own, as a router does.
_RUNNERS = {"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "uvx", "pipx", "exec", "dlx", "x", "run", "nohup"}
_RUNNERS |= {"sudo", "env", "time", "caffeinate"}


def named(name: str) -> Client | None:
    """Return the CLI that a program's name, path or package stands for, such as `opencode-ai@latest`."""
    name = _VERSION_OR_SUFFIX.sub("", name)
    return _BY_PROGRAM.get(name) or _BY_PROGRAM.get(PurePath(name).name)


def named_in(command: Sequence[str]) -> Client | None:
    """Return the first CLI that a command line would start. The value of an option starts none."""
    only_runners = True
    for previous, word in pairwise(["", *command]):
        follows_option = previous.startswith("-") and previous != "--" and "=" not in previous
        client = named(word)
        if client and (only_runners or not follows_option):
            return client
        if word not in _RUNNERS and not word.startswith("-"):
            only_runners = False
    return None


def asks_no_model(client: Client | None, command: Sequence[str]) -> bool:
    """Return whether a command line only asks for help or a version, or manages the CLI."""
    if "--help" in command or "--version" in command:
        return True
    if client is None:
        return False
    arguments = next((command[at + 1 :] for at, word in enumerate(command) if named(word) is client), ())
    if not arguments:
        return False
    return arguments[0] in ("help", *client.management_commands) or arguments[-1] in ("-h", "-v", "-V")


def discover(client: Client | None, command: Sequence[str] = (), program: str = "") -> ClientSettings:
    """Read where `client` would send its turns, and what it may do. `program` is the file that `command` runs."""
    found = ClientSettings(command)
    for name in client.base_url_variables if client else BASE_URL_VARIABLES:
        found.provider_url(os.getenv(name), name)
    if client:
        client.read_settings(found)
    for each in (client,) if client else CLIENTS:
        found.client_certificate = found.client_certificate or _client_certificate(each, found)
    first = next((word for word in command if word not in _RUNNERS and not word.startswith("-")), None)
    found.any_port_may_serve |= client is None or (first is not None and named_in([first]) is not client)
    found.mentions(shell_script(program))
    return found


def _client_certificate(client: Client, found: ClientSettings) -> ClientCertificate | None:
    variables = {**os.environ, **{each.name: each.value for each in found.overrides}}
    values = [variables.get(name, "") for name in client.certificate_variables]
    return ClientCertificate(*values) if values and values[0] else None


def cures_for(request_body: bytes) -> list[str]:
    possible = (each for each in _KNOWN_FAILURES if request_body.rfind(each.words) >= 0)
    return [each.cure for each in possible if re.search(re.escape(each.words) + each.pattern, request_body)]


def _named_by(headers: Mapping[str, str]) -> Client | None:
    return _with_user_agent(headers.get("user-agent", ""))


@lru_cache(maxsize=32)
def _with_user_agent(agent: str) -> Client | None:
    return next((client for pattern, client in _USER_AGENTS if pattern.search(agent.lower())), None)


def _known_by(system_prompt: str) -> Client | None:
    """Return the CLI whose line comes first, since a project's own instructions, which may name another, follow it."""
    line = _PROMPT_LINE.search(system_prompt)
    return _BY_PROMPT_LINE[line[0]] if line else None


def sender(headers: Mapping[str, str], system_prompt: Callable[[], str]) -> Client | None:
    """Return the CLI that sent a request. `system_prompt` is called only if the headers do not name one."""
    return _named_by(headers) or _known_by(system_prompt())


def web_rules(headers: Mapping[str, str], system_prompt: Callable[[], str], launch: LaunchRules) -> WebRules:
    """Return the rules for a request, which depend on its `sender`."""
    client = sender(headers, system_prompt)
    offered = tuple(_offered_to(client, headers, launch))
    if client is None:
        return WebRules(offered=offered)
    if client.title != launch.client:
        launch = LaunchRules()
    return WebRules(
        client=client.title,
        own_tools=client.own_tools,
        expected=frozenset((*client.expects_tools(headers), *launch.switched_on)),
        denied=launch.denied,
        sandboxed=client.is_sandboxed(headers) or launch.sandboxed,
        offered=offered,
        hosted_tools=client.hosted_tools,
        tool_loader=client.tool_loader,
        model_wrote=partial(client.model_wrote, headers),
    )


def offered_tools(headers: Mapping[str, str], launch: LaunchRules) -> list[str]:
    """Return the kinds of tool that a request may have to be offered, as far as its headers tell.

    Some CLIs send only their SDK's User-Agent, as their children may. `WebRules.offered` settles those cases.
    """
    client, launched = _named_by(headers), _BY_TITLE.get(launch.client)
    if client is None and launched and not launched.user_agent:
        client = launched
    return _offered_to(client, headers, launch)


def _offered_to(client: Client | None, headers: Mapping[str, str], launch: LaunchRules) -> list[str]:
    kinds = [*launch.offered, *(kind for each in CLIENTS for kind in each.wants_tools(headers))]
    if client and client.title == launch.client:
        kinds += client.offers
    return list(dict.fromkeys(kinds))


def session(headers: Mapping[str, str], body: Json) -> str:
    in_header = (headers.get(name) for client in CLIENTS for name in client.session_headers)
    return next(filter(None, in_header), "") or next(filter(None, (each.session_in_body(body) for each in CLIENTS)), "")


def is_foreign_turn(path: str) -> bool:
    return any(client.turn_path and client.turn_path in path for client in CLIENTS)


def is_agents_websocket(headers: Mapping[str, str]) -> bool:
    return any(client.opens_websocket(headers) for client in CLIENTS)
