"""Reads one call, from its name to its last argument. The wrappers around it are the scanner's."""

import re
from dataclasses import dataclass, field
from typing import Any

from websearch.common import jsons
from websearch.leaks.harmony import Header, read_header
from websearch.leaks.loose_json import POSITIONAL, read_json
from websearch.leaks.reader import Reader, Reading
from websearch.leaks.syntax import ARGUMENT_KEYS, NAME_KEYS, WRAPPING_KEYS, Role
from websearch.leaks.tags import BLANKS, LONGEST_NAME, NAME, SPACE, Tag, next_tag, read_tag
from websearch.tools.model import Call
from websearch.tools.names import kind_of, may_become_web_name, without_prefix

_MOST_ARGUMENT_TAGS = 32
_NAME_SUFFIX = re.compile(r"(?<=....)(?::\d*|\.(?:c|ca|cal|call))$")  # Kimi's number, or Llama's `.call`.
_BETWEEN_CALLS = re.compile(r"[\s,]*")
_TEXT = re.compile(r"[^<\]\n]*")
_LETTERS = re.compile(r"[a-z]*")
_SURPLUS_BRACES = re.compile(r"[}>]*")
_PLACEHOLDER = re.compile(r"<(?:your|the|search|query|url)[\w -]*>|\$?\{+ ?[\w.]+ ?\}+|true|false", re.IGNORECASE)
_END_OF_MESSAGE = Tag(Role.CALL, "call")  # Harmony's `<|call|>` closes it.
_CDATA = re.compile(r"<!\[CDATA\[(.*)\]\]>", re.DOTALL)
_PROSE_AFTER_TAG = frozenset(" ,;)，、。")
_MAIN_ARGUMENT = {"search": "query", "fetch": "url"}
_TEXT_ARGUMENTS = ("query", "q", "url", "prompt")
_ARGUMENT_ROLES = (Role.ARGUMENT, Role.KEY, Role.VALUE, Role.OTHER)


@dataclass(frozen=True)
class LeakedCall:
    name: str
    arguments: dict[str, Any]
    offset: int = field(default=0, compare=False)  # Where its markup starts in the text.

    @property
    def call(self) -> Call:
        return Call(kind_of(self.name) or "search", self.arguments)


@dataclass(frozen=True)
class OtherCall:
    """What may be another tool's call. The cursor is after its name, or before its JSON."""

    opener: Tag | None = None


def _tool_name(written: str) -> str:
    return _NAME_SUFFIX.sub("", without_prefix(written))


def _call(name: Any, arguments: Any) -> LeakedCall | None:
    """Return a web call, or None if it asks for nothing, as a schema or a placeholder such as `...` does."""
    if isinstance(arguments, str):
        is_encoded = arguments.lstrip().startswith("{")
        arguments = jsons.loads(arguments, strict=False) if is_encoded else {POSITIONAL: arguments}
    kind = kind_of(name) if isinstance(name, str) else None
    if not (kind and arguments and isinstance(arguments, dict)) or "properties" in arguments:
        return None
    if POSITIONAL in arguments:
        first = arguments.pop(POSITIONAL)
        arguments = (first if isinstance(first, dict) else {_MAIN_ARGUMENT[kind]: first}) | arguments
    found = LeakedCall(_tool_name(name), arguments)
    if _PLACEHOLDER.fullmatch(target := found.call.target):
        return None
    values = (item for value in arguments.values() for item in (value if isinstance(value, list) else [value]))
    texts = [target, str(arguments.get("id", "")), *(value for value in values if isinstance(value, str))]
    return found if any(map(str.isalnum, "".join(texts))) else None


def _from_json(value: Any) -> LeakedCall | None:
    if not isinstance(value, dict) or "description" in value:
        return None
    if len(value) == 1:  # Apertus has the name as the key.
        found = _call(*value.popitem())
        return found if found and found.call.target else None
    name = next((value.pop(key) for key in NAME_KEYS if key in value), None)
    return _call(name, next((value[key] for key in ARGUMENT_KEYS if key in value), value))


def _unwrapped(value: Any) -> list[Any]:
    """The objects that should be calls, out of any lists and envelopes."""
    if isinstance(value, list):
        return [item for each in value for item in _unwrapped(each)]
    inner = next((value[key] for key in WRAPPING_KEYS if key in value), None) if isinstance(value, dict) else None
    return _unwrapped(inner) if isinstance(inner, dict | list) else [value]


def _json_calls(reader: Reader) -> Reading[list[LeakedCall]]:
    """Reads `{"name": ..., "arguments": ...}` or a list of those. Returns none unless all are web calls."""
    value = yield from read_json(reader, names_tool=True)
    calls = [_from_json(item) for item in _unwrapped(value)]
    if not all(calls):
        return []
    yield from reader.run(_SURPLUS_BRACES)
    return [call for call in calls if call]


def _python_calls(reader: Reader) -> Reading[list[LeakedCall]]:
    """Reads on from the bracket of `[web_search(query="Q"), ...]`. Returns none unless all are web calls."""
    found: list[LeakedCall] = []
    while True:
        end = reader.position
        yield from reader.run(_BETWEEN_CALLS)
        if (yield from reader.take("]")):
            return found
        name = _tool_name((yield from _bare_name(reader)))
        if not name and not reader.at_limit:
            reader.position = end
            return found
        yield from reader.run(BLANKS)
        if not kind_of(name) or (yield from reader.peek()) != "(":
            return []
        call = _call(name, (yield from read_json(reader)))
        if not call:
            return []
        found.append(call)


def _listed_calls(reader: Reader) -> Reading[list[LeakedCall] | OtherCall]:
    """Reads calls in JSON or in a Python list."""
    start = reader.position
    if (yield from reader.take("[")):
        yield from reader.run(SPACE)
    if (yield from reader.peek()) == "{":
        reader.position = start
        found = yield from _json_calls(reader)
    else:
        found = yield from _python_calls(reader)
    if not found:
        reader.position = start
    return found or OtherCall()


def _bare_name(reader: Reader) -> Reading[str]:
    """Reads a bare name, but only as far as it may be a web tool's."""
    name = ""
    while len(name) < LONGEST_NAME and (character := (yield from reader.run(NAME, 1))):
        name += character
        if not without_prefix(name):
            yield from reader.run(BLANKS)
        if not (may_become_web_name(name) or may_become_web_name(_tool_name(name))):
            break
    return name


def _value(reader: Reader, opener: Tag) -> Reading[str | None]:
    """Reads to the opener's closer or, where that is missing, up to the call's next tag."""
    start = end = reader.position
    holds_wrapper = False
    while True:
        if (yield from reader.run(_TEXT)).strip():
            end = reader.position
        if (yield from reader.take("\n")):
            yield from reader.run(BLANKS)
            if end > start and opener.role not in (Role.ARGUMENT, Role.VALUE) and (yield from reader.take("\n")):
                return None  # A new paragraph: this was prose.
            continue
        before = reader.position
        tag = yield from read_tag(reader)
        if tag is None:
            if not (yield from reader.peek()):
                return None
            reader.position = end = before + 1
        elif tag.closing and tag.word == opener.word:
            break
        elif holds_wrapper and opener.role is Role.OTHER and tag.role is Role.OTHER and not tag.closing:
            return None  # This is an argument of a call that began inside this one.
        elif tag.role in (Role.OTHER, Role.QUOTE) or (tag.role in (Role.WRAPPER, Role.NAME) and not tag.closing):
            end = reader.position
            holds_wrapper |= tag.role is Role.WRAPPER
        elif holds_wrapper and tag.role is Role.WRAPPER:
            end = reader.position  # This closes the inner one, so only the value's own closer can end it.
        elif tag.role in (Role.CALL, Role.TOOL) and not tag.closing:
            return None
        elif tag.role in (Role.STRAY, Role.HEADER):
            if start == end:
                start = end = reader.position
        elif not tag.closing and (holds_wrapper or opener.role in (Role.CALL, Role.TOOL)):
            return None  # These are the arguments of a call that began inside this one.
        else:
            reader.position = before
            break
    text = reader.text(start, end).strip()
    return cdata[1] if (cdata := _CDATA.fullmatch(text)) else text


def _typed(key: str, text: str) -> Any:
    value = None if key in _TEXT_ARGUMENTS else jsons.loads(text, strict=False)
    return text if value is None else value


def _elements(reader: Reader) -> Reading[dict[str, Any] | None]:
    """Reads arguments written as tags. None if one is left unfinished."""
    arguments: dict[str, Any] = {}
    key = ""
    for _ in range(_MOST_ARGUMENT_TAGS + 1):
        end = reader.position
        _, tag = yield from next_tag(reader)
        if tag and tag.closing and tag.role in (Role.ARGUMENT, Role.KEY, Role.VALUE):
            continue
        if tag is None or tag.closing or tag.role not in _ARGUMENT_ROLES:
            break
        text = yield from _value(reader, tag)
        if text is None and tag.role is Role.OTHER:
            break
        if text is None:
            return None
        if tag.role is Role.KEY:
            key = text
        else:
            key = (tag.name or key).strip("\"'").lower()
            arguments[key] = _typed(key, text)
    else:
        return None
    if reader.at_limit:
        return None
    reader.position = end
    return arguments


def _bare_argument(reader: Reader, opener: Tag, *, mid_sentence: bool) -> Reading[str | None]:
    """Reads the Q of `<searchWeb>Q</searchWeb>`, unless the two tags read as words of a sentence."""
    spaced = (yield from reader.peek()) in _PROSE_AFTER_TAG
    if spaced and mid_sentence:
        return None
    text = yield from _value(reader, opener)
    if text is None or text.count("`") % 2:
        return None
    end = reader.position
    if spaced:
        yield from reader.run(BLANKS)
        if (yield from reader.peek()).islower():
            return None
    reader.position = end
    return text


def _to_arguments(reader: Reader) -> Reading[Tag | None]:
    """Moves up to the first argument, and returns its tag if it has one."""
    while True:
        start, tag = yield from next_tag(reader)
        if tag and tag.role is Role.CALL_ID:
            yield from reader.run(NAME, LONGEST_NAME)
        elif tag is None or not (tag.role is Role.SEPARATOR or (tag.role is Role.NAME and tag.closing)):
            reader.position = start
            return tag


def _arguments(reader: Reader, name: str, opener: Tag | None, *, mid_sentence: bool) -> Reading[LeakedCall | None]:
    """Reads on from a web tool's name. The opener is the tag that gave the name, if one did."""
    start = reader.position
    if (yield from _to_arguments(reader)):
        return _call(name, (yield from _elements(reader)))
    fenced = opener is None and (yield from reader.take("```"))
    if fenced:
        yield from reader.run(_LETTERS)
        yield from reader.run(SPACE)
    if (yield from reader.peek()) in (("{",) if opener else ("{", "(")):
        arguments = yield from read_json(reader)
        yield from reader.run(_SURPLUS_BRACES)
        if fenced:
            yield from reader.run(SPACE)
            yield from reader.take("```")
        return _call(name, arguments)
    if opener is None:
        return None
    reader.position = start
    text = yield from _bare_argument(reader, opener, mid_sentence=mid_sentence)
    return _call(name, {POSITIONAL: text}) if text else None


def read_message(reader: Reader) -> Reading[list[LeakedCall] | OtherCall | Header]:
    """Reads a Harmony message if it is a call, and otherwise just its header."""
    header = yield from read_header(reader)
    if not (header and header.recipient):
        return header or []
    if not kind_of(header.recipient):
        return OtherCall(_END_OF_MESSAGE)
    start, tag = yield from next_tag(reader)
    if tag and tag.role is Role.WRAPPER and not tag.closing:  # Muse's message holds a whole call.
        start, tag = yield from next_tag(reader)
    opener = tag if tag and tag.role is Role.CALL and kind_of(tag.name) == kind_of(header.recipient) else None
    if not opener:
        reader.position = start
    call = yield from _arguments(reader, header.recipient, opener, mid_sentence=False)
    return [call] if call else []


def read_call(reader: Reader, *, wrapped: bool, mid_sentence: bool) -> Reading[list[LeakedCall] | OtherCall | Header]:
    """Reads the call at the cursor. A bare name makes a call only if it is `wrapped`: right after a wrapper."""
    start = reader.position
    tag = yield from read_tag(reader)
    opener = None
    if tag is None and (yield from reader.peek()) in (("{", "[") if wrapped else ("{",)):
        return (yield from _listed_calls(reader))
    if tag is None:
        name = (yield from _bare_name(reader)) if wrapped else ""
        if name == "function":  # DeepSeek V3 and Step 3 put the call's type first.
            if (yield from _to_arguments(reader)):
                return (yield from read_call(reader, wrapped=False, mid_sentence=mid_sentence))
            name = yield from reader.run(NAME, LONGEST_NAME)
    elif tag.closing:
        return []
    elif tag.role is Role.HEADER:
        reader.position = start
        return (yield from read_message(reader))
    elif tag.name and (tag.role in (Role.WRAPPER, Role.CALL, Role.TOOL) or (wrapped and tag.role is Role.OTHER)):
        name, opener = tag.name, tag
    elif tag.role in (Role.CALL, Role.NAME):
        start, inner = yield from next_tag(reader)
        if inner is None and (yield from reader.peek()) == "{":
            return (yield from _listed_calls(reader))
        if inner and inner.role is not Role.NAME:
            reader.position = start
        name = yield from _bare_name(reader)
    else:
        return []
    name = _tool_name(name)
    if not kind_of(name):
        return OtherCall(opener) if name else []
    call = yield from _arguments(reader, name, opener, mid_sentence=mid_sentence)
    return [call] if call else []


def _skip_element(reader: Reader, opener: Tag) -> Reading[None]:
    """Moves past the opener's closer, however far that is, holding nothing."""
    depth = 1
    while depth:
        reader.let_go()
        if (yield from reader.run(_TEXT)):
            continue
        tag = yield from read_tag(reader)
        if tag:
            if tag.word == opener.word:
                depth += -1 if tag.closing else 1
        elif (yield from reader.peek()):
            reader.position += 1
        else:
            return


def skip_call(reader: Reader, call: OtherCall) -> Reading[None]:
    """Moves past the arguments of another tool's call, so that nothing in them is taken for a call."""
    reader.let_go()
    if call.opener is None:
        yield from reader.run(NAME, LONGEST_NAME)
    first = yield from reader.peek()
    if call.opener and first.isalnum():
        yield from _skip_element(reader, call.opener)
        return
    while True:
        reader.let_go(hold_next=True)  # A web call may be next.
        tag = yield from _to_arguments(reader)
        if tag and not tag.closing and tag.role in _ARGUMENT_ROLES:
            yield from read_tag(reader)
            yield from _skip_element(reader, tag)
        elif first in ("(", "[") or (yield from reader.peek()) == "{":
            reader.let_go()
            yield from read_json(reader)
            return
        else:
            reader.position = reader.anchor
            return
