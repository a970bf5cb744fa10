"""Codex."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from websearch.clients.base import Client, Daemon
from websearch.clients.discovery import ClientSettings, folder, upwards
from websearch.common import jsons
from websearch.common.jsons import Json

_LITE = "x-openai-internal-codex-responses-lite"  # Such turns declare no search tool.
_REQUIREMENTS = Path("/etc/codex/requirements.toml")
_URL_VARIABLES = ("OPENAI_BASE_URL",)
# With any of these, the user has chosen how Codex reaches its server.
_SERVER_CHOICES = {"--no-daemon", "--remote", "agents", "queue", "remote-control"}


def _flags(command: Sequence[str]) -> list[str]:
    """Return `--no-daemon` for Codex's screen, whose shared server would keep an earlier run's proxy variables."""
    if os.isatty(0) and not {word.partition("=")[0] for word in command} & _SERVER_CHOICES:
        return ["--no-daemon"]
    return []


def _home() -> Path:
    return folder("CODEX_HOME", "~/.codex")


def _read_settings(found: ClientSettings) -> None:
    profiles = [_home() / f"{name}.config.toml" for name in found.option("-p", "--profile")]
    files = list(found.files(Path("/etc/codex/config.toml"), _home() / "config.toml", *profiles))
    _read_providers(found, files)
    _read_search_mode(found, files)


def _command_line_settings(found: ClientSettings) -> list[tuple[str, str]]:
    """Return the key and the value of each `-c`, which also takes them with no space before them."""
    attached = [word[2:] for word in found.command if re.match(r"-c[\w.]+=", word)]
    settings = (each.partition("=") for each in (*found.option("-c", "--config"), *attached))
    return [(key.strip(" \"'"), value.strip(" \"'")) for key, _, value in settings]


def _read_providers(found: ClientSettings, files: Sequence[tuple[Json, Path]]) -> None:
    for settings, path in files:
        for section in (settings, *map(jsons.obj, jsons.obj(settings.get("profiles")).values())):
            found.provider_url(section.get("openai_base_url"), path)
            found.provider_name(section.get("model_provider"))
        for provider in jsons.obj(settings.get("model_providers")).values():
            found.provider_url(jsons.dig(provider, "base_url"), path)
    for variables, path in found.files(_home() / ".env"):
        found.variables(variables, _URL_VARIABLES, path, wins=True)
    for key, value in _command_line_settings(found):
        if key.endswith("base_url") and key != "chatgpt_base_url":
            found.provider_url(value, "-c")
        elif key == "model_provider":
            found.provider_name(value)
        elif key.startswith("model_providers"):
            for url in re.findall(r"""base_url\s*=\s*["']([^"']+)""", value):
                found.provider_url(url, "-c")
    if "--oss" in found.command:
        found.provider_name("ollama", "lmstudio")


def _read_search_mode(found: ClientSettings, files: Sequence[tuple[Json, Path]]) -> None:
    """Note an explicit `web_search` setting. A request shows "cached" and, on Lite models, "disabled" as if unset."""
    sources: list[tuple[Json, object]] = [*files]
    for settings, path in files:  # Older versions keep their profiles in the one file.
        for name in found.option("-p", "--profile") or [jsons.string(settings.get("profile"))]:
            sources.append((jsons.obj(jsons.dig(settings, "profiles", name)), path))
    sources += found.files(*_project_files(found, files))
    sources += [({key: value}, "-c") for key, value in _command_line_settings(found)]
    if "--search" in found.command:
        sources.append(({"web_search": "live"}, "--search"))
    modes = [(settings["web_search"], source) for settings, source in sources if "web_search" in settings]
    mode, source = modes[-1] if modes else ("", "")
    # An administrator's list outranks them all. "disabled" is always among its choices.
    for requirements, path in found.files(_REQUIREMENTS):
        if isinstance(allowed := requirements.get("allowed_web_search_modes"), list) and mode != "disabled":
            if not {"cached", "live", "indexed"} & set(jsons.strings(allowed)):
                mode, source = "disabled", path
            elif "live" not in allowed:
                mode, source = "cached", path
    if mode == "disabled":
        found.deny(["search", "fetch"], f'Codex has web_search = "disabled", from {source}.')
    elif mode == "cached":
        found.deny(["fetch"], f'Codex has web_search = "cached", from {source}, which allows no live page.')


def _project_files(found: ClientSettings, files: Sequence[tuple[Json, Path]]) -> list[Path]:
    """Return the settings files from the project's root down to the working folder, if the user trusts the project."""
    start = Path(os.path.abspath(next(iter(found.option("-C", "--cd")), "."))) if upwards() else Path("/")
    folders = [start, *start.parents]
    root = next((at for at, each in enumerate(folders) if os.path.exists(each / ".git")), 0)
    folders = folders[root::-1]
    levels = [jsons.dig(settings, "projects", str(each), "trust_level") for settings, _ in files for each in folders]
    return [each / ".codex" / "config.toml" for each in folders] if "trusted" in levels else []


def _is_sandboxed(headers: Mapping[str, str]) -> bool:
    about_turn = jsons.loads(headers.get("x-codex-turn-metadata", ""))
    return jsons.text_at(about_turn, "sandbox_mode") != "danger-full-access"


def _model_wrote(headers: Mapping[str, str], text: str) -> bool:
    """A subagent gets its task as a user message, and its report returns as one. Either could quote a file."""
    is_between_agents = headers.get("x-openai-subagent") == "collab_spawn" or text.startswith("<subagent_notification>")
    return is_between_agents and _is_sandboxed(headers)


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
    management_commands=("completion", "debug", "doctor", "features", "login", "logout", "mcp", "plugin", "update"),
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
    is_sandboxed=_is_sandboxed,
    model_wrote=_model_wrote,
    side_request_tools=("web/run",),
    session_headers=("session-id", "session_id"),
    session_in_body=lambda body: jsons.text_at(body, "prompt_cache_key"),
    housekeeping=("Generate a concise, single-line task title", "You are performing a CONTEXT CHECKPOINT COMPACTION"),
    opens_websocket=lambda headers: "responses_websockets" in headers.get("openai-beta", ""),
)
