"""What backends share."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from websearch.common.outbound import Route
from websearch.config import placeholders
from websearch.config.entries import SearchProvider
from websearch.search.backends.endpoint import Endpoint
from websearch.search.model import RECENCIES, Query, SearchResult
from websearch.search.sites import sites_in

UNDATED = "This search provider cannot filter by date, so some results may be older than was asked for."

_MAX_SITES = 5
_HOST = re.compile(r"(?:\w+://)?[*.]*([^/:\s]*)")


class HttpBackend(ABC):
    def __init__(self, provider: SearchProvider, route: Route) -> None:
        self.provider = provider
        self.endpoint = Endpoint(provider, route)
        self.placeholders = set(placeholders.names_in(provider.args))

    @abstractmethod
    async def search(self, query: Query, count: int) -> SearchResult:
        """Hits or text as the provider gave them, or SearchError. The caller filters, trims and redacts."""

    async def aclose(self) -> None:
        await self.endpoint.aclose()

    def values(self, query: Query, count: int) -> dict[str, Any]:
        """What the placeholders in `args` stand for in this search."""
        terms, days = self.provider.terms, RECENCIES.get(query.recency or "")
        since = days and (datetime.now(UTC) - timedelta(days)).date().isoformat()
        filters = {
            "recency": terms.recency.get(query.recency or "") if terms.recency else query.recency,
            "since": since,
            "country": terms.country.get(query.country) if terms.country else query.country,
            "countryLower": query.country.lower(),
            "domains": hosts_of(query.allowed_domains or sites_in(query.text).wanted),
            "objective": f"{query.text} (published since {since})" if since else query.text,
        }
        chosen = {name: value for name, value in filters.items() if value}
        return {**self.provider.variables, **query.parameters(), "numResults": count, **chosen}

    def with_caveat(self, found: SearchResult, query: Query) -> SearchResult:
        """Tells the model if its `recency` could not be passed on."""
        passed = self.placeholders & {"recency", "since", "objective"} & self.values(query, 0).keys()
        if not query.recency or passed or not (found.hits or found.text):
            return found
        return replace(found, text=f"{UNDATED}\n\n{found.text}".strip())


def hosts_of(domains: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(match[1] for domain in domains if (match := _HOST.match(domain.strip())) and match[1]))


def with_sites(query: Query) -> str:
    """Asks a keyword engine for the allowed domains. Filtering its top results alone would often leave nothing."""
    hosts = hosts_of(query.allowed_domains)
    if not 0 < len(hosts) <= _MAX_SITES or sites_in(query.text).wanted:
        return query.text
    return f"{query.text} {' OR '.join(f'site:{host}' for host in hosts)}"
