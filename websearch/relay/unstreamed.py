"""Replies that arrive in one piece go through the same loop, as the stream they would have been."""

import asyncio
import math
from collections.abc import Callable
from typing import NamedTuple

from websearch.common import jsons
from websearch.dialects.base import Dialect
from websearch.relay.relay import Relay
from websearch.turn.errors import ProviderError
from websearch.turn.loop import Turn
from websearch.turn.reading import error_payload_of


class Answer(NamedTuple):
    """A response of the proxy's making."""

    body: bytes
    content_type: str = "application/json"
    status: int = 200
    final: bool = False  # The client should show this error rather than try again.
    retry_after: int | None = None  # Seconds.


def answer(dialect: Dialect, stream: bytes, streamed: bool) -> Answer:
    if streamed:
        return Answer(stream, "text/event-stream")
    return Answer(jsons.encode(dialect.as_whole(stream)).encode())


async def replace_whole(turn: Turn, body: bytes) -> Answer | None:
    """What the client gets in place of `body`, or None if it gets that."""
    dialect = turn.request.dialect
    is_stream = body.lstrip().startswith((b"data:", b"event:", b":"))
    stream = body if is_stream or not body.strip() else dialect.as_stream(jsons.parse(body) or {})
    if stream is None:
        # A client that reads events would find none, and say nothing.
        error_payload = error_payload_of(body) if turn.request.streamed and turn.request.is_model_call else {}
        return answer(dialect, turn.fail(ProviderError.of(error_payload)), streamed=True) if error_payload else None
    relay = Relay(turn)
    try:
        relay.feed(stream)
        relay.end()
        await _until(relay, lambda: relay.finished)
    finally:
        relay.cancel()
    if not relay.tape.altered:
        return None
    streamed = is_stream or turn.request.streamed
    failure = turn.failure
    if failure and not streamed:
        return _refusal(turn, failure)
    return answer(dialect, relay.tape.delivered, streamed)


async def replace_refusal(turn: Turn, relay: Relay, error: ProviderError) -> Answer | None:
    """Have the turn ask again with less, after an HTTP error. Return what the client gets, or None if that error.

    If `relay` has not finished on return, a streamed reply has begun, and the relay gives the client its body.
    """
    request = turn.request
    try:
        relay.refuse(error)
        await _until(relay, lambda: relay.finished or (request.streamed and relay.tape.altered))
    except asyncio.CancelledError:
        relay.cancel()
        raise
    if not relay.finished:
        return answer(request.dialect, b"", streamed=True)
    if turn.failure and not turn.has_content:
        return None if turn.failure.is_final else _refusal(turn, turn.failure)
    if turn.failure and not request.streamed:
        return _refusal(turn, turn.failure)
    return answer(request.dialect, relay.tape.delivered, request.streamed) if relay.tape.altered else None


async def _until(relay: Relay, is_ready: Callable[[], bool]) -> None:
    while not is_ready():
        await relay.changed.wait()
        relay.changed.clear()


def _refusal(turn: Turn, error: ProviderError) -> Answer:
    failure = turn.for_client(error)
    body = jsons.encode(turn.request.dialect.error_body(failure)).encode()
    status = error.status if failure.retryable or error.status < 500 else 400
    wait = error.retry_after
    return Answer(body, status=status, final=error.is_final, retry_after=None if wait is None else math.ceil(wait))
