"""A cursor over text that is still arriving.

Parsers are generators that yield when they need more text. They never see where it was cut, and never read it
again after a wait.
"""

import re
from collections.abc import Generator
from typing import TypeAlias, TypeVar

from websearch.leaks.syntax import plain

HOLD_LIMIT = 8192
_BEHIND = 4  # Characters before the anchor that a pattern may look at.

_Result = TypeVar("_Result")
Reading: TypeAlias = Generator[None, None, _Result]


class Reader:
    """Reads within HOLD_LIMIT characters of an anchor, and can go back as far as the anchor."""

    def __init__(self) -> None:
        self.position = 0
        self.anchor = 0
        self.end = 0  # Of what can be read so far.
        self.ended = False  # Waiting will not move the end: the text is closed, or a wall stands there.
        self.holding = False  # Whether the text from the anchor on may yet be cut.
        self.past_wall: int | None = None  # Where the wall that stands at the end is over.
        self._wall: re.Pattern[str] | None = None
        self._closed = False
        self._furthest = self._read_again = 0
        self._base = 0
        self._text = ""
        self._plain = ""

    def append(self, text: str, *, close: bool = False) -> None:
        done = max(self.anchor - _BEHIND - self._base, 0)
        self._text = self._text[done:] + text
        self._plain = self._plain[done:] + plain(text)
        self._base += done
        self._closed = close
        self._find_end()

    def stop_at(self, wall: re.Pattern[str] | None) -> None:
        """Make the text seem to end where the pattern matches. A match without a named group is only a start."""
        self._wall, self.end = wall, self.position
        self._find_end()

    def _find_end(self) -> None:
        found = self._wall.search(self._plain, self.end - self._base) if self._wall else None
        self.past_wall = self._base + found.end() if found and found.lastgroup else None
        self.ended = self._closed or self.past_wall is not None
        stops = found and (found.lastgroup or not self._closed)
        self.end = self._base + (found.start() if found and stops else len(self._plain))

    def let_go(self, *, hold_next: bool = False) -> None:
        """Settles the text before the cursor and, unless told to hold it, whatever is read next."""
        self.anchor = self.position
        self.holding = hold_next

    def ration_rereading(self) -> None:
        """Skips what was read ahead of the cursor, once more has been read twice than there is text.

        This keeps the work linear when each of many openers leads far ahead to nothing.
        """
        if self._read_again > self.position + HOLD_LIMIT:
            self.position = max(self.position, self._furthest)
        self._read_again += max(self._furthest - self.position, 0)
        self._furthest = 0

    @property
    def at_limit(self) -> bool:
        return self.position >= self.anchor + HOLD_LIMIT

    def text(self, start: int, end: int | None = None) -> str:
        """The text as it came, up to the cursor by default."""
        if end is None:
            end = self.position
        return self._text[start - self._base : end - self._base]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Matches at the cursor as if the text started there."""
        stop = min(self.position + HOLD_LIMIT, self.end)
        return pattern.match(self._plain[self.position - self._base : stop - self._base])

    def find(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Moves to the next match in what has arrived, however far, or else to the end."""
        found = pattern.search(self._plain, self.position - self._base, self.end - self._base)
        self.position = self._base + found.start() if found else self.end
        return found

    def peek(self) -> Reading[str]:
        """The next character, made plain, or "" at the end or the limit."""
        if self.position >= self.anchor + HOLD_LIMIT:
            return ""
        while self.position == self.end:
            if self.ended:
                return ""
            yield
        return self._plain[self.position - self._base]

    def take(self, expected: str) -> Reading[bool]:
        """Moves past the expected text if that comes next, in either case."""
        start = self.position
        for character in expected:
            if (yield from self.peek()).lower() != character:
                self.position = start
                return False
            self.position += 1
        return True

    def run(self, characters: re.Pattern[str], longest: int = HOLD_LIMIT) -> Reading[str]:
        """Moves past a run, given as `[...]*`, and returns it made plain."""
        start = self.position
        stop = min(start + longest, self.anchor + HOLD_LIMIT)
        while True:
            found = characters.match(self._plain, self.position - self._base, min(stop, self.end) - self._base)
            if found:
                self.position = self._base + found.end()
            if self.position < self.end or self.position >= stop or self.ended:
                self._furthest = max(self._furthest, self.position)
                return self._plain[start - self._base : self.position - self._base]
            yield
