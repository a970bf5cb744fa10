"""Web search for coding agents: `mitmdump -s addon.py`."""

from pathlib import Path

from websearch.proxy import build

addons = [build(Path(__file__).parent)]
