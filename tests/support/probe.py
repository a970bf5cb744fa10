"""An addon that keeps a test's mitmdump on loopback and reports on its insides.

PROBE_HOSTS maps "host:port", or "*:port", to the loopback port of the stand-in that plays it.
"""

import asyncio
import contextlib
import json
import os
import socket
import sys
import threading

from mitmproxy import ctx, http

LOOPBACK = ("127.0.0.1", "::1", "localhost")
HOSTS = json.loads(os.environ["PROBE_HOSTS"])
OUTSIDERS = {"127.0.0.2": "192.168.7.2", "127.0.0.3": "10.7.0.3"}  # Clients that play other machines.

resolve = socket.getaddrinfo
intended = {}


def resolve_locally(host, port, *rest, **named):
    """The addon's own requests bypass mitmproxy's hooks, so they are kept off the network here."""
    name = host.decode() if isinstance(host, bytes) else host
    if any(key.startswith(f"{name}:") for key in HOSTS):
        name = "127.0.0.1"
    if name not in (*LOOPBACK, None, ""):
        raise socket.gaierror(socket.EAI_NONAME, f"{name} is not a stand-in")
    return resolve(name, port, *rest, **named)


def end_with_the_test():
    """A test run that is killed cannot stop its proxies, but it does close their input."""
    os.read(0, 1)
    os._exit(1)


socket.getaddrinfo = resolve_locally
threading.Thread(target=end_with_the_test, daemon=True).start()


def running():
    """A busy provider is asked again as often as ever, but nearly at once."""
    if backoff := sys.modules.get("websearch.turn.retries"):
        backoff.WAITS = (0.01,) * len(backoff.WAITS)


def client_connected(client):
    if outsider := OUTSIDERS.get(client.peername[0]):
        client.peername = (outsider, client.peername[1])


def server_connect(data):
    host, port = data.server.address
    if host in LOOPBACK:
        return
    if stand_in := HOSTS.get(f"{host}:{port}") or HOSTS.get(f"*:{port}"):
        intended[data.server.id] = data.server.address
        data.server.address = ("127.0.0.1", stand_in)
    else:
        data.server.error = f"{host}:{port} is not a stand-in"


def server_connected(data):
    # Other addons must see the name, as they would after DNS. The setter refuses while connected.
    if address := intended.pop(data.server.id, None):
        vars(data.server)["address"] = address


server_connect_error = server_connected


def connections():
    """The local port of each open TCP socket."""
    for name in os.listdir("/dev/fd"):
        with contextlib.suppress(OSError):  # No socket, or closed meanwhile.
            held = socket.socket(fileno=int(name))
            family, address = held.family, held.getsockname()
            held.detach()
            if family != socket.AF_UNIX:
                yield address[1]


def requestheaders(flow):
    if flow.live and flow.request.host == "probe.test":
        report = {
            "tasks": sorted(task.get_coro().__qualname__ for task in asyncio.all_tasks()),
            "connections": list(connections()),
            "listening": [address[0] for address in ctx.master.addons.get("proxyserver").listen_addrs()],
        }
        flow.response = http.Response.make(200, json.dumps(report))
