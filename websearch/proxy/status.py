"""Counting what the proxy does, into the file that `websearch run` reads."""

import asyncio
import json
import logging
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mitmproxy import ctx

from websearch.common.text import one_line
from websearch.reports.status import Counts
from websearch.search.model import SearchResult
from websearch.tools.result import ToolResult
from websearch.turn.steps import Tokens

logger = logging.getLogger(__name__)

_MOST_ENTRIES = 1000
_CAUSE_CHARS = 500
_WRITE_DELAY = 0.2


class Status:
    def __init__(self) -> None:
        self.counts = Counts()
        self._due: asyncio.TimerHandle | None = None

    def resume(self) -> None:
        """Goes on from the counts of the process that this one replaces."""
        with suppress(OSError):
            self.counts = Counts.from_json(Path(ctx.options.websearch_status).read_bytes())

    def count_turn(self) -> None:
        self.counts.turns += 1
        self.changed()

    def count_call(self, tool_result: ToolResult) -> None:
        counts, result = self.counts, tool_result.result
        if isinstance(result, SearchResult):
            counts.searches += 1
            counts.failed_searches += bool(result.error)
            counts.pages_read += result.pages_read
            counts.pages_unread += len(result.unread)
            counts.first_unread = counts.first_unread or one_line(next(iter(result.unread), ""), _CAUSE_CHARS)
        else:
            counts.fetches += 1
            counts.failed_fetches += bool(result.error)
        counts.first_failure = counts.first_failure or one_line(result.error, _CAUSE_CHARS)
        self.changed()

    def count_tokens(self, follow_ups: Tokens) -> None:
        self.counts.follow_up_input_tokens += follow_ups.input
        self.counts.follow_up_output_tokens += follow_ups.output
        self.changed()

    def note(self, entries: list[str], entry: str) -> bool:
        """Adds `entry` to one of the lists, and returns whether it is new there."""
        if entry in entries or len(entries) >= _MOST_ENTRIES:
            return False
        entries.append(entry)
        self.changed()
        return True

    def changed(self) -> None:
        if not self._due and ctx.options.websearch_status:
            self._due = asyncio.get_running_loop().call_later(_WRITE_DELAY, self.write)

    def write(self) -> None:
        self._due = None
        if not ctx.options.websearch_status or not self.counts.port:
            return
        path = Path(ctx.options.websearch_status)
        draft = path.with_name(f"{path.name}.new")
        try:
            draft.touch(mode=0o600 if self.counts.web else 0o666)  # mitmweb's address holds its token.
            draft.write_text(json.dumps(asdict(self.counts)))
            draft.replace(path)
        except OSError as error:
            logger.warning("websearch: cannot write %s: %s", path, error.strerror)
