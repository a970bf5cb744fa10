"""What a fetch shows of a page: a continuous stretch of it, and the passages elsewhere that match a prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from websearch.common.text import shorten
from websearch.extract.model import Page, PageError
from websearch.ranking.passages import section_length
from websearch.ranking.selection import RankedPassage

FOCUSED_CHARS = 8000  # For a fetch that says what it wants, by a prompt or a fragment.
LABEL_CHARS = len("\n\n[offset 10000000]\n")

_NOTICE_CHARS = 200
_SHORTEST_SECTION = 80  # A section with less is only a heading, and what it names follows it.
_LINE_NUMBER = re.compile(r"L(\d{1,7})(?:C\d+)?(?:-L?\d+(?:C\d+)?)?")
_LINES_BEFORE = 5
_ID_OR_ROUTE = re.compile(r"\d{4}|^[/!]|=")  # Such as `#answer-123456` or `#/guide`.


@dataclass(frozen=True)
class Excerpt:
    """The part of a page that a fetch shows. It can be written again in less room without losing the best."""

    page_chars: int
    start: int  # Of the stretch, in the page.
    stretch: str
    passages: tuple[RankedPassage, ...] = ()  # Best first.
    is_section: bool = False  # The stretch is what the URL's fragment names.
    notice: str = ""  # Sentences that the model must read first.

    @property
    def is_focused(self) -> bool:
        return self.is_section or bool(self.passages)

    def within(self, max_chars: int) -> str:
        """Return the text for the model. Unless it reaches the page's end, it says how to read on."""
        notice = shorten(f"[{self.notice}]", max_chars // 3) + "\n\n" if self.notice else ""
        room = max(max_chars - len(notice), 1)
        return notice + (self._with_passages(room) or self._stretch_alone(room))

    def _stretch_alone(self, max_chars: int) -> str:
        if self.start + len(self.stretch) == self.page_chars and len(self.stretch) <= max_chars:
            return self.stretch
        text = _whole_lines(self.stretch, max(max_chars - len(self._cut_notice(self.page_chars)), 1))
        return (text + self._cut_notice(self.start + len(text)))[:max_chars]

    def _cut_notice(self, end: int) -> str:
        return f"\n[Cut at {end} of {self.page_chars} characters. To read on, fetch it again with offset={end}.]"

    def _with_passages(self, max_chars: int) -> str:
        """Return nothing if no passage beyond the stretch fits. A page's start is shown to say what the page is."""
        room = max_chars - _NOTICE_CHARS
        text = _whole_lines(self.stretch, max(room * 2 // 3 if self.is_section else room // 10, 0))
        end = self.start + len(text)
        room -= len(text)
        kept = []
        for passage in self.passages:
            is_shown = self.start <= passage.offset and passage.offset + len(passage.body) <= end
            if not is_shown and len(passage.text) + LABEL_CHARS <= room:
                room -= len(passage.text) + LABEL_CHARS
                kept.append(passage)
        if not kept:
            return ""
        above = "The fragment's section" if self.is_section else "Its start"
        notice = (
            f"[Cut: the page has {self.page_chars} characters. {above} is above, and matching passages follow."
            f" To read on, fetch it again with offset={end}, or with a passage's offset.]"
        )
        return f"{text.rstrip()}\n\n{notice}{_labelled(sorted(kept))}".lstrip()


def window(page: Page, offset: int, max_chars: int) -> Excerpt:
    """Return the page from `offset` on."""
    length = len(page.text)
    if offset >= length:
        raise PageError(f"Offset {offset} is past the end: the page has {length} characters.", "invalid_tool_input")
    return Excerpt(length, offset, page.text[offset : offset + max_chars])


def fragment_of(url: str) -> str:
    return unquote(url.strip().partition("#")[2])


def words_of(fragment: str) -> str:
    """Return what to search for in place of a fragment that names no element, or nothing for an id or a route."""
    if ":~:text=" in fragment:
        return fragment.partition(":~:text=")[2]
    return "" if _ID_OR_ROUTE.search(fragment) else fragment


def section(page: Page, fragment: str, max_chars: int) -> Excerpt | None:
    """Return the section that a URL's fragment names, or None if the page has no such place."""
    whole_page = window(page, 0, max_chars)
    max_chars = min(max_chars, FOCUSED_CHARS)
    name = fragment.partition(":~:")[0]
    start = page.anchors.get(name, page.anchors.get(f"user-content-{name}"))
    line = _LINE_NUMBER.fullmatch(name)
    if start is None and line:  # As code hosts link to a line of a file.
        skipped = max(int(line[1]) - 1 - _LINES_BEFORE, 0)
        lines = page.text.split("\n", skipped)
        if len(lines) > skipped:
            return Excerpt(len(page.text), len(page.text) - len(lines[-1]), lines[-1][:max_chars], is_section=True)
    if not isinstance(start, int) or not 0 <= start < len(page.text):
        return None
    text = page.text[start : start + max_chars]
    length = section_length(text)
    if length < _SHORTEST_SECTION:
        length += section_length(text[length:])
    if start == 0 and (length == len(text) or not text.startswith("#")):  # Such as `#top`, or the page's title.
        return whole_page
    return Excerpt(len(page.text), start, text[:length], is_section=True)


def _whole_lines(text: str, max_chars: int) -> str:
    """Return the start of `text`, which ends with a line unless that would waste much of the room."""
    if len(text) <= max_chars:
        return text
    line_end = text.rfind("\n", max_chars * 4 // 5, max_chars)
    return text[: line_end + 1] if line_end >= 0 else text[:max_chars]


def _labelled(passages: Sequence[RankedPassage]) -> str:
    """Return passages in page order, with an offset and a heading wherever one does not go on from the last."""
    text = ""
    for previous, passage in zip([None, *passages], passages, strict=False):
        if previous and (previous.position + 1, previous.heading) == (passage.position, passage.heading):
            text += f"\n{passage.body}"
        else:
            text += f"\n\n[offset {passage.offset}]\n{passage.text}"
    return text
