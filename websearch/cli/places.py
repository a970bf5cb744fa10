"""Where the installation's files and the launcher's own are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# In a wheel the script has a folder to itself, because mitmproxy puts that folder on sys.path.
_BUNDLED = _PACKAGE / "bundled"

if (_BUNDLED / "addon.py").exists():
    ADDON_SCRIPT, COMMENTED_CONFIG = _BUNDLED / "addon.py", _BUNDLED / "config.example.yaml"
else:
    ADDON_SCRIPT, COMMENTED_CONFIG = _PACKAGE.parent / "addon.py", _PACKAGE.parent / "config.yaml"


def state_folder(name: str) -> Path:
    """A private folder that outlasts the command."""
    base = os.getenv("XDG_STATE_HOME") or (os.name == "nt" and os.getenv("LOCALAPPDATA"))
    folder = Path(base or Path.home() / ".local/state", "websearch", name).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
