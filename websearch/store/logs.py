"""Whether the log may name queries and URLs. It must hold none that the store would not."""

import os
from contextlib import suppress

from websearch.common.paths import state_path
from websearch.config import ResolvedConfig

LOG_DAYS = 7  # For which the launcher keeps a run's log.
_STANDARD_OUTPUT = 1


def log_may_name_targets(config: ResolvedConfig) -> bool:
    """Return whether this process's log is on no disk, or goes no later than the history does."""
    if os.isatty(_STANDARD_OUTPUT):
        return True
    return config.store_address != "memory" and config.store.max_days >= LOG_DAYS and not _logs_as_service()


def _logs_as_service() -> bool:
    """A service's log never expires, and systemd's journal cannot even be erased."""
    with suppress(OSError, RuntimeError):
        output = os.fstat(_STANDARD_OUTPUT)
        if os.getenv("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}":
            return True
        return os.path.samestat(output, (state_path("service") / "log").stat())
    return False
