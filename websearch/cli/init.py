"""`websearch init`: write the commented settings file."""

import os
from functools import partial
from pathlib import Path

from websearch import config
from websearch.launcher.errors import CommandError
from websearch.launcher.proxy import ADDON_SCRIPT, COMMENTED_CONFIG


def init(explicit: str | None) -> int:
    target = Path(explicit).expanduser() if explicit else config.user_file()
    text = COMMENTED_CONFIG.read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(target, "xb", opener=partial(os.open, mode=0o600)) as file:  # Users write keys into it.
            file.write(text)
    except FileExistsError:
        raise CommandError(f"{target} exists already, and was left as it is") from None
    print(f"Wrote {target}")
    in_use = config.locate(None, ADDON_SCRIPT.parent)
    if not explicit and in_use != target:
        print(f"This checkout reads {in_use} instead, since that has been edited, unless you pass --config.")
    return 0
