"""The content view that shows a turn as a person would read it."""

from typing import Any

from mitmproxy import contentviews, http

from websearch.dialects.jsons import Json
from websearch.proxy import report

NAME = "Web search"
_NOTHING = "No web search or fetch ran in this flow."
_ABOVE_BUILT_IN_VIEWS = 5.0


def _report(flow: object, message: object) -> Json | None:
    is_reply = isinstance(flow, http.HTTPFlow) and message is flow.response
    return flow.metadata.get(report.KEY) if is_reply else None  # type: ignore[attr-defined]


def _text(flow: object, message: object) -> str:
    found = _report(flow, message)
    return report.as_text(found) if found else _NOTHING


def _priority(flow: object, message: object) -> float:
    return _ABOVE_BUILT_IN_VIEWS if _report(flow, message) else -1


class _View:
    name = NAME
    syntax_highlight = "none"

    def prettify(self, data: bytes, metadata: Any) -> str:
        return _text(metadata.flow, metadata.http_message)

    def render_priority(self, data: bytes, metadata: Any) -> float:
        return _priority(metadata.flow, metadata.http_message)


class _ViewForMitmproxy11:
    name = NAME

    def __call__(self, data: bytes, *, flow: object = None, http_message: object = None, **_: object) -> Any:
        lines = _text(flow, http_message).split("\n")
        return NAME, ([("text" if line.startswith(" ") else "header", line)] for line in lines)

    def render_priority(self, data: bytes, *, flow: object = None, http_message: object = None, **_: object) -> float:
        return _priority(flow, http_message)

    def __lt__(self, other: Any) -> bool:
        return bool(self.name < other.name)


def register() -> None:
    views: Any = contentviews
    if hasattr(views, "Contentview"):
        views.add(type("WebSearchView", (_View, views.Contentview), {})())
    else:
        views.add(_ViewForMitmproxy11())
