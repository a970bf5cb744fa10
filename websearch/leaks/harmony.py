"""Harmony, the format of gpt-oss: a reply is several messages, and each has a header."""

import re
from dataclasses import dataclass

from websearch.leaks.reader import Reader, Reading
from websearch.leaks.syntax import Role
from websearch.leaks.tags import LONGEST_NAME, NAME, SPACE, next_tag

_MOST_PARTS = 12
_WORDS = ("assistant", "analysis", "commentary", "final", "json", "code", "text", "application")
_NO_TOOL = ("assistant", "user", "self", "commentary")
_START = r"(?:<\|start\|>assistant)?<\|channel\|>"
_ANALYSIS = re.compile(rf"{_START}analysis<\|message\|>.*?(?:<\|end\|>|(?=<\|(?:start|channel)\|>)|\Z)", re.DOTALL)
_FINAL = re.compile(rf"{_START}final<\|message\|>")
_CALL_IN_ANALYSIS = re.compile(r"(\bto=[\w.\-]{1,100}\s{0,4}<\|channel\|>)analysis")


@dataclass(frozen=True)
class Header:
    recipient: str
    is_analysis: bool


def read_header(reader: Reader) -> Reading[Header | None]:
    """Moves past a header, whose parts come in any order. A call's may have lost its `<|message|>`."""
    recipient, is_analysis = "", False
    for _ in range(_MOST_PARTS):
        _, tag = yield from next_tag(reader)
        if tag and tag.role is Role.HEADER:
            continue
        if tag:
            return Header(recipient, is_analysis) if tag.role is Role.SEPARATOR else None
        if recipient and (yield from reader.peek()) == "{":
            return Header(recipient, is_analysis)
        word = (yield from reader.run(NAME, LONGEST_NAME)).lower()
        is_analysis |= word == "analysis"
        if word == "to":
            yield from reader.run(SPACE)
            yield from reader.take("=")
            yield from reader.run(SPACE)
            name = yield from reader.run(NAME, LONGEST_NAME)
            recipient = "" if name in _NO_TOOL else name
            is_analysis |= name == "self"  # Muse's reasoning.
        elif word not in _WORDS:
            break
        yield from reader.take("/")
    return None


def without_channels(text: str) -> str:
    """The text as gpt-oss's template takes it back: that raises an error on an analysis or final header."""
    if "<|channel|>" not in text:
        return text
    text = _CALL_IN_ANALYSIS.sub(r"\1commentary", text)
    return _FINAL.sub("", _ANALYSIS.sub("", text))
