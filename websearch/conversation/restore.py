"""Restoring results from the blocks that stand for them in a conversation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from websearch.conversation import blocks
from websearch.conversation.saved import EXPIRED
from websearch.dialects.conversation import Results
from websearch.dialects.parts import HostedCall
from websearch.tools.envelope import enveloped

# Stored in conversations, after the results that they speak of. Their wording must be read for ever.
NOT_ACCEPTED = {
    "snippets": "[The provider did not accept these results, so the model read only their snippets.]",
    "nothing": "[The provider did not accept these results, so the model did not read them.]",
}
_NOTE = re.compile(rf"\s*(?:{'|'.join(map(re.escape, NOT_ACCEPTED.values()))})[\r\n]*")
_LEFT_OUT = Results("(Web results are left out here, because the provider did not accept them.)", replaces=True)


@dataclass(frozen=True)
class ResultRestorer:
    saved: Mapping[HostedCall, str]  # The results of the calls that come back without them.
    native: bool  # The provider accepts its own hosted blocks.
    blocks_carry_results: bool
    binds: bool = False

    def split(self, text: str) -> list[str | Results]:
        pieces: list[str | Results] = []
        for piece in blocks.split(text):
            if not isinstance(piece, str):
                failed = piece.text.startswith(blocks.FAILED)
                pieces.append(Results(enveloped(piece.kind, piece.target, piece.text, failed)))
            elif note := _NOTE.match(piece):
                pieces += filter(None, (_LEFT_OUT, piece[note.end() :]))
            else:
                pieces.append(piece)
        return pieces

    def hosted(self, call: HostedCall) -> Results | None:
        if self.native and not blocks.is_own_call_id(call.id):
            return None
        text = self.saved.get(call) or _from_client(call, self.blocks_carry_results)
        return Results(enveloped(call.kind, call.target, text, failed=bool(call.error_code)))


def _from_client(call: HostedCall, carries_results: bool) -> str:
    if call.error_code:
        return f"The web {call.kind} failed: {call.error_code}"
    links = "\n".join(f"{source.title} {source.url}".strip() for source in call.sources)
    if not carries_results:
        return f"{EXPIRED}\n{links}"
    sealed = "".join(blocks.unseal(source.sealed) for source in call.sources)
    return sealed or links or f"{call.title}\n\n{call.text}".strip() or "No results."
