"""Running web calls."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from websearch.common import jsons
from websearch.common.redaction import loggable_url, mask_secrets
from websearch.common.text import one_line
from websearch.config import Config
from websearch.fetch.fetcher import Fetcher
from websearch.search.model import RECENCIES, Query
from websearch.search.searcher import Searcher
from websearch.tools.model import Call, CallContext, Hosted
from websearch.tools.repeats import EarlierResults
from websearch.tools.result import ToolResult

logger = logging.getLogger(__name__)

_UNSEEN = (
    "That URL has not appeared in a user message, a tool result or search results. Search for the page first, "
    "or ask the user for the link. (`fetch.urls: any` lifts this rule.)"
)


@dataclass(frozen=True)
class Toolbox:
    config: Config
    searcher: Searcher
    fetcher: Fetcher
    on_call: Callable[[ToolResult], None] = lambda _: None
    logs_targets: bool = True  # Whether the log may name queries and URLs.

    async def run(self, call: Call, context: CallContext, hosted: Hosted | None = None) -> ToolResult:
        hosted = hosted or Hosted(call.kind)
        call = _masked(call, context)
        refusal = self._check_target(call, context)
        if refusal:
            return refusal
        if call.kind == "search":
            return await self._search(call, context, hosted)
        return await self._fetch(call, context, hosted)

    def objection(self, call: Call, context: CallContext, hosted: Hosted | None = None) -> ToolResult | None:
        """Return the refusal that our own rules give a call, or None if it may run. Nothing is requested."""
        hosted = hosted or Hosted(call.kind)
        call = _masked(call, context)
        refusal = self._check_target(call, context)
        if refusal or call.kind == "search":
            return refusal
        error = self.fetcher.objection(call.target, hosted.allowed_domains, hosted.blocked_domains)
        return self.refuse(call, str(error), error.code) if error else None

    def refuse(self, call: Call, reason: str, code: str) -> ToolResult:
        return self._done(ToolResult.failure(_masked(call, CallContext()), reason, code))

    def _check_target(self, call: Call, context: CallContext) -> ToolResult | None:
        """Refuse a call that names nothing, or a URL that has not appeared."""
        if not call.target:
            missing = "query" if call.kind == "search" else "url"
            reason = f"The call has no `{missing}`, or its arguments are not JSON."
            return self.refuse(call, reason, "invalid_tool_input")
        rules = self.config.fetch
        if call.kind == "fetch" and rules.enabled and rules.urls == "seen" and call.target not in context.seen_urls:
            return self.refuse(call, _UNSEEN, "url_not_in_prior_context")
        return None

    async def _search(self, call: Call, context: CallContext, hosted: Hosted) -> ToolResult:
        given, most = call.arguments, self.config.search.max_chars
        query = Query(
            call.target,
            count=_positive(given.get("numResults") or given.get("topn")),
            keywords=call.keywords,
            type=jsons.string(given.get("type")) or None,
            livecrawl=jsons.string(given.get("livecrawl")) or None,
            max_chars=_positive(given.get("contextMaxCharacters")),
            recency=_recency(given.get("recency")),
            country=hosted.country.upper(),
            # The model may narrow what the client allows only by blocking more.
            allowed_domains=hosted.allowed_domains or jsons.strings(given.get("allowed_domains")),
            blocked_domains=hosted.blocked_domains + jsons.strings(given.get("blocked_domains")),
            session=context.session,
            opening=context.opening,
            model=context.model,
            hide=context.hide,
        )
        if hosted.max_chars:
            query = replace(query, max_chars=min(hosted.max_chars, query.room(most)))
        found = await self.searcher.search(query)
        if any(hit.passages for hit in found.hits):
            found = EarlierResults(context.already_read()).search_without_repeats(found)
        return self._done(ToolResult(call, found, query.room(most)))

    async def _fetch(self, call: Call, context: CallContext, hosted: Hosted) -> ToolResult:
        fetched = await self.fetcher.fetch(
            call.target,
            jsons.string(call.arguments.get("prompt")),
            _positive(call.arguments.get("offset")) or 0,
            max_chars=hosted.max_chars,
            allowed_domains=hosted.allowed_domains,
            blocked_domains=hosted.blocked_domains,
            hide=context.hide,
        )
        if fetched.excerpt:
            fetched = EarlierResults(context.already_read()).fetch_without_repeats(fetched)
        return self._done(ToolResult(call, fetched, self.config.fetch.max_chars))

    def _done(self, tool_result: ToolResult) -> ToolResult:
        level = logging.WARNING if tool_result.result.error else logging.INFO
        logger.log(level, "websearch: %s", self._log_line(tool_result))
        self.on_call(tool_result)
        return tool_result

    def _log_line(self, tool_result: ToolResult) -> str:
        call = tool_result.call
        if not self.logs_targets:
            return f"{call.kind}: {tool_result.without_targets(tool_result.summary)}"
        target = f'"{one_line(call.target, 200)}"' if call.kind == "search" else _without_secrets(call.target)
        return loggable_url(f"{call.kind} {target}: {tool_result.summary}")


def _masked(call: Call, context: CallContext) -> Call:
    """Return the call without the keys of its own request. A search also loses whatever else looks like a secret."""
    arguments = jsons.parse(context.hide(jsons.encode(call.arguments))) or {}
    if call.kind == "search":
        arguments = jsons.with_strings(arguments, mask_secrets)
    return replace(call, arguments=arguments)


def _recency(value: object) -> str | None:
    """Return one of RECENCIES. A number of days, as Codex's models give it, becomes the shortest that holds them."""
    days = _positive(value)
    if days:
        return next((name for name, most in RECENCIES.items() if days <= most), None)
    word = jsons.string(value).strip().lower()
    return word if word in RECENCIES else None


def _positive(value: object) -> int | None:
    return max(jsons.integer(value) or 0, 0) or None


def _without_secrets(url: str) -> str:
    """Return a URL without its login and its query string, which may hold keys."""
    address, has_query, _ = loggable_url(url).partition("?")
    scheme, separator, rest = address.rpartition("://")
    host, slash, path = rest.partition("/")
    return one_line(scheme + separator + host.rpartition("@")[2] + slash + path + ("?…" if has_query else ""), 200)
