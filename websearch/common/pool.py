"""Worker processes, started on demand.

Threads will not do: they cannot be stopped or capped, keep a library's memory, and share one interpreter lock.
"""

import asyncio
import math
import os
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from websearch.common.tasks import PrioritySemaphore, TimeBudget, spawn
from websearch.common.worker import LENGTH, WorkerError

IDLE_SECONDS = 60.0
# A call that nobody waits for any more may still finish: under load, restarting every worker would cost more.
GRACE_SECONDS = 0.25
_KEPT_VARIABLES = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
# -P keeps the user's working directory off the module path.
_COMMAND = (sys.executable, "-P", "-c", "from websearch.common.worker import main; main()")

_CLOSED = "the proxy is shutting down or reloading; try again"

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class Pool:
    def __init__(self, size: int, seconds: float, variables: Sequence[str] = ()) -> None:
        """At most `size` processes, in which no call outlives `seconds` by much.

        They get none of the environment, which holds keys, but for the `variables` named.
        """
        self._size, self._seconds = size, seconds
        self._variables = (*_KEPT_VARIABLES, *variables)
        self._slots = PrioritySemaphore(size)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._calls: set[asyncio.Task[Any]] = set()
        self._endings: set[asyncio.Task[Any]] = set()
        self._warming: set[asyncio.Task[Any]] = set()
        self._closed = False

    @property
    def waiting(self) -> int:
        """The calls that have no worker yet."""
        return self._slots.waiting

    def sibling(self) -> "Pool":
        """Return a pool with a queue and slots of its own. The two take over each other's idle processes."""
        pool = Pool(self._size, self._seconds)
        pool._variables, pool._idle = self._variables, self._idle
        return pool

    async def run(
        self,
        function: Callable[[*_Arguments], _Result],
        *arguments: *_Arguments,
        priority: int = 0,
        seconds: float | None = None,
        budget: TimeBudget | None = None,
    ) -> _Result:
        """Call a module-level function in a worker. Cancelling stops the work.

        `seconds` count from when a worker is free, and end in TimeoutError. A `budget` does the same, and shows
        the caller how much of it the call has spent.
        Errors of our own classes, and MemoryError, are raised as they are. Any other becomes a WorkerError.
        """
        await self._slots.acquire(priority)
        budget = budget or TimeBudget(seconds or math.inf)
        alarm = math.ceil(self._seconds if budget.seconds == math.inf else min(budget.seconds, 3600)) + 1
        call = spawn(self._call((function, arguments, alarm)), "a worker's call")
        _hold(self._calls, call)
        call.add_done_callback(lambda _: self._slots.release())
        try:
            async with budget.spending():
                await asyncio.wait([call])
        except (asyncio.CancelledError, TimeoutError):
            asyncio.get_running_loop().call_later(GRACE_SECONDS, call.cancel)
            raise
        result: _Result | Exception = WorkerError(_CLOSED) if call.cancelled() else call.result()
        if isinstance(result, Exception):
            raise result
        return result

    def warm(self, function: Callable[[*_Arguments], object], *arguments: *_Arguments) -> None:
        """Start the workers that are missing, each with a call that imports what later ones will need."""

        async def rehearse() -> None:
            with suppress(Exception):  # The call that somebody waits for will report it.
                await self.run(function, *arguments)

        if not self._warming and len(self._idle) + len(self._calls) < self._size:
            for _ in range(self._size - len(self._calls)):
                _hold(self._warming, spawn(rehearse(), "the start of a worker"))

    async def aclose(self) -> None:
        self._closed = True
        for call in self._calls:
            call.cancel()
        for process in list(self._idle):
            self._retire(process)
        await asyncio.gather(*self._calls, *self._endings, *self._warming, return_exceptions=True)

    async def _call(self, job: object) -> Any:
        if self._closed:
            return WorkerError(_CLOSED)
        try:
            process = self._take() or await self._start()
        except OSError as error:
            return WorkerError(f"its process could not be started: {error.strerror}")
        try:
            answer = await _exchange(process, job)
        except BaseException as error:
            await _end(process)
            if isinstance(error, OSError | EOFError):
                return WorkerError("its process ended early, perhaps out of time or memory")
            raise
        self._idle[process] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, process)
        return answer

    def _take(self) -> Process | None:
        """The one used last, so that the others grow idle and end."""
        while self._idle:
            process, retirement = self._idle.popitem()
            retirement.cancel()
            if process.returncode is None:
                return process
        return None

    async def _start(self) -> Process:
        environment = {name: os.environ[name] for name in self._variables if name in os.environ}
        folders = [folder for folder in sys.path if folder not in ("", os.getcwd())]
        environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *folders])
        # A new session is away from Ctrl-C, and on Linux from the proxy's share of the CPU.
        return await asyncio.create_subprocess_exec(
            *_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment, start_new_session=True
        )

    def _retire(self, process: Process) -> None:
        self._idle.pop(process).cancel()
        _hold(self._endings, spawn(_end(process), "the end of a worker"))


def _hold(tasks: set[asyncio.Task[Any]], task: asyncio.Task[Any]) -> None:
    tasks.add(task)
    task.add_done_callback(tasks.discard)


async def _exchange(process: Process, job: object) -> Any:
    assert process.stdin and process.stdout
    process.stdin.write(pickle.dumps(job))
    await process.stdin.drain()
    (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
    return pickle.loads(await process.stdout.readexactly(length))


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.communicate()  # Unread output would keep its pipes, and so the wait, open.
