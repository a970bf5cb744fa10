"""JSON as models write it: any quotes, bare words, trailing commas, missing last braces, or `(key="value")`."""

import re
from typing import Any

from websearch.common import jsons
from websearch.leaks.reader import Reader, Reading
from websearch.leaks.syntax import Role, plain
from websearch.leaks.tags import read_tag
from websearch.tools.names import kind_of

_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_QUOTES = {'"': '"', "'": "'", "“": "”", "”": "”", "‘": "’"}
_STRING_BODY = {quote: re.compile(rf"[^\\{quote}]*") for quote in _QUOTES.values()}
_BETWEEN = re.compile(r"[\w\s:,.+\-=/?&%#]*")
_KEY = re.compile(r"\s*+([\w-]*+)\s*+[:=]")
_LITERAL = re.compile(r"true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_ESCAPE_OR_QUOTE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|"', re.DOTALL)
_UP_TO_TAG = re.compile(r"[^<]*")
_DEEPEST = 32
POSITIONAL = ""  # The key of a first argument that has none.


def _strict_escape(found: re.Match[str]) -> str:
    text = found[0]
    if text == "\\'":
        return "'"
    return text if len(text) > 2 or text[1:] in tuple('"\\/bfnrt') else "\\" + text


def _strict_member(text: str, *, bare_strings: bool) -> str:
    """A key, a value, both or neither, without quotation marks."""
    key = _KEY.match(plain(text))
    value = (text[key.end() :] if key else text).strip()
    value = _PYTHON_WORDS.get(value, value)
    if not key:
        return value
    if bare_strings and not _LITERAL.fullmatch(value):
        value = jsons.encode(value)
    return f'"{key[1]}":{value}' if key[1] else f":{value}"


def _string(reader: Reader, quote: str) -> Reading[str | None]:
    """Reads on from an opening quote. The text is only kept while the reader holds it."""
    rest_of_mark = quote * 2 if (yield from reader.take(quote * 2)) else ""
    start = reader.position
    escaped = False
    while True:
        if not reader.holding:
            reader.let_go()
        if not escaped:
            yield from reader.run(_STRING_BODY[quote])
        if reader.at_limit and not reader.holding:
            continue
        character = yield from reader.peek()
        if not character:
            return None
        end = reader.position
        reader.position += 1
        if character == quote and not escaped and (yield from reader.take(rest_of_mark)):
            return reader.text(start, end) if reader.holding else ""
        escaped = character == "\\" and not escaped


def _at_quote_tag(reader: Reader) -> Reading[bool]:
    """Moves past a tag that stands for a quotation mark, if one is next."""
    start, was_holding = reader.position, reader.holding
    reader.holding = True  # Any other tag may start a call.
    tag = yield from read_tag(reader)
    reader.holding = was_holding
    if tag is None or tag.role is not Role.QUOTE:
        reader.position = start
    return reader.position > start


def _tagged_string(reader: Reader) -> Reading[str | None]:
    """Read a string that has tags for its quotation marks, and in which nothing is escaped."""
    start = reader.position
    brace = None  # Where the string ends if its closing mark never comes: before the call's own end.
    while True:
        if not reader.holding:
            reader.let_go()
        run = yield from reader.run(_UP_TO_TAG)
        if reader.at_limit and not reader.holding:
            continue
        end = reader.position
        tag = yield from read_tag(reader)
        if tag and tag.role is Role.QUOTE:
            return reader.text(start, end) if reader.holding else ""
        if tag and tag.role is Role.WRAPPER and tag.closing and run.endswith("}"):
            brace = brace or end - 1
        if not tag:
            if not (yield from reader.peek()):
                break
            reader.position += 1
    if brace is None or reader.at_limit or not reader.holding:
        return None
    reader.position = brace
    return reader.text(start)


def _is_no_web_call(before: list[str], string: str) -> bool:
    """Whether this string, at an object's top level, shows it to be another tool's call or a tool's definition."""
    written = "".join(before).replace(" ", "").rstrip()
    return not kind_of(string) if written.endswith('"name":') else written.endswith('"description":')


def read_json(reader: Reader, *, names_tool: bool = False) -> Reading[Any]:
    """Moves past the object, array or parentheses at the cursor and returns the value, or None.

    A reader that holds nothing just skips it, however long. With `names_tool`, gives up at another tool's name.
    """
    pieces: list[str] = []
    awaited: list[str] = []
    is_whole = False  # What was read last cannot have been cut short.
    while True:
        if not reader.holding:
            reader.let_go()
            pieces.clear()
        character = yield from reader.peek()
        is_first = awaited == [")"] and len(pieces) <= 2 and not "".join(pieces[1:]).strip()
        if is_first and (character in _QUOTES or character in _CLOSERS):
            pieces.append(f'"{POSITIONAL}":')
        if character in _CLOSERS and len(awaited) < _DEEPEST:
            reader.position += 1
            pieces.append(character.replace("(", "[" if awaited else "{"))
            awaited.append(_CLOSERS[character])
        elif character in _QUOTES:
            reader.position += 1
            string = yield from _string(reader, _QUOTES[character])
            if string is None or (names_tool and len(awaited) == 1 and _is_no_web_call(pieces[-2:], string)):
                return None
            pieces.append(f'"{_ESCAPE_OR_QUOTE.sub(_strict_escape, string)}"')
        elif character == "<" and (yield from _at_quote_tag(reader)):
            string = yield from _tagged_string(reader)
            if string is None:
                return None
            pieces.append(jsons.encode(string))
        elif awaited and character == awaited[-1]:
            reader.position += 1
            closer = awaited.pop().replace(")", "]" if awaited else "}")
            pieces[-1:] = ["".join(pieces[-1:]).removesuffix(","), closer]
            if not awaited:
                break
        elif between := (yield from reader.run(_BETWEEN)):
            # In Python a bare word is a variable, and beside a tool's name it is a sketch.
            bare_strings = awaited[-1:] == ["}"] and not names_tool
            members = reader.text(reader.position - len(between)).split(",")
            pieces.append(",".join(_strict_member(member, bare_strings=bare_strings) for member in members))
            is_whole = is_whole and between.isspace()
            continue
        elif character in ("<", "]") or (is_whole and not character and not reader.at_limit):
            break
        else:
            return None
        is_whole = character not in _CLOSERS
    missing = "".join(reversed(awaited)).replace(")", "}")
    return jsons.loads("".join(pieces) + missing, strict=False) if reader.holding else None
