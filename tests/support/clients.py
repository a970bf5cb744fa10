"""Requests recorded from the real coding CLIs."""

import json
from urllib.parse import urlsplit

from tests.support import DATA

RECORDED_QUERY = "zephyrine release code"


def recorded(name, query=RECORDED_QUERY):
    """A file of tests/data/clients, with `query` in place of the recorded one."""
    return json.loads((DATA / "clients" / f"{name}.json").read_text().replace(RECORDED_QUERY, query))


def replay(proxy, request, script=None, **changes):
    """Send a recorded request, with `changes` to its body. With `script`, that script is its provider."""
    url = urlsplit(request["url"])
    if script:
        url = url._replace(path=script.path + url.path)
    return proxy.post(url.geturl(), headers=request["headers"], json=request["body"] | changes)
