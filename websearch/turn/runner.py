"""Running the calls of one turn, within what its request allows."""

import asyncio
from collections import Counter
from collections.abc import Callable

from websearch import limits
from websearch.dialects.base import Said
from websearch.dialects.parts import Kind
from websearch.search import Found
from websearch.turn.calls import Call
from websearch.turn.fence import sections
from websearch.turn.outcome import Outcome
from websearch.turn.request import ModelRequest
from websearch.turn.seen import has_appeared
from websearch.turn.toolbox import Asker, Toolbox


class Runner:
    def __init__(self, request: ModelRequest, toolbox: Callable[[], Toolbox], hide: Callable[[str], str]) -> None:
        self.hosted_uses: Counter[Kind] = Counter()
        self._request, self._toolbox, self._hide = request, toolbox, hide
        self._earlier: list[Outcome] = []

    async def run(self, calls: list[Call]) -> list[Outcome]:
        request = self._request
        first_message = next((said.text for said in request.conversation if said.role == "user"), "")
        # Later requests have results added to that message, and must still pick the same provider.
        opening = next(sections(first_message)).text.strip()
        asker = Asker(request.session, opening, request.model, self._has_seen, self._hide)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run(call, asker)) for call in calls[: limits.CALLS_PER_REPLY]]
        outcomes = [task.result() for task in tasks]
        self._earlier += outcomes
        too_many = Found(
            error=f"A reply may make at most {limits.CALLS_PER_REPLY} web calls.", code="too_many_requests"
        )
        return outcomes + [Outcome(call, too_many) for call in calls[limits.CALLS_PER_REPLY :]]

    async def _run(self, call: Call, asker: Asker) -> Outcome:
        toolbox, hosted = self._toolbox(), self._request.hosted.get(call.kind)
        if hosted:
            if hosted.max_uses is not None and self.hosted_uses[call.kind] >= hosted.max_uses:
                return toolbox.refuse(call, "This tool's `max_uses` has been reached.", "max_uses_exceeded")
            self.hosted_uses[call.kind] += 1
        return await toolbox.run(call, asker, hosted)

    def _has_seen(self, url: str) -> bool:
        if any(hit.url == url for each in self._earlier if isinstance(each.result, Found) for hit in each.result.hits):
            return True
        results = (Said("tool", each.for_model()) for each in self._earlier)
        return has_appeared(url, [*self._request.conversation, *results])
