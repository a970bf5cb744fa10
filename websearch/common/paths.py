"""Where the user's files outlast a run."""

import os
from pathlib import Path


def state_path(name: str) -> Path:
    """Return where a folder of the user's state is or would be."""
    base = os.getenv("XDG_STATE_HOME") or (os.name == "nt" and os.getenv("LOCALAPPDATA"))
    return Path(base or Path.home() / ".local/state", "websearch", name).absolute()


def state_folder(name: str) -> Path:
    """A private folder, made if it is not there."""
    folder = state_path(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
