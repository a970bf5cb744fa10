"""The record of a turn or side request, from which every report on it is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

from websearch.common.redaction import Credentials
from websearch.common.text import one_line
from websearch.reports.status import Counts
from websearch.tools.model import Call
from websearch.tools.result import ToolResult
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.steps import Deliveries, Denied, FollowUpSent, HandedOver, Note, ResultsCut, Step, Tokens


@dataclass(frozen=True)
class TurnRecord:
    steps: Sequence[Step]  # Empty for a turn that never left the fast path.
    credentials: Credentials
    client: str = ""  # The CLI's title, if its request tells.
    request: ModelRequest | None = None  # None for a side request.
    failure: str = ""  # Why the turn ended in an error, without keys.
    client_left: bool = False
    delivered: Deliveries = field(default_factory=dict)
    started: Sequence[Call] = ()  # A side request's calls, whether or not they have ended.
    running: bool = False  # The turn has not ended, and these are its steps so far.

    @property
    def tool_results(self) -> list[ToolResult]:
        return [step for step in self.steps if isinstance(step, ToolResult)]

    @property
    def handed_over(self) -> list[HandedOver]:
        return [step for step in self.steps if isinstance(step, HandedOver)]

    @property
    def denied(self) -> list[Denied]:
        return [step for step in self.steps if isinstance(step, Denied)]

    @property
    def unfinished_calls(self) -> list[Call]:
        """The calls of the last reply, or of the side request, that have come to nothing yet."""
        replies = [step for step in self.steps if isinstance(step, Reply)]
        if replies:
            return self.calls_without_outcome(replies[-1])
        ended = [tool_result.call for tool_result in self.tool_results]
        # A result holds its call with any secret masked, so only the numbers tell for sure that all have ended.
        return [call for call in self.started if call not in ended] if len(ended) < len(self.started) else []

    @property
    def has_web_calls(self) -> bool:
        """Whether the proxy found any web call to run, hand over or deny."""
        if self.started or self.tool_results or self.handed_over or self.denied:
            return True
        return any(step.calls for step in self.steps if isinstance(step, Reply))

    @property
    def notes(self) -> list[str]:
        return [step.text for step in self.steps if isinstance(step, Note | ResultsCut)]

    @property
    def cut_earlier_results(self) -> bool:
        """Whether the provider refused the results of earlier turns, and was sent less of them."""
        return any(isinstance(step, ResultsCut) for step in self.steps)

    @property
    def follow_up_tokens(self) -> Tokens:
        return Tokens.used_by(dropwhile(lambda step: not isinstance(step, FollowUpSent), self.steps))

    @property
    def milliseconds(self) -> int:
        """For how long any call was running."""
        total = reached = 0.0
        for start, end in sorted(
            (each.ended - each.result.milliseconds / 1000, each.ended) for each in self.tool_results
        ):
            total += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return round(total * 1000)

    def calls_without_outcome(self, reply: Reply) -> list[Call]:
        """Return the web calls that were taken out of a reply, unless they have been run, handed over or denied."""
        if not reply.calls:
            return []
        # Their outcomes come together, after the denials of the calls that stayed in the reply.
        place = self.steps.index(reply) + 1 + len(reply.denied_calls)
        if place < len(self.steps) and isinstance(self.steps[place], ToolResult | HandedOver | Denied):
            return []
        return [taken.call for taken in reply.calls]

    def add_to(self, counts: Counts) -> None:
        """Count what only the whole turn tells. Searches and fetches are counted as each one ends."""
        tokens = self.follow_up_tokens
        counts.follow_up_input_tokens += tokens.input
        counts.follow_up_output_tokens += tokens.output
        if self.cut_earlier_results or any(detail not in (None, "all") for detail in self.delivered.values()):
            counts.turns_with_cuts += 1
        counts.calls_handed_over += len(self.handed_over)
        counts.calls_denied += len(self.denied)
        if self.denied:
            counts.last_denial = one_line(self.denied[-1].reason)

    def given(self, tool_result: ToolResult) -> str | None:
        """Return what reached the model, or will with the client's next request. None if nothing is known to have."""
        detail = self.delivered.get(tool_result)
        if detail:
            return tool_result.read_as(detail)
        if self.failure or self.client_left or tool_result in self.delivered:
            return None
        return tool_result.text

    @property
    def not_run(self) -> list[str]:
        """Why each thing that looked like a web call was not run."""
        return list(dict.fromkeys(why for step in self.steps if isinstance(step, Reply) for why in step.not_run))
