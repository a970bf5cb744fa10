"""What a fetch shows of a page that is longer than `fetch.max_chars`."""

from collections.abc import Sequence
from dataclasses import dataclass

from websearch.common.text import shorten
from websearch.extract.model import PageError
from websearch.ranking.selection import RankedPassage

NOTICE_CHARS = 200
LABEL_CHARS = len("\n\n[offset 10000000]\n")


def window(text: str, offset: int, max_chars: int) -> str:
    """The text from `offset`, ending in the offset to go on from if it does not fit."""
    if offset >= len(text):
        raise PageError(f"Offset {offset} is past the end: the page has {len(text)} characters.", "invalid_tool_input")
    if len(text) - offset <= max_chars:
        return text[offset:]
    room = max(max_chars - len(_cut_notice(len(text), len(text))), 1)
    end = text.rfind("\n", offset + room * 4 // 5, offset + room) + 1 or offset + room
    return (text[offset:end] + _cut_notice(end, len(text)))[:max_chars]


def opening_chars(max_chars: int) -> int:
    """A page's start says what it is, and serves prompts such as "summarise this" that match nothing."""
    return max_chars // 4


def matches(text: str, picks: Sequence[RankedPassage], max_chars: int) -> str:
    """The page's start, as long as the picks leave room for, then the picks beyond it."""
    room = max_chars - NOTICE_CHARS - sum(len(pick.text) + LABEL_CHARS for pick in picks)
    later = sorted(picks)
    while later and later[0].offset + len(later[0].text) <= room:
        room += len(later.pop(0).text) + LABEL_CHARS
    if not later:
        return window(text, 0, max_chars)
    end = text.rfind("\n", room * 4 // 5, room) + 1 or room
    notice = (
        f"[Cut: the page has {len(text)} characters. Its start is above, and passages that match the prompt follow."
        f" To read on, fetch it again with offset={end}, or with a passage's offset.]"
    )
    return "\n\n".join([text[:end].rstrip(), notice, *(f"[offset {pick.offset}]\n{pick.text}" for pick in later)])


def _cut_notice(end: int, length: int) -> str:
    return f"\n[Cut at {end} of {length} characters. To read on, fetch it again with offset={end}.]"


@dataclass(frozen=True)
class Excerpt:
    """It keeps its parts, so that it can be written again in less room without losing the best of them."""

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
        room = max_chars - NOTICE_CHARS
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


def _whole_lines(text: str, max_chars: int) -> str:
    """Return the start of `text`, which ends with a line unless that would waste much of the room."""
    if len(text) <= max_chars:
        return text
    return text[: text.rfind("\n", max_chars * 4 // 5, max_chars) + 1 or max_chars]


def _labelled(passages: Sequence[RankedPassage]) -> str:
    """Return passages in page order, with an offset and a heading wherever one does not go on from the last."""
    text = ""
    for previous, passage in zip([None, *passages], passages, strict=False):
        if previous and (previous.position + 1, previous.heading) == (passage.position, passage.heading):
            text += f"\n{passage.body}"
        else:
            text += f"\n\n[offset {passage.offset}]\n{passage.text}"
    return text
