"""Runs one of mitmproxy's programs for as long as standard input stays open.

The system closes that pipe however the parent ends, SIGKILL included, so no proxy is left behind.
The first line is the arguments as a JSON list: they may hold a password, which `ps` would show.
"""

import io
import json
import os
import signal
import sys
import threading
import time
from importlib.metadata import distribution
from typing import Any

GRACE_SECONDS = 3


class _Forgiving(io.FileIO):
    """mitmproxy exits when a log line cannot be written, and it logs before any addon is loaded."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _end_with_parent() -> None:
    while os.read(0, 1):
        pass
    signal.raise_signal(signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    sys.argv = [sys.argv[1], *json.loads(sys.stdin.readline())]
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Forgiving(number, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for number in (1, 2)
    )
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.exit(distribution("mitmproxy").entry_points[sys.argv[0]].load()())
