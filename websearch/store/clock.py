"""The time by which stored values expire. A jump of the system's clock must neither delete them nor keep them fresh.

Beside the system's clock runs a steady one, which advances with the machine's uptime. Where the two disagree, nobody
can tell at once which is right, since the machine may have been switched off. So the store works with both, and the
steady clock takes over the system's time only when that has held for a day.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from websearch.common import jsons

CONFIRM_SECONDS = 24 * 3600
_JITTER_SECONDS = 2
_SAVE_SECONDS = 600


def uptime() -> float:
    """Return the seconds since the machine started, with those that it slept."""
    if sys.platform == "win32":
        return time.monotonic()
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class _ClockState(NamedTuple):
    """The first three are offsets from the uptime, so they stay as they are while no clock jumps."""

    steady: float
    candidate: float  # The system's time as it was first seen, while it waits to be confirmed.
    latest: float  # As it was last seen.
    candidate_since: float  # By the system's clock.
    uptime: float  # When this was recorded.


class Clock:
    def __init__(self, wall: Callable[[], float] = time.time, uptime: Callable[[], float] = uptime) -> None:
        self._wall, self._uptime = wall, uptime
        now, up = wall(), uptime()
        self._state = _ClockState(now - up, now - up, now - up, now, up)
        self._saved: _ClockState | None = None

    def earliest(self) -> float:
        """Return the time that has surely come. Only what expired before it may be deleted."""
        return min(self._wall(), self._state.steady + self._uptime())

    def latest(self) -> float:
        """Return the time that may have come. New values live from it on, and caches expire by it."""
        return max(self._wall(), self._state.steady + self._uptime())

    def observe(self) -> bool:
        """Take note of the system's clock. Return whether `latest` has gone back, which makes caches look fresh."""
        before, now, up = self._state, self._wall(), self._uptime()
        state = before
        if now - state.candidate_since >= CONFIRM_SECONDS:
            # The median ignores a jump that has just happened, and also one that has since been undone.
            steady = statistics.median((state.steady, state.candidate, now - up))
            state = state._replace(steady=steady, candidate=now - up, candidate_since=now)
        elif now < state.candidate_since:
            state = state._replace(candidate=now - up, candidate_since=now)
        latest = max(now - up, state.steady)
        if state != before or abs(latest - before.latest) > _JITTER_SECONDS or up - before.uptime > _SAVE_SECONDS:
            self._state = state._replace(latest=latest, uptime=up)
        return latest < before.latest - _JITTER_SECONDS

    def resume(self, file: Path, last_written: Path) -> None:
        """Go on from what an earlier process saved in `file`, or else from the time of `last_written`."""
        up = self._uptime()
        try:
            saved = _ClockState(*map(float, jsons.loads(file.read_bytes())))
        except (OSError, TypeError, ValueError):
            with suppress(OSError):
                steady = min(self._state.steady, last_written.stat().st_mtime - up)
                self._state = self._state._replace(steady=steady)
            return
        lost = max(saved.uptime - up, 0)  # The uptime began anew with the machine.
        self._state = _ClockState(
            saved.steady + lost, saved.candidate + lost, saved.latest + lost, saved.candidate_since, up
        )

    def save(self, file: Path) -> None:
        """Leave the state for the next process, if it has changed. Without it, that one trusts the system's clock."""
        state, draft = self._state, file.with_name(f"{file.name}.{os.getpid()}.{id(self)}")
        if state == self._saved:
            return
        with suppress(OSError):
            try:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft.touch(mode=0o600)
                draft.write_text(jsons.encode(list(state)))
                draft.replace(file)
                self._saved = state
            finally:
                draft.unlink(missing_ok=True)
