"""Without fork or an inherited socket, the command waits for the proxy, and the proxy ends with it."""

import signal
import subprocess
from collections.abc import Mapping, Sequence

from websearch.launcher.errors import CommandError
from websearch.launcher.proxy import ProxyProcess


class PlainCommand:
    supervisor = restarts = 0
    was_told_to_end = False
    left: Sequence[str] = ()

    def __init__(self, proxy: ProxyProcess) -> None:
        self._proxy = proxy
        proxy.start()

    def wait_until_serving(self) -> None:
        while not self._proxy.files.status().port:
            if self._proxy.wait(0.02) is not None:
                raise CommandError(self._proxy.files.start_failure())

    def run(self, command: Sequence[str], program: str, environment: Mapping[str, str]) -> int:
        self.wait_until_serving()
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            return subprocess.call([program, *command[1:]], env=environment)
        except OSError as error:
            raise CommandError(f"cannot run {command[0]}: {error.strerror}", 126) from error
        finally:
            signal.signal(signal.SIGINT, before)

    def close(self) -> None:
        self._proxy.close()
