"""Real proxies on one real Valkey."""

import base64
import contextlib
import hashlib
import itertools
import json
import signal
import socket
import socketserver
import ssl
import threading

import httpx
import pytest

from tests.store.codex import GO_ON, as_codex_replays, turn
from tests.store.server import PASSWORD
from tests.support import PATIENCE
from tests.support.account import Account
from tests.support.mitm import Mitm
from tests.support.sdk import KEY
from tests.support.server import eventually
from tests.support.web import fact, hit, results, unique
from tests.support.wire import PATHS, Reply, question, search

SIDE_REQUEST = "Perform a web search for the query:"


class Balancer(socketserver.ThreadingTCPServer):
    """Plain TCP: each connection goes to the next replica."""

    daemon_threads = True

    def __init__(self, replicas):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self._ports = self.server_address[1], itertools.cycle(each.port for each in replicas)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", next(self._ports))) as replica:
            threading.Thread(target=_pipe, args=(replica, client), daemon=True).start()
            _pipe(client, replica)


def _pipe(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Member:
    """A user of the team's proxy, as `turn` needs one."""

    def __init__(self, port, ca, login):
        self.url, self.tls = f"http://{login}@127.0.0.1:{port}", ssl.create_default_context(cafile=ca)

    def post(self, url, **request):
        return httpx.post(url, proxy=self.url, verify=self.tls, timeout=PATIENCE, trust_env=False, **request)


@pytest.fixture
def team(server, provider, authority, searxng, tmp_path):
    """Two replicas with one CA, one password file and one Valkey, behind a balancer."""

    def replica(name):
        (folder := tmp_path / name).mkdir()
        (folder / "mitmproxy").symlink_to(shared)
        settings = {"store": {"url": "{env:VALKEY_URL}"}, "search": {"timeout": PATIENCE}}
        options = {"arguments": ["--proxyauth", f"@{shared}/users"], "environment": {"VALKEY_URL": server.url}}
        return Mitm(folder, searxng.url, settings, hosts={"*:443": provider.port}, trust=authority.path, **options)

    (shared := tmp_path / "ca").mkdir()
    digest = base64.b64encode(hashlib.sha1(b"secret").digest()).decode()
    (shared / "users").write_text(f"ann:{{SHA}}{digest}\nbob:{{SHA}}{digest}\n")
    with replica("one") as one, replica("two") as two, Balancer([one, two]) as balancer:
        balancer.replicas = (one, two)
        balancer.member = lambda login: Member(balancer.port, tmp_path / "ca/mitmproxy-ca-cert.pem", login)
        yield balancer
        balancer.shutdown()
    log = one.log + two.log
    assert not [word for word in ("Traceback", PASSWORD, KEY) if word in log], log


def searches(member, provider, query):
    script = provider.script(Reply(search(query)), Reply("Done."))
    turn(member, script)
    return fact(query) in script.read(1)


def test_replicas_taking_turns_finish_a_conversation_with_one_search_and_outlive_valkey(
    team, server, provider, searxng, tmp_path
):
    ann, bob, query = team.member("ann:secret"), team.member("bob:secret"), unique()
    script = provider.script(Reply(search(query)), *(Reply("Done.") for _ in range(8)))
    items = [*map(as_codex_replays, turn(ann, script)), GO_ON]
    for _ in range(3):
        items += [*turn(ann, script, *items), GO_ON]
        assert fact(query) in script.read(-1)
    eventually(lambda: [each.status["turns"] for each in team.replicas] == [2, 2])
    assert searches(bob, provider, query) and searches(bob, provider, query)
    assert searxng.asked(query) == [query] and not script.refusals

    for other, key in ((bob, KEY), (ann, "sk-another-key-0123456789")):
        turn(other, script, *items, key=key)
        assert fact(query) not in script.read(-1)
    with pytest.raises(httpx.ProxyError, match="407"):
        turn(team.member("ann:guess"), script)

    operator = Account(tmp_path / "operator", searxng.url)
    config = operator.write("config.yaml", json.dumps({"store": {"url": server.url}}))
    listed = json.loads(operator.run("--config", config, "history", "--json").stdout)
    assert [(entry["user"], entry["cached"]) for entry in listed] == [("ann", False), ("bob", True), ("bob", True)]

    server.kill()
    for query_meanwhile in (unique(), unique()):
        assert searches(ann, provider, query_meanwhile)
    for replica in team.replicas:
        turn(ann, script, *items)
        assert fact(query) in script.read(-1)
        replica.logged(rf"cannot write to the store \(Valkey at 127.0.0.1:{server.port}\)")
    refused = operator.run("--config", config, "history")
    assert refused.returncode == 1 and f"127.0.0.1:{server.port}" in refused.stderr and PASSWORD not in refused.stderr

    server.start()

    def shared_again():
        return searches(ann, provider, query := unique()) and searches(ann, provider, query) and searxng.asked(query)

    eventually(lambda: len(shared_again()) == 1)
    eventually(lambda: query_meanwhile.encode() in server.everything())


def test_nobody_searches_without_a_login_and_no_login_reaches_a_provider(team, provider, local, searxng):
    side = question("anthropic", messages=[{"role": "user", "content": f"{SIDE_REQUEST} {(query := unique())}"}])
    script = local.script(Reply(search(query)), Reply("Done."))
    refused = team.member("ann:guess").post(script.url + PATHS["anthropic"], json=side)
    assert refused.status_code == 407 and not searxng.asked(query) and not script.requests

    for each in (script, provider.script(Reply(search(query)), Reply("Done."))):
        team.member("ann:secret").post(each.url + PATHS["chat"], json=question("chat"))
        assert fact(query) in each.read(1)
        assert not [request for request in each.requests if "proxy-authorization" in request.headers]


def test_a_valkey_that_hangs_costs_no_search(team, server, provider):
    ann = team.member("ann:secret")
    server.process.send_signal(signal.SIGSTOP)
    assert all(searches(ann, provider, unique()) for _ in range(4))
    for replica in team.replicas:
        replica.logged("cannot read the store")


def test_a_marked_key_is_not_in_valkey(team, server, provider, searxng):
    query = searxng.answer(results(hit("https://example.test/a", f"Amber Heron has {KEY} and {PASSWORD}.")))
    turn(team.member("ann:secret"), provider.script(Reply(search(f"{query} {KEY}")), Reply("Done.")))
    eventually(lambda: server.client.keys("*:value:history:*"))
    stored = server.everything()
    assert b"Amber Heron" in stored and b"marked" not in stored and b"secret" not in stored
