"""Reads on from an opener, through the wrappers and closers around calls, and decides what to cut."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from websearch.leaks import calls
from websearch.leaks.calls import LeakedCall, OtherCall
from websearch.leaks.harmony import Header
from websearch.leaks.markdown import Markdown
from websearch.leaks.reader import Reader, Reading
from websearch.leaks.syntax import BEFORE_LIST, Role
from websearch.leaks.tags import BLANKS, SPACE, next_tag, read_tag

_HTML = "div|span|p|a|li|ul|ol|nav|main|header|footer|section|article|aside|form|body|template|td|button|label"
_TOOL_TAG = re.compile(r"<(?:web|search|fetch)[-_]?(?:web|search|fetch)\b", re.IGNORECASE)
_COMPONENT = re.compile(r"<(?:[A-Z][a-z]+[A-Z]?[a-z]+|[a-z]+-[a-z]+)(?:\s[^<>]*)?>")
_NESTED_COMPONENTS = re.compile(r"<[A-Z][a-z]\w*>\s*<(?:Web|Search|Fetch)[A-Z]")
_BESIDE_MARKUP = re.compile(r"(?:</?[A-Za-z][^<>\n]*>|<>)[^\n]*\Z|(?:[>{}(=]|&&|\s\?|\breturn)\s*\Z")
_PARENT = re.compile(rf"(?:^|[>(])[ \t]*<({_HTML}|[A-Z][a-z]\w*)(?:\s[^<>]*)?(?<!/)>", re.MULTILINE)
_MOST_WRAPPERS = 8
_UP_TO_BACKTICK = re.compile(r"[^`\n]*")
_BACKTICKS = re.compile(r"`*")
_UNFINISHED_TAG = re.compile(r"[\w/|:]*")
_BETWEEN_CALLS = re.compile(r"[\s;,]*")
_AFTER_ELEMENT = (";", ")", "}")
_ENDS_OF_SEQUENCE = ("s", "eos", "endofturn", "endofsentence")  # Tokens that have no bars, such as `</s>`.
_LINES_GO_ON = ("=", "(", "[", "\\")
_NO_ARGUMENTS = {"version", "private", "dependencies", "results", "result"}


def is_component(markup: str) -> bool:
    """Whether it starts as JSX or a custom element would, which GLM's `<searchWeb>` does not."""
    return bool(_TOOL_TAG.match(markup) and _COMPONENT.match(markup))


def _stands_among_elements(before: str, markup: str) -> bool:
    """Return whether the text before the tag shows it to be one of several JSX or HTML elements."""
    if not _TOOL_TAG.match(markup):
        return bool(_NESTED_COMPONENTS.match(markup))
    if any(f"</{parent[1]}" not in before[parent.end() :] for parent in _PARENT.finditer(before)):
        return True
    return is_component(markup) and bool(_BESIDE_MARKUP.search(before))


class Passed(Enum):
    """What lies between the opener and the cursor after a reading."""

    TEXT = auto()
    EXAMPLE = auto()  # A call, but in code.
    QUOTATION = auto()  # Calls that the model only repeats.
    TOKENS = auto()  # Of the template: they say nothing.
    CALLS = auto()  # To any tool.


@dataclass(frozen=True)
class _Wrapper:
    word: str
    start: int
    end: int


class Cutter:
    def __init__(self, reader: Reader, is_ours: Callable[[str], bool], is_quoted: Callable[[str], bool]) -> None:
        self.calls: list[LeakedCall] = []
        self.cuts: list[tuple[int, int]] = []
        self.kept: set[str] = set()  # Open wrappers that stay, since they hold another tool's call.
        self.quoted: list[LeakedCall] = []
        self._reader, self._is_ours, self._is_quoted = reader, is_ours, is_quoted

    def read_tagged(self, markdown: Markdown) -> Reading[Passed | Header]:
        """Reads one call, or all the web calls that share a wrapper."""
        reader = self._reader
        start = end = reader.position
        found: list[LeakedCall] = []
        wrappers: list[_Wrapper] = []
        while wrappers or not found:
            if found:
                yield from reader.run(_BETWEEN_CALLS)
            wrapped = yield from self._read_wrappers(wrappers, after=end)
            resume = reader.position
            more = yield from calls.read_call(reader, wrapped=wrapped, mid_sentence=markdown.mid_sentence())
            if isinstance(more, Header):
                if found:
                    break
                return more
            if isinstance(more, OtherCall) or not self._are_ours(more):
                self._cut(start, end, found, keep=[wrapper for wrapper in wrappers if wrapper.start < end])
                if isinstance(more, OtherCall):
                    yield from calls.skip_call(reader, more)
                yield from self._skip_closers(wrappers)
                return Passed.CALLS
            if not more or (yield from self._inside_span(markdown)):
                break
            yield from self._read_closers(wrappers)
            if not found and (yield from self._is_element(start, markdown)):
                break
            found += more
            end = reader.position
        if found:
            reader.position = end
            return self._cut(start, end, found, keep=[])
        reader.position = max(resume, start + 1)
        if more:
            return Passed.EXAMPLE
        return Passed.TOKENS if resume > start and not wrapped else Passed.TEXT

    def read_untagged(self, opener: str, markdown: Markdown, *, starts_reply: bool) -> Reading[Passed | Header]:
        """Read calls that have no tag. Only a reply that is JSON, or ends in a Python list, counts."""
        reader = self._reader
        start = reader.position
        found: list[LeakedCall] = []
        is_marked = yield from reader.take(BEFORE_LIST)
        is_named = opener[0].isalpha() and not is_marked  # It starts with the tool's name, or with a header.
        is_header = is_named and "=" in opener
        in_code = markdown.last_words.rstrip().endswith(_LINES_GO_ON)
        may_end_text = not (is_named or in_code) if opener.endswith("(") else starts_reply
        is_marked |= is_header or (is_named and opener.endswith(("<", "[")))
        while True:
            if is_header:
                more = yield from calls.read_message(reader)
            else:
                more = yield from calls.read_call(reader, wrapped=True, mid_sentence=False)
            if isinstance(more, Header) and not found:
                return more
            if not (isinstance(more, list) and more and self._are_ours(more) and all(map(_asks_plainly, more))):
                break
            found += more
            arguments_end = reader.position
            yield from self._read_closers([])
            end = reader.position
            is_tagged = end > arguments_end or is_marked
            if not is_tagged:
                yield from reader.run(_BETWEEN_CALLS)
            if is_tagged or (may_end_text and not reader.at_limit and not (yield from reader.peek())):
                reader.position = end
                if (yield from self._inside_span(markdown)):
                    reader.position = start + 1
                    return Passed.EXAMPLE
                return self._cut(start, end, found, keep=[])
            if not may_end_text:
                break
        reader.position = start + 1
        return Passed.TEXT

    def _are_ours(self, found: list[LeakedCall]) -> bool:
        return all(self._is_ours(call.name) for call in found)

    def _is_element(self, start: int, markdown: Markdown) -> Reading[bool]:
        """Whether what was read is a tag such as `<WebSearch>`, among other elements."""
        reader = self._reader
        markup, end = reader.text(start), reader.position
        is_element = _stands_among_elements(markdown.last_words, markup)
        if not is_element and is_component(markup):
            _, tag = yield from next_tag(reader)
            is_element = tag.role is Role.OTHER if tag else (yield from reader.peek()) in _AFTER_ELEMENT
            reader.position = end
        if is_element:
            markdown.hold_example_open()
        return is_element

    def _read_wrappers(self, wrappers: list[_Wrapper], after: int) -> Reading[bool]:
        """Moves up to a call. True if a wrapper opened on the way."""
        reader = self._reader
        opened = 0
        while True:
            start, tag = yield from next_tag(reader)
            if not tag or tag.role is not Role.WRAPPER or tag.closing or tag.name or opened == _MOST_WRAPPERS:
                reader.position = start
                return opened > 0
            opened += 1
            # An earlier call's wrapper of the same kind has lost its closer.
            wrappers[:] = [wrapper for wrapper in wrappers if wrapper.word != tag.word or wrapper.start >= after]
            yield from reader.run(SPACE)
            wrappers.append(_Wrapper(tag.word, start, reader.position))

    def _read_closers(self, wrappers: list[_Wrapper]) -> Reading[None]:
        """Moves past what is left of a web call's markup, but not past the space after it."""
        reader = self._reader
        while True:
            end = reader.position
            yield from reader.run(SPACE)
            tag = yield from read_tag(reader)
            if tag is None:
                if (yield from reader.take("</")) or (yield from reader.take("<|")):
                    yield from reader.run(_UNFINISHED_TAG)
                    if not (reader.at_limit or (yield from reader.peek())):
                        return  # The text ends in the middle of a closer.
            elif tag.role is Role.STRAY or (tag.word in _ENDS_OF_SEQUENCE and (tag.closing or tag.word != "s")):
                continue
            elif tag.closing and tag.role is not Role.OTHER:
                own = [wrapper for wrapper in wrappers if wrapper.word == tag.word]
                if own:
                    del wrappers[wrappers.index(own[-1]) :]
                if own or tag.word not in self.kept:
                    continue
            reader.position = end
            return

    def _skip_closers(self, wrappers: list[_Wrapper]) -> Reading[None]:
        """Moves past the closers of another tool's call, and notes which wrappers are still open."""
        reader = self._reader
        self.kept.update(wrapper.word for wrapper in wrappers)
        while True:
            reader.let_go(hold_next=True)
            _, tag = yield from next_tag(reader)
            if tag is None or not tag.closing or tag.role is Role.OTHER:
                break
            self.kept.discard(tag.word)
        reader.position = reader.anchor

    def _inside_span(self, markdown: Markdown) -> Reading[bool]:
        """Settles whether a backtick before the call opened a code span: it must close in the same paragraph."""
        reader = self._reader
        end = reader.position
        while markdown.span:
            yield from reader.run(_UP_TO_BACKTICK)
            if len((yield from reader.run(_BACKTICKS))) == markdown.span or reader.at_limit:
                markdown.hold_example_open()
                return True
            if (yield from reader.take("\n")):
                yield from reader.run(BLANKS)
                if (yield from reader.take("\n")):
                    markdown.end_span()
            elif not (yield from reader.peek()):
                markdown.end_span()
        reader.position = end
        return False

    def _cut(self, start: int, end: int, found: list[LeakedCall], keep: list[_Wrapper]) -> Passed:
        """Cuts out the markup of the calls, all but the wrappers in `keep`, unless the model is only quoting it."""
        found = [replace(call, offset=start) for call in found]
        if found and self._is_quoted(self._reader.text(start, end)):
            self.quoted += found
            return Passed.QUOTATION
        self.calls += found
        for stop, restart in [*((wrapper.start, wrapper.end) for wrapper in keep), (end, end)]:
            if start < stop:
                self.cuts.append((start, stop))
            start = restart
        return Passed.CALLS


def _asks_plainly(found: LeakedCall) -> bool:
    """A package's manifest or a result may be named as a web tool is, and a sketch of a tool has types for values."""
    return _NO_ARGUMENTS.isdisjoint(found.arguments) and found.call.target not in ("", "string", "str")
