"""`websearch search` and `websearch fetch`: what the model would get, without a proxy or a model."""

import asyncio
import dataclasses
import json
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from websearch.cli.output import show, tell
from websearch.common.outbound import Route
from websearch.common.redaction import mask_secrets
from websearch.common.text import printable
from websearch.config import Registry, ResolvedConfig, load, resolve
from websearch.fetch.fetcher import Fetcher
from websearch.fetch.model import FetchResult
from websearch.launcher.checks import shell_route
from websearch.search.model import Query, SearchResult
from websearch.search.rendering import render
from websearch.search.searcher import Searcher
from websearch.store import Store
from websearch.store.memory import MemoryStore


def search(text: str, keywords: str, provider: str | None, as_json: bool, config_path: Path | None) -> int:
    config = resolve(load(config_path), os.environ)
    query = Query(mask_secrets(text), keywords=keywords)
    found = asyncio.run(_search(config, query, provider))
    for failure in found.failed_over:
        tell(f"failed over from {failure}")
    if as_json:
        fields = dataclasses.asdict(found)
        del fields["cached"]
        for shown, hit in zip(fields["hits"], found.hits, strict=True):
            del shown["page_text"], shown["repeats"]
            shown["passages"] = [passage.text for passage in hit.passages]
        print(json.dumps(fields, indent=2))
    elif found.error:
        tell(found.error)
    else:
        show(render(found, query.room(config.search.max_chars)))
    return 1 if found.error else 0


def fetch(url: str, prompt: str, offset: int, config_path: Path | None) -> int:
    # A fetch needs no search provider, nor any provider's key.
    without_search_providers = dataclasses.replace(load(config_path), websearch=Registry(providers={}))
    fetched = asyncio.run(_fetch(resolve(without_search_providers, os.environ), url, prompt, offset))
    if fetched.error:
        tell(fetched.error)
        return 1
    if fetched.date:
        tell(f"the page is dated {fetched.date}")
    show(printable(fetched.text))
    return 0


@asynccontextmanager
async def searching(
    config: ResolvedConfig, route: Route, store: Store | None = None
) -> AsyncIterator[tuple[Searcher, Fetcher]]:
    store = store or MemoryStore()
    async with (
        aclosing(Fetcher(config, route, store)) as fetcher,
        aclosing(Searcher(config, route, fetcher, store)) as searcher,
    ):
        yield searcher, fetcher


async def _search(config: ResolvedConfig, query: Query, provider: str | None) -> SearchResult:
    async with searching(config, shell_route()) as (searcher, _):
        if searcher.providers and not searcher.has_own_provider:
            tell(searcher.describe())
        return await searcher.search(query, provider)


async def _fetch(config: ResolvedConfig, url: str, prompt: str, offset: int) -> FetchResult:
    async with aclosing(Fetcher(config, shell_route(), MemoryStore())) as fetcher:
        return await fetcher.fetch(url, prompt, offset)
