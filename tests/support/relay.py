"""An upstream proxy that tunnels every CONNECT to a stand-in."""

import contextlib
import itertools
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingTCPServer):
    """`hosts` maps "host:port" to a loopback port. `heads` holds each request's head."""

    daemon_threads = True

    def __init__(self, hosts):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.hosts, self.heads = hosts, []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def targets(self):
        return [head.split()[1] for head in self.heads]


class _Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        head = b"".join(itertools.takewhile(bytes.strip, self.rfile)).decode()
        if not head:
            return
        self.server.heads.append(head)
        with socket.create_connection(("127.0.0.1", self.server.hosts[head.split()[1]])) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_pump, args=(far, self.connection), daemon=True).start()
            _pump(self.connection, far)


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
