"""A network whose proxy speaks TLS, whose CA inspects, and whose gateway wants a client certificate."""

import json
import select
import shlex
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from tests.support.account import WAITING, finish
from tests.support.certificates import Authority, trusting
from tests.support.provider import Provider
from tests.support.sdk import ask
from tests.support.server import eventually
from tests.support.web import Pages, Searxng, fact, unique
from tests.support.wire import Reply, fetch, search
from websearch.common.outbound import Route

PASSPHRASE = "made-up-passphrase"


class InspectingAuthority(Authority):
    """Its root's basic constraints are not critical, which Python 3.13 refuses by default."""

    CRITICAL = ()

    def client_certificate(self, folder):
        key = ec.generate_private_key(ec.SECP256R1())
        encryption = BestAvailableEncryption(PASSPHRASE.encode())
        (folder / "me.pem").write_bytes(self._issue("Me", key, x509.BasicConstraints(False, None)))
        (folder / "me.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))
        return folder / "me.pem", folder / "me.key"

    def demanding_server(self):
        context = self.server()
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(self.path)
        return context


class TlsProxy:
    """Answers CONNECT over TLS, and leads each name in `ports` to that port of loopback."""

    def __init__(self, tls, ports):
        self._tls, self._ports, self.targets = tls, ports, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._tunnel, args=self.listener.accept()[:1], daemon=True).start()

    def _tunnel(self, peer):
        with suppress(OSError), self._tls.wrap_socket(peer, server_side=True) as client:
            host = client.recv(65536).split()[1].decode().removesuffix(":443")
            self.targets.append(host)
            with socket.create_connection(("127.0.0.1", self._ports[host])) as server:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    data = source.recv(65536)
                    if not data:
                        return
                    (server if source is client else client).sendall(data)


@pytest.fixture(scope="module")
def network(user, tmp_path_factory):
    company, outsider = InspectingAuthority(user.home), Authority(tmp_path_factory.mktemp("outsider"))
    certificate, key = company.client_certificate(user.home)
    with (
        Provider(company.demanding_server()) as gateway,
        Provider(outsider.server()) as impostor,
        Searxng(company.server()) as searxng,
        Pages(company.server()) as pages,
        Pages(outsider.server()) as untrusted_pages,
    ):
        ports = {"gateway": gateway, "other": gateway, "search": searxng, "docs": pages, "untrusted": untrusted_pages}
        ports = {f"{name}.example.test": server.port for name, server in ports.items()}
        company_proxy = TlsProxy(company.server(), ports)
        settings = {
            "ANTHROPIC_BASE_URL": "https://gateway.example.test",
            "CLAUDE_CODE_CLIENT_CERT": str(certificate),
            "CLAUDE_CODE_CLIENT_KEY": str(key),
            "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE": PASSPHRASE,
        }
        user.write(".claude/settings.json", json.dumps({"env": settings}))
        user.write(".config/websearch/config.yaml", "{search: {read_pages: 0, timeout: 60}, fetch: {timeout: 60}}")
        claude = user.script("bin/claude", f"exec {shlex.join(WAITING)}")
        variables = {
            "HTTPS_PROXY": company_proxy.url,
            "NODE_EXTRA_CA_CERTS": str(company.path),
            "SEARXNG_URL": "https://search.example.test",
        }
        command = ("run", "--host", "other.example.test", claude)
        with company_proxy.listener, user.start(*command, stdin=subprocess.PIPE, **variables) as launcher:
            url = launcher.stdout.readline().strip()
            proxy = SimpleNamespace(url=url, tls=trusting(user.home / ".mitmproxy/mitmproxy-ca-cert.pem"))
            yield SimpleNamespace(**locals())
            finish(launcher)
    assert PASSPHRASE not in user.log and "Traceback" not in user.log


def test_turns_searches_and_fetches_all_take_the_companys_route(network):
    def named(host, pages):
        return pages.add("<p>Amber Heron</p>").replace(pages.url, f"https://{host}.example.test")

    query, page, untrusted = unique(), named("docs", network.pages), named("untrusted", network.untrusted_pages)
    script = network.gateway.script(Reply(search(query), fetch(page), fetch(untrusted)), Reply("Done."))
    outcome = ask(network.proxy, script.at("https://gateway.example.test"), "chat", f"Read {page} and {untrusted}")
    assert outcome.text.endswith("Done."), outcome.error
    assert fact(query) in script.read(1) and script.read(1).count("Amber Heron") == 1
    assert "CERTIFICATE_VERIFY_FAILED" in script.read(1) and not network.untrusted_pages.requests
    assert {"gateway", "search", "docs"} <= {target.partition(".")[0] for target in network.company_proxy.targets}


def test_the_certificate_is_shown_to_the_gateways_host_only(network):
    script = network.gateway.script(Reply("Hello."))
    url = script.at("https://other.example.test")
    # The server's reset can overtake its alert. No attempt may hang or succeed.
    eventually(lambda: "certificate required" in ask(network.proxy, url, "chat").error)
    assert not script.requests


def test_a_gateway_is_still_verified(network, monkeypatch):
    monkeypatch.setitem(network.ports, "gateway.example.test", network.impostor.port)
    script = network.impostor.script(Reply("Hello."))
    error = ask(network.proxy, script.at("https://gateway.example.test"), "chat").error
    assert "verify failed" in error and "name that in SSL_CERT_FILE" in error
    assert not script.requests


def test_a_certificate_is_read_again_when_it_changes_and_a_bad_one_is_reported(network, user):
    def turn():
        return ask(network.proxy, network.gateway.script(Reply("Hello.")).at("https://gateway.example.test"), "chat")

    network.key.write_text("not a key")
    assert turn().error
    eventually(lambda: any("me.pem cannot be used" in warning for warning in user.status["warnings"]))
    network.company.client_certificate(user.home)
    assert turn().text == "Hello."


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("10.77.0.0/24", "10.77.0.5", True),
        ("10.77.0.0/24", "10.77.1.5", False),
        ("a.test, fd00::/8", "[fd00::5]", True),
        (".corp.test", "search.corp.test", True),
        ("*.corp.test", "search.corp.test", True),
        ("corp.test", "notcorp.test", False),
        ("10.*", "10.77.0.5", True),
        ("a.test,*", "b.test", True),
        (",.", "b.test", False),
    ],
)
def test_no_proxy_means_the_same_on_every_route(no_proxy, host, is_direct, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    for route in (Route(), Route(upstream="http://proxy.test:3128", direct=no_proxy)):
        assert (route.proxy_for(httpx.URL(f"https://{host}/")) is None) == is_direct
