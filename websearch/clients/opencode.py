"""opencode in both its versions, and its fork Kilo."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from websearch.clients.base import Client, Daemon
from websearch.clients.discovery import ClientSettings, folder, upwards
from websearch.clients.opencode_2 import is_version_2, proxied_providers, search_settings
from websearch.clients.rules import OwnTool, query_only, url_only
from websearch.common import jsons
from websearch.common.jsons import Json

_URL_VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL")  # Its SDKs read them.
_INLINE = "OPENCODE_CONFIG_CONTENT"
_OWN_TOOLS = (OwnTool("search", "websearch", query_only), OwnTool("fetch", "webfetch", url_only))
_VERSION_2_AGENT = re.compile(r"opencode/[a-z]+/(?![01]\.)\d")  # With its release channel: opencode/latest/2.2.5/cli
_MANAGEMENT_COMMANDS = (
    *("auth", "debug", "mcp", "models", "plugin", "session", "stats", "uninstall", "update", "upgrade"),
    *("export", "import", "providers"),
)
_SERVER_COMMANDS = ("acp", "api", "pair", "reload", "serve", "service")
_SERVER_FLAGS = ("--standalone", "--server")


def _settings_of(found: ClientSettings, name: str) -> list[tuple[Json, object]]:
    """Return the settings of opencode or of a fork, each with its source, in rising priority."""
    prefix = f"{name.upper()}_CONFIG"
    home = folder("XDG_CONFIG_HOME", "~/.config") / name
    names = [f"{stem}.{suffix}" for stem in ("opencode", name) for suffix in ("json", "jsonc")]
    projects = upwards()[::-1]
    places = [*projects, *(each / f".{stem}" for each in projects for stem in ("opencode", name))]
    paths = [
        home / "config.json",
        *(place / each for place in (home, folder(f"{prefix}_DIR", f"~/.{name}")) for each in names),
        folder(prefix, os.devnull),
        *(place / each for place in places for each in names),
    ]
    inline = found.parse(os.getenv(f"{prefix}_CONTENT", ""), ".json", f"{prefix}_CONTENT"), f"{prefix}_CONTENT"
    return [*found.files(*paths), inline, *found.files(*(Path("/etc", name, each) for each in names))]


def _read_providers(found: ClientSettings, sources: Sequence[tuple[Json, object]], name: str) -> dict[str, str]:
    """Note where turns may go. Return each provider's base URL by its id, empty for one that has only a name."""
    urls: dict[str, str] = {}
    chosen = [_provider_of(model) for model in found.option("-m", "--model")]
    for settings, source in sources:
        # The first key of each pair is version 1's, which version 2 still reads.
        for key, section in (("provider", "options"), ("providers", "settings")):
            for id, provider in jsons.obj(settings.get(key)).items():
                url = jsons.text_at(provider, section, "baseURL") or jsons.text_at(provider, "api")
                found.provider_url(url, source)
                urls[id] = url or urls.get(id, "")
        found.plugins(*jsons.strings(settings.get("plugin")), *jsons.strings(settings.get("plugins")))
        chosen.append(_provider_of(settings.get("model")))
    # A model that was picked on its screen is in no settings file.
    for state, _ in found.files(folder("XDG_STATE_HOME", "~/.local/state") / name / "model.json"):
        chosen += [jsons.string(each.get("providerID")) for each in jsons.objects(state.get("recent"))]
    urls = dict.fromkeys(filter(None, chosen), "") | urls
    found.provider_name(*(id for id, url in urls.items() if not url))
    return urls


def _provider_of(model: object) -> str:
    return jsons.text_at(model, "providerID") or jsons.string(model).partition("/")[0]


def _read_opencode_settings(found: ClientSettings) -> None:
    sources = _settings_of(found, "opencode")
    urls = _read_providers(found, sources, "opencode")
    ours = search_settings(found, sources)
    if not found.command and is_version_2(found.command):  # Only `doctor` asks, and a run need not wait for this.
        found.lacking = [_INLINE] if ours else []
    providers = proxied_providers(found, urls)
    if providers:
        ours["providers"] = providers
    users = next(settings for settings, source in sources if source == _INLINE)
    is_unreadable = any(_INLINE in each for each in found.unreadable)
    if ours and not is_unreadable:  # Version 1 ignores these keys.
        found.exports[_INLINE] = json.dumps(_merged(users, ours))


def _merged(settings: Json, more: Json) -> Json:
    merged = dict(settings)
    for key, value in more.items():
        merged[key] = _merged(jsons.obj(settings.get(key)), value) if isinstance(value, dict) else value
    return merged


def _flags(command: Sequence[str]) -> list[str]:
    """Version 2 hands its turns to a background service, which keeps the proxy variables that it started with."""
    subcommand = next((word for word in command[1:] if not word.startswith("-")), "")
    if subcommand in (*_SERVER_COMMANDS, *_MANAGEMENT_COMMANDS):
        return []
    if any(word.partition("=")[0] in _SERVER_FLAGS for word in command):
        return []
    return ["--standalone"] if is_version_2(command) else []


def _expected_tools(headers: Mapping[str, str]) -> tuple[str, ...]:
    """Version 1 has a search tool only with its switch, and version 2 has one by default."""
    return ("search", "fetch") if _VERSION_2_AGENT.search(headers.get("user-agent", "")) else ("fetch",)


OPENCODE = Client(
    title="opencode",
    programs=("opencode", "opencode-ai", "opencode2", "@opencode/cli"),
    ca_variables=("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    base_url_variables=_URL_VARIABLES,
    read_settings=_read_opencode_settings,
    daemon=Daemon(
        "opencode's background service",
        lambda: [folder("XDG_STATE_HOME", "~/.local/state") / "opencode" / "service.json"],
        stop="opencode service stop",
        unless=_SERVER_FLAGS,
        is_used_by=is_version_2,
    ),
    switches={"OPENCODE_ENABLE_EXA": "1"},
    search_hosts=("mcp.exa.ai",),
    flags=_flags,
    management_commands=_MANAGEMENT_COMMANDS,
    user_agent="opencode",
    prompt_lines=("You are opencode,", "You are OpenCode,", "You are an AI agent running in OpenCode,"),
    own_tools=_OWN_TOOLS,
    side_request_tools=("websearch",),
    expects_tools=_expected_tools,
    session_headers=("x-opencode-session-id", "x-session-id"),
    housekeeping=(
        "Generate a title for this conversation",
        "You are a title generator",
        "You are a context summarization agent",
        "You name conversations so",
        "You MUST summarize the conversation above",
        "Update the existing checkpoint",
        "This is a keep-alive request.",
    ),
)


def _read_kilo_settings(found: ClientSettings) -> None:
    _read_providers(found, _settings_of(found, "kilo"), "kilo")
    if "KILO_NO_DAEMON" not in os.environ:  # A running `kilo daemon` would take the turns.
        found.exports["KILO_NO_DAEMON"] = "1"


KILO = Client(
    title="Kilo",
    programs=("kilo", "kilocode", "@kilocode/cli"),
    ca_variables=("NODE_EXTRA_CA_CERTS",),
    base_url_variables=_URL_VARIABLES,
    read_settings=_read_kilo_settings,
    switches={"KILO_ENABLE_EXA": "1"},
    search_hosts=("mcp.exa.ai",),
    management_commands=_MANAGEMENT_COMMANDS,
    user_agent="kilo",
    prompt_lines=("You are Kilo,", "You are Kilo Code,"),
    own_tools=_OWN_TOOLS,
    side_request_tools=("websearch",),
    expects_tools=lambda _: ("fetch",),
)
