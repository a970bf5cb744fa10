"""The code is replaced under a running proxy."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import psutil

from tests.support import PATIENCE
from tests.support.account import WAITING, finish
from tests.support.certificates import Authority, trusting
from tests.support.installation import Installation
from tests.support.provider import Provider
from tests.support.sdk import ask
from tests.support.server import Gate, eventually
from tests.support.web import fact, unique
from tests.support.wire import Reply, search
from websearch.launcher.asking import ask_proxy
from websearch.launcher.installation import fingerprint


def proxies_under(launcher):
    return [each for each in psutil.Process(launcher.pid).children(recursive=True) if is_proxy(each)]


def is_proxy(process):
    try:
        return "mitmweb" in process.cmdline()
    except psutil.Error:
        return False


def test_a_run_moves_to_new_code_and_loses_nothing_on_the_way(user, searxng, tmp_path):
    installed, company = Installation(tmp_path / "installed", poll_seconds=0.1), Authority(tmp_path)
    installed.install("1")
    user.write(".config/websearch/config.yaml", "search: {read_pages: 0, timeout: 120}")
    variables = {"PYTHONPATH": str(installed.folder), "SSL_CERT_FILE": str(company.path)}
    with (
        Provider(company.server(http2=True)) as provider,
        socket.create_server(("127.0.0.1", 0)) as far_end,
        ThreadPoolExecutor() as pool,
    ):
        origin, gate = f"https://localhost:{provider.port}", Gate()
        with user.start("run", "--web", "--host", origin, *WAITING, stdin=subprocess.PIPE, **variables) as launcher:
            url, web_url = launcher.stdout.readline().strip(), launcher.stderr.readline().split()[-1]
            proxy = SimpleNamespace(url=url, tls=trusting(user.home / ".mitmproxy/mitmproxy-ca-cert.pem"))
            (former,) = proxies_under(launcher)

            query = searxng.hold(gate)
            script = provider.script(Reply(search(query)), Reply("Done."))
            under_way = pool.submit(ask, proxy, script.at(origin), "chat")
            assert gate.reached.wait(PATIENCE)
            kept_open = httpx.Client(
                proxy=url, verify=trusting(user.home / ".mitmproxy/mitmproxy-ca-cert.pem"), http2=True
            )
            first = kept_open.get(f"{origin}/none")
            assert first.http_version == "HTTP/2"
            tunnel = socket.create_connection(("127.0.0.1", httpx.URL(url).port))
            tunnel.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % far_end.getsockname()[1])
            assert b" 200 " in tunnel.recv(100)
            tunnel.sendall(b"\0first")
            other_end = far_end.accept()[0]
            assert other_end.recv(100) == b"\0first"

            try:
                installed.remove()
                time.sleep(1.2)  # mitmproxy looks for its scripts every second.
                assert ask_proxy(url).version == "1"

                installed.install("2", addon="raise ImportError('half of it is there')")
                eventually(lambda: "the newly installed code did not start" in user.log)
                assert ask_proxy(url).version == "1"

                installed.install("3")
                eventually(lambda: "the new code serves from now on" in user.log)
                assert ask_proxy(url).version == "3"
                later = provider.script(Reply(search(unique())), Reply("Done."))
                assert ask(proxy, later.at(origin), "chat").text.endswith("Done.")
            finally:
                gate.open()
            assert under_way.result().text.endswith("Done.") and fact(query) in script.read(1)
            with tunnel, other_end:
                tunnel.sendall(b"second")
                assert other_end.recv(100) == b"second"
            eventually(lambda: first.extensions["network_stream"].get_extra_info("is_readable"))  # It has GOAWAY.
            with closing(kept_open):
                assert kept_open.post(f"{origin}/none", content=bytes(200_000)).status_code == 404
                eventually(lambda: not former.is_running())
            assert len(proxies_under(launcher)) == 1
            assert httpx.get(web_url, trust_env=False).status_code == 200
            errors = finish(launcher).stderr
    assert "2 turns, 2 searches" in errors and "died" not in errors and "stays up" not in errors


def test_only_sources_count_as_code(tmp_path):
    package, script = tmp_path / "package", tmp_path / "addon.py"
    (package / "inner" / "__pycache__").mkdir(parents=True)
    assert fingerprint(package, script) is None
    script.touch()
    (package / "inner" / "a.py").write_text("1")
    first = fingerprint(package, script)
    (package / "inner" / "__pycache__" / "a.pyc").touch()
    (package / "inner" / ".#a.py").symlink_to("an editor's lock")
    assert fingerprint(package, script) == first
    (package / "inner" / "a.py").write_text("22")
    assert fingerprint(package, script) not in (first, None)
