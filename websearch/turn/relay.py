"""The provider's bytes in, the client's bytes out: skimmed while nothing happens, then through the turn loop."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from typing import Literal

from websearch import limits
from websearch.turn.loop import Turn
from websearch.turn.provider import Body, ProviderError, UnreadableError
from websearch.turn.skimmer import Skimmer

logger = logging.getLogger(__name__)

# JSON, HTML, or events with no blank line between them, which some clients read all the same.
_NO_EVENT_STREAM = re.compile(rb"\s*[{\[<]|(?:event:.*\n)?data: ?\{.*\}\r?\n(?:event:|data: ?[{\[])")


class Relay:
    """While the client has had only a prefix of the provider's bytes, any trouble of ours is cured by sending the rest.

    The owner calls `feed` and `end`, sends on what is in `outbox` after those and whenever `changed` is set,
    and ends the response once `finished`.
    """

    def __init__(self, turn: Turn, on_finish: Callable[[], None] = lambda: None) -> None:
        self.turn = turn
        self.outbox: list[bytes] = []
        self.changed = asyncio.Event()
        self.at_work = False  # Output may now come at any time. Before, only a stall causes any.
        self.finished = False
        self.altered = False
        self.cut_off = False  # A stream that passed unread broke off, and the client's must too.
        self._broken = ""  # Why the provider's stream broke off, if it did.
        self._on_finish = on_finish
        self._mode: Literal["skimming", "reading", "passing"] = "skimming"
        self._skimmer = Skimmer(turn.request.dialect)
        self._received = bytearray()
        self._sent = 0  # How much of `_received` the client has had.
        self._mirrored = 0  # How much of it the turn loop has emitted unchanged.
        self._own = bytearray()  # What the client has had since the two parted.
        self.provider_ended = False
        self._arrived = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._heard = time.monotonic()
        self._stall_timeout = turn.request.config.intercept.stall_timeout
        self._stall_check = asyncio.get_running_loop().call_later(self._stall_timeout, self._check_for_stall)

    @property
    def delivered(self) -> bytes:
        return bytes(self._received[: self._sent] + self._own)

    def lets_through(self, data: bytes) -> bool:
        """A short cut for `feed`: if True, the owner sends `data` on itself."""
        if self._mode == "skimming" and self._sent < limits.REPLY_BYTES and self._skimmer.is_harmless(data):
            self._heard = time.monotonic()
            self._received += data
            self._sent += len(data)
            return True
        return False

    def feed(self, data: bytes) -> None:
        self._heard = time.monotonic()
        if self.provider_ended or not data:
            return
        if self._mode == "passing":
            self.outbox.append(data)
            if self._sent <= limits.REPLY_BYTES:
                self._received += data
                self._sent += len(data)
            return
        self._received += data
        if self._mode == "reading":
            self._arrived.set()
            if len(self._received) > 2 * limits.REPLY_BYTES:  # Nothing reads it any more.
                self.end("it is too large")
            return
        try:
            if passed := self._skimmer.feed(data):
                self._sent += len(passed)
                self.outbox.append(passed)
            elif not self._sent and _NO_EVENT_STREAM.match(self._received, 0, 8192):
                self._pass_the_rest()
        except Exception:
            logger.exception("websearch: a bug of ours; the reply passes unread")
            self._pass_the_rest()
        if self._mode == "skimming":
            if self._skimmer.alerted:
                self._start_reading()
            elif len(self._received) > limits.REPLY_BYTES or self._skimmer.framer.waiting > limits.EVENT_BYTES:
                logger.warning("websearch: a reply is too large to read, and passes unread")
                self._pass_the_rest()

    def end(self, error: str = "") -> None:
        """The provider's stream is over, and `error` says so if it broke off."""
        if self.provider_ended:
            return
        self.provider_ended, self._broken = True, error
        self.cut_off = bool(error) and self._mode == "passing"
        self._stall_check.cancel()
        self._arrived.set()
        if self._mode == "passing" or (self._mode == "skimming" and self._skimmer.saw_whole_reply):
            self._pass_the_rest()
        elif self._mode == "skimming":
            self._start_reading()

    def cancel(self) -> None:
        """The client has left."""
        if self._task:
            self._task.cancel()
        self._finish()

    def _check_for_stall(self) -> None:
        left = self._heard + self._stall_timeout - time.monotonic()
        if left > 0:
            self._stall_check = asyncio.get_running_loop().call_later(left, self._check_for_stall)
        else:
            self.end(f"it was silent for {self._stall_timeout:g} s (`intercept.stall_timeout`)")

    def _start_reading(self) -> None:
        self._mode, self.at_work = "reading", True
        self._task = asyncio.create_task(self._read(), name="websearch turn")

    async def _read(self) -> None:
        try:
            answered = await self.turn.run(self._first_reply(), self._emit)
        except Exception as error:
            logger.exception("websearch: a bug of ours interrupted a turn")
            if answered := self.altered:
                self._emit(self.turn.fail(ProviderError(f"websearch failed ({type(error).__name__}); see its log.")))
        if answered:
            self._finish()
        else:
            self._pass_the_rest()
            self.changed.set()

    async def _first_reply(self) -> Body:
        position = 0
        while True:
            while position < len(self._received):
                if position > limits.REPLY_BYTES:
                    raise UnreadableError(f"The provider's reply is over {limits.REPLY_BYTES >> 20} MB.")
                data = bytes(self._received[position : position + (1 << 20)])
                position += len(data)
                yield data
            if self._broken:
                raise ProviderError(f"The provider's stream broke off: {self._broken}")
            if self.provider_ended:
                return
            self._arrived.clear()
            await self._arrived.wait()

    def _emit(self, data: bytes) -> None:
        """The turn loop reads the reply from its start, so the client has had the first of what it emits."""
        if not data or self.finished:
            return
        if not self.altered:
            if self._received.startswith(data, self._mirrored):
                self._mirrored += len(data)
                self._send_received(self._mirrored)
                self.changed.set()
                return
            already_sent = self._received[self._mirrored : self._sent]
            if not data.startswith(already_sent):
                raise AssertionError("the fast path passed an event that had to change")
            data, self.altered = data[len(already_sent) :], True
        self._own += data
        self.outbox.append(data)
        self.changed.set()

    def _send_received(self, end: int) -> None:
        if end > self._sent:
            self.outbox.append(bytes(self._received[self._sent : end]))
            self._sent = end

    def _pass_the_rest(self) -> None:
        self._mode = "passing"
        self._send_received(len(self._received))
        if self.provider_ended:
            self._finish()

    def _finish(self) -> None:
        if not self.finished:
            self.finished = self.provider_ended = True
            self._stall_check.cancel()
            self._task = None
            self.changed.set()
            # Dropping the callback, which refers back here, frees the request at once.
            on_finish, self._on_finish = self._on_finish, lambda: None
            try:
                on_finish()
            except Exception:
                logger.exception("websearch: a bug of ours; the flow lacks its record")
