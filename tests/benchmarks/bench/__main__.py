"""Measures the addon beside a bare streaming mitmdump, and prints a Markdown table."""

import argparse
import os
import platform
import shutil
import signal
import sys
import time
import traceback
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from tests.benchmarks.bench import keeping, launching, manuals, reading, rows, sessions, table, week
from tests.benchmarks.bench.setting import Bench
from tests.support.wire import DIALECTS

_MODULES = (sessions, keeping, reading, manuals, rows, launching, week)
ROWS = {row.__name__.replace("_", "-"): row for module in _MODULES for row in module.ROWS}


def program(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return os.path.abspath(path)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.bench", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--dialects", nargs="+", choices=DIALECTS, default=DIALECTS, help="default: all")
    parser.add_argument("--rounds", type=int, default=15, help="paired rounds per figure (default: %(default)s)")
    parser.add_argument("--litellm", type=program, metavar="PROGRAM", help="also measure this litellm")
    parser.add_argument("--pages", type=Path, metavar="DIR", help="saved pages for searches to read (default: manuals)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if sys.platform != "linux":
        parser.error("the CPU and memory meters need Linux")
    print(
        f"Python {platform.python_version()}, mitmproxy {version('mitmproxy')}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f} at the start, {options.rounds} rounds.\n"
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stops the proxies too.
    took, failed = [], []
    with ExitStack() as stack:
        bench = Bench(stack, options)
        if options.litellm:
            bench.start_litellm(options.litellm)
        print(table.heading(options.litellm))
        for row in options.rows:
            bench.searxng.delay, start = 0.0, time.monotonic()
            try:
                for figure in ROWS[row](bench):
                    print(figure.line(options.litellm), flush=True)
            except Exception:  # The other rows are still worth having.
                traceback.print_exc()
                failed.append(row)
            took.append(f"{row} {time.monotonic() - start:.0f}")
    print(f"\nSeconds taken: {', '.join(took)}.")
    if failed:
        sys.exit(f"These rows could not be measured: {', '.join(failed)}")


if __name__ == "__main__":
    main()
