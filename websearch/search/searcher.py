"""One search from start to end: choice of provider, cache, failover, filters and page reading."""

import asyncio
import dataclasses
import os
import time

import httpx

from websearch.config import Config
from websearch.config.errors import suggestion
from websearch.outbound import Route
from websearch.pages import Fetcher
from websearch.pages.domains import permits
from websearch.search.backends import BACKENDS, embedded
from websearch.search.cache import Cache
from websearch.search.failover import Failover
from websearch.search.model import Found, Query
from websearch.search.provider import Provider, ProviderError
from websearch.search.reading import add_passages
from websearch.search.redaction import Redactor, secrets_in_url
from websearch.search.registry import enabled_providers
from websearch.search.selection import ordered
from websearch.search.tidy import tidy
from websearch.text import one_line

MAX_QUERY_CHARS = 2000
MAX_RESULTS = 50
READING_SECONDS = 2.5

_NO_PROVIDER = (
    "no search provider is configured: set SEARXNG_URL, add one under websearch.providers in config.yaml, "
    "or install the embedded search with `pip install ddgs`"
)


class Searcher:
    def __init__(self, config: Config, route: Route, fetcher: Fetcher) -> None:
        self._settings = config.search
        self._route = route
        self._fetcher = fetcher
        self._enabled = enabled_providers(config.websearch, os.environ)
        self.has_own_provider = bool(self._enabled.providers)
        self.providers = self._enabled.providers or ((embedded.PROVIDER,) if embedded.is_installed() else ())
        self.notes = self._enabled.notes
        self._backends = {provider.id: BACKENDS[provider.type](provider, route) for provider in self.providers}
        self._cache = Cache(config.search.cache_seconds)
        self._failover = Failover()
        secrets = {secret for provider in self.providers for secret in provider.secrets}
        secrets.update(secrets_in_url(httpx.URL(route.upstream or "")))
        # A short password is often a word, and masking it in results would damage them.
        self._redact_result = Redactor(secrets, shortest=8)
        self._redact_error = Redactor(secrets)

    def describe(self) -> str:
        """The start-up line."""
        if self.has_own_provider:
            line = f"searching with {', '.join(map(self._describe, self.providers))}"
        elif self.providers:
            line = f"searching with the embedded ddgs library: queries go to {embedded.ENGINES}"
            line += "; set SEARXNG_URL to use your own SearXNG"
        else:
            line = _NO_PROVIDER
        return one_line(self._redact_error("; ".join((line, *self.notes))), 1000)

    async def search(self, query: Query, provider: str | None = None) -> Found:
        """With `provider`, asks that one alone. A failure is a result, never an exception."""
        started = time.monotonic()
        found = await self._search(query, provider)
        return dataclasses.replace(found, milliseconds=round((time.monotonic() - started) * 1000))

    async def aclose(self) -> None:
        await asyncio.gather(*(backend.aclose() for backend in self._backends.values()))

    def _describe(self, provider: Provider) -> str:
        if self._route.is_self(provider.url):
            return f"{provider.id} at {provider.address} (this proxy's own address: correct the url or the port)"
        role = " (first)" if provider.id == self._enabled.pinned and len(self.providers) > 1 else ""
        return f"{provider.id} at {provider.address}{role}"

    async def _search(self, query: Query, only: str | None) -> Found:
        if len(query.text) > MAX_QUERY_CHARS:
            error = f"the query has {len(query.text)} characters; shorten it to {MAX_QUERY_CHARS} or fewer"
            return Found(error=error, code="query_too_long")
        if not (text := one_line(query.text, MAX_QUERY_CHARS)):
            return Found(error="the query is empty", code="invalid_tool_input")
        if not self.providers:
            return Found(error=_NO_PROVIDER, code="unavailable")
        if only is None:
            providers = ordered(self.providers, self._enabled.pinned, query.session or query.opening)
        elif not (providers := [provider for provider in self.providers if provider.id == only]):
            error = f"{one_line(only, 60)} is not an enabled provider; {suggestion(only, self._backends)}"
            return Found(error=error, code="invalid_tool_input")

        count, max_chars = _capped(query.count, MAX_RESULTS), _capped(query.max_chars, self._settings.max_chars)
        query = dataclasses.replace(query, text=text, count=count, max_chars=max_chars, opening="")
        key = (dataclasses.replace(query, session="", model=""), providers[0].id, only)
        return await self._cache.get(key, lambda: self._search_afresh(query, providers))

    async def _search_afresh(self, query: Query, providers: list[Provider]) -> Found:
        settings = self._settings
        deadline = time.monotonic() + settings.timeout
        outcome = await self._failover.first_answer(providers, lambda each: self._ask(each, query), settings.timeout)
        causes = {id: one_line(self._redact_error(str(error))[:2000], 500) for id, error in outcome.failures.items()}
        failures = tuple(f"{id}: {cause}" for id, cause in causes.items())
        if outcome.found is None:
            codes = {error.code for error in outcome.failures.values()}
            error = causes[providers[0].id] if len(providers) == 1 else f"every provider failed. {'; '.join(failures)}"
            code = codes.pop() if len(codes) == 1 else "unavailable"
            return Found(error=error, code=code, provider=", ".join(causes))

        hits = outcome.found.hits
        if hits and settings.read_pages:
            seconds = max(0, min(READING_SECONDS, deadline - time.monotonic()))
            hits = await add_passages(
                hits,
                query.text,
                self._fetcher,
                settings.read_pages,
                query.max_chars or settings.max_chars,
                seconds,
                allowed_domains=query.allowed_domains,
                blocked_domains=query.blocked_domains,
            )
        hits = tuple(dataclasses.replace(hit, page_text="") if hit.page_text else hit for hit in hits)
        return Found(hits, outcome.found.text, provider=outcome.provider, failed_over=failures)

    async def _ask(self, provider: Provider, query: Query) -> Found:
        count = query.count or self._settings.results
        blocked = (*self._settings.blocked_domains, *query.blocked_domains)
        try:
            raw = await self._backends[provider.id].search(query, count)
            return tidy(
                raw,
                count,
                self._settings.max_chars,
                lambda url: permits(url, query.allowed_domains, blocked),
                self._redact_result,
            )
        except ProviderError:
            raise
        except Exception as error:  # A fault in one backend must leave the others their turn.
            raise ProviderError(f"{provider.label} failed unexpectedly ({type(error).__name__}: {error})") from None


def _capped(asked: int | None, limit: int) -> int | None:
    return min(asked, limit) if asked and asked > 0 else None
