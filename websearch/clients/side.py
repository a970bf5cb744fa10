"""What every kind of side request has in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from websearch.dialects.base import Hosted
from websearch.turn.calls import Call
from websearch.turn.outcome import Outcome
from websearch.turn.toolbox import Asker
from websearch.turn.whole import Answer


@dataclass(frozen=True)
class Incoming:
    host: str
    path: str
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class SideRequest:
    """A request that exists only to get a call run, and how to put the outcome as its client reads it."""

    call: Call
    answer: Callable[[Outcome], Answer]
    asker: Asker
    hosted: Hosted | None = None
    self_sufficient: bool = False  # The client would get a real search without us.
