"""Keeps the addon loaded while its files are being replaced.

mitmproxy drops a script whose file is missing for a moment, as it is during an upgrade, and serves on without it.
"""

import asyncio
import os
from typing import Any

from mitmproxy import ctx

from websearch.common.tasks import spawn

_POLL_SECONDS = 1


def keep_loaded() -> None:
    """Replace mitmproxy's watch of the script that is being loaded. Call this from the `load` hook."""
    loading = asyncio.current_task()
    for script in ctx.master.addons.get("scriptloader").addons:
        if loading and script.reloadtask is loading:
            loading.cancel()
            script.reloadtask = spawn(_reload_when_edited(script, _last_edit(script)), "watching the script")


async def _reload_when_edited(script: Any, loaded: int | None) -> None:
    """A proxy that the launcher started never reloads, since the launcher replaces the whole process."""
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if ctx.options.websearch_launched:
            return
        edited = _last_edit(script)
        if edited is not None and edited != loaded:
            loaded = edited
            script.loadscript()


def _last_edit(script: Any) -> int | None:
    """Return when the script was written, or None while it is missing or empty."""
    try:
        stat = os.stat(script.fullpath)
    except OSError:
        return None
    return stat.st_mtime_ns if stat.st_size else None
