"""Masking a key that a model streams in pieces, which no search of the stream's bytes would find.

In every dialect, the pieces of a text are the values of one JSON field in successive events. So the values of each
field are joined and searched, and a key is cut out of the values that held it. All else in the stream stays as it
was, its errors and its broken end included.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from websearch.common import jsons
from websearch.common.redaction import MASK, Redactor

_FIELD = re.compile(
    r'"(?:(?:index|output_index)"\s*:\s*(?P<index>\d+)'
    # To save time, this skips the fields that every event repeats. A stream may break off inside a value.
    r'|(?!(?:id|item_id|type|object|model)")(?P<name>\w+)"\s*:\s*"(?P<value>(?:[^"\\\n]++|\\.)++))'
)


@dataclass(slots=True)
class _FieldValue:
    """A piece of a text: the value of one field in one event."""

    match: re.Match[str]
    text: str
    index_before: str
    index_after: str = ""
    cuts: list[tuple[int, int]] = field(default_factory=list)  # One that starts below 0 began in an earlier piece.


def mask_streamed_keys(stream: bytes, redactor: Redactor) -> bytes:
    """Return `stream` with a mask where each key began, and without the rest of that key."""
    source = stream.decode(errors="surrogateescape")
    pieces = _pieces_in(source)
    for sequence in _sequences(pieces):
        _mark_keys(sequence, redactor)
    kept, position = [], 0
    for piece in pieces:
        if piece.cuts:
            start, end = piece.match.span("value")
            kept += [source[position:start], json.dumps(_masked(piece.text, piece.cuts))[1:-1]]
            position = end
    if not kept:
        return stream
    return "".join([*kept, source[position:]]).encode(errors="surrogateescape")


def mask_keys(text: str, redactor: Redactor) -> str:
    """Mask the keys in a text that may have been cut off in the middle of one."""
    return _masked(text, redactor.spans(text))


def _pieces_in(source: str) -> list[_FieldValue]:
    pieces: list[_FieldValue] = []
    last_index, first_since_index = "", 0
    for match in _FIELD.finditer(source):
        if match["index"]:
            last_index = match["index"]
            for piece in pieces[first_since_index:]:
                piece.index_after = last_index
            first_since_index = len(pieces)
        else:
            pieces.append(_FieldValue(match, _unescaped(match["value"]), last_index))
    return pieces


def _unescaped(value: str) -> str:
    if "\\" not in value:
        return value
    return jsons.string(jsons.loads(f'"{value}"', strict=False)) or value


def _sequences(pieces: list[_FieldValue]) -> Iterator[list[_FieldValue]]:
    """Yield each run of pieces that may make up one text.

    Parallel calls take turns in one field. An index tells them apart, and providers write it before or after the value.
    """
    by_name: dict[str, list[_FieldValue]] = defaultdict(list)
    for piece in pieces:
        by_name[piece.match["name"]].append(piece)
    for named in by_name.values():
        yield named
        by_index: dict[tuple[str, str], list[_FieldValue]] = defaultdict(list)
        for piece in named:
            by_index["before", piece.index_before].append(piece)
            by_index["after", piece.index_after].append(piece)
        yield from (sequence for sequence in by_index.values() if len(sequence) < len(named))


def _mark_keys(sequence: list[_FieldValue], redactor: Redactor) -> None:
    spans = redactor.spans("".join(piece.text for piece in sequence))
    number = offset = 0
    for piece in sequence:
        piece_end = offset + len(piece.text)
        while number < len(spans) and spans[number][0] < piece_end:
            start, end = spans[number]
            piece.cuts.append((start - offset, end - offset))
            if end > piece_end:
                break
            number += 1
        offset = piece_end


def _masked(text: str, cuts: list[tuple[int, int]]) -> str:
    """Cuts may overlap, since a piece is in several sequences."""
    kept, position = [], 0
    for start, end in sorted(cuts):
        if start >= position:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join(kept) + text[position:]
