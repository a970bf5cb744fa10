"""Reads one tag, in any model's spelling."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from websearch.leaks import syntax
from websearch.leaks.reader import Reader, Reading
from websearch.leaks.syntax import GAP, Role, names_of

_LONGEST_TAG = 200
_INSIDE = re.compile(r"[^<>\n]*")
_UP_TO_JSON = re.compile(r"[^<>\n{]*")
_RUNS_INTO_JSON = re.compile(r"(function=[\w.\-]+)[ =,]*")  # Llama leaves this tag open.
SPACE = re.compile(r"\s*")
BLANKS = re.compile(r"[ \t\r]*")
NAME = re.compile(r"[\w.:$\-]*")
LONGEST_NAME = 100

_GAPS = re.compile(GAP)
_QUOTES = "\\\\\"'`“”‘’"
_ATTRIBUTE = re.compile(r"\s\w+\s*=")
_NAMING = re.compile(rf"(?:^|\s(?:{'|'.join(syntax.NAMING_ATTRIBUTES)})\s*)=[\s{_QUOTES}]*([^\s|{_QUOTES}]+)", re.I)
_NAMESPACE = re.compile(f"^(?:{'|'.join(syntax.NAMESPACES)})|{syntax.NAME_ENDING}$")
_ROLES = {name.replace(" ", ""): role for role in Role for name in names_of(role)}
_SQUARE = sorted((name for name in _ROLES if name.startswith("[")), reverse=True)  # The longer name first.
_OPENER_OF = {
    closer: word
    for word in _ROLES
    for opening, closing in syntax.PAIRED_WORDS
    if (closer := re.sub(f"^{opening}|{opening}$", closing, word)) != word
}
_OPENER_OF["toolcallend"] = "toolcallbegin"  # LFM2 shares this closer, so its opener goes by the same word.
_SAME_WORD = {"toolcallstart": "toolcallbegin"}


@dataclass(frozen=True)
class Tag:
    role: Role
    word: str  # The same for a tag and its closer, however either is spelt.
    closing: bool = False
    name: str = ""  # Of the tool or argument.


@lru_cache(256)  # A tag is looked at several times.
def _classify(inside: str) -> Tag:
    equals = inside.find("=")
    attribute = _ATTRIBUTE.search(inside, 0, equals + 1)
    if equals < 0:
        head = inside
    elif attribute and _word(inside[:equals]) not in _ROLES:
        head = inside[: attribute.start()]
    else:
        head = inside[:equals]
    word = _word(head)
    trimmed = inside.strip(" \t_")
    bar_before, bar_after = trimmed.startswith("|"), trimmed.endswith("|")
    closing = "/" in head or word in _OPENER_OF
    word = _OPENER_OF.get(word) or _SAME_WORD.get(word, word)
    role = _ROLES.get(word, Role.OTHER)
    if bar_before or bar_after:
        role = _ROLES.get(f"|{word}", role)
    if bar_before and bar_after and role is Role.OTHER:
        role = Role.STRAY
    if bar_after and "|" not in inside.strip(" \t_|"):
        closing |= not bar_before or word == "call"  # Gemma's `<tool_call|>`, and Harmony's `<|call|>`.
    if role in (Role.TOOL, Role.OTHER):
        return Tag(role, word, closing, head.strip(" \t|/_").rpartition("|")[2].strip())
    naming = _NAMING.search(inside[len(head) :])
    return Tag(role, word, closing, naming[1] if naming else "")


@lru_cache(256)
def _word(head: str) -> str:
    return _NAMESPACE.sub("", _GAPS.sub("", head).replace("/", "").lower())


def _bracketed(reader: Reader) -> Reading[str | None]:
    if not (yield from reader.take("<")):
        return None
    inside = yield from reader.run(_UP_TO_JSON, _LONGEST_TAG)
    unclosed = _RUNS_INTO_JSON.fullmatch(inside)
    if unclosed and (yield from reader.peek()) == "{":
        return unclosed[1]
    inside += yield from reader.run(_INSIDE, _LONGEST_TAG - len(inside))
    return inside if (yield from reader.take(">")) else None


def _tag(reader: Reader) -> Reading[Tag | None]:
    inside = yield from _bracketed(reader)
    if not inside:
        return None
    word = _word(inside)
    if word not in ("open", "close"):
        return _classify(inside)
    # Kimi K3 spells `<`, `</` and `>` as three tokens.
    inside = yield from reader.run(_INSIDE, _LONGEST_TAG)
    if _word((yield from _bracketed(reader)) or "") != "sep":
        return None
    return replace(_classify(inside), closing=word == "close")


def _square_tag(reader: Reader) -> Reading[Tag | None]:
    start = reader.position
    reader.position += 1
    closing = (yield from reader.take("/")) or (yield from reader.take("end_"))
    for name in _SQUARE:
        if (yield from reader.take(name[1:-1])):
            yield from reader.take("]")
            return Tag(_ROLES[name], name, closing)
    reader.position = start
    return None


def read_tag(reader: Reader) -> Reading[Tag | None]:
    """Moves past the tag at the cursor, if there is one."""
    first = yield from reader.peek()
    if first == "[":
        return (yield from _square_tag(reader))
    if first not in ("<", "]"):
        return None
    token = syntax.MINIMAX_TOKEN
    prefixed = (yield from reader.take(token)) or (yield from reader.take(token[1:]))
    start = reader.position
    tag = yield from _tag(reader)
    if tag:
        return tag
    reader.position = start
    return Tag(Role.STRAY, token) if prefixed else None


def next_tag(reader: Reader) -> Reading[tuple[int, Tag | None]]:
    """Moves past spaces and stray tokens, then past a tag if one is next. Also returns where that starts."""
    while True:
        yield from reader.run(SPACE)
        start = reader.position
        tag = yield from read_tag(reader)
        if tag is None or tag.role is not Role.STRAY:
            return start, tag
