"""Codex."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from websearch.clients.base import Client, Daemon
from websearch.clients.discovery import ClientSettings, folder
from websearch.common import jsons

_LITE = "x-openai-internal-codex-responses-lite"  # Such turns declare no search tool.
_URL_VARIABLES = ("OPENAI_BASE_URL",)
# With any of these, the user has chosen how Codex reaches its server.
_SERVER_CHOICES = {"--no-daemon", "--remote", "agents", "queue", "remote-control"}


def _flags(command: Sequence[str]) -> list[str]:
    """Its screen hands its turns to a shared server, which keeps the proxy variables that it started with."""
    if os.isatty(0) and not {word.partition("=")[0] for word in command} & _SERVER_CHOICES:
        return ["--no-daemon"]
    return []


def _home() -> Path:
    return folder("CODEX_HOME", "~/.codex")


def _read_settings(found: ClientSettings) -> None:
    profiles = [_home() / f"{name}.config.toml" for name in found.option("-p", "--profile")]
    for settings, path in found.files(Path("/etc/codex/config.toml"), _home() / "config.toml", *profiles):
        for section in (settings, *map(jsons.obj, jsons.obj(settings.get("profiles")).values())):
            found.provider_url(section.get("openai_base_url"), path)
            found.provider_name(section.get("model_provider"))
        for provider in jsons.obj(settings.get("model_providers")).values():
            found.provider_url(jsons.dig(provider, "base_url"), path)
    for variables, path in found.files(_home() / ".env"):
        found.variables(variables, _URL_VARIABLES, path, wins=True)
    for setting in found.option("-c", "--config"):
        key, _, value = (part.strip(" \"'") for part in setting.partition("="))
        if key.endswith("base_url") and key != "chatgpt_base_url":
            found.provider_url(value, "-c")
        elif key == "model_provider":
            found.provider_name(value)
        elif key.startswith("model_providers"):
            for url in re.findall(r"""base_url\s*=\s*["']([^"']+)""", setting):
                found.provider_url(url, "-c")
    if "--oss" in found.command:
        found.provider_name("ollama", "lmstudio")


def _is_lite(headers: Mapping[str, str]) -> bool:
    return headers.get(_LITE) == "true"


CODEX = Client(
    title="Codex",
    programs=("codex",),
    user_agent="codex",
    ca_variables=("CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"),
    base_url_variables=_URL_VARIABLES,
    read_settings=_read_settings,
    flags=_flags,
    daemon=Daemon(
        "Codex's shared server",
        lambda: [_home() / "app-server-daemon" / name for name in ("daemon.pid", "app-server.pid")],
        stop="codex app-server daemon stop",
        unless=("--no-daemon", "exec", "e", "review"),
    ),
    prompt_lines=("You are a coding agent running in the Codex CLI", "You are Codex,"),
    hosted_tools=("web_search", "web"),  # The second is the namespace of its standalone search.
    expects_tools=lambda headers: () if _is_lite(headers) else ("search", "fetch"),
    wants_tools=lambda headers: ("search", "fetch") if _is_lite(headers) else (),
    sandboxed=True,
    session_headers=("session-id", "session_id"),
    session_in_body=lambda body: jsons.text_at(body, "prompt_cache_key"),
    housekeeping=("Generate a concise, single-line task title", "You are performing a CONTEXT CHECKPOINT COMPACTION"),
    opens_websocket=lambda headers: "responses_websockets" in headers.get("openai-beta", ""),
)
