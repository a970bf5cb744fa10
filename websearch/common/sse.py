"""Server-sent events as raw bytes: https://html.spec.whatwg.org/multipage/server-sent-events.html"""

import re

# A lone CR after an LF is left out: only the next byte could tell it from half of a CRLF.
_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")
_LONGEST_BLANK_LINE = 3
_CR = ord("\r")


def is_one_event(data: bytes) -> bool:
    """A quick test for what nearly every chunk is. It may say no to one that `Framer` reads as such."""
    return data.find(b"\n\n") == len(data) - 2 >= 0 and _CR not in data


class Framer:
    """Cuts a stream into whole events. Joined, they and `rest` are the stream's very bytes."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def rest(self) -> bytes:
        return bytes(self._buffer)

    @property
    def waiting(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> list[bytes]:
        buffer = self._buffer
        if not buffer and is_one_event(data):
            return [data]
        searched = max(len(buffer) - _LONGEST_BLANK_LINE + 1, 0)
        buffer += data
        frames, start = [], 0
        while match := _BLANK_LINE.search(buffer, max(start, searched)):
            frames.append(bytes(buffer[start : match.end()]))
            start = match.end()
        del buffer[:start]
        return frames


def payload(frame: bytes) -> bytes | None:
    """The event's data, or None if it has none. Unlike text, bytes split on CR and LF alone."""
    lines = frame.removeprefix(b"\xef\xbb\xbf").splitlines()
    data = [line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:")]
    return b"\n".join(data) if data else None


def frame(data: bytes, name: str = "") -> bytes:
    """`data` must be one line, as JSON is."""
    named = f"event: {name}\n" if name and name.isascii() and name.isprintable() else ""
    return named.encode() + b"data: " + data + b"\n\n"
