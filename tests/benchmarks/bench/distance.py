"""A loopback port that forwards to another as if across a network."""

import contextlib
import queue
import socket
import socketserver
import threading
import time


class Distance(socketserver.ThreadingTCPServer):
    """Bytes take half of `round_trip` each way, and a new connection one more for TCP's handshake."""

    daemon_threads = True

    def __init__(self, target, round_trip):
        super().__init__(("127.0.0.1", 0), _Crossing)
        self.target, self.round_trip, self.port, self.connections = target, round_trip, self.server_address[1], 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Crossing(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        time.sleep(self.server.round_trip)
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            threading.Thread(target=self._carry, args=(far, self.request), daemon=True).start()
            self._carry(self.request, far)

    def _carry(self, source, sink):
        under_way = queue.SimpleQueue()
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_deliver, args=(under_way, sink), daemon=True).start()
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                under_way.put((time.monotonic() + self.server.round_trip / 2, data))
        under_way.put(None)


def _deliver(under_way, sink):
    with contextlib.suppress(OSError):
        for due, data in iter(under_way.get, None):
            time.sleep(max(0, due - time.monotonic()))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
