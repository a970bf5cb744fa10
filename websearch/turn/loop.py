"""The turn loop: read a reply, run its web calls, splice in the results, ask again."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from websearch.common import jsons, limits
from websearch.common.redaction import Redactor
from websearch.common.text import one_line
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import Cause, Failure
from websearch.dialects.ids import ShownIds
from websearch.dialects.writer import Ending, Writer
from websearch.tools.result import ToolResult
from websearch.tools.toolbox import Toolbox
from websearch.turn.calls import CallRunner, deny
from websearch.turn.errors import ProviderError, UnreadableError
from websearch.turn.output import ClientOutput
from websearch.turn.reading import Ask, Batches, Body, batches, held_until_content, read
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.retries import RetryPolicy, cause_of_silence, cut_earlier_results, shows_something
from websearch.turn.rounds import Rounds
from websearch.turn.steps import Deliveries, Denied, FollowUpSent, HandedOver, Note, ResultsCut, Step

logger = logging.getLogger(__name__)

EMPTY = "The provider returned an empty response."
_LIMIT_REACHED = "The limit of {} rounds of web search in one turn was reached (`intercept.max_rounds`)."
_VOIDED = "The reply's web calls were not run, since it stopped with `{}`."
_DENIED = "{} Go on without it, and tell the user so."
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
        self._call_ids: set[str] = set()
        self._handed_over = False

    # Most turns never run, and their first byte would wait for these.

    @cached_property
    def _output(self) -> ClientOutput:
        return ClientOutput(self.request)

    @property
    def _writer(self) -> Writer:
        return self._output.writer

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self.request, self.delivered)

    @cached_property
    def _runner(self) -> CallRunner:
        return CallRunner(self.request, self._toolbox)

    async def run(self, first: Body, emit: Callable[[bytes], None]) -> None:
        """Emit the client's whole reply, or raise PassThrough, having emitted at most a start of the provider's."""
        request, self._output.send = self.request, emit
        if not request.is_model_call or request.several_choices or request.origin.signed:
            raise PassThrough
        in_history = request.dialect.call_ids(request.body)
        self._call_ids, self._writer.ids = set(in_history), ShownIds(in_history)
        try:
            reply = await self._read_first(first)
            if not reply.calls:
                self._end_without_calls(reply)
                return
            self._emit(reply.flush())
            keep_alive = asyncio.create_task(self._keep_alive())
            try:
                await self._run_rounds(reply)
            finally:
                keep_alive.cancel()
        except ProviderError as error:
            emit(self.fail(error))

    @property
    def has_content(self) -> bool:
        return any(isinstance(step, Reply) and step.has_content for step in self.steps)

    def fail(self, error: ProviderError) -> bytes:
        self.failure = error.reworded(self._presentable(str(error)))
        return self._writer.error(self.for_client(error))

    def for_client(self, error: ProviderError) -> Failure:
        return Failure(self._presentable(str(error)), error.cause, self._presentable(error.code))

    def loggable(self, text: str) -> str:
        """Return a provider's words without the queries and URLs that they may echo, since a log may outlive those."""
        calls = (taken.call for step in self.steps if isinstance(step, Reply) for taken in step.calls)
        return Redactor((call.target for call in calls), shortest_in_error=8).error(text)

    def _emit(self, data: bytes) -> None:
        self._output.emit(data)

    def _presentable(self, text: str) -> str:
        return one_line(self.request.origin.credentials.redactor.error(text), 2000)

    def _end_without_calls(self, reply: Reply) -> None:
        on_empty, decoder = self.request.config.intercept.on_empty, reply.decoder
        # Either what was cut proved to be only a thought, or this is the reply to a request that was sent again.
        if reply.has_content and (self._writer.altered or reply is not self.steps[0]):
            self._emit(reply.flush())
            self._finish(reply)
            return
        if reply.has_content or decoder.cut_short or on_empty == "pass" or self._may_be_meant_empty(decoder):
            raise PassThrough
        if on_empty == "error":
            raise ProviderError(EMPTY, cause="empty")
        self._emit(reply.flush())
        self._output.say(EMPTY)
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
            await self._rounds.begin(reply)
            if reply.decoder.voids_calls:
                self._record(Note(_VOIDED.format(reply.decoder.stop)))
                break
            if not max_rounds or self._rounds.count < max_rounds:
                goes_on = await self._run_calls(reply, may_follow_up=max_rounds > 0)
            else:
                goes_on = await self._refuse_calls(reply, max_rounds)
            if not goes_on:
                break
            reply = await self._follow_up()
        await self._rounds.save_stored_turn(reply)
        self._finish(reply)

    async def _run_calls(self, reply: Reply, may_follow_up: bool) -> bool:
        """Show the client what came of each call. Return whether the model is to be asked again."""
        self._emit(self._writer.close_round())
        outcomes = await self._runner.run(reply.calls, self._rounds.already_read)
        self.steps += outcomes
        answers, handed_over = [], []
        for taken, outcome in zip(reply.calls, outcomes, strict=True):
            if isinstance(outcome, HandedOver):
                handed_over.append((taken, outcome))
            elif isinstance(outcome, Denied):
                answers.append((taken, ToolResult.failure(outcome.call, _DENIED.format(outcome.reason))))
            else:
                answers.append((taken, outcome))
        await self._rounds.add(reply, answers)
        goes_on = may_follow_up and not reply.calls_client_tools and not handed_over
        # These come before any block, at which a later request would part them from the reasoning that made them.
        for taken, outcome in handed_over:
            self._handed_over = True
            self._emit(self._writer.call(outcome.tool, outcome.arguments, taken.part.id if taken.part else ""))
        for _, tool_result in answers[: limits.CALLS_PER_REPLY + 1]:
            await self._output.splice(tool_result, goes_on)
        return goes_on

    async def _refuse_calls(self, reply: Reply, max_rounds: int) -> bool:
        """Answer calls past the limit of rounds. Return whether the model gets its one more chance to answer."""
        reason = _LIMIT_REACHED.format(max_rounds)
        goes_on = self._rounds.count == max_rounds and not reply.calls_client_tools
        await self._rounds.refuse(reply, reason)
        if goes_on:
            self._record(Note(f"{reason} The model is told to answer."))
        else:
            self._close_with_note(reason)
        return goes_on

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            self._emit(self._writer.KEEP_ALIVE)

    async def _read_first(self, body: Body) -> Reply:
        reply = Reply(self.request, self._writer)
        error = await self._read(reply, batches(body, self.request.dialect, first=True))
        accepted = await self._ask_with_less(reply)
        if accepted:
            reply, error = accepted, accepted.error
        decoder = reply.decoder
        says_so_itself = decoder.error_is_native or (decoder.stopped_by_failure and reply.has_content)
        is_unchanged = not accepted and not self._writer.altered and not reply.calls
        if is_unchanged and (says_so_itself or isinstance(error, UnreadableError)):
            raise PassThrough
        if error:
            self._emit(reply.flush())
            raise error
        return reply

    async def _ask_with_less(self, reply: Reply) -> Reply | None:
        """While the provider refuses the results that were put back, send the request again with less of them.

        Return the first reply that has content. If none has, the client has had nothing of the attempts.
        """
        request = self.request

        def open_answer() -> None:
            if self._output.has_begun:
                self._emit(self._writer.next_reply())

        while True:
            cause = self._why_refused(reply)
            if cause is None or not request.can_step_down:
                return None
            if cause == "empty" and len(self.steps) == 1:  # Busy providers are silent too.
                step: Note | ResultsCut | None = Note("The reply was empty, so the request is sent again.")
            else:
                step = cut_earlier_results(request, cause, f": {reply.error.words}" if reply.error else ".")
            if step is None:
                return None
            self._record(step)
            reply = Reply(request, self._writer)
            arriving = batches(self._ask(jsons.encode(request.upstream_body()).encode()), request.dialect, first=False)
            error = await self._read(reply, held_until_content(arriving, reply, open_answer))
            if reply.has_content:
                # A provider may be silent for reasons of its own, so that is no ground for a lasting cut.
                await request.history.save_cuts(with_trial=cause != "empty")
                return reply
            if error and not error.is_final:  # The first refusal would have the client compact for nothing.
                raise error

    def _why_refused(self, reply: Reply) -> Cause | None:
        """Return why a reply to the client's own request has no content, or None if it has some or needs none."""
        if reply.has_content or self._may_be_meant_empty(reply.decoder):
            return None
        return reply.error.cause if reply.error else cause_of_silence(reply.decoder)

    async def _read(self, reply: Reply, arriving: Batches) -> ProviderError | None:
        self.steps.append(reply)
        reply.error = await read(reply, arriving, self._emit, self._call_ids)
        self._output.note_shown(reply)
        self.steps += [deny(call, reason) for call, reason in reply.denied_calls]
        for reason, count in Counter(reply.left_as_text).items():
            logger.info("websearch: %s%s", reason, f" ({count} times)" if count > 1 else "")
        return reply.error

    async def _follow_up(self) -> Reply:
        request, retries = self.request, RetryPolicy(self.request, self._rounds, self._record)

        def open_answer() -> None:
            note, retries.opening_note = retries.opening_note, ""
            if note and not request.wants_json:
                self._output.say(note)

        while True:
            self._emit(self._writer.next_reply())
            self.steps.append(FollowUpSent(self._rounds.detail))
            self._rounds.note_sent()
            reply = Reply(request, self._writer, self._runner.results)
            arriving = batches(self._ask(self._rounds.follow_up()), request.dialect, first=False)
            error = await self._read(reply, held_until_content(arriving, reply, open_answer))
            if not error or shows_something(reply):
                self._emit(reply.flush())
            if not error:
                await self._rounds.note_completed()
            if reply.has_content:  # An empty reply may be a provider's way to refuse.
                self._rounds.note_answered()
                await request.history.save_cuts(with_trial=retries.made_room)
            seconds = retries.wait_after(reply, error)
            if seconds is None:
                break
            await asyncio.sleep(seconds)
        if retries.closing_note:
            self._close_with_note(retries.closing_note)
        return reply

    def _record(self, step: Note | ResultsCut) -> None:
        text = self._presentable(step.text)
        self.steps.append(replace(step, text=text))
        logger.warning("websearch: %s", self.loggable(text))

    def _close_with_note(self, note: str) -> None:
        self.steps.append(Note(note))
        self._output.say(f"[{note}]")

    def _finish(self, last: Reply) -> None:
        usages = tuple(step.decoder.usage for step in self.steps if isinstance(step, Reply))
        ending = Ending(last.decoder, usages, last.calls_client_tools, self._runner.hosted_uses, self._handed_over)
        self._emit(self._writer.finish(ending))
