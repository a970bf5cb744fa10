"""What commands print: text for the user, and variables in the syntax of each shell."""

import io
import os
import re
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress

from websearch.common.text import one_line


def show(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with suppress(BrokenPipeError):  # As with `| head`.
        print(text, flush=True)


def tell(message: str) -> None:
    print(f"websearch: {one_line(message, 4000)}", file=sys.stderr, flush=True)


def _posix(name: str, value: str) -> str:
    return f"export {name}={shlex.quote(value)}"


def _fish(name: str, value: str) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", value)
    return f"set -gx {name} '{escaped}';"


def _powershell(name: str, value: str) -> str:
    escaped = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value)  # Curly quotes end a string too.
    return f"$env:{name} = '{escaped}'"


SHELLS: dict[str, Callable[[str, str], str]] = {
    "bash": _posix,
    "zsh": _posix,
    "fish": _fish,
    "powershell": _powershell,
    "pwsh": _powershell,
}


def users_shell() -> str:
    name = re.split(r"[/\\]", os.getenv("SHELL", ""))[-1].lower().removesuffix(".exe")  # Git Bash names bash.exe.
    if name in SHELLS:
        return name
    return "powershell" if os.name == "nt" else "bash"
