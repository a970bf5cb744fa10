import os
from unittest import mock

import httpx
import pytest

from tests.support.certificates import Authority
from tests.support.mitm import Mitm
from tests.support.server import Gate, free_port
from tests.support.web import Searxng, recording, results
from websearch.cli.doctor import TEST_QUERY, doctor
from websearch.cli.lookup import shell_route


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with Mitm(tmp_path_factory.mktemp("proxy"), "http://unused.test", addon=None) as mitm:
        yield mitm


@pytest.fixture
def searxng(tmp_path):
    with Searxng() as server, mock.patch.dict(os.environ, SEARXNG_URL=server.url, HOME=str(tmp_path), clear=True):
        yield server


@pytest.fixture
def ca(tmp_path):
    (tmp_path / ".mitmproxy").mkdir()
    return tmp_path / ".mitmproxy" / "mitmproxy-ca-cert.pem"


@pytest.fixture
def failures(tmp_path, searxng, capsys):
    def run(config="", **variables):
        os.environ.update(variables)
        (tmp_path / "config.yaml").write_text(config)
        status = doctor(tmp_path / "config.yaml")
        lines = capsys.readouterr().out.splitlines()
        failed = [line for line in lines if not line.startswith("ok ")]
        assert (status, len(lines) >= 3) == (int(bool(failed)), True)
        return "\n".join(failed)

    return run


def test_a_new_user_with_searxng_passes(failures, searxng):
    assert failures() == ""
    assert [request.path for request in searxng.requests] == ["/search"]


@pytest.mark.parametrize(
    ("response", "finding"),
    [
        (recording("json-disabled"), "search.formats"),
        (recording("empty"), "found nothing"),
        (results(before=(Gate(),)), "timed out"),
    ],
)
def test_a_failing_provider(failures, searxng, response, finding):
    searxng.answer(response, TEST_QUERY)
    assert finding in failures("search: {timeout: 0.1}" if response.before else "")


@pytest.mark.parametrize("config", ["serch: {}", "websearch: {default: exa}"])
def test_a_bad_configuration(failures, config):
    assert failures(config).startswith("FAIL  config: ")


def test_a_damaged_ca(failures, ca):
    ca.write_text("damaged")
    assert "holds no readable certificate" in failures()


def test_proxy_variables_that_lead_nowhere(failures):
    assert "nothing listens on" in failures(HTTPS_PROXY=f"http://127.0.0.1:{free_port()}")
    assert "differs from https_proxy" in failures(https_proxy="http://127.0.0.1:x")
    assert "is not a URL" in failures(HTTPS_PROXY="")


def test_a_shell_that_points_at_the_proxy(failures, proxy, ca, tmp_path):
    ca.write_bytes(proxy.ca.read_bytes())
    assert "neither NODE_EXTRA_CA_CERTS" in failures(HTTPS_PROXY=proxy.url)
    assert shell_route().proxy_for(httpx.URL("https://a.test")) is None
    assert "neither NODE_EXTRA_CA_CERTS" in failures(NODE_EXTRA_CA_CERTS=str(Authority(tmp_path).path))
    assert "is missing" in failures(NODE_EXTRA_CA_CERTS="~/ca.pem")
    assert failures(NODE_EXTRA_CA_CERTS=str(ca), NO_PROXY="localhost") == ""
    assert "keeps api.z.ai away" in failures(NO_PROXY=".z.ai")
    assert "HTTP_PROXY: not set" in failures(NO_PROXY="", OPENAI_BASE_URL="http://localhost:11434/v1")


def test_searxng_url_that_points_at_the_proxy(failures, proxy):
    assert "this proxy itself" in failures(SEARXNG_URL=proxy.url)
