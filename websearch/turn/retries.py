"""Getting a request of ours answered: again after a wait if the provider is busy, and with less if it objects."""

import random
import time
from collections.abc import Callable

from websearch.common import jsons
from websearch.common.text import counted
from websearch.conversation.restore import NOT_ACCEPTED
from websearch.dialects.decoder import Decoder
from websearch.dialects.errors import Cause
from websearch.turn.errors import ProviderError, UnreadableError
from websearch.turn.reply import Reply
from websearch.turn.request import ModelRequest
from websearch.turn.rounds import REASONS, Rounds
from websearch.turn.steps import Note, ResultsCut

WAITS = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 15.0, 15.0)
_MOST_SECONDS = 60
_FAILED = "The request that gives the model its results failed: {}"
_EMPTY = "The provider returned an empty response to the results, and again without them."
_ONLY_THOUGHT = "The model was given these results twice, and its answer was empty both times."
_GIVEN = {"best": "only the best passages", "snippets": "only snippets", "nothing": "no results"}
_FILTER_STOPS = ("content_filter", "sensitive", "refusal")


class Backoff:
    """The waits between tries of one follow-up. They last no longer than a provider may be silent."""

    def __init__(self, stall_timeout: float) -> None:
        self._stall_timeout = stall_timeout
        self._waits = iter(WAITS)
        self._deadline: float | None = None

    def after(self, error: ProviderError, seconds_taken: float) -> float | None:
        """The seconds to wait, or None to give up."""
        if error.is_final or isinstance(error, UnreadableError) or seconds_taken >= self._stall_timeout:
            return None
        now, usual = time.monotonic(), next(self._waits, None)
        self._deadline = self._deadline or now + min(_MOST_SECONDS, self._stall_timeout)
        left, asked = self._deadline - now, error.retry_after or 0
        if usual is None or left <= asked:
            return None
        # Turns that were turned away together should not return together.
        return max(asked, min(usual * random.uniform(0.8, 1), left))


class RetryPolicy:
    """Judges the replies to one follow-up. No I/O."""

    def __init__(self, request: ModelRequest, rounds: Rounds, record: Callable[[Note | ResultsCut], None]) -> None:
        self.opening_note = ""  # For the user, before the answer.
        self.closing_note = ""  # For the user, in place of one.
        self.made_room = False  # It has cut results of earlier turns.
        self._request, self._rounds, self._record = request, rounds, record
        self._backoff = Backoff(request.config.intercept.stall_timeout)
        self._thought_before = False
        self._sent = time.monotonic()

    def wait_after(self, reply: Reply, error: ProviderError | None) -> float | None:
        """The seconds until the next attempt, or None if `reply` stands. Raises if the turn has failed."""
        if error:
            seconds: float | None = self._after_error(reply, error)
        else:
            seconds = 0 if self._asks_again(reply) else None
        self._sent = time.monotonic() + (seconds or 0)
        return seconds

    def _after_error(self, reply: Reply, error: ProviderError) -> float:
        if not shows_something(reply):  # Or the client would get it twice.
            if error.cause == "invalid" and self._rounds.allow_calls():
                self._record(Note(f"The follow-up is sent again without `tool_choice: none`, after: {error.summary}"))
                return 0
            if self._steps_down(error.cause, f": {error.words}"):
                return 0
            seconds = self._backoff.after(error, time.monotonic() - self._sent)
            if seconds is not None:
                self._record(Note(f"The follow-up is sent again in {seconds:.1f} s, after: {error.summary}"))
                return seconds
        raise error.reworded(_FAILED.format(error.summary))

    def _asks_again(self, reply: Reply) -> bool:
        request, decoder = self._request, reply.decoder
        if reply.verdict.kind == "answer" or decoder.stop == "stop_sequence":
            return False
        if reply.verdict.kind == "reasoning":
            return decoder.stopped_normally and self._asks_for_more_than_thought()
        if self._steps_down(cause_of_silence(decoder)):
            return True
        if decoder.stopped_normally and not request.dialect.has_stop_sequences(request.body):
            if request.config.intercept.on_empty == "error":
                raise ProviderError(_EMPTY, cause="empty")
            self.closing_note = _EMPTY
        return False

    def _asks_for_more_than_thought(self) -> bool:
        if self._thought_before:
            self.closing_note = _ONLY_THOUGHT
            return False
        self._thought_before = True
        self._record(Note("The model only thought, and is asked again."))
        return True

    def _steps_down(self, cause: Cause, ending: str = ".") -> bool:
        cut = cut_earlier_results(self._request, cause, ending) if cause == "too_long" else None
        if cut:
            self.made_room = True
            self._record(cut)
            return True
        if not self._rounds.step_down(cause):
            return False
        detail = self._rounds.detail
        self._record(Note(f"The model gets {_GIVEN[detail]}, because {REASONS[cause]}{ending}"))
        if detail == "nothing" or cause in ("filtered", "invalid"):
            self.opening_note = NOT_ACCEPTED[detail]
        return True


def cut_earlier_results(request: ModelRequest, cause: Cause, ending: str = ".") -> ResultsCut | None:
    """Cut some of the results that were put back into the request, if that may cure `cause`, and say what was done."""
    if not request.can_step_down or cause not in ("too_long", "empty", "filtered"):
        return None
    count = request.history.withhold() if cause == "filtered" else request.history.make_room()
    return ResultsCut(
        count, f"The results of {counted(count, 'earlier call')} are cut, because {REASONS[cause]}{ending}"
    )


def shows_something(reply: Reply) -> bool:
    return any(text.strip() or part.signed or part.kind in ("call", "other") for part, text in reply.shown)


def cause_of_silence(decoder: Decoder) -> Cause:
    """LM Studio answers an overflow with an empty reply, and Xiaomi's MiMo with one that stops for length."""
    reason = jsons.text_at(decoder.head, "incomplete_details", "reason") or decoder.stop
    if reason in _FILTER_STOPS:
        return "filtered"
    return "too_long" if decoder.cut_short else "empty"
