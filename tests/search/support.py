"""Running a Searcher in a clean environment, without reading result pages."""

import asyncio
import os
from contextlib import aclosing, asynccontextmanager
from unittest import mock

from tests.support.settings import resolved
from websearch.common.outbound import Route
from websearch.config import FetchSettings, Registry, SearchSettings
from websearch.fetch.fetcher import Fetcher
from websearch.search.model import Query
from websearch.search.searcher import Searcher
from websearch.store.memory import MemoryStore

ROUTE, FETCH = Route(), FetchSettings()


def searxng_at(server, **more):
    return {"type": "searxng", "url": server.url, **more}


@asynccontextmanager
async def searcher_for(providers, *, default=None, environment=None, route=ROUTE, store=None, fetch=FETCH, **settings):
    config = resolved(
        environment or {},
        websearch=Registry(default, providers),
        search=SearchSettings(**{"read_pages": 0} | settings),
        fetch=fetch,
    )
    store = store or MemoryStore()
    with mock.patch.dict(os.environ, environment or {}, clear=True):
        async with (
            aclosing(Fetcher(config, route, store)) as fetcher,
            aclosing(Searcher(config, route, fetcher, store)) as searcher,
        ):
            assert searcher.has_own_provider, "the embedded search would ask real engines"
            yield searcher


def search_each(providers, queries, **options):
    async def run():
        async with searcher_for(providers, **options) as searcher:
            return [await searcher.search(Query(query) if isinstance(query, str) else query) for query in queries]

    return asyncio.run(run())


def search(providers, query="widget", **options):
    return search_each(providers, [query], **options)[0]
