"""What `websearch run` adds to a command's start and end."""

import tempfile
import time
from pathlib import Path

from tests.benchmarks.bench.rows import interleaved
from tests.benchmarks.bench.table import Figure
from tests.support.account import Account, finish
from tests.support.provider import Provider
from tests.support.web import Searxng
from tests.support.wire import Reply

# Under a CLI's name, so that its settings are read. It asks at once, while the proxy is still starting.
_COMMAND = """echo
curl --silent --fail --output /dev/null --json '{"messages": [{"role": "user", "content": "Hi"}]}' \
    "$ANTHROPIC_BASE_URL/v1/chat/completions" && echo
"""
_MOMENTS = ("Launcher: until the command starts", "Launcher: until a first reply", "Launcher: after the command ends")


def launcher(bench):
    with tempfile.TemporaryDirectory() as home, Searxng() as searxng, Provider() as provider:
        account = Account(Path(home), searxng.url)
        account.variables["ANTHROPIC_BASE_URL"] = provider.script(Reply("Hello."), checked=False, repeat=True).url
        command, taken = account.script("claude", _COMMAND), {"baseline": [], "addon": []}

        def measure(name):
            begun = time.perf_counter()
            process = account.start(program=[*account.program, "run", command] if name == "addon" else [command])
            started, replied = (process.stdout.readline() and time.perf_counter() for _ in range(2))
            done = finish(process)
            assert replied and (name == "baseline" or "1 turn" in done.stderr), done.stderr
            taken[name].append((started - begun, replied - begun, time.perf_counter() - replied))
            return 0

        interleaved(bench.rounds, {name: name for name in taken}, measure)
    for at, name in enumerate(_MOMENTS):
        pairs = zip(taken["addon"][1:], taken["baseline"][1:], strict=True)  # The first run makes the CA.
        added = [1000 * (ours[at] - plain[at]) for ours, plain in pairs]
        yield Figure(f"{name}, added", "", "ms", added, most=None if at else 500)


ROWS = (launcher,)
