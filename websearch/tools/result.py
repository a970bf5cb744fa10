"""What a web call came to, as the model and the log read it."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from websearch.common import limits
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


@dataclass(frozen=True, eq=False)
class ToolResult:
    call: Call
    result: SearchResult | FetchResult
    max_chars: int = limits.RETURNED_CHARS
    ended: float = field(default_factory=time.time)

    @cached_property
    def text(self) -> str:
        """All that the model may read."""
        result = self.result
        if result.error:
            return shorten(f"The web {self.call.kind} failed: {result.error}", limits.RETURNED_CHARS)
        if isinstance(result, SearchResult):
            return render(result, self.max_chars)
        return f"{one_line(result.title)}\n{result.url}\n\n{result.text}".strip()

    def shortened(self, max_chars: int = limits.RETURNED_CHARS) -> str:
        """Return the best of the text within `max_chars`. If any is left out, the last line says so."""
        result, room = self.result, max_chars - len(_CUT)
        if len(self.text) <= max_chars or result.error or room < len(_CUT):
            return shorten(self.text, max_chars)
        if isinstance(result, SearchResult):
            return render(result, room) + _CUT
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

    @property
    def summary(self) -> str:
        """Such as "searxng, 3 results, 412 ms"."""
        result = self.result
        if isinstance(result, SearchResult):
            count = len(result.hits)
            facts = [result.provider, "text" if result.text and not count else counted(count, "result")]
        else:
            facts = ["", f"{len(result.text):,} characters"]
        if result.error:
            facts[1] = "failed"
        if isinstance(result, SearchResult) and (wanted := result.pages_read + len(result.unread)):
            facts.append(f"{result.pages_read} of {counted(wanted, 'page')} read")
        facts += ["cached" * result.cached, f"{result.milliseconds} ms"]
        causes = [result.error] if result.error else []
        if isinstance(result, SearchResult) and not result.error:
            causes = [f"failed over from {cause}" for cause in result.failed_over]
            causes += [f"snippets only: {cause}" for cause in result.unread[:1] if not result.pages_read]
        return one_line("; ".join([", ".join(filter(None, facts)), *causes]), 1000)
