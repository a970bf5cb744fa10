"""What backends share."""

import re
from typing import Any, Protocol

from websearch.outbound import Route
from websearch.search.endpoint import Endpoint
from websearch.search.model import Found, Query
from websearch.search.provider import Provider

_MAX_SITES = 5
_HOST = re.compile(r"(?:\w+://)?[*.]*([^/:\s]*)")


class Backend(Protocol):
    async def search(self, query: Query, count: int) -> Found:
        """Hits or text as the provider gave them, or ProviderError. The caller filters, trims and redacts."""

    async def aclose(self) -> None: ...


class HttpBackend:
    def __init__(self, provider: Provider, route: Route) -> None:
        self.provider = provider
        self.endpoint = Endpoint(provider, route)

    async def aclose(self) -> None:
        await self.endpoint.aclose()


def hosts_of(domains: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(match[1] for domain in domains if (match := _HOST.match(domain.strip())) and match[1]))


def with_sites(query: Query) -> str:
    """Asks a keyword engine for the allowed domains. Filtering its top results alone would often leave nothing."""
    hosts = hosts_of(query.allowed_domains)
    if not 0 < len(hosts) <= _MAX_SITES or "site:" in query.text:
        return query.text
    return f"{query.text} {' OR '.join(f'site:{host}' for host in hosts)}"


def dig(value: Any, *path: str) -> Any:
    """The value at `path` in nested JSON objects, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    return found if isinstance(found := dig(value, *path), str) else ""


def list_at(value: Any, *path: str) -> list[Any]:
    return found if isinstance(found := dig(value, *path), list) else []
