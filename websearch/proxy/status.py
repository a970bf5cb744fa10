"""Counting what the proxy does, into the file that `websearch run` reads."""

import asyncio
import json
import logging
import os
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path

from mitmproxy import ctx

from websearch.common.text import one_line
from websearch.reports.record import TurnRecord
from websearch.reports.status import Counts
from websearch.search.model import SearchResult
from websearch.tools.result import ToolResult

logger = logging.getLogger(__name__)

_MOST_ENTRIES = 1000
_CAUSE_CHARS = 500
_WRITE_DELAY = 0.2


class Status:
    def __init__(self) -> None:
        self.counts = Counts()
        self._due: asyncio.TimerHandle | None = None
        self._last_in_file: Counts | None = None  # Set if another process may write the file too.

    def resume(self) -> None:
        """Go on from the counts of the process that this one replaces, which may still be finishing its replies."""
        self.counts = _read() or self.counts
        self._last_in_file = deepcopy(self.counts)

    def count_turn(self) -> None:
        self.counts.turns += 1
        self.changed()

    def count_call(self, tool_result: ToolResult) -> None:
        """The file holds no query or URL, since it is written even where the store is in memory."""
        counts, result = self.counts, tool_result.result
        if isinstance(result, SearchResult):
            counts.searches += 1
            counts.failed_searches += bool(result.error)
            counts.pages_read += result.pages_read
            counts.pages_unread += len(result.unread)
            unread = next((hit.unread for hit in result.hits if hit.unread), "")
            counts.first_unread = counts.first_unread or one_line(tool_result.without_targets(unread), _CAUSE_CHARS)
        else:
            counts.fetches += 1
            counts.failed_fetches += bool(result.error)
        counts.first_failure = counts.first_failure or one_line(tool_result.without_targets(result.error), _CAUSE_CHARS)
        self.changed()

    def count_record(self, record: TurnRecord) -> None:
        record.add_to(self.counts)
        self.changed()

    def note(self, entries: list[str], entry: str) -> bool:
        """Adds `entry` to one of the lists, and returns whether it is new there."""
        if entry in entries or len(entries) >= _MOST_ENTRIES:
            return False
        entries.append(entry)
        self.changed()
        return True

    def warn(self, warning: str) -> None:
        """Log a warning once, and have the launcher repeat it when the command ends."""
        if self.note(self.counts.warnings, warning):
            logger.warning("websearch: %s", warning)

    def changed(self) -> None:
        if not self._due and ctx.options.websearch_status:
            self._due = asyncio.get_running_loop().call_later(_WRITE_DELAY, self.write)

    def write(self) -> None:
        self._due = None
        if not ctx.options.websearch_status or not self.counts.port:
            return
        path = Path(ctx.options.websearch_status)
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        if self._last_in_file and (in_file := _read()):
            add_changes(self.counts, self._last_in_file, in_file)
            self._last_in_file = in_file
        try:
            draft.touch(mode=0o600 if self.counts.web else 0o666)  # mitmweb's address holds its token.
            draft.write_text(json.dumps(asdict(self.counts)))
            draft.replace(path)
        except OSError as error:
            logger.warning("websearch: cannot write %s: %s", path, error.strerror)
            with suppress(OSError):
                draft.unlink()
        else:
            if self._last_in_file:
                self._last_in_file = deepcopy(self.counts)


def add_changes(counts: Counts, before: Counts, after: Counts) -> None:
    """Add to `counts` what another process has counted between two readings of the file."""
    for name, value in vars(after).items():
        own, earlier = getattr(counts, name), getattr(before, name)
        if name == "port" or value == earlier:
            continue
        if isinstance(value, int):
            setattr(counts, name, own + value - earlier)
        elif isinstance(value, list):
            own += [entry for entry in value if entry not in own]
        elif own == earlier:
            setattr(counts, name, value)


def _read() -> Counts | None:
    try:
        return Counts.from_json(Path(ctx.options.websearch_status).read_bytes())
    except OSError:
        return None
