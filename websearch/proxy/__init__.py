"""The only code that knows mitmproxy."""

from functools import cache
from pathlib import Path

from websearch.proxy.addon import WebSearch


@cache  # When mitmproxy reloads the script, turns in flight and caches carry on.
def build(folder: Path) -> WebSearch:
    """The addon, reading the `config.yaml` in `folder` if there is one."""
    return WebSearch(folder)
