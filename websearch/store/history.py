"""The history of searches and fetches, as docs/formats.md specifies it."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from websearch.common import jsons
from websearch.store import HISTORY, StoreEntry
from websearch.store.database import Database

_READ_AT_ONCE = 50
_LAST_TIME = 1e10  # What the width of a key allows.


@dataclass(frozen=True)
class HistoryEntry:
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    time: float = 0.0
    user: str = ""  # As `proxyauth` knows them.
    client: str = ""
    model: str = ""
    kind: str = ""
    target: str = ""
    provider: str = ""
    urls: list[str] = field(default_factory=list)
    pages_read: int = 0
    cached: bool = False
    milliseconds: int = 0
    failed: bool = False
    failures: list[str] = field(default_factory=list)  # Also of what it got past, and of its turn.
    # Of the follow-ups that gave the model its round. Only a round's last call has them, so that they add up.
    follow_up_input_tokens: int = 0
    follow_up_output_tokens: int = 0
    given: bool = False  # Whether the model, or the client that passes it on, got `text`.
    text: str = ""

    def to_store_entry(self) -> StoreEntry:
        """A line of JSON, then the text. Keys sort by time."""
        head = asdict(self)
        text = head.pop("text")
        return StoreEntry(HISTORY, f"{self.time:017.6f}-{self.id}", f"{jsons.encode(head)}\n{text}")

    @classmethod
    def from_stored(cls, value: bytes) -> "HistoryEntry | None":
        """A field that is unknown, missing or of another type is passed over, so other releases' entries open."""
        line, _, text = value.partition(b"\n")
        head, blank = jsons.parse(line) or {}, cls()
        known: dict[str, Any] = {
            each.name: list(jsons.strings(given)) if isinstance(given, list) else given
            for each in fields(cls)
            if type(given := head.get(each.name)) is type(getattr(blank, each.name))
        }
        known["text"] = text.decode(errors="replace")
        return cls(**known) if "id" in known and 0 < known.get("time", 0) < _LAST_TIME else None

    def holds(self, words: Sequence[str]) -> bool:
        facts = (self.user, self.client, self.model, self.kind, self.target, self.provider)
        text = "\n".join((*facts, *self.urls, *self.failures, "failed" if self.failed else "")).casefold()
        return all(word in text or word == self.id for word in map(str.casefold, words))


def newest_first(database: Database, now: float, only_id: str = "") -> Iterator[HistoryEntry]:
    keys = sorted(
        (key for key in database.keys(HISTORY.name) if not only_id or key.endswith(f"-{only_id}")), reverse=True
    )
    for start in range(0, len(keys), _READ_AT_ONCE):
        rows = database.read(HISTORY.name, keys[start : start + _READ_AT_ONCE], now)
        yield from filter(None, (HistoryEntry.from_stored(row.value) for row in sorted(rows, reverse=True)))
