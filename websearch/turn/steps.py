"""What happened in a turn, in order, for whoever reports on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from websearch.common import jsons
from websearch.common.jsons import Json
from websearch.tools.model import Call
from websearch.tools.result import Detail, ToolResult
from websearch.turn.reply import Reply


@dataclass(frozen=True)
class FollowUpSent:
    """A follow-up was sent. It gave the model this much of the last round's results."""

    detail: Detail


@dataclass(frozen=True)
class Note:
    """What the proxy met or did on its own, such as a wait for a busy provider or the limit of rounds."""

    text: str


@dataclass(frozen=True)
class HandedOver:
    """A leaked or misnamed call went to the CLI as a structured call to its own tool."""

    call: Call
    tool: str
    arguments: Json  # As that tool takes them.


@dataclass(frozen=True)
class Denied:
    """A call was not run, because the user's rules forbid it."""

    call: Call
    reason: str


@dataclass(frozen=True)
class ResultsCut:
    """The provider refused a request, which was sent again with less of this many results of earlier turns."""

    count: int
    text: str


Step = Reply | ToolResult | FollowUpSent | Note | HandedOver | Denied | ResultsCut
# For each result that went up in a follow-up: how much of it the model answered, or None if it answered none.
Deliveries = dict[ToolResult, Detail | None]


class Tokens(NamedTuple):
    input: int = 0  # With those read from a cache or written to one.
    output: int = 0

    @classmethod
    def used_by(cls, steps: Iterable[Step]) -> "Tokens":
        return cls.counted_in([step.decoder.usage for step in steps if isinstance(step, Reply)])

    @classmethod
    def counted_in(cls, usages: Sequence[Json]) -> "Tokens":
        """A gateway may give each count in two dialects' words."""
        inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return cls(
            sum(_total(usage, "prompt_tokens") or _total(usage, *inputs) for usage in usages),
            sum(_total(usage, "completion_tokens") or _total(usage, "output_tokens") for usage in usages),
        )


def _total(usage: Json, *keys: str) -> int:
    return sum(jsons.integer(usage.get(key)) or 0 for key in keys)
