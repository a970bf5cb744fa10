"""A thread with a connection to the database, so that the event loop never waits for a disk or a server."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from websearch.common.text import one_line
from websearch.store.database import Database, StoreError, StoreLostError

logger = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_WAITING = 1000
_MOST_PENDING_BYTES = 8_000_000
_COOLDOWN_FACTOR = 10  # A cooldown is this many times as long as the failure took, so a dead server costs little.
_LONGEST_COOLDOWN_SECONDS = 30
_REPEAT_WARNING_SECONDS = 600
_CONSEQUENCE = "Searches go on without it"


class DatabaseThread:
    """Work is done in order, and before Python exits. What fails is logged, and comes to None."""

    def __init__(self, verb: str, connect: Callable[[], Database]) -> None:
        self.first_failure = ""
        self.outage = ""  # Why the latest work came to None. It is empty if waiting would not help.
        self._verb, self._connect = verb, connect
        self._executor = ThreadPoolExecutor(1, f"websearch store, {verb}")
        self._database: Database | None = None
        self._room = threading.Semaphore(_MOST_WAITING)
        self._busy_since: float | None = None
        self._cooldown_until = 0.0
        self._failing = False
        self._warned: dict[str, float] = {}
        self._pending_writes: deque[tuple[Callable[[Database], object], int]] = deque()  # Only the thread touches it.

    def send(
        self, work: Callable[[Database], T], pending_bytes: int = 0, urgent: bool = False
    ) -> "Future[T | None] | None":
        """Queue work. If it has `pending_bytes` and the database fails, it is tried again when that is back.

        `urgent` work is tried even during the cooldown that follows a failure.
        """
        if not self._room.acquire(blocking=False):
            self._report("it cannot keep up")
            return None
        try:
            sent = self._executor.submit(self._do, work, pending_bytes, urgent)
        except RuntimeError:  # Work that queues more work may find the thread closed.
            return None
        sent.add_done_callback(lambda _: self._room.release())
        return sent

    async def ask(
        self, work: Callable[[Database], T], seconds: float, pending_bytes: int = 0, urgent: bool = False
    ) -> T | None:
        """Queue work and wait for `seconds`, less the time for which the work before it has already been stuck."""
        busy_since = self._busy_since
        if busy_since:
            seconds -= time.monotonic() - busy_since
        sent = self.send(work, pending_bytes, urgent)
        if not sent:
            return None
        await asyncio.wait([asyncio.wrap_future(sent)], timeout=max(seconds, 0))
        if sent.done():
            return sent.result()
        self._report("it is slow to answer")
        return None

    def settle(self) -> None:
        """Try the pending writes one last time, even during a cooldown."""

        def again() -> None:
            if self._pending_writes:
                self._do(lambda _: None, 0, urgent=True)

        self._executor.submit(again)

    def drop_pending(self) -> None:
        self._executor.submit(self._pending_writes.clear)

    def close(self) -> None:
        def close_database() -> None:
            if self._database:
                self._database.close()

        self._executor.submit(close_database)
        self._executor.shutdown(wait=False)

    def _do(self, work: Callable[[Database], T], pending_bytes: int, urgent: bool) -> T | None:
        self._busy_since = started = time.monotonic()
        try:
            if started < self._cooldown_until and not urgent:
                self._keep_pending(work, pending_bytes)
                return None
            self._database = self._database or self._connect()
            # Writes that are kept stay in order. Other work goes first, since it may free the room that they need.
            result = None if pending_bytes else work(self._database)
            while self._pending_writes:
                self._busy_since = started = time.monotonic()
                self._pending_writes[0][0](self._database)
                self._pending_writes.popleft()
            if pending_bytes:
                result = work(self._database)
        except Exception as error:
            self._note_failure(error, time.monotonic() - started)
            if isinstance(error, StoreError):
                self._keep_pending(work, pending_bytes)
            else:
                self._pending_writes.clear()  # A bug of ours would only come again, and hold up the rest.
            return None
        finally:
            self._busy_since = None
        self._cooldown_until = 0
        if self._failing:
            self._failing = False
            self._warned.clear()
            logger.info("websearch: can %s the store again", self._verb)
        return result

    def _note_failure(self, error: Exception, seconds_taken: float) -> None:
        self._cooldown_until = time.monotonic() + min(_COOLDOWN_FACTOR * seconds_taken, _LONGEST_COOLDOWN_SECONDS)
        cause = str(error) if isinstance(error, StoreError) else repr(error)
        self.first_failure = self.first_failure or f"{self._worded(cause)}. {_CONSEQUENCE}"
        self._failing |= self._report(cause)
        if isinstance(error, StoreLostError):
            self.outage = ""

    def _keep_pending(self, work: Callable[[Database], object], size: int) -> None:
        if size:
            self._pending_writes.append((work, size))
            total = sum(size for _, size in self._pending_writes)
            while total > _MOST_PENDING_BYTES:
                total -= self._pending_writes.popleft()[1]

    def _report(self, cause: str) -> bool:
        """Note the outage and warn of it, at most once every ten minutes. Return whether a warning was logged."""
        self.outage, now = self._worded(cause), time.monotonic()
        if now < self._warned.get(cause, 0):
            return False
        self._warned[cause] = now + _REPEAT_WARNING_SECONDS
        logger.warning("websearch: %s. %s", self.outage, _CONSEQUENCE)
        return True

    def _worded(self, cause: str) -> str:
        name = f" ({self._database.name})" if self._database else ""
        return f"cannot {self._verb} the store{name}: {one_line(cause)}"
