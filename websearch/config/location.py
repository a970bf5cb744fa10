"""Where the configuration file is."""

import os
import sys
from pathlib import Path

from websearch.config.errors import ConfigError

FILE_NAME = "config.yaml"


def user_file() -> Path:
    """The user's own file, which need not exist."""
    windows = os.getenv("APPDATA") if sys.platform == "win32" else None
    return Path(os.getenv("XDG_CONFIG_HOME") or windows or Path.home() / ".config", "websearch", FILE_NAME)


def locate(explicit: str | None, beside: Path | None) -> Path | None:
    """The file that was asked for, else the one in the folder `beside`, else the user's, else None."""
    if explicit:
        path = Path(os.path.expanduser(explicit)).absolute()
        if not os.path.exists(path):
            raise ConfigError(f"the configuration file {path} does not exist")
        return path
    candidates = [beside / FILE_NAME, user_file()] if beside else [user_file()]
    return next((path for path in candidates if os.path.isfile(path)), None)
