"""Does traffic that was recorded from live providers pass the proxy byte for byte? See tests/benchmarks/README.md."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.replay import cassettes
from tests.benchmarks.replay.player import Player
from tests.support.mitm import Mitm
from tests.support.server import eventually
from tests.support.web import Searxng

parser = argparse.ArgumentParser(prog="make replay", description=__doc__)
parser.add_argument("clone", type=Path, help="a clone of https://github.com/0xPlaygrounds/rig")
folder = parser.parse_args().clone / "tests" / "cassettes"
if not (exchanges := list(cassettes.read(folder))):
    parser.error(f"{folder} holds no recordings. Name a clone of https://github.com/0xPlaygrounds/rig.")

with (
    tempfile.TemporaryDirectory() as home,
    Searxng() as searxng,
    Mitm(Path(home), searxng.url) as proxy,
    Player(proxy) as player,
):
    changes = [(exchange, player.change_to(exchange)) for exchange in exchanges if not exchange.has_web_tool]
    turns = sum(exchange.is_model_turn for exchange, _ in changes)
    eventually(lambda: proxy.status["turns"] >= turns, lambda: "the proxy did not read every model turn")

for exchange, change in changes:
    if change:
        print(f"{exchange.name}: changed {change}")
for title, is_turn in (("Model turns", True), ("Other requests", False)):
    group = [change for exchange, change in changes if exchange.is_model_turn == is_turn]
    print(f"{title}: {group.count(''):,} of {len(group):,} passed byte for byte.")
print(f"Left out for having a web tool: {len(exchanges) - len(changes):,}.")
sys.exit(any(change for _, change in changes))
