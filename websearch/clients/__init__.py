"""Side requests: one small module for each client's habit."""

from collections.abc import Callable

from websearch.clients import gemini, opencode
from websearch.clients.side import Incoming, SideRequest

# Habits outside the model dialects. Those inside them are in `sentence`.
_HABITS = ((opencode.claims, opencode.recognise), (gemini.claims, gemini.recognise))


def recogniser(host: str, path: str) -> Callable[[Incoming], SideRequest | None] | None:
    """What to show the body of a POST to, if it may be a side request."""
    return next((recognise for claims, recognise in _HABITS if claims(host, path)), None)
