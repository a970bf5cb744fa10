"""Making outside text safe to show."""

import re

# Terminal controls, bidirectional overrides, and halves of surrogate pairs, which UTF-8 cannot carry.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
_TAG_CHARACTERS = re.compile("[\U000e0000-\U000e007f]+")
_SELECTOR = "[\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_ZERO_WIDTH = "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u2060-\u206f\ufeff]"
# Characters of no width between the selectors do not end a run, since they would hide it as well.
_SELECTOR_RUN = re.compile(f"{_SELECTOR}(?:{_ZERO_WIDTH}*+{_SELECTOR})+")


def visible(text: str) -> str:
    """Drop what a model reads and a person cannot see: tag characters, and runs of variation selectors.

    Joiners and single selectors stay, because emoji and many scripts need them.
    """
    if text.isascii():
        return text
    return _SELECTOR_RUN.sub("", _TAG_CHARACTERS.sub("", text))


def printable(text: str) -> str:
    """Return the visible text, with plain line feeds and nothing that could drive a terminal."""
    if not text.replace("\n", "").isprintable():
        text = _UNPRINTABLE.sub("", _LINE_BREAK.sub("\n", text))
    return visible(text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)].rstrip() + "…"


def one_line(text: str, limit: int = 300) -> str:
    return shorten(" ".join(printable(text).split()), limit)


def counted(number: int, noun: str) -> str:
    """Such as "1 search" or "2 fetches"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}es" if noun.endswith("ch") else f"{number} {noun}s"
