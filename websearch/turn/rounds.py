"""A turn's rounds: each reply with the answers to its web calls, and the request that gives those to the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.conversation.saved import StoredTurn
from websearch.dialects.base import Round
from websearch.dialects.conversation import binds_reasoning
from websearch.dialects.errors import Cause
from websearch.tools.model import MessageText
from websearch.tools.result import Detail, ToolResult
from websearch.tools.schemas import function
from websearch.turn.reply import Reply, Taken
from websearch.turn.request import ModelRequest
from websearch.turn.steps import Deliveries

_LAST_ROUND = "No more web searches or fetches are available in this turn. Answer now with what you have."
_LEFT_OUT = "The results are left out because {}. Answer without them, and tell the user so."
_INTERRUPTED = "The turn ended before this call was run."

# The causes for which a request is sent again with less.
REASONS: dict[Cause, str] = {
    "too_long": "they are too long for the model's context",
    "empty": "the model's reply to them was empty, as it is when they are too long for its context",
    "filtered": "the provider's content filter refused them",
    "invalid": "the provider refused them",
}


@dataclass
class _Exchange:
    """A reply, the answers to its web calls, and how much of those the provider accepts."""

    reply: Reply
    answers: Sequence[tuple[Taken, ToolResult]]
    detail: Detail = "all"
    refused_as: Cause = "invalid"
    stored: bool = False  # The provider's stored conversation holds the answers.

    @classmethod
    def refusing(cls, reply: Reply, reason: str) -> "_Exchange":
        return cls(reply, [(taken, ToolResult.failure(taken.call, reason)) for taken in reply.calls])

    @property
    def tool_results(self) -> list[ToolResult]:
        return [tool_result for _, tool_result in self.answers]

    def as_round(self, last: bool = False) -> Round:
        """Return the exchange as a follow-up carries it. With `last`, the model is told to stop searching."""
        reply = self.reply
        # A call takes one answer, so what is said to a stored conversation for the second time is a message.
        pairs = [(None if self.stored else taken.part, each.for_model(self.detail)) for taken, each in self.answers]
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
    def __init__(self, request: ModelRequest, delivered: Deliveries) -> None:
        self.delivered = delivered
        self._request = request
        self._exchanges: list[_Exchange] = []
        self._most: Detail = "all"
        self._in_conversation = bool(request.dialect.conversation_id(request.body))
        self._forbade_calls = False  # The last follow-up had `tool_choice: none` from us.
        self._may_forbid_calls = True

    @property
    def count(self) -> int:
        return len(self._exchanges)

    @property
    def detail(self) -> Detail:
        """How much of the last round's results the next follow-up gives."""
        return self._exchanges[-1].detail

    def already_read(self) -> list[MessageText]:
        """Return the texts in which the model can still see results, the oldest first."""
        request = self._request
        if request.dialect.trims_history(request.body):
            return []
        read = [said for said in request.dialect.conversation(request.upstream_body()) if said.role in ("user", "tool")]
        for exchange in self._exchanges:
            for each in exchange.tool_results:
                read.append(MessageText("tool", each.for_model(exchange.detail), f"web_{each.call.kind}"))
        return read

    async def begin(self, reply: Reply) -> None:
        """Prepare for a reply whose calls may never be answered, which would leave a stored conversation unusable."""
        await self._save_owed(_Exchange.refusing(reply, _INTERRUPTED))

    async def add(self, reply: Reply, answers: Sequence[tuple[Taken, ToolResult]]) -> None:
        self._exchanges.append(_Exchange(reply, answers, self._most))
        await self._save_owed(self._exchanges[-1])

    async def refuse(self, reply: Reply, reason: str) -> None:
        """Add a round in which none of the reply's calls is run."""
        await self.add(reply, _Exchange.refusing(reply, reason).answers)

    def note_sent(self) -> None:
        """Record that a follow-up has been sent with the last round's results."""
        for tool_result in self._exchanges[-1].tool_results:
            self.delivered.setdefault(tool_result, None)

    def note_answered(self) -> None:
        """Record how much of the last round's results the model got, when it first answers them."""
        last = self._exchanges[-1]
        for tool_result in last.tool_results:
            self.delivered[tool_result] = self.delivered[tool_result] or last.detail
        for exchange in self._exchanges:
            if exchange.detail == "best":
                for tool_result in exchange.tool_results:
                    self._request.history.note_cut(tool_result)

    async def note_completed(self) -> None:
        """Record that a follow-up has ended without an error, so that a stored conversation holds its input."""
        if self._in_conversation:
            self._exchanges[-1].stored = True
            await self._request.save_owed([])

    def allow_calls(self) -> bool:
        """Leave `tool_choice: none` out from now on, for a provider that may not know it. Return whether it was in."""
        forbade, self._forbade_calls = self._forbade_calls, False
        self._may_forbid_calls = self._may_forbid_calls and not forbade
        return forbade

    def step_down(self, cause: Cause) -> bool:
        """Give less in the next follow-up, where that may cure `cause`. Return whether there was less to give.

        The provider has accepted the earlier rounds, so they shrink only to make room, and only to their best passages.
        """
        last = self._exchanges[-1]
        if cause not in REASONS or last.detail == "nothing":
            return False
        less: Detail = "best" if cause in ("too_long", "empty") else "snippets"
        last.detail, last.refused_as = less if last.detail == "all" else "nothing", cause
        if cause == "too_long" and not binds_reasoning(self._request.model):
            self._most = "best"
            for exchange in self._exchanges:
                exchange.detail = "best" if exchange.detail == "all" else exchange.detail
        return True

    def follow_up(self) -> bytes:
        """Return the body of the next request."""
        request, dialect = self._request, self._request.dialect
        body, max_rounds = request.upstream_body(), request.config.intercept.max_rounds
        rounds = [exchange.as_round(last=number >= max_rounds) for number, exchange in enumerate(self._exchanges, 1)]
        if self._in_conversation:  # The provider holds all the rest, and refuses an item that it has.
            body[dialect.conversation_key] = dialect.answers(rounds[-1])
        else:
            added = [entry for each in rounds for entry in dialect.continuation(each)]
            body[dialect.conversation_key] = dialect.messages(body) + request.history.acceptable(added)
        if not dialect.tools(body):  # Some providers refuse calls in the history of a request without tools.
            called = {part.name: call.kind for each in self._exchanges for call, part in each.reply.calls if part}
            if called:
                dialect.add_tools(body, [replace(function(kind), name=name) for name, kind in called.items()])
        self._steer(body)
        return jsons.encode(body).encode()

    def _steer(self, body: Json) -> None:
        """Let the model stop searching, and in the last round make it stop. It may still call the client's tools."""
        request, dialect = self._request, self._request.dialect
        callable_tools = dialect.callable_tools(body)
        web_tools = set(filter(request.permissions.takes, callable_tools))
        only_web_tools = len(web_tools) == len(set(callable_tools))
        if only_web_tools and dialect.forces_a_call(body):  # The search has met that demand.
            dialect.unforce(body)
            only_web_tools = all(map(request.permissions.takes, dialect.callable_tools(body)))
        past_limit = self.count - request.config.intercept.max_rounds
        if past_limit < 0 or not dialect.tools(body):
            return
        if self._may_forbid_calls and (only_web_tools or (past_limit > 0 and not dialect.forces_a_call(body))):
            dialect.forbid_calls(body)
            self._forbade_calls = True
        elif not only_web_tools and not binds_reasoning(request.model):  # Signed reasoning is bound to the tools too.
            dialect.remove_tools(body, set(filter(request.permissions.takes, dialect.tool_names(body))))

    async def save_stored_turn(self, last: Reply) -> None:
        """Where the provider stores replies, let a later request go on from `last`."""
        request = self._request
        if self._in_conversation or not self._exchanges or not request.dialect.stores_reply(request.body):
            return
        first_id = jsons.identifier(self._exchanges[0].reply.decoder.head.get("id"))
        owed = self._exchanges[-1] if self._exchanges[-1].reply is last else _Exchange.refusing(last, _INTERRUPTED)
        last_id = jsons.identifier(last.decoder.head.get("id"))
        if first_id:
            await request.saved.save_turn(first_id, StoredTurn(last_id, request.dialect.answers(owed.as_round())))

    async def _save_owed(self, exchange: _Exchange) -> None:
        if self._in_conversation:
            await self._request.save_owed(self._request.dialect.answers(exchange.as_round()))
