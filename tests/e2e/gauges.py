"""An addon that shows what a proxy holds on to, in bytes, at http://meter.test.

/allocated and /reachable   of what Python has allocated between /start and /stop
/taken                      the most that was read from one connection to localhost
"""

import gc
import socket
import tracemalloc
from collections import Counter

from mitmproxy import http

from websearch.proxy.patches.backpressure import sockets_of

taken = Counter()


def server_connected(data):
    if data.server.address[0] != "localhost":
        return
    sockets = sockets_of(data.client)
    # Linux would buffer 4 MB for the client.
    sockets[data.client].writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 17)
    reader = sockets[data.server].reader

    def counted(chunk, feed=reader.feed_data):
        taken[data.server.id] += len(chunk)
        feed(chunk)

    reader.feed_data = counted


def requestheaders(flow):
    if flow.request.host != "meter.test":
        return
    match flow.request.path:
        case "/start":
            gc.disable()  # Or chance would decide what is freed.
            tracemalloc.start()
        case "/reachable":
            gc.collect()
        case "/stop":
            tracemalloc.stop()
            gc.enable()
    size = max(taken.values()) if flow.request.path == "/taken" else tracemalloc.get_traced_memory()[0]
    flow.response = http.Response.make(200, str(size))
