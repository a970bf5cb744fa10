"""What a fetch shows of a page that is longer than `fetch.max_chars`."""

from collections.abc import Sequence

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
