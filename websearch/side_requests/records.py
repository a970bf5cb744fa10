"""A search's results in the forms of Exa and Parallel, whose clients parse them and drop all other text."""

import json
import re
import uuid
from typing import NamedTuple

from websearch.common.jsons import Json
from websearch.common.text import one_line, printable
from websearch.search.model import SearchResult
from websearch.search.rendering import lay_out
from websearch.tools.envelope import WARNING, inert
from websearch.tools.result import ToolResult

_UNKNOWN = "N/A"  # Exa's word for it. Clients drop a record that has no URL at all.
_NOTHING_FOUND = "No search results found. Please try a different query."
# What a client takes for the end of a record or for one of its fields. Some strip each line first.
_EXAS_STRUCTURE = re.compile(r"\s*(?:---\s*$|(?:Title|URL|Published|Author|Highlights|Text):)")


class SourceRecord(NamedTuple):
    """One result. All of it is inert, and all but its text is on one line."""

    title: str
    url: str
    date: str
    text: str


def records(tool_result: ToolResult, max_chars: int) -> list[SourceRecord]:
    """Return a record for each result, with the warning about web text inside it.

    What is said of the search as a whole goes into the first, and a failure or a text without links makes its own.
    """
    found = tool_result.result
    if found.error or not isinstance(found, SearchResult):
        return [SourceRecord("The web search failed", _UNKNOWN, "", inert(printable(tool_result.text)))]
    layout = lay_out(found, max_chars)
    if not layout.hits:
        return [SourceRecord("Search results", _UNKNOWN, "", _warned(layout.note))] if found.text.strip() else []
    notes = [layout.note, *[""] * (len(layout.hits) - 1)]
    return [
        SourceRecord(_line(hit.title, 150), _line(hit.url, 8000), _line(hit.date, 40), _warned(note, text))
        for (_, hit, text), note in zip(layout.hits, notes, strict=True)
    ]


def _line(text: str, max_chars: int) -> str:
    return inert(one_line(text, max_chars))


def _warned(*texts: str) -> str:
    parts = (inert(printable(text).strip()) for text in texts)
    return "\n".join([WARNING, *filter(None, parts)])


def exa_result(sources: list[SourceRecord], _: str) -> Json:
    """Return the result of Exa's tool: one text, in which a line of dashes sets the records apart."""
    text = "\n\n---\n\n".join(map(_exa_record, sources)) or _NOTHING_FOUND
    return {"content": [{"type": "text", "text": text}]}


def _exa_record(source: SourceRecord) -> str:
    fields = {"Title": source.title, "URL": source.url, "Published": source.date, "Author": ""}
    # A backslash, as in Markdown, keeps a page's line from passing for a field or for the end of the record.
    lines = (f"\\{line}" if _EXAS_STRUCTURE.match(line) else line for line in source.text.splitlines())
    return "\n".join([*(f"{name}: {value or _UNKNOWN}" for name, value in fields.items()), "Highlights:", *lines])


def parallel_result(sources: list[SourceRecord], session: str) -> Json:
    """Return the result of Parallel's tool: JSON as structured content, and again as the text."""
    results = [
        {"url": each.url, "title": each.title or None, "publish_date": each.date or None, "excerpts": [each.text]}
        for each in sources
    ]
    found = {
        "search_id": f"search_{uuid.uuid4().hex}",
        "results": results,
        "session_id": one_line(session) or uuid.uuid4().hex,
    }
    text = json.dumps(found, ensure_ascii=False)  # opencode 1 gives it to the model as it is.
    return {"content": [{"type": "text", "text": text}], "structuredContent": found}
