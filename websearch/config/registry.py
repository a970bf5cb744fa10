"""Which search providers are on, by the configuration and opencode's flags, and which is asked first."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from websearch.config.entries import SearchProvider, WrittenEntry
from websearch.config.errors import ConfigError, suggestion
from websearch.config.presets import ENTRY_TYPES
from websearch.config.settings import Registry

PROVIDER_VARIABLE = "OPENCODE_WEBSEARCH_PROVIDER"
FLAGS = {
    "exa": ("OPENCODE_ENABLE_EXA", "OPENCODE_EXPERIMENTAL_EXA", "OPENCODE_EXPERIMENTAL"),
    "parallel": ("OPENCODE_ENABLE_PARALLEL", "OPENCODE_EXPERIMENTAL_PARALLEL"),
}
_SEARXNG_URL = "{env:SEARXNG_URL}"


@dataclass(frozen=True)
class Enabled:
    providers: tuple[SearchProvider, ...]
    pinned: str | None = None
    notes: tuple[str, ...] = ()  # Variables that are set and have no effect.


def _built_ins(environment: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    exa_key, parallel_key = (environment.get(name, "").strip() for name in ("EXA_API_KEY", "PARALLEL_API_KEY"))
    return {
        "searxng": {"type": "searxng", "url": _SEARXNG_URL},
        "exa": {
            "type": "mcp",
            "url": "https://mcp.exa.ai/mcp" + (f"?exaApiKey={quote(exa_key, safe='')}" if exa_key else ""),
            "tool": "web_search_exa",
            "args": {
                name: f"{{{name}}}" for name in ("query", "type", "numResults", "livecrawl", "contextMaxCharacters")
            },
        },
        "parallel": {
            "type": "mcp",
            "url": "https://search.parallel.ai/mcp",
            "tool": "web_search",
            "headers": {"Authorization": "Bearer {env:PARALLEL_API_KEY}"} if parallel_key else {},
            "args": {
                "objective": "{objective}",
                "search_queries": ["{query}"],
                "session_id": "{sessionID}",
                "model_name": "{model}",
            },
        },
    }


def _flagged(id: str, environment: Mapping[str, str]) -> bool:
    values = (environment.get(flag, "") for flag in FLAGS[id])
    return any(value in ("1", "y", "yes", "on") or value.lower() == "true" for value in values)


def _is_configured(entry: WrittenEntry, environment: Mapping[str, str]) -> bool:
    if entry.enabled is not None:
        return entry.enabled
    if entry.id == "searxng" and entry.url_template == _SEARXNG_URL:
        return bool(environment.get("SEARXNG_URL", "").strip())
    return entry.id not in FLAGS


def enabled_providers(registry: Registry, environment: Mapping[str, str]) -> Enabled:
    built_ins = _built_ins(environment)
    entries = {
        id: WrittenEntry(id, registry.providers, built_ins.get(id, {}), ENTRY_TYPES)
        for id in (*registry.providers, *built_ins)
    }
    on = {id: entry.built(environment) for id, entry in entries.items() if _is_configured(entry, environment)}
    asked = environment.get(PROVIDER_VARIABLE, "").strip()
    has_searxng = any(provider.type == "searxng" for provider in on.values())
    notes = []

    for id in FLAGS:
        if entries[id].enabled is not None or not (id == asked or _flagged(id, environment)):
            continue
        if has_searxng and id not in (asked, registry.default):
            notes.append(f"{id} gets no queries while SearXNG is on, unless it has `enabled: true`")
        else:
            on[id] = entries[id].built(environment)
    # With both flags opencode asks Parallel, so Exa is kept for failover.
    if all(id in on and entries[id].enabled is None for id in FLAGS):
        on["exa"] = dataclasses.replace(on["exa"], weight=0)

    default = registry.default
    if default is not None and default not in on:
        if default not in entries:
            raise ConfigError(f"websearch.default names the unknown provider {default}; {suggestion(default, entries)}")
        unset = default == "searxng" and entries[default].enabled is None
        cure = "set SEARXNG_URL" if unset else f"set websearch.providers.{default}.enabled to true"
        raise ConfigError(f"websearch.default names {default}, which is not enabled; {cure}")
    if asked and asked not in on:
        notes.append(f"{PROVIDER_VARIABLE} is ignored, because {asked} is not an enabled provider")
    return Enabled(tuple(on.values()), asked if asked in on else default, tuple(notes))
