"""What a call came to, in each form that someone reads."""

from dataclasses import dataclass
from functools import cached_property

from websearch import limits
from websearch.dialects.parts import HostedCall, Source
from websearch.pages.model import Fetched
from websearch.search import Found, render
from websearch.text import one_line, shorten
from websearch.turn import blocks
from websearch.turn.calls import Call
from websearch.turn.fence import fenced

_SNIPPET_CHARS = 160


@dataclass(frozen=True)
class Outcome:
    call: Call
    result: Found | Fetched
    max_chars: int = limits.RETURNED_CHARS

    @cached_property
    def text(self) -> str:
        """All that the model may read."""
        result = self.result
        if result.error:
            return shorten(f"The web {self.call.kind} failed: {result.error}", limits.RETURNED_CHARS)
        if isinstance(result, Found):
            return render(result, self.max_chars)
        return f"{one_line(result.title)}\n{result.url}\n\n{result.text}".strip()

    def shortened(self, max_chars: int = limits.RETURNED_CHARS, snippets_only: bool = False) -> str:
        """By default, what the model reads if the results come back with the client's next request."""
        if isinstance(self.result, Found) and not self.result.error and (snippets_only or len(self.text) > max_chars):
            return render(self.result, min(max_chars, self.max_chars), snippets_only)
        return shorten(self.text, max_chars)

    def for_model(self, brief: bool = False) -> str:
        text = self.shortened(snippets_only=True) if brief else self.text
        return fenced(self.call.kind, self.call.target, text, failed=bool(self.result.error))

    def block(self, read_by_model: bool) -> str:
        """A block is short, unless it is the model's only way to the results."""
        if read_by_model or self.result.error:
            return self._block(self._summary())
        room = limits.RETURNED_CHARS
        while True:  # Quoting and escaping add to the length, by an amount that depends on the text.
            block = self._block(blocks.escape(self.shortened(room)))
            excess = len(block) - limits.RETURNED_CHARS
            if excess <= 0 or room < 200:
                return block
            room -= min(max(excess, 50), room // 2)

    def _block(self, markdown: str) -> str:
        return blocks.write(self.call.kind, self.call.target, markdown)

    def _summary(self) -> str:
        result = self.result
        if result.error:
            return blocks.FAILED + blocks.escape(one_line(result.error, 1000))
        if isinstance(result, Fetched):
            return f"{blocks.link(result.title, result.url)}, {len(result.text):,} characters"
        lines = []
        for number, hit in enumerate(result.hits, 1):
            snippet = one_line(hit.snippet or next(iter(hit.passages), ""), _SNIPPET_CHARS)
            lines.append(f"{number}. {blocks.link(hit.title, hit.url)}" + (snippet and f": {blocks.escape(snippet)}"))
        return "\n".join(lines) or blocks.escape(one_line(self.text, 500))

    def hosted(self) -> HostedCall:
        call, result = self.call, self.result
        call_id, target = blocks.new_call_id(), one_line(call.target, 2000)
        if result.error:
            return HostedCall(call_id, call.kind, target, error_code=result.code or "unavailable")
        if isinstance(result, Fetched):
            return HostedCall(call_id, call.kind, target, title=one_line(result.title), text=result.text)
        # The first source carries the text of all, since passages are chosen across pages.
        sources = (
            Source(one_line(hit.title or hit.url), hit.url, hit.date, blocks.seal("" if rank else self.shortened()))
            for rank, hit in enumerate(result.hits)
        )
        return HostedCall(call_id, call.kind, target, tuple(sources))
