"""`make replay` can fail: among made-up recordings, its player notices those that the proxy changes."""

import json

import yaml

from tests.benchmarks.replay import cassettes
from tests.benchmarks.replay.player import Player
from tests.support.wire import PATHS, Reply, question


def recording(reply, **fields):
    when = {"method": "POST", "path": PATHS["chat"], "query_param": [], "header": []}
    then = {"status": 200, "header": [{"name": "content-type", "value": "text/event-stream"}]}
    request, stream = json.dumps(question("chat", **fields)), b"".join(reply.stream("chat")).decode()
    return {"when": when | {"body": request}, "then": then | {"body": stream}}


def test_a_changed_exchange_is_noticed(proxy, tmp_path):
    recordings = recording(Reply("Hi.")), recording(Reply()), recording(Reply("Hi."), web_search_options={})
    (tmp_path / "made-up.yaml").write_text(yaml.safe_dump_all(recordings))
    exchanges = list(cassettes.read(tmp_path))
    with Player(proxy) as player:
        assert [player.change_to(each).partition(",")[0] for each in exchanges] == ["", "the reply", "the request"]
    assert [each.has_web_tool for each in exchanges] == [False, False, True]
