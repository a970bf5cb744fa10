"""Finding titled links in the text of an MCP tool's reply. Text in no known form is kept whole."""

import re
from collections.abc import Sequence
from typing import Any

from websearch.common import jsons
from websearch.common.jsons import dig, list_at, text_at
from websearch.search.model import Hit, SearchResult

_RECORD_START = re.compile(r"^(?=Title:)", re.MULTILINE)
_FIELD = re.compile(r"([A-Z][A-Za-z ]{1,20}):(?: +(.*))?")
_PAGE_FIELDS = ("Highlights", "Text", "Content")
_SNIPPET_FIELDS = ("Description", "Snippet", "Summary")
_KNOWN_FIELDS = ("", *_PAGE_FIELDS, *_SNIPPET_FIELDS, "Author", "Relevance Score", "Engines", "Category", "Thumbnail")


def read_results(texts: Sequence[str]) -> SearchResult:
    parts = [_from_json(text) or _from_records(text) for text in texts]
    hits = tuple(hit for part in parts for hit in part.hits)
    return SearchResult(hits, "\n\n".join(part.text for part in parts if part.text))


def _from_json(text: str) -> SearchResult | None:
    """Parallel's form, and others with a list of links."""
    reply = jsons.loads(text)
    if isinstance(reply, str):  # Some servers encode it twice.
        reply = jsons.loads(reply)
    items = reply if isinstance(reply, list) else dig(reply, "results")
    if not isinstance(items, list):
        return None
    hits = tuple(map(_from_object, items))
    if hits and not (all(hit.url for hit in hits) and any(hit.snippet for hit in hits)):
        return None
    return SearchResult(hits, text_at(reply, "answer"))


def _from_object(item: Any) -> Hit:
    def first(*names: str) -> str:
        return next(filter(None, (text_at(item, name) for name in names)), "")

    excerpts = "\n\n".join(map(str, list_at(item, "excerpts")))
    snippet = excerpts or first("content", "snippet", "description", "text")
    return Hit(first("title"), first("url", "link"), snippet, first("publish_date", "date"), excerpts)


def _from_records(text: str) -> SearchResult:
    """Exa's and mcp-searxng's form: `Title:`, `URL:` and other fields, a line each."""
    preamble, *pieces = _RECORD_START.split(text)
    records: list[list[str]] = []
    for piece in pieces:
        if _fields(piece).get("URL", "").startswith("http"):
            records.append([piece])
        elif records:  # A page's own line that starts with `Title:`.
            records[-1].append(piece)
        else:
            preamble += piece
    return SearchResult(tuple(_from_record("".join(record)) for record in records), preamble.strip())


def _fields(record: str) -> dict[str, str]:
    """The page's text comes last and may span lines. Lines that are no field are kept under the empty name."""
    fields: dict[str, str] = {}
    loose = []
    lines = record.rstrip().removesuffix("\n---").split("\n")
    for index, line in enumerate(lines):
        match = _FIELD.fullmatch(line.rstrip())
        if not match or match[1] in fields:
            loose.append(line)
        elif match[1] in _PAGE_FIELDS and "URL" in fields:
            fields["Text"] = "\n".join([match[2] or "", *lines[index + 1 :]]).strip()
            break
        else:
            fields[match[1]] = "" if match[2] in (None, "N/A") else match[2]
    return fields | {"": "\n".join(loose).strip()}


def _from_record(record: str) -> Hit:
    fields = _fields(record)
    title, url = fields.pop("Title", ""), fields.pop("URL", "")
    date = fields.pop("Published", "") or fields.pop("Published Date", "")
    page = fields.get("Text", "")
    parts = [fields.get(name, "") for name in (*_SNIPPET_FIELDS, *_PAGE_FIELDS, "")]
    parts += [f"{name}: {value}" for name, value in fields.items() if value and name not in _KNOWN_FIELDS]
    return Hit(title, url, "\n".join(filter(None, parts)), date, page)
