"""The function tools that a model is given: in place of hosted ones, on offer, or by `websearch mcp`."""

from collections.abc import Container

from websearch.common.jsons import Json
from websearch.search.model import RECENCIES
from websearch.tools.model import Function, Kind

_NAMES = {"search": ("web_search", "search_web", "WebSearch"), "fetch": ("web_fetch", "fetch_web", "WebFetch")}
_DESCRIPTIONS = {
    "search": (
        "Search the web, for facts that you lack or that may have changed. It reads the top pages and returns their "
        "links and best passages, so fetch a page only if those do not answer. Ask one thing at a time."
    ),
    "fetch": (
        "Read a web page or PDF whose URL is in the conversation or in search results. "
        "Give a prompt, or a #fragment in the URL, to get just that part of a long page."
    ),
}
# Only what works with every search provider is offered. A call may still give opencode's `type`, `livecrawl` and
# `contextMaxCharacters`. The first parameter of each tool is required.
_PARAMETERS: dict[Kind, Json] = {
    "search": {
        "query": {"type": "string", "description": "As for a search engine. site:example.org keeps to one site"},
        "keywords": {
            "type": "string",
            "description": (
                "Always give 5 to 15 words that are not in the query and are likely to stand in the answer: "
                "exact names, options, technical terms, synonyms. They choose the passages"
            ),
        },
        "numResults": {"type": "integer", "description": "How many links to list"},
        "recency": {
            "type": "string",
            "enum": list(RECENCIES),
            "description": "Only pages this recent. For news, not for documentation",
        },
    },
    "fetch": {
        "url": {"type": "string"},
        "prompt": {"type": "string", "description": "What to look for, in words that the page is likely to use"},
        "offset": {"type": "integer", "description": "Where to read on from, as an earlier fetch gave it"},
    },
}


def function(kind: Kind, names_in_use: Container[str] = ()) -> Function:
    name = next((name for name in _NAMES[kind] if name not in names_in_use), _NAMES[kind][0])
    schema = {"type": "object", "properties": _PARAMETERS[kind], "required": [next(iter(_PARAMETERS[kind]))]}
    return Function(kind, name, _DESCRIPTIONS[kind], schema)
