"""opencode, and its fork Kilo."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, folder, upwards
from websearch.clients.rules import OwnTool, query_only, url_only
from websearch.common import jsons

URL_VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL")  # Its SDKs read them.
_OWN_TOOLS = (OwnTool("search", "websearch", query_only), OwnTool("fetch", "webfetch", url_only))
_VERSION_2_AGENT = re.compile(r"opencode/[a-z]+/(?![01]\.)\d")  # With its release channel: opencode/latest/2.2.5/cli


def read_settings(found: ClientSettings, name: str = "opencode") -> None:
    """`name` is that of opencode, or of a fork that reads opencode's file names too."""
    prefix = f"{name.upper()}_CONFIG"
    home = folder("XDG_CONFIG_HOME", "~/.config") / name
    places = [home, folder(f"{prefix}_DIR", f"~/.{name}"), Path("/etc", name)]
    places += [place for each in upwards() for place in (each, each / f".{name}", each / ".opencode")]
    names = [f"{stem}.{suffix}" for stem in (name, "opencode") for suffix in ("json", "jsonc")]
    paths = [home / "config.json", *(place / each for place in places for each in names), folder(prefix, os.devnull)]
    inline = found.parse(os.getenv(f"{prefix}_CONTENT", ""), ".json", f"{prefix}_CONTENT"), f"{prefix}_CONTENT"
    for settings, source in (*found.files(*paths), inline):
        for id, provider in jsons.obj(settings.get("provider")).items():
            url = jsons.dig(provider, "options", "baseURL") or jsons.dig(provider, "api")
            found.provider_url(url, source)
            found.provider_name(not url and id)
        found.plugins(*jsons.strings(settings.get("plugin")))
        found.provider_name(_provider_of(settings.get("model")))
    found.provider_name(*map(_provider_of, found.option("-m", "--model")))
    # A model that was picked on its screen is in no settings file.
    for state, _ in found.files(folder("XDG_STATE_HOME", "~/.local/state") / name / "model.json"):
        found.provider_name(*(each.get("providerID") for each in jsons.objects(state.get("recent"))))


def _provider_of(model: object) -> str:
    return jsons.string(model).partition("/")[0]


def _expected_tools(headers: Mapping[str, str]) -> tuple[str, ...]:
    """Version 1 has a search tool only with its switch, and version 2 has one by default."""
    return ("search", "fetch") if _VERSION_2_AGENT.search(headers.get("user-agent", "")) else ("fetch",)


OPENCODE = Client(
    title="opencode",
    programs=("opencode", "opencode-ai"),
    user_agent="opencode",
    prompt_lines=("You are opencode,", "You are OpenCode,"),
    own_tools=_OWN_TOOLS,
    expects_tools=_expected_tools,
    ca_variables=("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    base_url_variables=URL_VARIABLES,
    read_settings=read_settings,
    switches={"OPENCODE_ENABLE_EXA": "1"},
    search_hosts=("mcp.exa.ai",),
    session_headers=("x-opencode-session-id", "x-session-id"),
    housekeeping=(
        "Generate a title for this conversation",
        "You are a title generator",
        "You are a context summarization agent",
    ),
)


KILO = Client(
    title="Kilo",
    programs=("kilo", "kilocode", "@kilocode/cli"),
    user_agent="kilo",
    prompt_lines=("You are Kilo,", "You are Kilo Code,"),
    own_tools=_OWN_TOOLS,
    expects_tools=lambda _: ("fetch",),
    ca_variables=("NODE_EXTRA_CA_CERTS",),
    base_url_variables=URL_VARIABLES,
    read_settings=lambda found: read_settings(found, "kilo"),
    switches={"KILO_ENABLE_EXA": "1", "KILO_NO_DAEMON": "1"},
    search_hosts=("mcp.exa.ai",),
)
