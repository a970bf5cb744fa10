"""What a user sees at the start, and who may connect."""

import contextlib
import socket

import httpx
import pytest

from tests.support import PATIENCE, ROOT
from tests.support.certificates import trusting
from tests.support.sdk import ask
from tests.support.server import eventually, free_port
from tests.support.web import fact, unique
from tests.support.wire import Reply, search


def search_text(proxy, url, query):
    return ask(proxy, url, "chat", f"Perform a web search for the query: {query}", tools=()).text


def test_with_an_empty_file_and_no_address_it_serves_loopback_and_says_what_to_export(launch, provider, searxng):
    port, environment = free_port(), {"ANTHROPIC_BASE_URL": "https://mine.example.test/api"}
    with launch("", listen=("--listen-port", str(port)), environment=environment, forked=False) as proxy:
        proxy.logged(rf"websearch: listening on 127\.0\.0\.1:{port}\n")
        proxy.logged(f"(?i)websearch: .*searxng.*{searxng.url}")
        proxy.logged(f"websearch: .*HTTPS_PROXY={proxy.url}.*NODE_EXTRA_CA_CERTS={proxy.ca}")
        assert set(proxy.probe()["listening"]) == {"127.0.0.1"}
        query = unique()
        assert fact(query) in search_text(proxy, "https://mine.example.test/api", query)
        ask(proxy, provider.script(Reply(search(unique()), search(unique())), Reply("Done.")).url, "chat")
        eventually(lambda: proxy.status["searches"] == 3, lambda: proxy.status)
        assert proxy.status["port"] == port and proxy.status["turns"] >= 1


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("search:\n  timout: 3\n", "timout"),
        ("intercept:\n  max_rounds: many\n", "max_rounds"),
        ("search:\n  results: 3\n bad: [\n", "line 3"),
        ("websearch:\n  default: nobody\n", "nobody"),
    ],
    ids=["key", "type", "yaml", "registry"],
)
def test_a_bad_file_stops_the_start_with_one_line(launch, config, named):
    proxy = launch(config)
    try:
        assert proxy.process.wait(PATIENCE) != 0
    finally:
        proxy.stop()
    (line,) = [line for line in proxy.log.splitlines() if "Loading script" not in line]
    assert named in line


def test_the_shipped_file_works_and_a_searxng_url_that_is_the_proxy_is_reported(launch):
    port = free_port()
    listen = ("--listen-host", "127.0.0.1", "--listen-port", str(port))
    with launch((ROOT / "config.yaml").read_text(), f"http://localhost:{port}", listen=listen) as proxy:
        assert "this proxy's own address" in search_text(proxy, "https://api.z.ai", unique())


def status_line(proxy, pages, source):
    """The probe addon makes 127.0.0.2 and 127.0.0.3 look like other machines."""
    with socket.create_connection(("127.0.0.1", proxy.port), PATIENCE, (source, 0)) as client:
        with contextlib.suppress(ConnectionError):
            client.sendall(f"GET {pages.add('Hello')} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n".encode())
            return client.recv(12)
        return b""


def test_other_machines_are_refused_unless_listed(proxy, generous, pages):
    served = [
        status_line(each, pages, source) == b"HTTP/1.1 200"
        for each in (proxy, generous)
        for source in ("127.0.0.1", "127.0.0.2", "127.0.0.3")
    ]
    assert served == [True, False, False, True, False, True]
    proxy.logged("allow_clients")


def test_a_client_that_rejects_the_certificate_is_told_the_variable_once(proxy, authority):
    host = f"{unique().split()[1]}-watched.example.test"
    for _ in range(2):
        with proxy.client(verify=trusting(authority.path)) as client, pytest.raises(httpx.ConnectError):
            client.get(f"https://{host}/")
    eventually(
        lambda: proxy.log.count(f"trust the proxy's certificate for {host}") == 2 and host in proxy.status["rejected"]
    )
    (line,) = [line for line in proxy.log.splitlines() if "websearch: " in line and host in line]
    assert "NODE_EXTRA_CA_CERTS" in line and str(proxy.ca) in line


@pytest.mark.parametrize(("content", "cause"), [("", "holds no certificate"), (None, "cannot be read")])
def test_an_unusable_ca_file_is_named_and_the_proxy_works(launch, tmp_path, content, cause):
    path, query = tmp_path / "roots.pem", unique()
    if content is not None:
        path.write_text(content)
    with launch(environment={"SSL_CERT_FILE": str(path)}) as proxy:
        assert fact(query) in search_text(proxy, "https://api.z.ai", query)
        assert f"SSL_CERT_FILE names {path}, which {cause}" in proxy.log and "Traceback" not in proxy.log
        assert proxy.status["port"] == proxy.port
        assert f"websearch: settings from {proxy.config}\n" in proxy.log


def test_a_start_that_fails_unexpectedly_ends_the_proxy(launch, tmp_path):
    (script := tmp_path / "fault.py").write_text("from websearch.proxy import listening\nlistening.advice = None")
    proxy = launch(arguments=["-s", script], environment={"PYTHONPATH": str(ROOT)})
    try:
        assert proxy.process.wait(PATIENCE) != 0
    finally:
        proxy.stop()
    assert "websearch: the start failed" in proxy.log
