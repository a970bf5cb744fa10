"""The turn loop: read a reply, run its web calls, splice in the results, ask again."""

import asyncio
import contextlib
from collections.abc import Callable

from websearch import limits
from websearch.dialects import jsons
from websearch.dialects.writer import Ending
from websearch.search import Found
from websearch.text import one_line
from websearch.turn.followup import Exchange, follow_up_body
from websearch.turn.leaks import open_fence
from websearch.turn.outcome import Outcome
from websearch.turn.provider import Ask, Body, ProviderError, UnreadableError, batches
from websearch.turn.recall import Memory
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.runner import Runner
from websearch.turn.toolbox import Toolbox

EMPTY = "The provider returned an empty response."
_EMPTY_AFTER_RESULTS = "[The model was given these results twice, and its reply was empty both times.]"
_LIMIT_REACHED = "[The limit of {} rounds of web search in one turn was reached (`intercept.max_rounds`).]"
_KEEP_ALIVE_SECONDS = 2.0


class Turn:
    """One client request, answered in one message however many rounds it takes."""

    def __init__(
        self,
        request: ModelRequest,
        toolbox: Callable[[], Toolbox],
        memory: Memory,
        ask: Ask,
        hide: Callable[[str], str] = str,
    ) -> None:
        self.request = request
        self.writer = request.dialect.writer()
        self.steps: list[Reply | Outcome] = []
        self.failure: ProviderError | None = None
        self.hide = hide  # Masks the keys of the request.
        self._runner, self._memory, self._ask = Runner(request, toolbox, hide), memory, ask
        self._emit: Callable[[bytes], None] = lambda _: None
        self._exchanges: list[Exchange] = []
        self._shown = ""  # The model's text since ours.
        self._call_ids: set[str] = set()
        self._brief = False

    async def run(self, first: Body, emit: Callable[[bytes], None]) -> bool:
        """Returns False if the provider's own bytes are the whole answer, whatever part of them was emitted."""
        request, self._emit = self.request, emit
        if not request.is_model_call or request.several_choices:
            return False
        self.writer.model = request.model
        try:
            reply = await self._read(first, first=True)
            if not reply.calls:
                return self._end_without_calls(reply)
            emit(reply.flush())
            keep_alive = asyncio.create_task(self._keep_alive())
            try:
                await self._rounds(reply)
            finally:
                keep_alive.cancel()
        except _UntouchedError:
            return False
        except ProviderError as error:
            emit(self.fail(error))
        return True

    def fail(self, error: ProviderError) -> bytes:
        self.failure = ProviderError(one_line(self.hide(str(error)), 2000), error.status)
        return self.writer.error(str(self.failure), empty=str(error) == EMPTY)

    def _end_without_calls(self, reply: Reply) -> bool:
        on_empty = self.request.config.intercept.on_empty
        if reply.has_substance or reply.decoder.cut_short or on_empty == "pass":
            return False
        if on_empty == "error":
            raise ProviderError(EMPTY)
        self._emit(reply.flush())
        self._say(EMPTY)
        self._finish(reply)
        return True

    async def _rounds(self, reply: Reply) -> None:
        max_rounds = self.request.config.intercept.max_rounds
        while reply.calls:
            if max_rounds and len(self._exchanges) == max_rounds:
                self._say(_LIMIT_REACHED.format(max_rounds))
                break
            goes_on = max_rounds > 0 and not reply.calls_client_tools
            self._emit(self.writer.close_round())
            outcomes = await self._runner.run(reply.calls)
            self.steps += outcomes
            self._exchanges.append(Exchange(reply.decoder, outcomes, reply.stand_in))
            for outcome in outcomes[: limits.CALLS_PER_REPLY + 1]:
                self._splice(outcome, goes_on)
            if not goes_on:
                break
            reply = await self._follow_up()
            if _says_nothing(reply):
                reply = await self._follow_up()
            if _says_nothing(reply):
                self._say(_EMPTY_AFTER_RESULTS)
        self._remember_stored(reply)
        self._finish(reply)

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            self._emit(self.writer.KEEP_ALIVE)

    async def _read(self, body: Body, first: bool = False) -> Reply:
        reply = Reply(self.request, self.writer)
        self.steps.append(reply)
        broken = None
        try:
            async with contextlib.aclosing(batches(body, self.request.dialect)) as arriving:
                async for frames in arriving:
                    self._emit(b"".join(reply.feed(frame) for frame in frames if not reply.decoder.ended))
                    if reply.decoder.ended:
                        break
        except ProviderError as error:
            broken = error
        reply.close(self._call_ids)
        decoder = reply.decoder
        self._shown += "".join(part.shown for part in decoder.parts if part.kind == "text")
        if first and not self.writer.altered and not reply.calls and (decoder.error or type(broken) is UnreadableError):
            raise _UntouchedError
        if decoder.error:
            broken = ProviderError(decoder.error)
        elif reply.malformed:
            broken = ProviderError("The provider sent an event that is not valid JSON.")
        elif decoder.complete:
            return reply
        elif not broken and reply.has_substance:
            broken = ProviderError("The provider's stream ended before the reply was complete.")
        if broken:
            self._emit(reply.flush())
            raise broken
        return reply

    async def _follow_up(self) -> Reply:
        try:
            reply = await self._read(self._ask(follow_up_body(self.request, self._exchanges, self._brief)))
        except ProviderError as error:
            if self._brief or not error.says_too_long:
                raise ProviderError(
                    f"The request that gives the model its results failed: {error}", error.status
                ) from None
            self._brief = True
            return await self._follow_up()
        self._emit(reply.flush())
        return reply

    def _splice(self, outcome: Outcome, read_by_model: bool) -> None:
        if outcome.call.kind in self.request.hosted and self.request.dialect.has_hosted_blocks:
            call = outcome.hosted()
            self._emit(self.writer.hosted(call))
            if not self.request.dialect.hosted_blocks_carry_results:
                self._memory.keep_results(call, outcome.shortened())
            elif not read_by_model and not call.sources and not call.text:  # No hosted block can hold this.
                self._say(outcome.block(read_by_model))
        elif not (read_by_model and self.request.wants_json):  # A block would spoil the JSON.
            self._say(outcome.block(read_by_model))

    def _say(self, text: str) -> None:
        """Text of our own, set apart from the model's, and outside any code block that it left open."""
        shown, self._shown = self._shown, ""
        if shown:
            fence = open_fence(shown) if self.request.dialect.joins_text else ""
            text = f"\n{fence}\n\n{text}" if fence else f"\n\n{text}"
        self._emit(self.writer.text(f"{text}\n\n"))

    def _remember_stored(self, last: Reply) -> None:
        dialect, first = self.request.dialect, self._exchanges[0].reply
        if self.request.body.get("store") is False or not first.head.get("id"):
            return
        owed = self._exchanges[-1]
        if owed.reply is not last.decoder:
            refused = (Outcome(call, Found(error="The limit of rounds was reached.")) for call in last.calls)
            owed = Exchange(last.decoder, list(refused))
        if (answers := dialect.answers(owed.told(brief=True))) is not None:
            self._memory.put(str(first.head["id"]), jsons.encode({"id": last.decoder.head.get("id"), "owed": answers}))

    def _finish(self, last: Reply) -> None:
        usages = tuple(step.decoder.usage for step in self.steps if isinstance(step, Reply))
        self._emit(self.writer.finish(Ending(last.decoder, usages, last.calls_client_tools, self._runner.hosted_uses)))


class _UntouchedError(Exception):
    """The client should get the provider's bytes after all: its own error event, or more than we read."""


def _says_nothing(reply: Reply) -> bool:
    return not (reply.answered or reply.calls or reply.decoder.cut_short)
