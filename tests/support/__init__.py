"""Stand-ins and runners for black-box tests. Everything listens on loopback.

wire       scripted model replies, encoded in each dialect
server     an HTTP/1.1 and HTTP/2 server whose replies can pause, stall or break
provider   a model provider on that server; `strict` is what it refuses
profiles   the rules and habits of real providers, for that stand-in
web        SearXNG and web pages
mitm       a real mitmdump; `probe` is the addon that keeps it on loopback, and `forks` starts one quickly
sdk        one question through the official SDKs, in any dialect
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
PATIENCE = 40  # Seconds before a wait counts as a hang. Only a failing test waits this long.
