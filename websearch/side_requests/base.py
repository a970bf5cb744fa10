"""What the matchers of side requests have in common."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from websearch.conversation.saved import SavedResults
from websearch.relay.unstreamed import Answer
from websearch.tools.model import Call, CallContext, Hosted
from websearch.tools.result import ToolResult
from websearch.turn.request import ModelRequest

RunCall = Callable[[Call, CallContext, Hosted | None], Awaitable[ToolResult]]
SEARCH_FAILED = 424  # For the clients that show a search as failed only after an HTTP error. None retries this one.


@dataclass(frozen=True)
class Incoming:
    host: str
    path: str
    headers: Mapping[str, str]
    body: bytes
    model_request: ModelRequest | None = None  # On a dialect's path.


@dataclass(frozen=True)
class SideRequest:
    """A request that exists only to get calls run. `serve` runs them, and answers as its client reads it."""

    serve: Callable[[RunCall, SavedResults], Coroutine[Any, Any, Answer]]
    self_sufficient: bool = False  # The client would get a real search without us.


def one_call(
    call: Call,
    answer: Callable[[ToolResult], Answer],
    context: CallContext,
    hosted: Hosted | None = None,
    self_sufficient: bool = False,
) -> SideRequest:
    async def serve(run: RunCall, _: SavedResults) -> Answer:
        return answer(await run(call, context, hosted))

    return SideRequest(serve, self_sufficient)


@dataclass(frozen=True)
class SideRequestMatcher:
    """One way of asking for a search apart from a turn."""

    claims: Callable[[str, str], bool]  # Given a POST's host and path: whether its body is worth a look.
    recognise: Callable[[Incoming], SideRequest | None]
