"""Reading a long page in parts, when there is no time for the whole or no need of it.

Parsing the whole would already use much of that time, so the parts are cut from the source.
"""

import math
import re
import time
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser

from websearch.extract.html import head
from websearch.extract.html.stated_date import stated_date
from websearch.extract.html.tree import parse
from websearch.extract.model import Page
from websearch.ranking.relevance import reading_order

PART_CHARS = 24_000
# Ranking looks at far less of a page than this, so a search gains nothing by converting more.
SEARCHED_CHARS = 1_200_000
GAP = "[…]"

_SAMPLE_PARTS = 3
_FEWEST_PARTS = 4  # These are read even after the deadline.
_HEAD_CHARS = 100_000
_NO_TEXT = re.compile(r"<(?:(script|style)\b(?:[^<]++|<(?!/\1))*+|!--(?:[^-]++|-(?!->))*+-->)", re.IGNORECASE)
# Where a part may start, the best first.
_BOUNDARIES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (r"<h[1-6]\b", r"<(?:p|div|section|dt|tr|li|pre)\b", r"(?<=\n)[^\n]|<", r"\s")
]
# What is in these would be misread in a part that lacks their opening tag.
_CONTEXT = re.compile(r"<(/?)(nav|table|pre|select|svg|template|NAV|TABLE|PRE|SELECT)\b")


class PartialReading:
    """The parts of one page, and the text of those that have been read."""

    def __init__(self, html: str, url: str, content_of: Callable[[LexborHTMLParser, str], Page]) -> None:
        self._html, self._content_of = html, content_of
        self._head = parse(html[:_HEAD_CHARS])
        self._base = head.base_of(self._head, url)
        self._parts = _cut(_NO_TEXT.sub("", html))
        self._read: dict[int, Page] = {}

    @property
    def is_worthwhile(self) -> bool:
        """Whether there are parts enough for leaving some out to save time."""
        return len(self._parts) > _FEWEST_PARTS

    @property
    def is_more_than_a_search_needs(self) -> bool:
        """A page that is only a little longer is still read whole, since only whole pages are cached."""
        return sum(map(len, self._parts)) > 2 * SEARCHED_CHARS

    def seconds_for_all(self) -> float:
        """Estimate the time that the whole page needs, by reading a sample on the machine as busy as it now is."""
        count = len(self._parts)
        sample = {count * (number + 1) // (_SAMPLE_PARTS + 1) for number in range(_SAMPLE_PARTS)}
        started = time.monotonic()
        for index in sample:
            self._read_part(index)
        return (time.monotonic() - started) * count / len(sample)

    def best_parts(self, deadline: float, query: str) -> Page:
        """Return the parts that there is time for, in page order, with a mark for each gap."""
        chosen: list[int] = []
        chars_left = SEARCHED_CHARS if query else math.inf
        for index in reading_order(self._parts, query):
            if len(chosen) >= _FEWEST_PARTS and (time.monotonic() > deadline or chars_left <= 0):
                break
            chars_left -= len(self._parts[index])
            self._read_part(index)
            chosen.append(index)
        texts: list[str] = []
        anchors: dict[str, int] = {}
        length = following = 0
        for index in sorted(chosen):
            part = self._read[index]
            gap = "" if index == following else f"{GAP}\n\n"
            for name, offset in part.anchors.items():
                anchors.setdefault(name, length + len(gap) + offset)
            texts.append(f"{gap}{part.text}\n\n" if part.text else gap)
            length, following = length + len(texts[-1]), index + 1
        notice = self._notice(chosen)
        title, date = head.title_of(self._head), stated_date(self._head, self._html)
        return Page("".join(texts), title, date, anchors=anchors, notice=notice, is_abridged=bool(notice))

    def _read_part(self, index: int) -> None:
        if index not in self._read:
            self._read[index] = self._content_of(parse(self._parts[index]), self._base)

    def _notice(self, chosen: list[int]) -> str:
        if len(chosen) == len(self._parts):
            return ""
        percent = max(100 * len(chosen) // len(self._parts), 1)
        if max(chosen) < len(chosen):
            return f"There was time to read only the first {percent}% of the page."
        return f"Only {percent}% of this long page was read: its start, and where the query's words are."


def _cut(html: str) -> list[str]:
    parts: list[str] = []
    start, still_open = 0, ""
    while start < len(html) or not parts:
        earliest, latest = start + PART_CHARS, start + 2 * PART_CHARS
        boundaries = (boundary.search(html, earliest, latest) for boundary in _BOUNDARIES)
        end = next((boundary.start() for boundary in boundaries if boundary), latest)
        parts.append(still_open + html[start:end])
        is_closed = {tag.lower(): bool(slash) for slash, tag in _CONTEXT.findall(parts[-1])}
        still_open = "".join(f"<{tag}>" for tag in is_closed if not is_closed[tag])
        start = end
    return parts
