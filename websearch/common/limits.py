"""Bounds on what a turn may bring. docs/configuration.md says what happens past each."""

REQUEST_BYTES = 64 << 20
REPLY_BYTES = 64 << 20
EVENT_BYTES = 16 << 20
HELD_BYTES = 4 << 20  # Of events, while a call may be among them.
HELD_EVENTS = 256  # On the fast path, before the full reader takes over.
THOUGHT_AFTER_CALL_CHARS = 1_000  # Reasoning that goes on after a call is held only this long.
CALLS_PER_REPLY = 16
RETURNED_CHARS = 4_000  # Of one call's results in a block, or when they are cut to their best passages.
KEPT_BYTES = 32 << 20  # Of results in memory, which are put back into every request of their conversations.
