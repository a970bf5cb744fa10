"""The turn loop: read a reply, run its web calls, splice in the results, ask again."""

import asyncio
import logging
from collections.abc import Callable
from functools import cached_property

from websearch.common import limits
from websearch.common.text import one_line
from websearch.conversation.rendering import as_block, as_hosted
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import Failure
from websearch.dialects.ids import ShownIds
from websearch.dialects.writer import Ending, Writer
from websearch.leaks import open_fence
from websearch.tools.result import ToolResult
from websearch.tools.toolbox import Toolbox
from websearch.turn.errors import ProviderError, UnreadableError
from websearch.turn.reading import Ask, Batches, Body, batches, held_until_content, read
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.retries import RetryPolicy, shows_something
from websearch.turn.rounds import Rounds
from websearch.turn.steps import Deliveries, FollowUpSent, Note, Step

logger = logging.getLogger(__name__)

EMPTY = "The provider returned an empty response."
_LIMIT_REACHED = "The limit of {} rounds of web search in one turn was reached (`intercept.max_rounds`)."
_KEEP_ALIVE_SECONDS = 2.0


class PassThrough(Exception):
    """The turn has changed nothing, and the provider's own bytes are the whole answer."""


class Turn:
    """One client request, answered in one message however many rounds it takes."""

    def __init__(self, request: ModelRequest, toolbox: Callable[[], Toolbox], ask: Ask) -> None:
        self.request = request
        self.steps: list[Step] = []
        self.delivered: Deliveries = {}
        self.failure: ProviderError | None = None
        self.abandoned = False  # The client left before the end.
        self._toolbox, self._ask = toolbox, ask
        self._emit: Callable[[bytes], None] = lambda _: None
        self._shown = ""  # The model's text since ours.
        self._call_ids: set[str] = set()

    # Most turns never run, and their first byte would wait for these two.

    @cached_property
    def _writer(self) -> Writer:
        return self.request.dialect.writer()

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self.request, self._toolbox, self.delivered)

    async def run(self, first: Body, emit: Callable[[bytes], None]) -> None:
        """Emits the client's whole reply, or raises Declined, having emitted at most a start of the provider's."""
        request, self._emit = self.request, emit
        if not request.is_model_call or request.several_choices:
            raise PassThrough
        self._writer.model = request.model
        in_history = request.dialect.call_ids(request.body)
        self._call_ids, self._writer.ids = set(in_history), ShownIds(in_history)
        try:
            reply = await self._read_first(first)
            if not reply.calls:
                self._end_without_calls(reply)
                return
            emit(reply.flush())
            keep_alive = asyncio.create_task(self._keep_alive())
            try:
                await self._run_rounds(reply)
            finally:
                keep_alive.cancel()
        except ProviderError as error:
            emit(self.fail(error))

    def fail(self, error: ProviderError) -> bytes:
        self.failure = error.reworded(self._presentable(str(error)))
        return self._writer.error(self.for_client(error))

    def for_client(self, error: ProviderError) -> Failure:
        return Failure(self._presentable(str(error)), error.cause, self._presentable(error.code))

    def _presentable(self, text: str) -> str:
        return one_line(self.request.origin.credentials.redactor.error(text), 2000)

    def _end_without_calls(self, reply: Reply) -> None:
        on_empty, decoder = self.request.config.intercept.on_empty, reply.decoder
        if self._writer.altered and reply.has_content:  # What was cut proved to be only a thought.
            self._emit(reply.flush())
            self._finish(reply)
            return
        if reply.has_content or decoder.cut_short or on_empty == "pass" or self._may_be_meant_empty(decoder):
            raise PassThrough
        if on_empty == "error":
            raise ProviderError(EMPTY, cause="empty")
        self._emit(reply.flush())
        self._say(EMPTY)
        self._finish(reply)

    def _may_be_meant_empty(self, decoder: Decoder) -> bool:
        """A model may stop on a stop sequence at once, or have nothing to add to a tool's result."""
        dialect, body = self.request.dialect, self.request.body
        if not decoder.stop or not decoder.stopped_normally:
            return decoder.stop == "stop_sequence"
        return dialect.has_stop_sequences(body) or (decoder.output_tokens > 0 and dialect.ends_in_tool_result(body))

    async def _run_rounds(self, reply: Reply) -> None:
        max_rounds = self.request.config.intercept.max_rounds
        while reply.calls:
            if max_rounds and self._rounds.count == max_rounds:
                self._close_with_note(_LIMIT_REACHED.format(max_rounds))
                break
            goes_on = max_rounds > 0 and not reply.calls_client_tools
            self._emit(self._writer.close_round())
            tool_results = await self._rounds.run(reply)
            self.steps += tool_results
            for tool_result in tool_results[: limits.CALLS_PER_REPLY + 1]:
                await self._splice(tool_result, goes_on)
            if not goes_on:
                break
            reply = await self._follow_up()
        await self._rounds.save_stored_turn(reply)
        self._finish(reply)

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            self._emit(self._writer.KEEP_ALIVE)

    async def _read_first(self, body: Body) -> Reply:
        reply = Reply(self.request, self._writer)
        error = await self._read(reply, batches(body, self.request.dialect, first=True))
        decoder = reply.decoder
        says_so_itself = decoder.error_is_native or (decoder.stopped_by_failure and reply.has_content)
        if not self._writer.altered and not reply.calls and (says_so_itself or isinstance(error, UnreadableError)):
            raise PassThrough
        if error:
            self._emit(reply.flush())
            raise error
        return reply

    async def _read(self, reply: Reply, arriving: Batches) -> ProviderError | None:
        self.steps.append(reply)
        error = reply.error = await read(reply, arriving, self._emit, self._call_ids)
        if reply.has_content:
            self._shown += "".join(text for part, text in reply.shown if part.kind == "text")
        return error

    async def _follow_up(self) -> Reply:
        request, retries = self.request, RetryPolicy(self.request, self._rounds, self._record)

        def open_answer() -> None:
            note, retries.opening_note = retries.opening_note, ""
            if note and not request.wants_json:
                self._say(note)

        while True:
            self._emit(self._writer.close_round())
            self.steps.append(FollowUpSent(self._rounds.detail))
            self._rounds.note_sent()
            reply = Reply(request, self._writer)
            arriving = batches(self._ask(self._rounds.follow_up()), request.dialect, first=False)
            error = await self._read(reply, held_until_content(arriving, reply, open_answer))
            if reply.has_content:  # An empty reply may be a provider's way to refuse.
                self._rounds.note_answered()
            if not error or shows_something(reply):
                self._emit(reply.flush())
            if (seconds := retries.wait_after(reply, error)) is None:
                break
            await asyncio.sleep(seconds)
        if retries.closing_note:
            self._close_with_note(retries.closing_note)
        return reply

    def _record(self, note: str) -> None:
        self.steps.append(Note(text := self._presentable(note)))
        logger.warning("websearch: %s", text)

    async def _splice(self, tool_result: ToolResult, read_by_model: bool) -> None:
        if tool_result.call.kind in self.request.hosted and self.request.dialect.has_hosted_blocks:
            call = as_hosted(tool_result)
            self._emit(self._writer.hosted(call))
            if not self.request.dialect.hosted_blocks_carry_results:
                await self.request.saved.save_results(call, tool_result.shortened())
            elif not read_by_model and not call.sources and not call.text:  # No hosted block can hold this.
                self._say(as_block(tool_result, read_by_model))
        elif not (read_by_model and self.request.wants_json):  # A block would spoil the JSON.
            self._say(as_block(tool_result, read_by_model))

    def _close_with_note(self, note: str) -> None:
        self.steps.append(Note(note))
        self._say(f"[{note}]")

    def _say(self, text: str) -> None:
        """Text of our own, set apart from the model's, and outside any code block that it left open."""
        shown, self._shown = self._shown, ""
        if shown:
            fence = open_fence(shown) if self.request.dialect.joins_text else ""
            text = f"\n{fence}\n\n{text}" if fence else f"\n\n{text}"
        self._emit(self._writer.text(f"{text}\n\n"))

    def _finish(self, last: Reply) -> None:
        usages = tuple(step.decoder.usage for step in self.steps if isinstance(step, Reply))
        self._emit(self._writer.finish(Ending(last.decoder, usages, last.calls_client_tools, self._rounds.hosted_uses)))
