"""What becomes of each web call of a turn: it is denied, handed to the CLI's own tool, or run within its limits."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from websearch.clients.rules import OwnTool
from websearch.common import jsons, limits
from websearch.dialects.url_sources import UrlSources
from websearch.tools.model import Call, CallContext, Kind, MessageText
from websearch.tools.result import ToolResult
from websearch.tools.seen_urls import SeenUrls
from websearch.tools.toolbox import Toolbox
from websearch.turn.reply import Taken
from websearch.turn.request import ModelRequest
from websearch.turn.steps import Denied, HandedOver

logger = logging.getLogger(__name__)

Outcome = ToolResult | HandedOver | Denied

_TOO_MANY = f"A reply may make at most {limits.CALLS_PER_REPLY} web calls."
_WRONG_SOURCE = "That URL has not appeared in any source that this tool's `url_sources` allows."


def deny(call: Call, reason: str) -> Denied:
    logger.warning("websearch: a web %s was not run. %s", call.kind, reason)
    return Denied(call, reason)


class CallRunner:
    def __init__(self, request: ModelRequest, toolbox: Callable[[], Toolbox]) -> None:
        self.hosted_uses: Counter[Kind] = Counter()
        self.results: list[ToolResult] = []  # Of this turn.
        self._request, self._toolbox = request, toolbox

    async def run(self, calls: Sequence[Taken], already_read: Callable[[], Sequence[MessageText]]) -> list[Outcome]:
        """Deal with one reply's calls, all at once, and return an outcome for each."""
        request = self._request
        hide = request.origin.credentials.redactor.content
        context = CallContext(request.session, request.opening, request.model, self._seen_urls, hide, already_read)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._outcome(taken, context)) for taken in calls[: limits.CALLS_PER_REPLY]]
        outcomes = [task.result() for task in tasks]
        for outcome in outcomes:
            if isinstance(outcome, ToolResult):
                self.results.append(outcome)
                self._seen_urls.add(outcome)
        excess = calls[limits.CALLS_PER_REPLY :]
        return outcomes + [ToolResult.failure(taken.call, _TOO_MANY, "too_many_requests") for taken in excess]

    async def _outcome(self, taken: Taken, context: CallContext) -> Outcome:
        call, permissions, toolbox = taken.call, self._request.permissions, self._toolbox()
        denial = permissions.denial(call.kind)
        if denial:
            return deny(call, denial)
        if call.kind == "fetch" and permissions.url_sources and call.target not in self._from(permissions.url_sources):
            return toolbox.refuse(call, _WRONG_SOURCE, "url_not_in_prior_context")
        hosted, own_tool = permissions.limits(call.kind), permissions.own_tool(call.kind)
        if own_tool and not (taken.part and taken.part.name in permissions.added):
            return toolbox.objection(call, context, hosted) or _hand_over(call, own_tool, context)
        limit_reached = self._count_hosted_use(call.kind)
        if limit_reached:
            return toolbox.refuse(call, limit_reached, "max_uses_exceeded")
        return await toolbox.run(call, context, hosted)

    def _count_hosted_use(self, kind: Kind) -> str:
        """Count a call of a hosted tool, or return which limit forbids it."""
        request = self._request
        hosted = request.hosted.get(kind)
        if hosted is None:
            return ""
        most = request.dialect.most_hosted_calls(request.body)
        if most is not None and self.hosted_uses.total() >= most:
            return "The request's `max_tool_calls` has been reached."
        if hosted.max_uses is not None and self.hosted_uses[kind] >= hosted.max_uses:
            return "This tool's `max_uses` has been reached."
        self.hosted_uses[kind] += 1
        return ""

    @cached_property
    def _conversation(self) -> list[MessageText]:
        """The conversation without the user messages that a model wrote, such as a subagent's task."""
        request = self._request
        return [
            said for said in request.conversation if said.role != "user" or not request.rules.model_wrote(said.text)
        ]

    @cached_property
    def _seen_urls(self) -> SeenUrls:
        request = self._request
        conversation = [*self._conversation, *request.history.results, *request.owed_results]
        return SeenUrls(conversation, sandboxed=request.rules.sandboxed)

    def _from(self, sources: UrlSources) -> SeenUrls:
        """Return the URLs that have appeared in those sources alone."""
        request = self._request
        conversation = [
            said
            for said in self._conversation
            if (said.role != "user" or sources.user_input) and (said.role != "tool" or sources.client_tool(said.tool))
        ]
        conversation += [said for said in request.history.results if sources.server_tool(said.tool)]
        seen_urls = SeenUrls(conversation, sandboxed=request.rules.sandboxed)
        for tool_result in self.results:
            if sources.server_tool(f"web_{tool_result.call.kind}"):
                seen_urls.add(tool_result)
        return seen_urls


def _hand_over(call: Call, tool: OwnTool, context: CallContext) -> HandedOver:
    logger.info("websearch: a web %s was handed to the client's %s tool", call.kind, tool.name)
    return HandedOver(call, tool.name, jsons.with_strings(tool.arguments(call.target, call.arguments), context.hide))
