"""A real valkey-server on loopback. `make test-store` provides the program."""

import os
import select
import socket
import socketserver
import subprocess
import threading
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


class Link(socketserver.ThreadingTCPServer):
    """Forwards to a port on loopback, as a router would that can forget its open connections."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self._target, self._era = self.server_address[1], target, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def go_silent(self):
        self._era += 1

    def finish_request(self, client, _):
        era = self._era
        with socket.create_connection(("127.0.0.1", self._target)) as server, suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                if era == self._era:
                    (server if source is client else client).sendall(data)

    def server_close(self):
        self.shutdown()
        super().server_close()
