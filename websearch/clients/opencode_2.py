"""What sets opencode 2 apart: telling it from version 1, its choice of a search service, and its local providers."""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from websearch.clients.discovery import (
    NEVER_PROXIED,
    ClientSettings,
    base_url,
    expanded,
    folder,
    shell_script,
    usual_ports,
)
from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.common.text import one_line

_ANSWERED_BY_THE_PROXY = ("exa", "parallel")
_LOCAL_SERVERS = ("ollama", "lmstudio", "vllm")  # It finds these by itself, at their usual ports.
_CONNECT_SECONDS = 0.2
_DATABASE_SECONDS = 1
_VERSION_SECONDS = 10


def is_version_2(command: Sequence[str]) -> bool:
    """Return whether a command line starts opencode 2 or later. An empty one stands for the `opencode` on PATH."""
    for word in command or ["opencode"]:
        if word.startswith("@opencode/cli") or Path(word).stem == "opencode2":
            return True
        if Path(word).stem == "opencode":
            return _says_version_2(shutil.which(word))
    return False


@cache
def _says_version_2(program: str | None) -> bool:
    # Version 1 takes over a second to answer, so it is not asked when its package's folder tells.
    if not program or "opencode-ai" in Path(program).resolve().parts:
        return False
    wrapper = shell_script(program)
    if wrapper and "$@" not in wrapper:  # It would ignore the question, and start a session.
        return False
    try:
        asked = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return re.search(rb"^(?:opencode )?v?(?![01]\.)\d+\.", asked.stdout, re.MULTILINE) is not None


def search_settings(found: ClientSettings, sources: Sequence[tuple[Json, object]]) -> Json:
    """Return the settings that send its searches to a host that the proxy answers, unless the user turned them off.

    `sources` holds its settings and where each came from, in rising priority. With no choice it would ask on its
    screen, and then pick one of five services at random.
    """
    choices = [(settings["websearch"], source) for settings, source in sources if "websearch" in settings]
    database = folder("XDG_DATA_HOME", "~/.local/share") / "opencode" / (os.getenv("OPENCODE_DB") or "opencode.db")
    try:
        choice, source = choices[-1] if choices else (_choice_on_screen(database), database)
    except sqlite3.Error as error:
        found.warnings.append(
            f"cannot read {database} ({error}), where opencode 2's search may be turned off. For its searches to come "
            'to the proxy, put "websearch": {"provider": "exa"} in its settings'
        )
        return {}
    if choice is False:
        found.deny(["search"], f"opencode's web search is turned off in {source}.")
        return {}
    service = jsons.text_at(choice, "provider")
    if choices and service in _ANSWERED_BY_THE_PROXY:
        return {}
    if service not in ("", "random", *_ANSWERED_BY_THE_PROXY):
        found.notices.append(
            f"the proxy answers opencode's searches in place of {one_line(service, 40)}, from {source}"
        )
    return {"websearch": {"provider": service if service in _ANSWERED_BY_THE_PROXY else "exa"}}


def _choice_on_screen(path: Path) -> object:
    """Return what the user answered when opencode asked, in the form of its setting. Raises sqlite3.Error."""
    if not os.path.isfile(path):
        return None
    with closing(
        sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", timeout=_DATABASE_SECONDS, uri=True)
    ) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'kv'").fetchone():  # Version 1 has none.
            return None
        row = database.execute("SELECT value FROM kv WHERE key = 'websearch:provider'").fetchone()
    answer = jsons.loads(row[0]) if row else None
    return {"provider": answer} if isinstance(answer, str) else answer


def proxied_providers(found: ClientSettings, urls: Mapping[str, str]) -> Json:
    """Return settings that name each local provider as 0.0.0.0, since version 2 reaches `localhost` around a proxy.

    Where that address would not reach the same server, the user gets advice instead.
    """
    providers: Json = {}
    for id, written in urls.items():
        text = expanded(written)
        if not text and id in _LOCAL_SERVERS:
            text = f"http://127.0.0.1:{min(usual_ports(id))}/v1"
        url = base_url(text)
        if not url or url.host not in NEVER_PROXIED or not is_version_2(found.command):
            continue
        parts = urlsplit(text)
        if found.command and parts.scheme == "http" and not parts.username and _listens(url.effective_port):
            moved = parts._replace(netloc=f"0.0.0.0:{url.effective_port}").geturl()
            providers[id] = {"settings": {"baseURL": moved}}
        else:
            found.warnings.append(
                f"opencode 2 reaches {url.address} around any proxy, so calls that the model writes as text get no "
                f"search: write 0.0.0.0 for {url.host} in the base URL of its provider `{id}`"
            )
    return providers


def _listens(port: int) -> bool:
    try:
        socket.create_connection(("0.0.0.0", port), _CONNECT_SECONDS).close()
    except OSError:
        return False
    return True
