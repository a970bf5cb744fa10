"""Flows in a mitmproxy that serves nothing, for testing what is shown and saved without a process or a socket."""

import json
import re
from contextlib import contextmanager

from mitmproxy import http
from mitmproxy.addons import dumper, save, savehar, view
from mitmproxy.test import taddons, tflow

from tests.support.wire import PATHS, question
from websearch.proxy.view import text_of

KEY = "sk-made-up-0123456789abcdef"


@contextmanager
def mitmproxy(tool="mitmweb"):
    """Under "mitmweb" flows are shown, and under "mitmdump" nobody reads them."""
    addons = [save.Save(), savehar.SaveHar(), view.View() if tool == "mitmweb" else dumper.Dumper()]
    context = taddons.context(*addons)
    try:
        yield context
    finally:
        context.master.event_loop.run_until_complete(context.master.done())  # It takes its handler off the log.
        context.master.event_loop.close()


def flow_of(dialect="chat", body=None, reply=None, status=200, path=None, agent="test"):
    """A live flow. `reply` is the response's body, as bytes or a list of frames."""
    flow = tflow.tflow()
    headers = {"authorization": f"Bearer {KEY}", "user-agent": agent}
    url = f"https://api.z.ai{path or PATHS[dialect]}"
    flow.request = http.Request.make("POST", url, json.dumps(body or question(dialect)), headers)
    if reply is not None:
        flow.response = http.Response.make(status, reply if isinstance(reply, bytes) else b"".join(reply))
    return flow


def shown(flow, tab="response"):
    """The view's text, with each run of blanks as one space."""
    return re.sub(r"\s+", " ", text_of(flow, getattr(flow, tab)))
