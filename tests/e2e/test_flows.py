"""Searches as mitmweb shows them, read from a file saved with -w."""

import json
import re
import socket

import pytest
from mitmproxy import io

from tests.support import PATIENCE
from tests.support.provider import failure
from tests.support.sdk import KEY, ask
from tests.support.server import RESET, Response
from tests.support.web import fact, unique
from tests.support.wire import DIALECTS, Reply, Text, search, tag

UPGRADES = ("websocket", "tcp")
MESSAGES = b"".join(b"\x82\x03%03d" % number for number in range(200))  # As WebSocket frames.


def read(path):
    with path.open("rb") as file:
        return list(io.FlowReader(file).stream())


def after_upgrade(proxy, protocol):
    """What a client gets of an app's server that sends MESSAGES after an upgrade."""
    head = f"Connection: Upgrade\r\nUpgrade: {protocol}\r\nSec-WebSocket-Version: 13\r\n\r\n"
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
        for each in (listener, client):
            each.settimeout(PATIENCE)
        client.connect(("127.0.0.1", proxy.port))
        client.sendall(f"GET http://127.0.0.1:{listener.getsockname()[1]}/ HTTP/1.1\r\nHost: app\r\n{head}".encode())
        with listener.accept()[0] as server, client.makefile("rb") as arriving:
            server.recv(1 << 16)
            server.sendall(f"HTTP/1.1 101 Switching Protocols\r\n{head}".encode())
            while arriving.readline().strip():
                pass
            server.sendall(MESSAGES)
            return arriving.read(len(MESSAGES))


@pytest.fixture(scope="module")
def saved(launch, provider):
    """The saved file, and each turn's script and outcome by name."""
    scripts = {
        dialect: provider.script(Reply("Looking.", tag(unique()), search(unique())), Reply("It is 4711."))
        for dialect in DIALECTS
    }
    others = {
        "whole": provider.script(Reply(search(unique())), Reply("It is 4711.")),
        "plain": provider.script(Reply("No search.")),
        "key in pieces": provider.script(*(Reply(Text(KEY[:9], KEY[9:]), *calls) for calls in ([search("zig")], []))),
        "refused": provider.script(failure(401, "No.")),
        "dropped": provider.script(Reply(search(unique())), Response(before=(RESET,)), repeat=True),
    }
    with launch(arguments=["-w", "flows"]) as proxy:
        turns = {name: (script, ask(proxy, script.url, name)) for name, script in scripts.items()}
        turns |= {name: (s, ask(proxy, s.url, "chat", stream=name != "whole")) for name, s in others.items()}
        script, question = provider.script(), f"Perform a web search for the query: {unique()}"
        turns["side"] = script, ask(proxy, script.url, "anthropic", question, tools=())
        proxy.post(
            f"https://generativelanguage.googleapis.com/v1beta/models?key={KEY}", headers={"x-goog-api-key": KEY}
        )
        turns |= {protocol: after_upgrade(proxy, protocol) for protocol in UPGRADES}
        proxy.probe()  # Its answer comes after the earlier flows' last hooks.
    return proxy.folder / "flows", turns


def flows_of(path, script):
    flows = [flow for flow in read(path) if flow.type == "http" and flow.request.path.startswith(f"{script.path}/")]
    (parent,) = [flow for flow in flows if "follow_up_of" not in flow.metadata]
    return parent, [flow for flow in flows if flow is not parent]


@pytest.mark.parametrize(
    ("name", "searches", "rounds"), [*((d, 2, 1) for d in DIALECTS), ("whole", 1, 1), ("side", 1, 0)]
)
def test_a_searching_flow(saved, name, searches, rounds):
    script, outcome = saved[1][name]
    parent, follow_ups = flows_of(saved[0], script)
    assert parent.marked and re.match(rf"#\w{{5}} {searches} search(es)?, searxng, \d+ ms", parent.comment)
    assert parent.response.content == outcome.raw
    assert [flow.metadata["follow_up_of"] for flow in follow_ups] == [parent.id] * rounds
    for flow in follow_ups:
        assert json.loads(flow.request.content) == script.requests[1].json and b"It is 4711." in flow.response.content


def test_a_flow_without_a_search_is_not_marked(saved):
    script, outcome = saved[1]["plain"]
    flow, follow_ups = flows_of(saved[0], script)
    assert (flow.marked, flow.comment, follow_ups, flow.response.content) == ("", "", [], outcome.raw)


def test_a_failed_follow_up_is_marked_with_its_cause_first(saved):
    parent, follow_ups = flows_of(saved[0], saved[1]["dropped"][0])
    for flow in (parent, *follow_ups):
        cause, _, rest = flow.comment.rpartition("; ")
        assert flow.marked == ":x:" and "connection" in cause and rest.startswith(f"#{parent.id[:5]} ")
    assert follow_ups and parent.metadata["websearch"]["steps"][-1]["type"] == "error"


@pytest.mark.parametrize("protocol", UPGRADES)
def test_what_follows_an_upgrade_passes_and_is_not_kept(saved, protocol):
    assert saved[1][protocol] == MESSAGES
    flows = read(saved[0])
    if protocol == "websocket":
        (kept,) = [flow.websocket.messages for flow in flows if flow.type == "http" and flow.websocket]
    else:
        (kept,) = [flow.messages for flow in flows if flow.type == "tcp"]
    assert kept == []


def test_no_key_is_saved(saved):
    assert saved[1]["key in pieces"][1].text.count(KEY) == 2
    assert not [flow for flow in read(saved[0]) if KEY[9:] in str(flow.get_state())]


def test_a_refused_turn_is_marked_with_its_cause(saved):
    flow, _ = flows_of(saved[0], saved[1]["refused"][0])
    assert (flow.marked, flow.comment) == (":x:", "HTTP 401: No.")


def test_reopening_shows_the_turns_and_runs_no_search(saved, launch, searxng, provider):
    path, turns = saved
    before = len(searxng.queries), len(provider.requests)
    reader = launch(arguments=["-n", "-r", path, "-w", "again", "--flow-detail", "3"])
    try:
        assert reader.process.wait(PATIENCE) == 0, reader.log
    finally:
        reader.stop()
    assert (len(searxng.queries), len(provider.requests)) == before
    assert "Traceback" not in reader.log

    def summary(flow):
        return flow.id, flow.marked, flow.comment, flow.metadata, flow.get_state().get("response")

    assert list(map(summary, read(reader.folder / "again"))) == list(map(summary, read(path)))
    query = re.search(r"Web search:\*\* (.+)", turns["chat"][1].text)[1]
    shown = reader.log.replace("\r", "")
    assert re.search(
        rf"(?m)^\s*Looking\.$[\s\S]*{query}.*\s.*searxng[\s\S]*{fact(query)}[\s\S]*^\s*It is 4711\.$", shown
    )
