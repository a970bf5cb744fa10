"""Requests recorded from the real coding CLIs, and ways to send them without an SDK."""

import contextlib
import http.client
import json
import re
import uuid
from urllib.parse import urlsplit

from tests.support import DATA

RECORDED_QUERY = "zephyrine release code"


def recorded(name, query=RECORDED_QUERY):
    """A file of tests/data/clients, with `query` in place of the recorded one."""
    text = (DATA / "clients" / f"{name}.json").read_text().replace(RECORDED_QUERY, query)
    return json.loads(re.sub("<uuid>", lambda _: str(uuid.uuid4()), text))


def replay(proxy, request, script=None, **changes):
    """Send a recorded request, with `changes` to its body. With `script`, that script is its provider."""
    url = urlsplit(request["url"])
    if script:
        url = url._replace(path=script.path + url.path)
    return proxy.post(url.geturl(), headers=request["headers"], json=request["body"] | changes)


@contextlib.contextmanager
def pending(proxy, url, body):
    """Send a request, read nothing, and hang up when the block ends."""
    url = urlsplit(url)
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", proxy.port, context=proxy.tls)) as connection:
        connection.set_tunnel(url.hostname, 443)
        connection.request("POST", url.path, json.dumps(body), {"content-type": "application/json"})
        yield
