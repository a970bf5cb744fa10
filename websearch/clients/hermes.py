"""Hermes, whose web tools exist only once it has a backend for them."""

import os
from collections.abc import Sequence
from pathlib import Path

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, folder
from websearch.clients.rules import OwnTool, query_only
from websearch.common import jsons
from websearch.common.jsons import Json

_URL_VARIABLES = ("OPENAI_BASE_URL", "OPENROUTER_BASE_URL")
_BACKEND_KEYS = ("EXA_API_KEY", "PARALLEL_API_KEY", "FIRECRAWL_API_KEY", "TAVILY_API_KEY", "BRAVE_SEARCH_API_KEY")
_FULL_TOOLSETS = ("web", "debugging", "safe", "coding", "all", "*")  # Each `hermes-…` one has both tools too.
_TOOLSETS = {"search": (*_FULL_TOOLSETS, "search", "browser"), "fetch": _FULL_TOOLSETS}


def _read_settings(found: ClientSettings) -> None:
    homes = [folder("HERMES_HOME", "~/.hermes")]
    homes += [homes[0] / "profiles" / name for name in found.option("-p", "--profile")]
    files = list(found.files(*(home / "config.yaml" for home in homes)))
    _read_toolsets(found, files)
    for settings, path in files:
        named = jsons.obj(settings.get("providers")).values()
        for entry in map(jsons.obj, (settings.get("model"), *named, *jsons.objects(settings.get("custom_providers")))):
            found.provider_url(entry.get("base_url") or entry.get("api") or entry.get("url"), path)
            found.provider_name(entry.get("provider"))
    found.provider_name(*found.option("--provider"))
    backends = [name for name in _BACKEND_KEYS if os.getenv(name)]
    for variables, path in found.files(*(home / ".env" for home in homes)):
        found.variables(variables, _URL_VARIABLES, path, wins=True)
        backends += [f"{name} in {path}" for name in (*_BACKEND_KEYS, "SEARXNG_URL") if variables.get(name)]
    if backends:
        found.warnings.append(f"Hermes searches by itself, and not through the proxy, while it has {backends[0]}")


def _read_toolsets(found: ClientSettings, files: Sequence[tuple[Json, Path]]) -> None:
    """Deny the kinds of tool that Hermes would lack even with a backend. A profile's file stands in for the main."""
    settings, path = files[-1] if files else ({}, Path())
    chosen, source = jsons.dig(settings, "platform_toolsets", "cli"), str(path)
    given = found.listed("-t", "--toolsets")
    if given:
        chosen, source = given, "--toolsets"
    if isinstance(chosen, list) and not any(name.startswith("hermes-") for name in jsons.strings(chosen)):
        for kind, toolsets in _TOOLSETS.items():
            if not any(name in toolsets for name in jsons.strings(chosen)):
                found.deny([kind], f"Hermes's toolsets, from {source}, do not include `web`.")
    disabled = jsons.strings(jsons.dig(settings, "agent", "disabled_toolsets"))
    for name, kinds in (("search", ["search"]), ("web", ["search", "fetch"])):
        if name in disabled:
            found.deny(kinds, f"Hermes has `{name}` among its disabled_toolsets in {path}.")


HERMES = Client(
    title="Hermes",
    programs=("hermes", "hermes-agent"),
    prompt_lines=("You are Hermes Agent,", "You run on Hermes Agent"),  # A SOUL.md replaces the first.
    own_tools=(
        OwnTool("search", "web_search", query_only),
        OwnTool("fetch", "web_extract", lambda url, _: {"urls": [url]}),
    ),
    ca_variables=("SSL_CERT_FILE",),
    base_url_variables=_URL_VARIABLES,
    read_settings=_read_settings,
    management_commands=("auth", "config", "doctor", "login", "logout", "mcp", "model", "tools", "update", "version"),
    offers=("search", "fetch"),
    hidden_variables=("SEARXNG_URL",),
)
