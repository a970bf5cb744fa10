"""Where the user's files outlast a run."""

import os
from pathlib import Path


def state_folder(name: str) -> Path:
    """A private folder, made if it is not there."""
    base = os.getenv("XDG_STATE_HOME") or (os.name == "nt" and os.getenv("LOCALAPPDATA"))
    folder = Path(base or Path.home() / ".local/state", "websearch", name).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
