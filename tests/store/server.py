"""A real valkey-server on loopback. `make test-store` provides the program."""

import os
import subprocess
from contextlib import suppress

import valkey

from tests.support.server import eventually, free_port

VARIABLE = "VALKEY_SERVER"
PASSWORD = "marked-valkey-5e1d7c90"


class ValkeyServer:
    def __init__(self, folder, *arguments):
        self.folder, self.port, self._arguments = folder, free_port(), arguments
        self.url = f"valkey://:{PASSWORD}@127.0.0.1:{self.port}"
        self.client = valkey.Valkey("127.0.0.1", self.port, password=PASSWORD)

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD, "--save", ""]
        command = [os.environ[VARIABLE], *options, "--dir", self.folder, "--logfile", "log", *self._arguments]
        self.process = subprocess.Popen(command)
        eventually(self._answers, lambda: (self.folder / "log").read_text())
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.close()

    def everything(self):
        """Every name and every string."""
        keys = self.client.keys()
        return b"\n".join([*keys, *filter(None, self.client.mget(keys) if keys else ())])

    def _answers(self):
        with suppress(valkey.ConnectionError):
            return self.client.ping()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
