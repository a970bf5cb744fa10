"""Every setting, with its default. `config.yaml` explains them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from websearch.config.known_hosts import KNOWN_HOSTS
from websearch.config.values import Between, domain, host_or_network, host_pattern, network

LONGEST_TIMEOUT = 600  # Seconds, for a search or a fetch.
HostPatterns = tuple[Annotated[str, host_pattern], ...]


def _built_in_providers() -> dict[str, Any]:
    return {"searxng": {"type": "searxng", "url": "{env:SEARXNG_URL}"}, "exa": {}, "parallel": {}}


@dataclass(frozen=True)
class Registry:
    default: str | None = None
    # As written in the file, so it may hold keys. `registry` reads it.
    providers: Mapping[str, Any] = field(default_factory=_built_in_providers, repr=False)


@dataclass(frozen=True)
class SearchSettings:
    timeout: Annotated[float, Between(0.05, LONGEST_TIMEOUT)] = 8
    results: Annotated[int, Between(1, 50)] = 8
    read_pages: Annotated[int, Between(0, 20)] = 5
    max_chars: Annotated[int, Between(200, 1_000_000)] = 16_000
    cache_seconds: Annotated[float, Between(0, 604_800)] = 600
    blocked_domains: tuple[Annotated[str, domain], ...] = ()
    embedded_fallback: bool = False


@dataclass(frozen=True)
class FetchSettings:
    enabled: bool = True
    urls: Literal["seen", "any"] = "seen"
    timeout: Annotated[float, Between(0.05, LONGEST_TIMEOUT)] = 15
    max_bytes: Annotated[int, Between(100, 1_000_000_000)] = 10_000_000
    max_chars: Annotated[int, Between(200, 10_000_000)] = 50_000
    allow_hosts: tuple[Annotated[str, host_or_network], ...] = ()
    user_agent: str | None = None
    github_token: str | None = field(default=None, repr=False)
    rewrites: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class StoreSettings:
    url: str | None = field(default=None, repr=False)
    max_megabytes: Annotated[int, Between(1, 100_000)] = 200
    max_days: Annotated[float, Between(0.001, 3650)] = 30


@dataclass(frozen=True)
class DeclaredTools:
    chat: tuple[str, ...] = ("WebSearch", "WebFetch")
    anthropic: tuple[str, ...] = ()
    responses: tuple[str, ...] = ()

    def of(self, dialect: str) -> tuple[str, ...]:
        return getattr(self, dialect, ())


@dataclass(frozen=True)
class InterceptSettings:
    declared: DeclaredTools = DeclaredTools()
    native_hosts: HostPatterns = ()
    offer: bool | None = None
    max_rounds: Annotated[int, Between(0, 50)] = 5
    on_empty: Literal["error", "text", "pass"] = "error"
    stall_timeout: Annotated[float, Between(0.05, 86_400)] = 540


@dataclass(frozen=True)
class Config:
    hosts: HostPatterns = KNOWN_HOSTS
    extra_hosts: HostPatterns = ()
    skip_hosts: HostPatterns = ()
    allow_clients: tuple[Annotated[str, network], ...] = ()
    websearch: Registry = field(default_factory=Registry)
    search: SearchSettings = SearchSettings()
    fetch: FetchSettings = field(default_factory=FetchSettings)
    store: StoreSettings = StoreSettings()
    intercept: InterceptSettings = InterceptSettings()
    # No setting, but the parsed file, by which a later error can name its line.
    document: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
