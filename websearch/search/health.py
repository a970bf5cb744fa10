"""Whether the search providers can answer, as far as that shows without a query."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing

from websearch.common.outbound import Route
from websearch.common.redaction import Redactor
from websearch.common.text import one_line
from websearch.config.entries import SearchProvider
from websearch.search.backends.searxng import Searxng
from websearch.search.model import Query, SearchError


async def start_up_failures(
    providers: Sequence[SearchProvider], route: Route, seconds: float, late_fails: bool
) -> list[str]:
    """Return each failure with its cure. Only SearXNG is asked, since the others may charge for a request."""

    async def check(provider: SearchProvider) -> str:
        try:
            async with aclosing(Searxng(provider, route)) as backend, asyncio.timeout(seconds):
                await backend.search(Query(""), 1)
        except TimeoutError:
            late = f"{provider.label} at {provider.address} gave no answer in {seconds:g} s: check that it is running"
            return late if late_fails else ""
        except SearchError as error:
            # It says so only after its limiter and its list of formats have let the request in.
            return "" if "No query" in str(error) else one_line(Redactor(provider.secrets).error(str(error)), 500)
        return ""

    return list(filter(None, await asyncio.gather(*(check(each) for each in providers if each.type == "searxng"))))
