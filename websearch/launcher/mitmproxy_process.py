"""mitmproxy's programs as processes that cannot outlive their parent."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from websearch.launcher import mitmproxy_main


def start_mitmproxy(
    argv: Sequence[str], output: IO[bytes] | int | None, descriptors: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Runs `mitmdump ...` or `mitmweb ...`. Without `output`, it writes where we do."""
    # -P: no file of the user's project may shadow a module. A new session: Ctrl-C and Ctrl-Z pass it by.
    process = subprocess.Popen(
        [sys.executable, "-P", "-u", "-X", "utf8", mitmproxy_main.__file__, argv[0]],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=None if output is None else subprocess.STDOUT,
        start_new_session=True,
        pass_fds=descriptors,
    )
    assert process.stdin
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(argv[1:]).encode() + b"\n")
    return process


def stop_mitmproxy(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(mitmproxy_main.GRACE_SECONDS + 1)
    process.kill()
    process.wait()
