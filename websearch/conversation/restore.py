"""Restoring results from the blocks that stand for them in a conversation."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from websearch.conversation import blocks
from websearch.conversation.saved import EXPIRED, OUT_OF_REACH
from websearch.dialects.conversation import Results
from websearch.dialects.parts import HostedCall
from websearch.tools.envelope import enveloped
from websearch.tools.model import Kind, MessageText

# Stored in conversations, after the results that they speak of. Their wording must be read for ever.
NOT_ACCEPTED = {
    "snippets": "[The provider did not accept these results, so the model read only their snippets.]",
    "nothing": "[The provider did not accept these results, so the model did not read them.]",
}
_NOTE = re.compile(rf"\s*(?:{'|'.join(map(re.escape, NOT_ACCEPTED.values()))})[\r\n]*")
_LEFT_OUT = Results("(Web results are left out here, because the provider did not accept them.)", replaces=True)


@dataclass
class ResultRestorer:
    """One pass over a history. It notes each call that it meets, so a first pass finds out what to ask the store."""

    native: bool  # The provider accepts its own hosted blocks.
    blocks_carry_results: bool
    binds: bool = False
    saved: Mapping[HostedCall, str] = field(default_factory=dict)  # What to give for a call, in its envelope.
    store_failed: bool = False
    calls: list[HostedCall] = field(default_factory=list)  # Those whose results the store may hold, in order.
    given: list[MessageText] = field(default_factory=list)  # The results of every call, in order.
    counts: Counter[tuple[Kind, str]] = field(default_factory=Counter)  # The calls, by kind and target.

    def split(self, text: str) -> list[str | Results]:
        pieces: list[str | Results] = []
        for piece in blocks.split(text):
            if not isinstance(piece, str):
                call = self._meet(piece.id, piece.kind, piece.target, may_be_saved=bool(piece.id))
                pieces.append(self._results(call, piece.text, failed=piece.text.startswith(blocks.FAILED)))
            elif note := _NOTE.match(piece):
                pieces += filter(None, (_LEFT_OUT, piece[note.end() :]))
            else:
                pieces.append(piece)
        return pieces

    def hosted(self, call: HostedCall) -> Results | None:
        is_own = blocks.is_own_call_id(call.id)
        if self.native and not is_own:
            return None
        met = self._meet(call.id, call.kind, call.target, may_be_saved=is_own or not self.blocks_carry_results)
        own_text = "" if met in self.saved else self._from_client(call)
        return self._results(met, own_text, failed=bool(call.error_code))

    def _meet(self, call_id: str, kind: Kind, target: str, may_be_saved: bool) -> HostedCall:
        call = HostedCall(call_id, kind, target, occurrence=self.counts[kind, target])
        self.counts[kind, target] += 1
        if may_be_saved:
            self.calls.append(call)
        return call

    def _results(self, call: HostedCall, own_text: str, failed: bool) -> Results:
        """Return what was saved for the call, or else `own_text`, which the client has sent back."""
        text = self.saved.get(call)
        if text is None:
            if self.store_failed and not failed and call in self.calls[-1:]:
                own_text = f"{OUT_OF_REACH}\n{own_text.removeprefix(EXPIRED).strip()}"
            text = enveloped(call.kind, call.target, own_text, failed)
        self.given.append(MessageText("tool", text, f"web_{call.kind}"))
        return Results(text)

    def _from_client(self, call: HostedCall) -> str:
        if call.error_code:
            return f"The web {call.kind} failed: {call.error_code}"
        links = "\n".join(f"{source.title} {source.url}".strip() for source in call.sources)
        if not self.blocks_carry_results:
            return f"{EXPIRED}\n{links}"
        sealed = "".join(blocks.unseal(source.sealed) for source in call.sources)
        return sealed or links or f"{call.title}\n\n{call.text}".strip() or "No results."
