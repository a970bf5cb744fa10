"""Tasks that outlive the call which started them, share their work, take turns, or have a time limit."""

import asyncio
import heapq
import itertools
import logging
import math
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

logger = logging.getLogger(__name__)

T = TypeVar("T")

_TICK_SECONDS = 0.02

_running: set[asyncio.Task[Any]] = set()


def spawn(work: Coroutine[Any, Any, T], purpose: str) -> asyncio.Task[T]:
    """Run `work` with nobody waiting for it. The loop alone would let it be collected, and fail unheard."""

    def done(task: asyncio.Task[T]) -> None:
        _running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("websearch: a bug of ours interrupted %s", purpose, exc_info=error)

    task = asyncio.create_task(work, name=f"websearch: {purpose}")
    _running.add(task)
    task.add_done_callback(done)
    return task


@dataclass
class _Flight(Generic[T]):
    task: asyncio.Task[T]
    callers: int = 0


class SingleFlight(Generic[T]):
    """Work that is done once for all who ask for it meanwhile, and is cancelled when the last of them leaves."""

    def __init__(self) -> None:
        self._flights: dict[Hashable, _Flight[T]] = {}

    async def share(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._flights:
            self._flights[key] = _Flight(asyncio.create_task(start()))
        flight = self._flights[key]
        flight.callers += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.callers -= 1
            if not flight.callers:
                del self._flights[key]
                flight.task.cancel()
                flight.task.add_done_callback(lambda task: task.cancelled() or task.exception())


class TimeBudget:
    """Time for another's work. It stands still while the event loop is behind, which is not that other's doing."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds, self.spent = seconds, 0.0

    @asynccontextmanager
    async def spending(self) -> AsyncIterator[None]:
        """Raises TimeoutError when it runs out. Blocks that overlap spend it once."""
        loop, spent = asyncio.get_running_loop(), self.spent
        ticking: asyncio.Handle

        def tick(passed: float) -> None:
            nonlocal spent, ticking
            spent += passed
            self.spent = max(self.spent, spent)
            if spent < self.seconds:
                ticking = loop.call_later(_TICK_SECONDS, tick, _TICK_SECONDS)
            else:
                timeout.reschedule(loop.time())

        async with asyncio.timeout(None) as timeout:
            ticking = loop.call_soon(tick, 0)
            try:
                yield
            finally:
                ticking.cancel()


class PrioritySemaphore:
    """A semaphore whose waiters go by priority, the lowest number first, and then in the order they came."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @property
    def waiting(self) -> int:
        return sum(not waiter.done() for _, _, waiter in self._waiting)

    async def acquire(self, priority: int = 0) -> None:
        if self._free:
            self._free -= 1
            return
        waiter = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), waiter))
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # It had just been given the slot.
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            if not (waiter := heapq.heappop(self._waiting)[2]).done():
                waiter.set_result(None)
                return
        self._free += 1

    @asynccontextmanager
    async def held(self, priority: int = 0) -> AsyncIterator[None]:
        await self.acquire(priority)
        try:
            yield
        finally:
            self.release()
