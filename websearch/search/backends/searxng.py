"""SearXNG's JSON API."""

import logging
import re
from dataclasses import replace
from typing import Any

import httpx

from websearch.common.jsons import dig, list_at, text_at
from websearch.common.outbound import Route
from websearch.common.redaction import Redactor
from websearch.common.text import one_line
from websearch.config.entries import SearchProvider
from websearch.search.backends.base import HttpBackend, with_sites
from websearch.search.model import Hit, Query, SearchError, SearchResult

logger = logging.getLogger(__name__)

# Unquoted, these pick an engine, a language or a timeout. `<0` suspends every engine for every user.
_COMMAND = re.compile(r"(?<!\S)(?:[!:]|<\d)\S*")
_FIRST_WORD = re.compile(r"^\w+(?=\s)")
_BARE_LANGUAGE = re.compile("[a-z]{2}")
_ASKED_AGAIN = "Nothing was found from the past {}, or no engine can filter by date. These results are from any time."
_CURES = {
    403: "refused JSON: add `json` to `search.formats` in its settings.yml and restart it",
    429: "has its limiter on: set `server.limiter: false` in its settings.yml, "
    "or list this machine under `pass_ip` in limiter.toml",
    404: "has no search page (HTTP 404): check the base URL and its sub-path",
}


def quote_commands(text: str) -> str:
    return _COMMAND.sub(r'"\g<0>"', text)


class Searxng(HttpBackend):
    def __init__(self, provider: SearchProvider, route: Route) -> None:
        super().__init__(provider, route)
        self._url = provider.url.copy_with(path=provider.url.path.rstrip("/").removesuffix("/search") + "/search")
        self._params = dict(provider.url.params) | {
            name: ",".join(map(str, value)) if isinstance(value, list) else value
            for name, value in provider.params.items()
        }

    async def search(self, query: Query, count: int) -> SearchResult:
        """Search, and again without `recency` if that finds nothing: no engine may be able to filter by date."""
        text = quote_commands(with_sites(query))
        reply = await self._ask(text, query)
        # SearXNG answers `random uuid` or `min 1 2` by itself, going by the first word, and asks no engine.
        if reply.get("answers") and not (reply["results"] or reply.get("infoboxes")) and _FIRST_WORD.match(text):
            reply = await self._ask(_FIRST_WORD.sub(r'"\g<0>"', text), query)
        if query.recency and not reply["results"]:
            undated = await self.search(replace(query, recency=None), count)
            return replace(undated, text=_ASKED_AGAIN.format(query.recency)) if undated.hits else undated
        results = [
            Hit(text_at(item, "title"), text_at(item, "url"), text_at(item, "content"), text_at(item, "publishedDate"))
            for item in reply["results"]
        ]
        infoboxes = [_infobox(box) for box in list_at(reply, "infoboxes")]
        # An infobox is often the best answer, so it goes near the top, where trimming spares it.
        hits = tuple(hit for hit in (*results[: count - 1], *infoboxes, *results[count - 1 :]) if hit.url)
        pairs = (pair for pair in list_at(reply, "unresponsive_engines") if isinstance(pair, list))
        down = ", ".join(dict.fromkeys(": ".join(map(str, pair[:2])) for pair in pairs))
        if down and not hits:
            raise self.endpoint.failure(
                f"got nothing from its engines ({down}): try again later, or enable more engines in its settings.yml"
            )
        if down:
            shown = one_line(Redactor(self.provider.secrets).error(down))
            logger.info("websearch: %s answered without some engines (%s)", self.provider.id, shown)
        if hits:
            return SearchResult(hits)
        ideas = ", ".join(map(str, list_at(reply, "corrections") + list_at(reply, "suggestions")))
        return SearchResult(text=f"No results. Try: {ideas}" if ideas else "")

    async def _ask(self, text: str, query: Query) -> Any:
        params = self._params | {"q": text, "format": "json"}
        if query.recency:
            params["time_range"] = query.recency
        # It takes a country only as part of a language, and a guessed language would hide results.
        if query.country and _BARE_LANGUAGE.fullmatch(str(params.get("language"))):
            params["language"] += f"-{query.country}"
        url = self._url.copy_with(params=params)
        response, reply = await self.endpoint.fetch_json("GET", url)
        if response.status_code != 200 or not isinstance(dig(reply, "results"), list):
            raise self._refusal(response, reply)
        return reply

    def _refusal(self, response: httpx.Response, reply: Any) -> SearchError:
        status = response.status_code
        # Its own limiter names no wait, and none would help. A proxy in front of it may.
        if status in _CURES and not (status == 429 and "retry-after" in response.headers):
            return self.endpoint.failure(_CURES[status], status)
        if status in (200, 401) and not dig(reply, "error"):
            return self.endpoint.failure(
                f"answered HTTP {status} without JSON results: a proxy or login page is in front of it; "
                "check the base URL, and put credentials in it or in `headers`"
            )
        return self.endpoint.refusal(response, text_at(reply, "error"))


def _infobox(box: Any) -> Hit:
    links = [text_at(box, "id"), *(text_at(link, "url") for link in list_at(box, "urls"))]
    facts = [
        f"{text_at(fact, 'label')}: {value}."
        for fact in list_at(box, "attributes")
        if (value := text_at(fact, "value"))
    ]
    url = next((link for link in links if link.startswith("http")), "")
    return Hit(text_at(box, "infobox"), url, " ".join([text_at(box, "content"), *facts]))
