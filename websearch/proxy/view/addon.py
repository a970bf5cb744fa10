"""Setting up mitmweb, and the console, to show turns."""

from mitmproxy import ctx

from websearch import clients
from websearch.dialects.base import Dialect
from websearch.proxy import view
from websearch.proxy.patches import masking
from websearch.proxy.runtime import Runtime
from websearch.turn.request import ModelRequest, Origin

_COLUMNS = ["tls", "path", "status", "time", "comment"]


class ViewAddon:
    name = "websearch-viewer"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        view.register(self._read_request)

    def load(self, _: object) -> None:
        masking.guard_open_flows()

    def running(self) -> None:
        if "web_columns" in ctx.options and not ctx.options.has_changed("web_columns"):
            ctx.options.update(web_columns=_COLUMNS)

    def _read_request(self, dialect: Dialect, body: bytes) -> ModelRequest:
        runtime = self._runtime
        return ModelRequest(dialect, body, runtime.config, runtime.store, Origin(housekeeping=clients.HOUSEKEEPING))
