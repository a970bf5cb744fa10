"""What particular CLIs need besides the proxy and the CA."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import PurePath

from websearch.config import Config

# With any of these, the user has chosen how Codex reaches its server.
_CODEX_SERVER_CHOICES = {"--no-daemon", "--remote", "agents", "queue", "remote-control"}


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
    switches = next((_SWITCHES[name] for name in map(_name, command) if name in _SWITCHES), Switches())
    if any(fnmatch(host, skipped.removesuffix(":443")) for host in switches.hosts for skipped in config.skip_hosts):
        return Switches()  # Its queries would go to a service that the user never chose.
    unset = {name: value for name, value in switches.variables.items() if name not in os.environ}
    return Switches(unset, switches.hosts)


def in_own_process(command: Sequence[str], program: str) -> list[str]:
    """Codex's screen hands its turns to a shared server, which keeps the proxy variables that it started with."""
    words = {word.partition("=")[0] for word in command}
    if _name(command[0]) == "codex" and os.isatty(0) and not words & _CODEX_SERVER_CHOICES:
        with suppress(OSError, subprocess.TimeoutExpired):
            usage = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
            if b"--no-daemon" in usage.stdout:  # Older versions have no such server, and refuse the flag.
                return [command[0], "--no-daemon", *command[1:]]
    return list(command)


def _name(word: str) -> str:
    return re.split("[.@]", PurePath(word).name)[0]
