"""The "Web search" content view, for both of mitmproxy's interfaces to views."""

from collections.abc import Iterator
from typing import Any

from mitmproxy import contentviews, http

from websearch.proxy.view import progress, tabs

_NAME = "Web search"
_NOTHING = "This is neither a model's turn nor a search."
_ABOVE_BUILT_IN_VIEWS = 5.0


def text_of(flow: object, message: object) -> str:
    """Return what the view shows of a flow's request or response."""
    return "\n\n".join(_sections(flow, message)) or _NOTHING


def _priority(flow: object, message: object) -> float:
    return _ABOVE_BUILT_IN_VIEWS if next(_sections(flow, message), None) else -1


def _sections(flow: object, message: object) -> Iterator[str]:
    if isinstance(flow, http.HTTPFlow):
        progress.update_steps(flow)
        if isinstance(message, http.Request):
            yield from tabs.request_tab(flow)
        elif isinstance(message, http.Response):
            yield from tabs.response_tab(flow, message)


class _ViewForMitmproxy12:
    name = _NAME
    syntax_highlight = "none"

    def prettify(self, data: bytes, metadata: Any) -> str:
        return text_of(metadata.flow, metadata.http_message)

    def render_priority(self, data: bytes, metadata: Any) -> float:
        return _priority(metadata.flow, metadata.http_message)


class _ViewForMitmproxy11:
    name = _NAME

    def __call__(self, data: bytes, *, flow: object = None, http_message: object = None, **_: object) -> Any:
        lines = text_of(flow, http_message).split("\n")
        return _NAME, ([("text" if line.startswith(" ") else "header", line or " ")] for line in lines)

    def render_priority(self, data: bytes, *, flow: object = None, http_message: object = None, **_: object) -> float:
        return _priority(flow, http_message)

    def __lt__(self, other: Any) -> bool:
        return bool(self.name < other.name)


def register() -> None:
    views: Any = contentviews
    if hasattr(views, "Contentview"):
        views.add(type("WebSearchView", (_ViewForMitmproxy12, views.Contentview), {})())
    else:
        former = views.get(_NAME)
        if former:  # From before the script was reloaded.
            views.remove(former)
        views.add(_ViewForMitmproxy11())
