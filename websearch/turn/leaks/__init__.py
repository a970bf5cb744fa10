"""Finds web calls that a model leaked as text. Nothing here does I/O."""

from websearch.turn.leaks.calls import LeakedCall
from websearch.turn.leaks.markdown import open_fence
from websearch.turn.leaks.openers import SUSPECT, opening
from websearch.turn.leaks.reader import HOLD_LIMIT
from websearch.turn.leaks.scanner import Scanner, parse_call

__all__ = ["HOLD_LIMIT", "SUSPECT", "LeakedCall", "Scanner", "open_fence", "opening", "parse_call"]
