"""Any search API that answers in JSON: a template makes the request, and paths find the results."""

import html
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import httpx

from websearch.common import jsons
from websearch.common.outbound import Route
from websearch.config import placeholders
from websearch.config.entries import JsonEntry, SearchProvider
from websearch.search.backends.base import HttpBackend, with_sites
from websearch.search.model import Hit, Query, SearchError, SearchResult
from websearch.search.sites import without_operators

logger = logging.getLogger(__name__)

_NESTED_ERROR_PATHS = ("error.detail", "error.message", "error.0.message", "detail.error", "detail.0.msg")
_PLAIN_ERROR_PATHS = ("error", "detail", "message", "msg")
_NO_RESULTS_STATUS = 42206  # In the body of Jina's HTTP 422.
_NO_OPERATORS = "Query pattern not allowed"  # From Serper's free plan.


class JsonApi(HttpBackend):
    def __init__(self, provider: SearchProvider, route: Route) -> None:
        super().__init__(provider, route)
        assert isinstance(provider.entry, JsonEntry)
        self._entry = provider.entry

    async def search(self, query: Query, count: int) -> SearchResult:
        request = self._request(query, count)
        response, reply = await self._send(request)
        if response.status_code in (400, 422) and not _means_no_results(reply):
            plainer, refused = self._plainer(query, _error_message(reply))
            second_request = self._request(plainer, count)
            if second_request != request:
                response, reply = await self._send(second_request)
                if response.is_success:
                    logger.info("websearch: %s refused %s, and searched without", self.provider.id, refused)
        if response.status_code == 422 and _means_no_results(reply):
            return SearchResult()
        if not response.is_success or not isinstance(reply, dict | list):
            raise self.endpoint.refusal(response, _error_message(reply))
        hits = tuple(map(self._hit, self._results(reply)))
        if hits and not any(hit.url for hit in hits):
            raise self._mismatch(f"no `{self._entry.fields.url[0]}` in its results", self._results(reply)[0], "fields")
        answer = _text(reply, (self._entry.answer,)) if self._entry.answer else ""
        return self.with_caveat(SearchResult(hits, answer), query)

    @staticmethod
    def _plainer(query: Query, refusal: str) -> tuple[Query, str]:
        """Return the query without what may have been refused, and the name of that. It is better than no search."""
        if _NO_OPERATORS in refusal:  # The results are filtered by site in any case.
            return replace(query, text=without_operators(with_sites(query)), allowed_domains=()), "`site:`"
        return replace(query, country=""), f"the country {query.country}"  # Each API knows only some.

    def _request(self, query: Query, count: int) -> dict[str, Any]:
        limits = self._entry.limits
        text = query.text if "domains" in self.placeholders else with_sites(query)
        text = " ".join(text.split()[: limits.query_words])[: limits.query_chars]
        values = self.values(replace(query, text=text), min(count, limits.results))
        return _merged(self.provider.params, placeholders.fill(self.provider.args, values))

    async def _send(self, request: dict[str, Any]) -> tuple[httpx.Response, Any]:
        if self._entry.method == "get":
            return await self.endpoint.fetch_json("GET", self.provider.url.copy_merge_params(request))
        return await self.endpoint.fetch_json("POST", self.provider.url, request)

    def _results(self, reply: Any) -> list[Any]:
        path = self._entry.results
        items = _at(reply, path.removesuffix("?"))
        if (items is None or (not items and _at(reply, "error"))) and (error_payload := _error_message(reply)):
            raise self.endpoint.failure(f"reported an error: {error_payload}")
        if isinstance(items, list) or (items is None and path.endswith("?")):
            return items or []
        raise self._mismatch(f"no list at `{path}`", reply, "results")

    def _hit(self, item: Any) -> Hit:
        fields = self._entry.fields
        title, snippet = _text(item, fields.title), _text(item, fields.snippet)
        if self._entry.escaped:
            title, snippet = html.unescape(title), html.unescape(snippet)
        return Hit(title, _first(item, fields.url), snippet, _first(item, fields.date), _text(item, fields.text))

    def _mismatch(self, what: str, holder: Any, setting: str) -> SearchError:
        keys = f" (it has {', '.join(list(holder)[:12])})" if isinstance(holder, dict) and holder else ""
        return self.endpoint.failure(f"sent {what}{keys}: check its url and `{setting}`")


def _at(value: Any, path: str) -> Any:
    """A path is keys and list positions, with dots between them."""
    for step in filter(None, path.split(".")):
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            value = jsons.dig(value, step)
    return value


def _text(item: Any, paths: tuple[str, ...]) -> str:
    return " ".join(text for path in paths for text in jsons.strings(_at(item, path)))


def _first(item: Any, paths: tuple[str, ...]) -> str:
    return next((text for path in paths for text in jsons.strings(_at(item, path))), "")


def _means_no_results(reply: Any) -> bool:
    return bool(jsons.dig(reply, "status") == _NO_RESULTS_STATUS)


def _error_message(reply: Any) -> str:
    return _first(reply, _NESTED_ERROR_PATHS + _PLAIN_ERROR_PATHS)


def _merged(fixed: Mapping[str, Any], filled: Mapping[str, Any]) -> dict[str, Any]:
    """What the call asks for wins. A mapping with nothing set in it is left out."""
    merged = dict(fixed)
    for key, value in filled.items():
        if not isinstance(value, Mapping):
            merged[key] = value
        elif inner := _merged(jsons.obj(fixed.get(key)), value):
            merged[key] = inner
    return merged
