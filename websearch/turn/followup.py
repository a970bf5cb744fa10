"""The request that gives the model its results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from websearch.dialects import jsons
from websearch.dialects.base import Round
from websearch.dialects.decoder import Decoder
from websearch.turn.functions import function
from websearch.turn.names import kind_of
from websearch.turn.outcome import Outcome
from websearch.turn.request import ModelRequest

_LAST_ROUND = "No more web searches or fetches are available in this turn. Answer now with what you have."


@dataclass(frozen=True)
class Exchange:
    """A reply, and what its web calls came to."""

    reply: Decoder
    outcomes: Sequence[Outcome]
    stand_in: str = ""

    def told(self, brief: bool = False, last: bool = False) -> Round:
        texts = [outcome.for_model(brief) for outcome in self.outcomes]
        if last:
            texts[-1] += f"\n\n{_LAST_ROUND}"
        pairs = [(outcome.call.part, text) for outcome, text in zip(self.outcomes, texts, strict=True)]
        results = [(part, text) for part, text in pairs if part]
        return Round(self.reply, results, "\n\n".join(text for part, text in pairs if not part), self.stand_in)


def follow_up_body(request: ModelRequest, exchanges: Sequence[Exchange], brief: bool) -> bytes:
    dialect, body = request.dialect, dict(request.body)
    history = dialect.history(body)
    for number, exchange in enumerate(exchanges, 1):
        history += dialect.continuation(exchange.told(brief, last=number == request.config.intercept.max_rounds))
    body[dialect.conversation_key] = history
    chosen = dialect.chosen_tool(body)
    if chosen == "required" or kind_of(chosen):  # Or the model would have to search again.
        dialect.unforce(body)
    if not body.get("tools"):  # Some providers refuse calls in the history of a request without tools.
        called = {part.name: each.call.kind for step in exchanges for each in step.outcomes if (part := each.call.part)}
        if called:
            dialect.add_tools(body, [replace(function(kind), name=name) for name, kind in called.items()])
    return jsons.encode(body).encode()
