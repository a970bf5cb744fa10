"""The stored format of one call's results: the three lengths in which they can go back to the model."""

from typing import Literal

from websearch.common.text import one_line
from websearch.search.model import SearchResult
from websearch.tools.envelope import enveloped
from websearch.tools.result import ToolResult

Form = Literal["all", "best", "links"]
FORMS: tuple[Form, ...] = ("all", "best", "links")

# It stands before each form, and no envelope holds it. Version 0.2.0 saved one bare text, which never starts with it.
_SEPARATOR = "\0"
_ONLY_LINKS = "[These results were cut to their links to fit. Fetch a page to read it again.]"


def pack(tool_result: ToolResult) -> str:
    """Return every form in its envelope, so that the same bytes go up each time and cost nothing to build."""
    call, result = tool_result.call, tool_result.result
    whole = tool_result.for_model()
    pages = result.hits if isinstance(result, SearchResult) else [result]
    lines = [f"{one_line(page.title, 100)}\nURL: {page.url}" for page in pages]
    links = whole if result.error else enveloped(call.kind, call.target, "\n".join([*lines, _ONLY_LINKS]))
    best = min(whole, tool_result.for_model("best"), key=len)
    return _SEPARATOR.join(("", whole, best, min(best, links, key=len)))


def unpack(saved: str) -> dict[Form, str]:
    """Return the text of each form, or nothing if `saved` is a bare text."""
    before, *texts = saved.split(_SEPARATOR)
    return dict(zip(FORMS, texts, strict=True)) if not before and len(texts) == len(FORMS) else {}
