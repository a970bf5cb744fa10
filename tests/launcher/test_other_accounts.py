"""What another account of the machine gets from a run: nothing from its proxy, and nothing from its mitmweb."""

import json
import os
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest

from tests.support.account import finish
from tests.support.provider import Provider
from tests.support.server import eventually
from tests.support.web import unique
from tests.support.wire import MODEL, PATHS, Reply, tag
from websearch.cli import main
from websearch.proxy import accounts
from websearch.proxy.accounts import Account

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can play another account")
# It runs each line of its input as a command, so that the test can make children of the run.
SHELL = """
import json, os, subprocess, sys
print(os.environ["HTTP_PROXY"], flush=True)
for line in sys.stdin:
    print(json.dumps(subprocess.run(json.loads(line), capture_output=True, text=True).stdout), flush=True)
"""
TURN = """
import encodings.idna, http.client, os, sys
user, port, url, body = sys.argv[1:]
os.setuid(int(user))
proxy = http.client.HTTPConnection("127.0.0.1", port)
try:
    proxy.request("POST", url, body, {"content-type": "application/json"})
    print(proxy.getresponse().read().decode())
except ConnectionError:
    print("refused")
"""
NOBODY = 65534


@pytest.fixture(scope="module")
def run(user):
    command = ("run", "--web", sys.executable, "-c", SHELL)
    with Provider() as provider, user.start(*command, stdin=subprocess.PIPE) as launcher:
        url, web_url = launcher.stdout.readline().strip(), launcher.stderr.readline().split()[-1]
        yield SimpleNamespace(launcher=launcher, provider=provider, url=url, web=httpx.URL(web_url))
        finish(launcher)
    assert "Traceback" not in user.log


def turn(run, user_id, query, as_child=False):
    script = run.provider.script(Reply(tag(query)), Reply("Found it."))
    body = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": "What is new?"}]})
    command = [sys.executable, "-c", TURN, str(user_id), str(httpx.URL(run.url).port), script.url + PATHS["chat"], body]
    if not as_child:
        return subprocess.check_output(command, text=True)
    print(json.dumps(command), file=run.launcher.stdin, flush=True)
    return json.loads(run.launcher.stdout.readline())


@needs_root
def test_another_account_is_refused_and_a_child_under_another_is_only_passed_on(run, user, searxng):
    query = unique()
    assert turn(run, NOBODY, query) == "refused\n" and not run.provider.requests
    assert tag(query) in turn(run, NOBODY, query, as_child=True)
    assert not searxng.asked(query)
    eventually(lambda: sum("another account" in warning for warning in user.status["warnings"]) == 2)
    assert "Found it." in turn(run, os.geteuid(), query)

    user.write(".config/websearch/config.yaml", "allow_clients: [127.0.0.1]")
    eventually(lambda: "reloaded" in user.log)
    assert "Found it." in turn(run, NOBODY, unique())


@pytest.mark.parametrize("path", ["/", "/flows", "/flows/dump", "/options", "/events", "/updates"])
def test_mitmweb_shows_nothing_without_its_token(run, path):
    bare = run.web.copy_with(path=path, query=None)
    for wrong in (
        {},
        {"params": {"token": "x"}},
        {"params": {"token": ""}},
        {"headers": {"authorization": "Bearer x"}},
    ):
        assert httpx.get(bare, trust_env=False, verify=False, **wrong).status_code == 403


def test_the_printed_address_opens_mitmweb_and_leaves_a_cookie(run):
    flows, bearer = run.web.copy_with(path="/flows", query=None), f"Bearer {run.web.params['token']}"
    with httpx.Client(trust_env=False, verify=False) as browser:
        assert browser.get(run.web).status_code == browser.get(flows).status_code == 200
    assert httpx.get(flows, headers={"authorization": bearer}, trust_env=False, verify=False).status_code == 200


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("tunnelled", [False, True])
def test_mitmweb_is_not_reached_through_the_proxy_even_with_its_token(run, user, host, tunnelled):
    refusal = "refused a connection to mitmweb"
    before = user.log.count(refusal)
    target, page = f"{host}:{run.web.port}", run.web.raw_path.decode()
    with socket.create_connection(("127.0.0.1", httpx.URL(run.url).port)) as client:
        if tunnelled:
            client.sendall(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
            assert b" 200 " in client.recv(4096)
        else:
            page = f"http://{target}{page}"
        with suppress(ConnectionError):
            client.sendall(f"GET {page} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode())
            assert client.recv(4096) == b""
    eventually(lambda: user.log.count(refusal) > before)


@pytest.mark.skipif(sys.platform != "linux", reason="it plays both systems")
@pytest.mark.parametrize("system", ["linux", "darwin"])
@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_socket_is_known_as_our_own_only_while_we_hold_it(system, host, monkeypatch):
    monkeypatch.setattr(accounts, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(accounts, "_other_users_in_run", set)
    monkeypatch.setattr(accounts.psutil, "process_iter", lambda: [accounts.psutil.Process()])
    monkeypatch.setattr(accounts, "_run_processes", list)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection((host, listener.getsockname()[1]))
        accepted, peer = listener.accept()
        with accepted:
            assert accounts.account_of(peer, accepted.getsockname()) is Account.OWN
            with monkeypatch.context() as hidden:  # As another account's processes are.
                hidden.setattr(accounts.psutil, "process_iter", list)
                expected = Account.OTHER if system == "darwin" else Account.OWN
                assert accounts.account_of(peer, accepted.getsockname()) is expected
            client.close()
            assert accounts.account_of(peer, accepted.getsockname()) is Account.GONE
            assert not accounts.is_surely_own(peer, accepted.getsockname())


def test_init_writes_a_private_file(tmp_path):
    assert main(["init", "--config", str(tmp_path / "config.yaml")]) == 0
    assert stat.S_IMODE((tmp_path / "config.yaml").stat().st_mode) == 0o600
