"""Hermes, whose web tools exist only once it has a backend for them."""

import os

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, folder
from websearch.clients.rules import OwnTool, query_only
from websearch.common import jsons

_URL_VARIABLES = ("OPENAI_BASE_URL", "OPENROUTER_BASE_URL")
_BACKEND_KEYS = ("EXA_API_KEY", "PARALLEL_API_KEY", "FIRECRAWL_API_KEY", "TAVILY_API_KEY", "BRAVE_SEARCH_API_KEY")


def _read_settings(found: ClientSettings) -> None:
    homes = [folder("HERMES_HOME", "~/.hermes")]
    homes += [homes[0] / "profiles" / name for name in found.option("-p", "--profile")]
    for settings, path in found.files(*(home / "config.yaml" for home in homes)):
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
    offers=("search", "fetch"),
    hidden_variables=("SEARXNG_URL",),
)
