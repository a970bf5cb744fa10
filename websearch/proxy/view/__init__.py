"""The "Web search" content view, for both of mitmproxy's interfaces to views."""

from collections.abc import Callable, Iterator
from typing import Any

from mitmproxy import contentviews, http

from websearch import dialects
from websearch.dialects.base import Dialect
from websearch.proxy import marks
from websearch.proxy.view import exchange
from websearch.proxy.view.layout import section, sections
from websearch.reports import flow_metadata
from websearch.turn.request import ModelRequest

ReadRequest = Callable[[Dialect, bytes], ModelRequest]

_NAME = "Web search"
_NOTHING = "This is neither a model's turn nor a search."
_ABOVE_BUILT_IN_VIEWS = 5.0


class _View:
    name = _NAME

    def __init__(self, read_request: ReadRequest) -> None:
        self._read_request = read_request

    def _text(self, flow: object, message: object) -> str:
        return "\n\n".join(self._sections(flow, message)) or _NOTHING

    def _priority(self, flow: object, message: object) -> float:
        return _ABOVE_BUILT_IN_VIEWS if next(self._sections(flow, message), None) else -1

    def _sections(self, flow: object, message: object) -> Iterator[str]:
        if not isinstance(flow, http.HTTPFlow) or not isinstance(message, http.Message):
            return
        request, label = self._model_request(flow), marks.label(flow)
        if message is flow.request:
            yield from exchange.request_sections(request) if request else ()
        elif told := flow.metadata.get(flow_metadata.KEY):
            yield from sections(told, label, exchange.glimpse(request) if request else ())
        elif request and (reply := exchange.reply_in(flow)):
            if is_follow_up := marks.PARENT in flow.metadata:
                yield section("follow-up", f"of the turn {label}", "The Request tab has the results that it gave.")
            else:
                yield section("no search", text=exchange.why_no_search(flow, request, reply))
            yield from exchange.glimpse(request)
            yield from exchange.reply_sections(reply, is_follow_up)

    def _model_request(self, flow: http.HTTPFlow) -> ModelRequest | None:
        if not (dialect := dialects.for_path(flow.request.path)):
            return None
        request = self._read_request(dialect, flow.request.get_content(strict=False) or b"")
        return request if request.is_model_call else None


class _ViewForMitmproxy12(_View):
    syntax_highlight = "none"

    def prettify(self, data: bytes, metadata: Any) -> str:
        return self._text(metadata.flow, metadata.http_message)

    def render_priority(self, data: bytes, metadata: Any) -> float:
        return self._priority(metadata.flow, metadata.http_message)


class _ViewForMitmproxy11(_View):
    def __call__(self, data: bytes, *, flow: object = None, http_message: object = None, **_: object) -> Any:
        lines = self._text(flow, http_message).split("\n")
        return _NAME, ([("text" if line.startswith(" ") else "header", line or " ")] for line in lines)

    def render_priority(self, data: bytes, *, flow: object = None, http_message: object = None, **_: object) -> float:
        return self._priority(flow, http_message)

    def __lt__(self, other: Any) -> bool:
        return bool(self.name < other.name)


def register(read_request: ReadRequest) -> None:
    views: Any = contentviews
    if hasattr(views, "Contentview"):
        views.add(type("WebSearchView", (_ViewForMitmproxy12, views.Contentview), {})(read_request))
    else:
        if former := views.get(_NAME):  # From before the script was reloaded.
            views.remove(former)
        views.add(_ViewForMitmproxy11(read_request))
