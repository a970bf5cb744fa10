"""Finds web calls that a model leaked as text. Nothing here does I/O."""

from websearch.leaks.calls import LeakedCall
from websearch.leaks.harmony import without_channels
from websearch.leaks.markdown import open_fence
from websearch.leaks.openers import AT_START, MID_LINE, OpenerMatch, look
from websearch.leaks.reader import HOLD_LIMIT
from websearch.leaks.scanner import Scanner, TextCall, TextReason, parse_call

__all__ = [
    "AT_START",
    "HOLD_LIMIT",
    "MID_LINE",
    "LeakedCall",
    "OpenerMatch",
    "Scanner",
    "TextCall",
    "TextReason",
    "look",
    "open_fence",
    "parse_call",
    "without_channels",
]
