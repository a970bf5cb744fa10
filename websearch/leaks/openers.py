"""Patterns for what can start a call or a thought, built from the tables.

In each, a match with a named group is whole. One without means that the text ends in the start of a match.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal, NamedTuple

from websearch.leaks import syntax
from websearch.leaks.syntax import Role, names_of, plain
from websearch.tools.names import COMMON_NAMES, NAME_PREFIXES, WEB_NAMES

_GAP = f"{syntax.GAP}{{0,{syntax.LONGEST_GAP}}}"
_SPACE = r"\s{0,24}+"
_QUOTE = "[\"'“”‘’]"
_MINOR_KEYS = ("id", "type", "index", "call_id", "tool_call_id", "query", "url", "prompt")  # May precede the name.
_AT_BRACKET = r"(?=[<\[\]])"
# Only a list may be indented: an ordinary JSON answer has many indented objects.
_LINE_START = r"(?:(?<![^\n])|(?=\[)(?:(?<=\n )|(?<=\n  )|(?<=\n   )))(?=[\[{a-z])"
_MAY_OPEN = r"(?!(?<=[^\n])[^<\[\]{])"  # At a bracket, or at a line's start. Most characters fail only this, quickly.
_STOPS = ".!?:。"
_AFTER_SENTENCE = rf'(?=\{{)(?:(?<=[{_STOPS}])(?<!":)|(?<=[{_STOPS}] )(?<!": ))'
_MENTION_MARKS = "`\"'"  # A closer between two of these is only spoken of.
_LONGEST_LOOK = 4096  # Longer text with a thought's tag is left to the scanner, which does not copy it for each.


class _Patterns:
    """Builds each pattern whole or, if `unfinished`, so that the text may end at any point in it."""

    def __init__(self, *, unfinished: bool) -> None:
        self._or_end = r"|\Z" if unfinished else ""

    def any_of(self, phrases: Iterable[str], gap: str = _GAP) -> str:
        branches = []
        for first, group in groupby(sorted(phrases, reverse=True), key=lambda phrase: phrase[:1]):
            rest = self.any_of((phrase[1:] for phrase in group), gap) if first else ""
            branches.append((gap if first == " " else re.escape(first)) + rest)
        return branches[0] if len(branches) == 1 and not self._or_end else self._one("|".join(branches))

    def tagged(self) -> str:
        """Return the openers that are tags.

        Each goes past the name, so `<function f at 0x1>` and `<toolbar>` are none.
        """
        names = names_of(Role.WRAPPER) | names_of(Role.CALL)
        square = {name for name in names if name.startswith("[")}
        others = (
            *(f"{name} >" for name in names_of(Role.TOOL)),
            *(f"{name} |" for name in syntax.LEADING_TOKENS),
            *(f"| {name[1:]} |" for name in names_of(Role.HEADER)),
            *("open > tools", "open > call"),
        )
        named = self.any_of(names - square) + _GAP + self.any_of((">", "=", "name", "tool", "id", syntax.NAME_ENDING))
        tag = f"<{_GAP}(?:{self.any_of(syntax.NAMESPACES)}{_GAP})?(?:{named}|{self.any_of(others)})"
        tokens = (syntax.MINIMAX_TOKEN, syntax.MINIMAX_TOKEN[1:], *(name[:-1] for name in square))
        return f"{tag}|{self.any_of(tokens)}"

    def thought_tag(self, *, closing: bool) -> str:
        return self.any_of(pair[closing] for pair in syntax.THOUGHT_TAGS)

    def untagged(self) -> str:
        """Goes past a web tool's name, or up to arguments in JSON that come before the name."""
        brace = self._one(r"\{") + _SPACE
        strings = (rf"{a}(?:[^\\{b}\n]|\\.?){{0,300}}+{self._one(b)}" for a, b in ('""', "''", "“”"))
        value = self._one("|".join((*strings, r"\d{1,20}+")))
        minor = f"(?:{self._key(_MINOR_KEYS)}{value}{_SPACE}{self._one(',')}{_SPACE}){{0,4}}"
        objects = rf"(?:\[{_SPACE})?{brace}{minor}"
        json = f"(?:{self.any_of([syntax.BEFORE_LIST])})?{objects}(?:{self._key(syntax.WRAPPING_KEYS)}{objects}){{0,2}}"
        arguments = rf"{self._key(syntax.ARGUMENT_KEYS)}{_QUOTE}?{self._one('[{]')}"
        # A Harmony header whose `<|start|>assistant` was in the prompt.
        starts = [f"{word}to = " for word in ("", "assistant ", "commentary ", "analysis ")]
        header = f"(?-i:{self.any_of(starts, gap=' ?')})"
        before = rf"{json}(?:{self._key(syntax.NAME_KEYS)})?{self._one(_QUOTE)}|\[{_SPACE}|{header}"
        prefix = f"(?-i:{self.any_of(NAME_PREFIXES)})?"
        name = f"(?:{before}){prefix}{self.any_of(WEB_NAMES, gap='[_.:-]?')}"
        # So that a line of prose is seldom held, few names count with nothing before them.
        alone = prefix + self.any_of(COMMON_NAMES, gap="_?")
        after = rf"(?::\d{{0,4}})?(?:{_QUOTE}|\s{{0,2}}{self.any_of([*'<[{(', 'json', 'code'])})"
        return f"(?:{name}|{alone}){after}|{json}{arguments}|{self.any_of(['to=self<|'])}"

    def _key(self, names: Iterable[str]) -> str:
        return f"{_QUOTE}?{self.any_of(names)}{_QUOTE}?{_SPACE}{self._one(':')}{_SPACE}"

    def _one(self, pattern: str) -> str:
        return f"(?:{pattern}{self._or_end})"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


_WHOLE, _START = _Patterns(unfinished=False), _Patterns(unfinished=True)
_CLOSER = _WHOLE.thought_tag(closing=True)
_THOUGHT_END = rf"(?P<closer>(?<![{_MENTION_MARKS}]){_CLOSER}|{_CLOSER}(?=[^{_MENTION_MARKS}]))"
_THOUGHT_TAG_START = f"{_START.thought_tag(closing=False)}|{_START.thought_tag(closing=True)}"
_HARMONY_ENDS = ("<| end |>", "<| return |>", "<| eom |>")
_HARMONY_STARTS = ("<| start |>", "<| channel |> final")  # Any other channel may be that of a drafted call.

# These are for plain() text. In the first, the unnamed group is set if what has started can only be a thought's tag.
MARKUP = _compile(
    rf"{_MAY_OPEN}(?:"
    rf"{_AT_BRACKET}(?:(?P<tagged>{_WHOLE.tagged()})|(?P<thought>{_WHOLE.thought_tag(closing=False)})|{_THOUGHT_END})"
    rf"|(?:{_LINE_START}|{_AFTER_SENTENCE})(?:(?P<untagged>{_WHOLE.untagged()})|(?:{_START.untagged()})\Z)"
    rf"|{_AT_BRACKET}(?:{_START.tagged()}|({_THOUGHT_TAG_START}))\Z"
    ")"
)
THOUGHT_END = _compile(rf"{_AT_BRACKET}(?:{_THOUGHT_END}|{_START.thought_tag(closing=True)}\Z)")
ANALYSIS_END = _compile(
    rf"(?=<)(?:(?P<closer>{_WHOLE.any_of(_HARMONY_ENDS)}|(?={_WHOLE.any_of(_HARMONY_STARTS)}))"
    rf"|{_START.any_of(_HARMONY_ENDS + _HARMONY_STARTS)}\Z)"
)


class OpenerMatch(NamedTuple):
    """Whether the text so far holds the opener of a call, or else ends in the start of one."""

    opener: Literal["none", "partial", "whole"]
    tail: str  # Stands for all of that text when more comes.


AT_START = OpenerMatch("none", "")
MID_LINE = OpenerMatch("none", "*")
_CONTEXT = re.compile(rf'(?:\n {{0,3}}|"|(?!(?<="):)[{_STOPS}] ?)\Z')  # What an opener looks behind at.


def look(before: OpenerMatch, more: str) -> OpenerMatch:
    """A scanner cuts nothing of the text up to where this says "none", and nothing at all unless it says "whole"."""
    text = before.tail + plain(more) if before.tail else plain(more).lstrip()
    while (found := MARKUP.search(text)) and found.lastgroup in ("thought", "closer"):
        if len(text) > _LONGEST_LOOK:
            return OpenerMatch("whole", "")
        text = text[found.end() :].lstrip()
    if found and found.lastgroup:
        return OpenerMatch("whole", "")
    start = found.start() if found else len(text)
    behind = _CONTEXT.search(text, max(start - 4, 0), start)
    if behind:
        context = behind[0]
    elif start:
        context = MID_LINE.tail
    else:
        context = "\n" if found else ""
    return OpenerMatch("partial" if found and not found.lastindex else "none", context + text[start:])
