"""One reply on its way through, as a state machine: skimming, then perhaps reading, then perhaps passing."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from websearch.common import limits
from websearch.relay.fast_path import Skimmer
from websearch.relay.stall import StallWatch
from websearch.turn.errors import ProviderError, UnreadableError
from websearch.turn.loop import PassThrough, Turn
from websearch.turn.reading import Body

logger = logging.getLogger(__name__)

# HTML, or events with no blank line between them, which some clients read all the same.
_NO_EVENT_STREAM = re.compile(rb"\s*<|(?:event:.*\n)?data: ?\{.*\}\r?\n(?:event:|data: ?[{\[])")
_JSON = re.compile(rb"\s*[{\[]")  # It may be the provider's error.


class Tape:
    """Records what the provider sent and what the client has had. Until `altered`, one is a start of the other."""

    def __init__(self) -> None:
        self.received = bytearray()
        self.sent = 0  # How much of `received` the client has had.
        self.altered = False
        self.outbox: list[bytes] = []
        self._matched = 0  # How much of `received` the turn has emitted unchanged.
        self._own = bytearray()  # What the client has had since the two parted.

    @property
    def delivered(self) -> bytes:
        return bytes(self.received[: self.sent] + self._own)

    def send_up_to(self, end: int) -> None:
        if end > self.sent:
            self.outbox.append(bytes(self.received[self.sent : end]))
            self.sent = end

    def send_emitted(self, data: bytes) -> None:
        """The turn reads the reply from its start, so the client has had the first of what it emits."""
        if not self.altered:
            if self.received.startswith(data, self._matched):
                self._matched += len(data)
                self.send_up_to(self._matched)
                return
            already_sent = self.received[self._matched : self.sent]
            if not data.startswith(already_sent):
                raise AssertionError("the fast path passed an event that had to change")
            data, self.altered = data[len(already_sent) :], True
        self._own += data
        self.outbox.append(data)


class StreamEnd(NamedTuple):
    error: str  # Why the provider's stream broke off, if it did.


class Relay:
    """While the client has had only a start of the provider's bytes, any trouble of ours is cured by sending the rest.

    The owner calls `feed` and `end`, sends on what `take` returns after those and whenever `changed` is set,
    and ends the response once `finished`.
    """

    def __init__(
        self,
        turn: Turn,
        on_finish: Callable[[], None] = lambda: None,
        client_is_behind: Callable[[], bool] = lambda: False,
    ) -> None:
        self.tape = Tape()
        self.changed = asyncio.Event()
        self.ending: StreamEnd | None = None
        self._turn, self._on_finish = turn, on_finish
        self._state: Callable[[Relay, bytes | StreamEnd], None] = Relay._skimming
        self._skimmer = Skimmer(turn.request.dialect)
        self._reader: asyncio.Task[None] | None = None
        self._position: int | None = None  # In the provider's bytes, while the turn reads them.
        self._refusal: ProviderError | None = None
        self._arrived = asyncio.Event()
        self._stall = StallWatch(turn.request.config.intercept.stall_timeout, self._stalled, client_is_behind)

    @property
    def at_work(self) -> bool:
        """Output may come at any time. Otherwise only input or a stall causes any."""
        return self._state is Relay._reading

    @property
    def finished(self) -> bool:
        return self._state in (Relay._whole, Relay._broken)

    @property
    def cut_off(self) -> bool:
        """The client has the provider's own bytes, which broke off. So must its response."""
        return self._state is Relay._broken

    def unread(self) -> int:
        """How many of the provider's bytes wait for the turn."""
        return len(self.tape.received) - self._position if self.at_work and self._position else 0

    def lets_through(self, data: bytes) -> bytes | None:
        """A short cut for `feed`: the bytes that the owner now sends on itself, or None if `data` must be fed."""
        tape = self.tape
        if self._state is not Relay._skimming or len(tape.received) + len(data) > limits.REPLY_BYTES:
            return None
        passed = self._skimmer.feed_token(data)
        if passed is not None:
            self._stall.heard = time.monotonic()
            tape.received += data
            tape.sent += len(passed)
        return passed

    def feed(self, data: bytes) -> None:
        self._stall.heard = time.monotonic()
        if data and not self.ending:
            self._state(self, data)

    def end(self, error: str = "") -> None:
        """The provider's stream is over, and `error` says so if it broke off."""
        if not self.ending:
            self.ending = StreamEnd(self._stall.cause(error))
            self._stall.cancel()
            self._state(self, self.ending)

    def refuse(self, error: ProviderError) -> None:
        """The provider has refused the request with an HTTP error, in place of any stream."""
        self._refusal = error
        self.end()

    def take(self) -> bytes:
        """What the client is to get next."""
        data = b"".join(self.tape.outbox)
        self.tape.outbox.clear()
        return data

    def cancel(self) -> None:
        """The client has left."""
        self._turn.abandoned = self._turn.abandoned or not self.finished
        if self._reader:
            self._reader.cancel()
        self._finish(Relay._whole)

    # The states.

    def _skimming(self, event: bytes | StreamEnd) -> None:
        """Events go on with hardly a look, until one may hold a call or the reply's end is in doubt."""
        tape, skimmer = self.tape, self._skimmer
        if isinstance(event, StreamEnd):
            if skimmer.saw_whole_reply:
                self._start_passing()
            else:
                self._start_reading()
            return
        tape.received += event
        try:
            tape.send_up_to(tape.sent + skimmer.feed(event))
        except Exception:
            logger.exception("websearch: a bug of ours; the reply passes unread")
            self._start_passing()
            return
        if not tape.sent and _NO_EVENT_STREAM.match(tape.received, 0, 8192):
            self._start_passing()
        elif skimmer.alerted or (not tape.sent and _JSON.match(tape.received, 0, 8192)):
            self._start_reading()
        elif len(tape.received) > limits.REPLY_BYTES or skimmer.framer.waiting > limits.EVENT_BYTES:
            logger.warning("websearch: a reply is too large to read, and passes unread")
            self._start_passing()

    def _reading(self, event: bytes | StreamEnd) -> None:
        """The turn reads the reply from its first byte, in a task, and decides what the client gets."""
        self._arrived.set()
        if not isinstance(event, StreamEnd):
            self.tape.received += event
            if len(self.tape.received) > 2 * limits.REPLY_BYTES:  # Nothing reads it any more.
                self.end("it is too large")

    def _passing(self, event: bytes | StreamEnd) -> None:
        """The client gets the provider's bytes, and their end, as they come."""
        tape = self.tape
        if isinstance(event, StreamEnd):
            self._finish(Relay._broken if event.error else Relay._whole)
        elif tape.sent > limits.REPLY_BYTES:
            tape.outbox.append(event)
        else:
            tape.received += event
            tape.send_up_to(len(tape.received))

    def _whole(self, event: bytes | StreamEnd) -> None:
        """The client's response is complete, or nobody waits for it."""

    def _broken(self, event: bytes | StreamEnd) -> None:
        """The client's response is to be broken off."""

    # From one state to the next.

    def _start_reading(self) -> None:
        self._state = Relay._reading
        self._reader = asyncio.create_task(self._read(), name="websearch turn")

    def _start_passing(self) -> None:
        self._state = Relay._passing
        self.tape.send_up_to(len(self.tape.received))
        self.changed.set()
        if self.ending:
            self._passing(self.ending)

    def _finish(self, state: Callable[["Relay", bytes | StreamEnd], None]) -> None:
        if self.finished:
            return
        self._state, self._reader, self.ending = state, None, self.ending or StreamEnd("")
        self._stall.cancel()
        self.changed.set()
        # Dropping the callback, which refers back here, frees the request at once.
        on_finish, self._on_finish = self._on_finish, lambda: None
        try:
            on_finish()
        except Exception:
            logger.exception("websearch: a bug of ours; the flow lacks its record")

    async def _read(self) -> None:
        try:
            await self._turn.run(self._first_reply(), self._emit)
        except PassThrough:
            self._start_passing()
        except Exception as error:
            logger.exception("websearch: a bug of ours interrupted a turn")
            if self.tape.altered:
                self._emit(self._turn.fail(ProviderError(f"websearch failed ({type(error).__name__}); see its log.")))
                self._finish(Relay._whole)
            else:
                self._start_passing()
        else:
            self._finish(Relay._whole)

    async def _first_reply(self) -> Body:
        if self._refusal:
            raise self._refusal
        received, position = self.tape.received, 0
        try:
            while True:
                while position < len(received):
                    if position > limits.REPLY_BYTES:
                        raise UnreadableError(f"The provider's reply is over {limits.REPLY_BYTES >> 20} MB.")
                    data = bytes(received[position : position + (1 << 20)])
                    self._position = position = position + len(data)
                    yield data
                if self.ending and self.ending.error:
                    raise ProviderError(f"The provider's stream broke off: {self.ending.error}")
                if self.ending:
                    return
                self._arrived.clear()
                await self._arrived.wait()
        finally:
            self._position = None

    def _emit(self, data: bytes) -> None:
        if data and not self.finished:
            self.tape.send_emitted(data)
            self.changed.set()

    def _stalled(self) -> None:
        request = self._turn.request
        if request.is_model_call:  # An app's own stream may be silent for as long as it likes.
            self.end(f"it was silent for {request.config.intercept.stall_timeout:g} s (`intercept.stall_timeout`)")
