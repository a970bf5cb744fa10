"""The store's files in the user's state folder."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from websearch.common.paths import state_path
from websearch.store.clock import Clock

DATABASE = "store.sqlite"
_CLOCK = "clock.json"
_ERASED = "erased"  # It is made anew at each erasure, which tells running proxies to empty their memory.


class StoreFiles:
    """The small files beside the database. A store works without them, so only `mark_erasure` raises."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        with suppress(RuntimeError):
            self._folder = state_path("store")

    @cached_property
    def _erasure_mark(self) -> Path | None:
        return self._folder and self._folder / _ERASED

    def has_database(self) -> bool:
        return bool(self._folder and any(self._folder.glob(f"{DATABASE}*")))

    def resume(self, clock: Clock) -> None:
        if self._folder:
            clock.resume(self._folder / _CLOCK, self._folder / DATABASE)

    def save(self, clock: Clock) -> None:
        if self._folder:
            clock.save(self._folder / _CLOCK)

    def last_erasure(self) -> tuple[int, int] | None:
        """Return a value that changes with each erasure on this machine."""
        if self._erasure_mark:
            with suppress(OSError):
                status = self._erasure_mark.stat()
                return status.st_ino, status.st_mtime_ns
        return None

    def mark_erasure(self) -> None:
        """Raises OSError."""
        if self._erasure_mark:
            self._erasure_mark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._erasure_mark.touch(mode=0o600)
