"""The variables that send a command through the proxy and switch its search tool on."""

import ipaddress
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import PurePath
from urllib.parse import urlsplit

from websearch.config import Config

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


@dataclass(frozen=True)
class Switches:
    """Variables that give a CLI its search tool, and the hosts that the tool then calls."""

    variables: dict[str, str] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()


_OPENCODE = Switches({"OPENCODE_ENABLE_EXA": "1"}, ("mcp.exa.ai",))
_QWEN = Switches(
    {
        "ENABLE_WEB_SEARCH": "true",
        "WEB_SEARCH_MODEL": "any",
        "WEB_SEARCH_API_KEY": "unused",
        "WEB_SEARCH_BASE_URL": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    },
    ("dashscope.aliyuncs.com",),
)
# By program and by npm package.
_SWITCHES = {
    "claude": Switches(),
    "codex": Switches(),
    "gemini": Switches(),
    "opencode": _OPENCODE,
    "opencode-ai": _OPENCODE,
    "qwen": _QWEN,
    "qwen-code": _QWEN,
}


def search_switches(command: Sequence[str], config: Config) -> Switches:
    """For the first CLI that `command` names, so `npx opencode-ai@latest` counts. The user's own values stay."""
    names = (re.split("[.@]", PurePath(word).name)[0] for word in command)
    switches = next((_SWITCHES[name] for name in names if name in _SWITCHES), Switches())
    if any(fnmatch(host, _host(skipped)) for host in switches.hosts for skipped in config.skip_hosts):
        return Switches()  # Its queries would go to a service that the user never chose.
    unset = {name: value for name, value in switches.variables.items() if name not in os.environ}
    return Switches(unset, switches.hosts)


def proxy_variables(port: int, config: Config, more_hosts: Sequence[str]) -> dict[str, str]:
    variables = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"), f"http://127.0.0.1:{port}")
    base_urls = filter(None, map(os.getenv, ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")))
    providers = [_host(entry) for entry in (*_LOOPBACK, *config.hosts, *config.extra_hosts, *more_hosts, *base_urls)]
    for name in ("NO_PROXY", "no_proxy"):
        if name in os.environ:
            entries = os.environ[name].replace(",", " ").split()
            variables[name] = ",".join(e for e in entries if not any(_bypasses(e, host) for host in providers))
    return variables


def _host(entry: str) -> str:
    """`entry` without its scheme, port and path."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(entry))
    with suppress(ValueError):
        return urlsplit(entry if "://" in entry else f"//{entry}").hostname or entry
    return entry


def _bypasses(entry: str, provider: str) -> bool:
    """Whether any client could read a NO_PROXY entry as covering `provider`, which may be a glob."""
    try:
        network = ipaddress.ip_network(entry, strict=False)
        return ipaddress.ip_address(provider) in network
    except ValueError:
        name = _host(entry).lstrip(".")
    return fnmatch(f".{provider}", f"*.{name.removeprefix('*.')}") or fnmatch(name, provider)
