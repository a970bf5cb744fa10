"""The hooks that prepare flows for mitmweb, the console and dumps. They run after those that handle the traffic."""

import contextlib

from mitmproxy import ctx, http

from websearch.common.compression import CompressionError
from websearch.proxy import marks, view
from websearch.proxy.patches import masking
from websearch.proxy.view import annotate, progress

_COLUMNS = ["tls", "path", "status", "time", "comment"]


class ViewAddon:
    name = "websearch-viewer"

    def __init__(self) -> None:
        view.register()

    def load(self, _: object) -> None:
        masking.guard_open_flows()

    def running(self) -> None:
        if "web_columns" in ctx.options and not ctx.options.has_changed("web_columns"):
            ctx.options.update(web_columns=_COLUMNS)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        """Keep the body of a reply that streams past unread, as Gemini's does, if its request was read."""
        response = flow.response
        if response and response.stream is True and flow.live and not flow.request.stream and masking.are_kept():
            with contextlib.suppress(CompressionError):  # A body that cannot be decoded cannot be masked either.
                copy = progress.BodyCopy(response.headers.get("content-encoding", ""))
                response.stream = copy
                progress.start(flow, body=copy.content)

    def response(self, flow: http.HTTPFlow) -> None:
        self._end(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._end(flow)

    def done(self) -> None:
        progress.refresh_all()

    def _end(self, flow: http.HTTPFlow) -> None:
        if flow.request.stream:  # It is not ours.
            return
        progress.stop(flow)
        is_follow_up, response = marks.PARENT in flow.metadata, flow.response
        if response and isinstance(response.stream, progress.BodyCopy):
            body, response.stream = response.stream.content(), True
            if not is_follow_up:  # It has stored its own.
                response.headers.pop("content-encoding", None)
                masking.store_body(flow, body, masking.credentials(masking.original(flow)))
                masking.redact(flow)
        if flow.live and not is_follow_up:  # One that is read from a file is not live.
            annotate.note_ending(flow)
