"""The links that Codex's standalone search has shown in a conversation, which its later requests do not carry."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from websearch.common import jsons
from websearch.common.redaction import loggable_url
from websearch.search.model import SearchResult
from websearch.store import key_of
from websearch.tools.envelope import enveloped
from websearch.tools.model import MessageText
from websearch.tools.result import ToolResult

_RESULT_ID = re.compile(r"turn(\d{1,6})search(\d{1,3})")
_ANY_ID = re.compile(r"turn\d+[a-z]+\d+")
_LINK = re.compile(r"""https?://[^\s"<>]+""")
_REMEMBERED_SEARCHES, _REMEMBERED_CHARS, _REMEMBERED_DIGESTS = 200, 200_000, 1000


def is_result_id(reference: str) -> bool:
    return bool(_ANY_ID.fullmatch(reference))


@dataclass
class ShownLinks:
    """A link that holds a secret, such as a signature, is kept only as a digest, so it opens by URL and not by id."""

    results: dict[str, list[str]]  # Each search's URLs, by its number.
    links: list[str]  # Each result's URLs in its envelope, for the rule that only such URLs are fetched.
    digests: list[str]

    @classmethod
    def from_json(cls, text: str) -> "ShownLinks":
        stored = jsons.parse(text) or {}
        links, digests = (list(jsons.strings(stored.get(key))) for key in ("links", "digests"))
        return cls(jsons.obj(stored.get("results")), links, digests)

    def as_json(self) -> str:
        return jsons.encode(vars(self))

    def url_of(self, result_id: str) -> str:
        """Return the URL of a result, or an empty string if it is not known."""
        match = _RESULT_ID.fullmatch(result_id)
        if not match:
            return ""
        urls, rank = self.results.get(match[1], []), int(match[2])
        return urls[rank - 1] if 0 < rank <= len(urls) else ""

    @property
    def as_messages(self) -> list[MessageText]:
        return [MessageText("tool", links, "web_search") for links in self.links]

    def listed(self, wanted: Iterable[str]) -> list[str]:
        """Return the URLs of all search results, and those of `wanted` that are known by their digests."""
        known = [url for urls in self.results.values() for url in urls if url]
        return known + [url for url in wanted if key_of(url) in self.digests]

    def add(self, tool_result: ToolResult) -> str:
        """Remember a result's links. Return the number of the search, if it found anything."""
        call, result = tool_result.call, tool_result.result
        if result.error:
            return ""
        hits = [hit.url for hit in result.hits] if isinstance(result, SearchResult) else []
        # The text may repeat what the model looked for, and a link there was not shown by the web.
        written = set(map(_bare, _LINK.findall(jsons.string(call.arguments.get("prompt")))))
        links = [link for link in _LINK.findall(tool_result.text) if _bare(link) not in written]
        secret = [url for url in (*hits, *map(_bare, links)) if not _may_store(url)]
        self.digests = list(dict.fromkeys([*self.digests, *map(key_of, secret)]))[-_REMEMBERED_DIGESTS:]
        self.links.append(enveloped(call.kind, loggable_url(call.target), "\n".join(filter(_may_store, links))))
        while sum(map(len, self.links)) > _REMEMBERED_CHARS and len(self.links) > 1:
            del self.links[0]
        if not hits:
            return ""
        number = str(max(map(int, self.results), default=-1) + 1)
        self.results[number] = [url if _may_store(url) else "" for url in hits]
        self.results = dict(list(self.results.items())[-_REMEMBERED_SEARCHES:])
        return number


def _may_store(url: str) -> bool:
    return loggable_url(url) == url


def _bare(link: str) -> str:
    """Return a link without the Markdown or the punctuation that follows it."""
    return link.rstrip(").,;:!?]*")
