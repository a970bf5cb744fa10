"""A turn's rounds: running each reply's calls, and the request that gives the model what they came to."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from websearch.common import jsons, limits
from websearch.conversation.saved import StoredTurn
from websearch.dialects.base import Round
from websearch.dialects.conversation import binds_reasoning
from websearch.dialects.errors import Cause
from websearch.search.model import SearchResult
from websearch.tools.model import Call, CallContext, Kind
from websearch.tools.names import kind_of
from websearch.tools.result import Detail, ToolResult
from websearch.tools.schemas import function
from websearch.tools.seen_urls import SeenUrls
from websearch.tools.toolbox import Toolbox
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.steps import Deliveries

_LAST_ROUND = "No more web searches or fetches are available in this turn. Answer now with what you have."
_LEFT_OUT = "The results are left out because {}. Answer without them, and tell the user so."
_LESS: dict[Detail, Detail] = {"all": "snippets", "snippets": "nothing"}
_TOO_MANY = SearchResult(
    error=f"A reply may make at most {limits.CALLS_PER_REPLY} web calls.", code="too_many_requests"
)

# The causes for which a follow-up is sent again with less.
REASONS: dict[Cause, str] = {
    "too_long": "they are too long for the model's context",
    "empty": "the model's reply to them was empty, as it is when they are too long for its context",
    "filtered": "the provider's content filter refused them",
    "invalid": "the provider refused them",
}


@dataclass
class _Exchange:
    """A reply, a result for each of its web calls, and how much of those the provider accepts."""

    reply: Reply
    tool_results: Sequence[ToolResult]
    detail: Detail = "all"
    refused_as: Cause = "invalid"

    def told(self, last: bool = False) -> Round:
        reply = self.reply
        texts = [tool_result.for_model(self.detail) for tool_result in self.tool_results]
        pairs = [(taken.part, text) for taken, text in zip(reply.calls, texts, strict=True)]
        structured = list(dict.fromkeys(part for part, _ in pairs if part))  # One may have asked several things.
        if self.detail == "nothing":
            pairs.append((None, _LEFT_OUT.format(REASONS[self.refused_as])))
        if last:
            pairs.append((None, _LAST_ROUND))
        said = reply.decoder.whole(reply.repaired)
        if not structured:
            return Round(said, [], "\n\n".join(text for _, text in pairs), reply.stand_in)
        # Mistral refuses a user message after a tool's, so the last call's result carries the rest.
        results = [
            (part, "\n\n".join(text for own, text in pairs if (own or structured[-1]) is part)) for part in structured
        ]
        return Round(said, results, "", reply.stand_in)


class Rounds:
    def __init__(self, request: ModelRequest, toolbox: Callable[[], Toolbox], delivered: Deliveries) -> None:
        self.delivered = delivered
        self.hosted_uses: Counter[Kind] = Counter()
        self._request, self._toolbox = request, toolbox
        self._exchanges: list[_Exchange] = []
        self._most: Detail = "all"

    @cached_property
    def _seen_urls(self) -> SeenUrls:
        return SeenUrls(self._request.conversation)

    @property
    def count(self) -> int:
        return len(self._exchanges)

    @property
    def detail(self) -> Detail:
        """How much of the last round's results the next follow-up gives."""
        return self._exchanges[-1].detail

    def note_sent(self) -> None:
        """Record that a follow-up has been sent with the last round's results."""
        for tool_result in self._exchanges[-1].tool_results:
            self.delivered.setdefault(tool_result, None)

    def note_answered(self) -> None:
        """Record how much of the last round's results the model got, when it first answers them."""
        last = self._exchanges[-1]
        for tool_result in last.tool_results:
            self.delivered[tool_result] = self.delivered[tool_result] or last.detail

    def step_down(self, cause: Cause) -> bool:
        """Whether the next follow-up can give less, where that may cure `cause`.

        The provider has accepted the earlier rounds, so they shrink only to make room, and only to snippets.
        """
        last = self._exchanges[-1]
        if cause not in REASONS or last.detail not in _LESS:
            return False
        last.detail, last.refused_as = _LESS[last.detail], cause
        if cause == "too_long" and not binds_reasoning(self._request.model):
            self._most = "snippets"
            for exchange in self._exchanges:
                exchange.detail = "snippets" if exchange.detail == "all" else exchange.detail
        return True

    async def run(self, reply: Reply) -> list[ToolResult]:
        """The reply's calls at once, within what the request allows."""
        request, calls = self._request, [taken.call for taken in reply.calls]
        hide = request.origin.credentials.redactor.content
        context = CallContext(request.session, request.opening, request.model, self._seen_urls, hide)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run(call, context)) for call in calls[: limits.CALLS_PER_REPLY]]
        tool_results = [task.result() for task in tasks] + [ToolResult(call, _TOO_MANY) for call in calls[len(tasks) :]]
        self._exchanges.append(_Exchange(reply, tool_results, self._most))
        for tool_result in tool_results:
            self._seen_urls.add(tool_result)
        return tool_results

    def follow_up(self) -> bytes:
        """The body of the next request."""
        dialect, body = self._request.dialect, dict(self._request.body)
        history, max_rounds = dialect.messages(body), self._request.config.intercept.max_rounds
        for number, exchange in enumerate(self._exchanges, 1):
            history += dialect.continuation(exchange.told(last=number == max_rounds))
        body[dialect.conversation_key] = history
        chosen = dialect.chosen_tool(body)
        if chosen == "required" or kind_of(chosen):  # Or the model would have to search again.
            dialect.unforce(body)
        if not dialect.tools(body):  # Some providers refuse calls in the history of a request without tools.
            called = {part.name: call.kind for each in self._exchanges for call, part in each.reply.calls if part}
            if called:
                dialect.add_tools(body, [replace(function(kind), name=name) for name, kind in called.items()])
        return jsons.encode(body).encode()

    async def save_stored_turn(self, last: Reply) -> None:
        """Where the provider stores replies, lets a later request go on from `last`."""
        request, owed = self._request, self._exchanges[-1]
        first_id = jsons.identifier(self._exchanges[0].reply.decoder.head.get("id"))
        if not first_id or not request.dialect.stores_reply(request.body):
            return
        if owed.reply is not last:
            refusal = SearchResult(error="The limit of rounds was reached.")
            owed = _Exchange(last, [ToolResult(taken.call, refusal) for taken in last.calls])
        last_id = jsons.identifier(last.decoder.head.get("id"))
        answers = request.dialect.answers(replace(owed, detail="snippets").told())
        await request.saved.save_turn(first_id, StoredTurn(last_id, answers))

    async def _run(self, call: Call, context: CallContext) -> ToolResult:
        request = self._request
        toolbox, hosted = self._toolbox(), request.hosted.get(call.kind)
        if hosted:
            most = request.dialect.most_hosted_calls(request.body)
            if most is not None and self.hosted_uses.total() >= most:
                return toolbox.refuse(call, "The request's `max_tool_calls` has been reached.", "max_uses_exceeded")
            if hosted.max_uses is not None and self.hosted_uses[call.kind] >= hosted.max_uses:
                return toolbox.refuse(call, "This tool's `max_uses` has been reached.", "max_uses_exceeded")
            self.hosted_uses[call.kind] += 1
        return await toolbox.run(call, context, hosted)
