"""Goes through one block of text, and decides where a call may start: not in an example, and perhaps in a thought."""

import bisect
import re
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from websearch.leaks.calls import LeakedCall
from websearch.leaks.cutter import Cutter, Passed
from websearch.leaks.harmony import Header
from websearch.leaks.markdown import Markdown
from websearch.leaks.openers import ANALYSIS_END, MARKUP, THOUGHT_END
from websearch.leaks.reader import HOLD_LIMIT, Reader, Reading
from websearch.leaks.tags import SPACE

_MARKUP_STAND_IN = "\ufffc"
_OPENER_AND_SPACE = 48
_AFTER_WORD = frozenset(" ,.;:)")
_NOT_A_MARK = re.compile(r"""[^`~"'”’」»<\-]*""")
_MOST_EXAMPLES_READ = 256  # Each is read again to be reported, and a model that loops may write thousands.


class TextReason(Enum):
    """Why a call was left as text. Each value completes "It was not run, because ..."."""

    QUOTED = "it stands verbatim in a user's message or a tool's result"
    IN_CODE = "it is in code or a quotation"
    ANNOUNCED = "the sentence before it says that it is an example"


class TextCall(NamedTuple):
    """A web call that was left as text."""

    call: LeakedCall
    reason: TextReason


class Scanner:
    """Any chunking of a text gives the same results, and its lists only grow."""

    def __init__(
        self, is_ours: Callable[[str], bool] = lambda _: True, is_quoted: Callable[[str], bool] = lambda _: False
    ) -> None:
        """`is_ours` is asked with a tool's name, and `is_quoted` with the whole markup of a call about to be cut."""
        self._is_ours = is_ours
        self._reader = Reader()
        self._cutter = Cutter(self._reader, is_ours, is_quoted)
        self.calls, self.cuts = self._cutter.calls, self._cutter.cuts
        self.examples: list[int] = []  # Where an opener was left as text, since it is in an example.
        self._announced: set[int] = set()  # Those of them that a sentence, rather than Markdown, made examples.
        self.thought_edges: list[int] = []  # Where reasoning starts and ends, by turns.
        self.speaks = False  # There is more than reasoning.
        self.began_in_thought = False  # A lone `</think>` has shown so.
        self._markdown = Markdown()
        self._at_start = True  # Of the text, or of a stretch of it that a thought's tag sets apart.
        self._opener_was_shown = False  # `<think>` stood in an example, so its closer will too.
        self._opener_was_word = False  # It stood in a sentence, which may be the reply's own.
        self._example_end = 0
        self._scanning = self._scan()

    @property
    def settled(self) -> int:
        """Everything before this offset is decided for good."""
        reader = self._reader
        return reader.anchor if reader.holding else reader.end

    def is_thought(self, offset: int) -> bool:
        """Return whether the offset lies in reasoning. Until a tag is seen, a lone `</think>` may change that."""
        return bisect.bisect_right(self.thought_edges, offset) % 2 == 1

    def feed(self, text: str) -> None:
        self._reader.append(text)
        next(self._scanning)

    def close(self) -> None:
        """Decides on all the text as if it ended here. More may be fed all the same."""
        self._reader.append("", close=True)
        next(self._scanning)

    def left_as_text(self, text: str) -> list[TextCall]:
        """Return the web calls that were not cut, in order. `text` is all that was fed, since little of it is kept."""
        left = [TextCall(call, TextReason.QUOTED) for call in self._cutter.quoted]
        read_up_to = 0
        for start in self.examples[:_MOST_EXAMPLES_READ]:
            if start < read_up_to:  # One call has several openers.
                continue
            calls, length = self._calls_opening(text[start : start + HOLD_LIMIT])
            reason = TextReason.ANNOUNCED if start in self._announced else TextReason.IN_CODE
            left += [TextCall(replace(call, offset=start), reason) for call in calls]
            read_up_to = start + length
        return sorted(left, key=lambda each: each.call.offset)

    def _calls_opening(self, text: str) -> tuple[list[LeakedCall], int]:
        """Return the calls that the text would start with if it stood alone, and the length of their markup."""
        reader = Reader()
        reader.append(text, close=True)
        reader.holding = True
        cutter, opener = Cutter(reader, self._is_ours, lambda _: False), reader.match(MARKUP)
        if opener and opener.lastgroup == "untagged":
            next(cutter.read_untagged(opener[0], Markdown(), starts_reply=True), None)
        else:
            next(cutter.read_tagged(Markdown()), None)
        return cutter.calls, cutter.cuts[-1][1] if cutter.cuts else 0

    @property
    def _thinking(self) -> bool:
        return len(self.thought_edges) % 2 == 1

    def _scan(self) -> Reading[None]:
        reader = self._reader
        while True:
            while self._at_start and (yield from reader.run(SPACE)):
                self._pass_text()
            found = (self._at_start and reader.match(MARKUP)) or reader.find(MARKUP)
            self._pass_text()
            if found and found.lastgroup:
                yield from self._read_markup(found.lastgroup, found[0])
                reader.ration_rereading()
                self._pass_text()
            elif found and reader.ended:
                reader.position += 1
                self._pass_text()
            elif not found and reader.past_wall is not None:
                self._end_thought(reader.past_wall)
            else:
                reader.holding = found is not None and not found.lastindex and not self._markdown.in_example()
                yield

    def _pass_text(self, *, says_nothing: bool = False) -> None:
        text = self._reader.text(self._reader.anchor)
        self._markdown.feed(text)
        if text.strip():
            self._cutter.kept.clear()
            self._at_start = False
            self.speaks |= not (says_nothing or self._thinking)
        self._reader.let_go()

    def _start_afresh(self, position: int) -> None:
        self._reader.position = position
        self._reader.let_go()
        self._markdown, self._at_start = Markdown(), True

    def _read_markup(self, form: str, opener: str) -> Reading[None]:
        reader, markdown = self._reader, self._markdown
        start, end = reader.position, reader.position + len(opener)
        if form == "thought":
            yield from self._read_thought_opener(end)
            return
        if form == "closer":
            yield from self._read_lone_closer(end)
            return
        reader.holding = True
        passed: Passed | Header = Passed.EXAMPLE
        if markdown.in_example() or markdown.announces_example() or (form == "untagged" and self._continues_example()):
            if markdown.follows_announcement:
                self._announced.add(start)
            markdown.hold_example_open()
            reader.position += 1
        elif form == "tagged":
            passed = yield from self._cutter.read_tagged(markdown)
        else:
            passed = yield from self._cutter.read_untagged(opener, markdown, starts_reply=self._at_start)
        if isinstance(passed, Header):
            self._start_afresh(reader.position)
            if passed.is_analysis and not self._thinking:
                self._begin_thought(start, ANALYSIS_END)
        elif passed in (Passed.CALLS, Passed.QUOTATION):
            markdown.feed(_MARKUP_STAND_IN)  # Backticks and quotes in a call are not the reply's Markdown.
            reader.let_go()
            self._at_start = False
            self.speaks |= not self._thinking
        elif passed is Passed.TOKENS:
            self._pass_text(says_nothing=True)
        elif passed is Passed.EXAMPLE:
            self.examples.append(start)

    def _continues_example(self) -> bool:
        """A call has not lost its opener if that stands just before it, in an example."""
        is_near = bool(self.examples) and self._reader.position - self.examples[-1] < _OPENER_AND_SPACE
        return is_near and self._markdown.last_words.rstrip().endswith((">", "]"))

    def _read_thought_opener(self, end: int) -> Reading[None]:
        reader, markdown = self._reader, self._markdown
        start, reader.position = reader.position, end
        self._opener_was_shown = markdown.in_example() or markdown.span > 0
        if self._thinking or self._opener_was_shown:
            return
        if markdown.mid_sentence() and (yield from reader.peek()) in _AFTER_WORD:
            self._opener_was_word = True
        else:
            self._start_afresh(end)
            self._begin_thought(start, THOUGHT_END)

    def _begin_thought(self, start: int, ending: re.Pattern[str]) -> None:
        """Enter reasoning. Nothing that is left open in it, be it Markdown or a call, reaches past its end."""
        self.thought_edges.append(start)
        self._reader.stop_at(ending)

    def _end_thought(self, end: int) -> None:
        self.thought_edges.append(end)
        self._start_afresh(end)
        self._reader.stop_at(None)

    def _read_lone_closer(self, end: int) -> Reading[None]:
        """The first one ends a thought that the prompt opened. Code is over too, unless it goes on to close."""
        reader, markdown = self._reader, self._markdown
        mark = markdown.awaited_mark()
        reader.position = end
        self._pass_text(says_nothing=True)
        was_shown, self._opener_was_shown = self._opener_was_shown, False
        if self._thinking or (was_shown and (mark or markdown.in_example())):
            return
        if not self.thought_edges:
            self.thought_edges += [0, end]
            self.began_in_thought = True
            self.speaks = self._opener_was_word
        if mark and end > self._example_end:
            reader.holding = True
            self._example_end = yield from self._offset_of(mark)
            reader.position = end
        if end > self._example_end and (mark or not markdown.line_is_example()):
            self._start_afresh(end)

    def _offset_of(self, mark: str) -> Reading[int]:
        """Return the offset of the mark that closes an example, or 0. A fence may be longer than what is held."""
        reader = self._reader
        while True:
            if "\n" in (yield from reader.run(_NOT_A_MARK)) and len(mark) < 3:
                return 0
            if reader.at_limit or (yield from reader.take(mark)):
                return reader.position
            if not (yield from reader.peek()):
                return 0
            reader.position += 1


def parse_call(markup: str) -> LeakedCall | None:
    """The web call in a function name that a server half parsed, such as `web_search<arg_key>query...`."""
    scanner = Scanner()
    scanner.feed(f"<tool_call>{markup}</tool_call>")
    scanner.close()
    return scanner.calls[0] if scanner.calls and scanner.cuts[0][0] == 0 else None
