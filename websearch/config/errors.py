"""How a mistake in the configuration is reported."""

import difflib
from collections.abc import Iterable

from websearch.common.text import one_line


class ConfigError(Exception):
    """A mistake in the settings. Its text is one line that names the key or the line at fault."""

    def __init__(self, message: str) -> None:
        super().__init__(one_line(message, 1000))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the choice it resembles, or else all of them."""
    folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), folded, n=1)
    if close:
        return f"did you mean {folded[close[0]]}?"
    return f"use one of: {', '.join(folded.values())}"
