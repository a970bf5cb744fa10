"""What a web call came to, as the model and the log read it."""

import re
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from urllib.parse import quote, quote_plus

from websearch.common import limits
from websearch.common.redaction import loggable_url
from websearch.common.text import counted, one_line, shorten
from websearch.fetch.model import FetchResult
from websearch.search.model import SearchResult
from websearch.search.rendering import render
from websearch.tools.envelope import enveloped
from websearch.tools.model import Call

# How much of a result the model is given. "best" makes room, and keeps the links and the best passages.
# "snippets" leaves out the text of a search's pages, for a provider that objects to what they say.
Detail = Literal["all", "best", "snippets", "nothing"]

_CUT = "\n\n[These results were cut to fit. Fetch a page to read more of it.]"
_SHORTEST_STEP_DOWN = 1000
_URL = re.compile(r"https?://\S+")


@dataclass(frozen=True, eq=False)
class ToolResult:
    call: Call
    result: SearchResult | FetchResult
    max_chars: int = limits.RETURNED_CHARS
    ended: float = field(default_factory=time.time)

    @classmethod
    def failure(cls, call: Call, reason: str, code: str = "") -> "ToolResult":
        """Return the answer to a call that was not tried."""
        if call.kind == "search":
            return cls(call, SearchResult(error=reason, code=code))
        return cls(call, FetchResult("", error=reason, code=code))

    @cached_property
    def text(self) -> str:
        """All that the model may read."""
        result = self.result
        if result.error:
            return shorten(f"The web {self.call.kind} failed: {result.error}", limits.RETURNED_CHARS)
        if isinstance(result, SearchResult):
            return render(result, self.max_chars)
        return (_heading(result) + result.text).strip()

    def shortened(self, max_chars: int = limits.RETURNED_CHARS) -> str:
        """Return the best of the text within `max_chars`. If any is left out, the last line says so."""
        result, room = self.result, max_chars - len(_CUT)
        if len(self.text) <= max_chars or result.error or room < len(_CUT):
            return shorten(self.text, max_chars)
        if isinstance(result, SearchResult):
            return render(result, room) + _CUT
        heading = _heading(result)
        if result.excerpt and len(heading) < room // 2:
            return (heading + result.excerpt.within(room - len(heading))).strip() + _CUT
        return shorten(self.text, room) + _CUT

    def read_as(self, detail: Detail) -> str:
        """What the model reads at that level of detail."""
        if detail == "nothing" and not self.result.error:
            return f"The web {self.call.kind} succeeded, but its results are left out."
        if detail == "all":
            return self.text
        if detail == "snippets" and isinstance(self.result, SearchResult) and not self.result.error:
            return render(self.result, min(self.max_chars, limits.RETURNED_CHARS), snippets_only=True)
        return self.shortened(min(max(len(self.text) // 2, _SHORTEST_STEP_DOWN), limits.RETURNED_CHARS))

    def for_model(self, detail: Detail = "all") -> str:
        return enveloped(self.call.kind, self.call.target, self.read_as(detail), failed=bool(self.result.error))

    def _outcome(self) -> str:
        """Return a line such as "searxng, 3 results, 412 ms"."""
        result = self.result
        if isinstance(result, SearchResult):
            facts = [result.provider, "failed" if result.error else _found(result)]
            if result.pages_read or result.unread:
                facts.append(f"{result.pages_read} of {counted(result.pages_read + len(result.unread), 'page')} read")
        else:
            facts = ["failed" if result.error else f"{len(result.text):,} characters"]
        if result.cached:
            facts.append("cached")
        return ", ".join([*filter(None, facts), f"{result.milliseconds} ms"])

    def _causes(self) -> list[str]:
        result = self.result
        if result.error:
            return [result.error]
        if not isinstance(result, SearchResult):
            return []
        label = "not read" if result.pages_read else "snippets only"
        causes = [f"failed over from {cause}" for cause in result.failed_over]
        return causes + [f"{label}: {page_and_cause}" for page_and_cause in result.unread]

    @property
    def summary(self) -> str:
        """The outcome, and the cause of all that went wrong, on one line."""
        return one_line("; ".join([self._outcome(), *self._causes()]), 10_000)

    def without_targets(self, text: str) -> str:
        """Return a cause or a summary without the query and the pages' URLs, for files that must hold neither."""
        result, target = self.result, self.call.target
        if not text:
            return text
        if isinstance(result, SearchResult):  # A search provider's own address stays.
            urls = [hit.url for hit in result.hits]
            names = [target, one_line(target, len(target)), quote(target), quote_plus(target)]
            names += [_host_of(hit.url) for hit in result.hits if hit.unread]
        else:
            urls = [target, result.url, *_URL.findall(text)]
            names = list(map(_host_of, urls))
        for name in sorted(filter(None, {*names, *urls, *map(loggable_url, urls)}), key=len, reverse=True):
            if name in text:
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "…", text)
        return text


def _host_of(url: str) -> str:
    authority = re.split("[/?#]", url.split("://", 1)[-1])[0]
    return re.sub(r":\d+$", "", authority.rpartition("@")[2]).lower()


def _found(result: SearchResult) -> str:
    return "text" if result.text and not result.hits else counted(len(result.hits), "result")


def _heading(fetched: FetchResult) -> str:
    date = f"Date: {one_line(fetched.date, 40)}\n" if fetched.date else ""
    return f"{one_line(fetched.title)}\n{fetched.url}\n{date}\n"
