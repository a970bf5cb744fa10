"""The record of a finished turn or side request, from which every report on it is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from websearch.common.redaction import Credentials
from websearch.reports.status import Counts
from websearch.tools.model import Call
from websearch.tools.result import ToolResult
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.steps import Deliveries, Step, Tokens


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
    def follow_up_tokens(self) -> Tokens:
        return Tokens.used_by(self.steps[1:])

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

    def add_to(self, counts: Counts) -> None:
        """Count what only the whole turn tells. Searches and fetches are counted as each one ends."""
        tokens = self.follow_up_tokens
        counts.follow_up_input_tokens += tokens.input
        counts.follow_up_output_tokens += tokens.output
        counts.results_cut += sum(detail in ("snippets", "nothing") for detail in self.delivered.values())

    def given(self, tool_result: ToolResult) -> str | None:
        """What of it reached the model, or the client that passes it on. None if nothing is known to have."""
        if detail := self.delivered.get(tool_result):
            return tool_result.read_as(detail)
        if self.failure or self.client_left or tool_result in self.delivered:
            return None
        return tool_result.shortened() if self.request else tool_result.text

    @property
    def not_run(self) -> list[str]:
        """Why each thing that looked like a web call was not run."""
        return list(dict.fromkeys(why for step in self.steps if isinstance(step, Reply) for why in step.not_run))
