"""Whether a reply is an answer, only reasoning, empty or failed."""

from typing import Literal, NamedTuple

from websearch.dialects.decoder import Decoder


class Verdict(NamedTuple):
    kind: Literal["answer", "reasoning", "empty", "failed"]
    flaw: str = ""  # Why it is no answer, in a few words.


UNFINISHED = Verdict("failed", "no whole reply")


def verdict_of(decoder: Decoder, speaks: bool | None = None) -> Verdict:
    """Judge a reply that has ended.

    `speaks` says whether it has a call, or text outside `<think>` tags. Without it, all text counts.
    """
    if decoder.error:
        return Verdict("failed", decoder.error)
    if decoder.stopped_by_failure:
        return Verdict("failed", f"stopped with `{decoder.stop}`")
    if not decoder.complete:
        return UNFINISHED
    kinds = {part.kind for part in decoder.parts if part.text.strip() or part.kind in ("call", "other")}
    if speaks is None:
        speaks = bool(kinds - {"reasoning"})
    if speaks:
        return Verdict("answer")
    ending = "" if decoder.stopped_normally else f", stopped with `{decoder.stop}`"
    return Verdict("reasoning", f"only reasoning{ending}") if kinds else Verdict("empty", f"empty reply{ending}")
