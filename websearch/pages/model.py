"""What a fetch returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fetched:
    url: str
    title: str = ""
    text: str = ""  # Within `fetch.max_chars`, with a notice of how to read on if it was cut.
    error: str = ""  # The cause and its cure. Empty on success.
    code: str = ""  # On failure, one of the hosted fetch tool's error codes.
    cached: bool = False
    milliseconds: int = 0
