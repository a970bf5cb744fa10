"""Worker processes, started on demand.

Threads will not do: they cannot be stopped or capped, keep a parser's memory, and share one interpreter lock.
"""

import asyncio
import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from websearch.pages.model import PageError, shutting_down

IDLE_SECONDS = 60.0
# A call that nobody waits for any more may still finish: under load, restarting every worker would cost more.
GRACE_SECONDS = 0.25
_KEPT_VARIABLES = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class _Worker:
    """Its methods run in threads, but for `kill`."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self.killed = False

    def call(self, call: object) -> Any:
        """The call's result, or a PageError."""
        try:
            process = self._start()
            assert process.stdin
            assert process.stdout
            pickle.dump(call, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            started = self._process is not None
            self.close()
            cause = "ran out of time or memory" if started else "could not be started"
            return PageError(f"The process that reads pages {cause}.", "unavailable")

    @property
    def usable(self) -> bool:
        return not self.killed and (self._process is None or self._process.poll() is None)

    def kill(self) -> None:
        self.killed = True
        if self._process:
            self._process.kill()

    def close(self) -> None:
        with self._starting:
            self.kill()
        if self._process:
            with suppress(OSError), self._process:  # Closes the pipes and waits.
                pass

    def _start(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._process is None and not self.killed:
                # No keys go along, and -P keeps the user's working directory off the module path.
                environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
                folders = [folder for folder in sys.path if folder not in ("", os.getcwd())]
                environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *folders])
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "websearch.pages.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=environment,
                    start_new_session=True,  # Away from Ctrl-C, and on Linux from the proxy's share of the CPU.
                )
        if self._process is None or self.killed:
            raise EOFError
        return self._process


class Pool:
    def __init__(self, size: int, seconds: float) -> None:
        """At most `size` processes. No call outlives `seconds` by much, whatever becomes of its caller."""
        self._seconds = math.ceil(min(seconds, 3600)) + 1
        self._slots = asyncio.Semaphore(size)
        self._threads = ThreadPoolExecutor(size + 1, "websearch-pages")
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}
        self._busy: set[_Worker] = set()
        self._closed = False

    async def run(self, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        """Call a module-level function in a worker. Raises PageError. Cancelling stops the work."""
        loop = asyncio.get_running_loop()
        await self._slots.acquire()
        if self._closed:
            self._slots.release()
            raise shutting_down()
        worker = self._take()
        reply = loop.run_in_executor(self._threads, worker.call, (function, arguments, self._seconds))
        reply.add_done_callback(lambda _: self._put_back(worker))
        try:
            result: _Result | PageError = await asyncio.shield(reply)
        except asyncio.CancelledError:
            kill = loop.call_later(GRACE_SECONDS, worker.kill)
            reply.add_done_callback(lambda _: kill.cancel())
            raise
        if isinstance(result, PageError):
            raise result
        return result

    async def aclose(self) -> None:
        self._closed = True
        for worker in self._busy:
            worker.kill()
        for worker in list(self._idle):
            self._retire(worker)
        await asyncio.to_thread(self._threads.shutdown)

    def _take(self) -> _Worker:
        while self._idle and not (last := next(reversed(self._idle))).usable:
            self._retire(last)
        if self._idle:
            worker, retirement = self._idle.popitem()
            retirement.cancel()
        else:
            worker = _Worker()
        self._busy.add(worker)
        return worker

    def _put_back(self, worker: _Worker) -> None:
        self._busy.remove(worker)
        self._slots.release()
        if worker.killed:
            worker.close()
        else:
            self._idle[worker] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, worker)

    def _retire(self, worker: _Worker) -> None:
        self._idle.pop(worker).cancel()
        self._threads.submit(worker.close)
