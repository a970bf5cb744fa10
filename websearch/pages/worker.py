"""A worker process: reads pickled calls from its input, and writes each one's result or error."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websearch.pages.model import PageError
from websearch.text import one_line

MAX_MEMORY_BYTES = 1 << 30
_Call = tuple[Callable[..., object], tuple[Any, ...], int]


def main() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not reach the results.
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    gc.set_threshold(50_000)  # A page makes thousands of small objects and hardly any cycles.
    calls: queue.SimpleQueue[_Call] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    while True:
        pickle.dump(_run(*calls.get()), results)
        results.flush()


def _listen(calls: queue.SimpleQueue[_Call]) -> None:
    """The input ends when the parent does, however that happens. Then leave, even in the middle of a call."""
    try:
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _run(function: Callable[..., object], arguments: tuple[Any, ...], seconds: int) -> object:
    # The alarm ends an orphan whose native code never lets the listening thread run.
    alarm = getattr(signal, "alarm", int)
    alarm(seconds)
    try:
        return function(*arguments)
    except PageError as error:
        return error
    except MemoryError:
        return PageError("The page needs too much memory to read.", "content_too_large")
    except Exception as error:
        return PageError(f"The page could not be read ({type(error).__name__}: {one_line(str(error), 100)}).")
    finally:
        alarm(0)


if __name__ == "__main__":
    main()
