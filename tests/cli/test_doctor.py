import os
import re
from unittest import mock

import httpx
import pytest

from tests.support.certificates import Authority
from tests.support.mitm import Mitm
from tests.support.server import Gate, Response, Server, free_port
from tests.support.web import Pages, Searxng, hit, recording, results
from websearch.cli.doctor import TEST_QUERY, doctor
from websearch.launcher.checks import shell_route
from websearch.launcher.errors import CommandError


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with Mitm(tmp_path_factory.mktemp("proxy"), "http://unused.test", forked=True) as mitm:
        yield mitm


@pytest.fixture
def searxng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Searxng() as server, mock.patch.dict(os.environ, SEARXNG_URL=server.url, HOME=str(tmp_path), clear=True):
        yield server


@pytest.fixture
def ca(tmp_path):
    (tmp_path / ".mitmproxy").mkdir()
    return tmp_path / ".mitmproxy" / "mitmproxy-ca-cert.pem"


@pytest.fixture
def failures(tmp_path, searxng, capsys):
    def run(config="search: {read_pages: 0}", cli=None, fetch="{enabled: false}", **variables):
        os.environ.update(variables)
        (tmp_path / "config.yaml").write_text(f"{config}\nfetch: {fetch}")
        status = doctor(tmp_path / "config.yaml", cli)
        lines = capsys.readouterr().out.splitlines()
        failed = [line for line in lines if not line.startswith("ok ")]
        assert (status, len(lines) >= 3) == (int(bool(failed)), True)
        return "\n".join(failed)

    return run


def test_a_new_user_with_searxng_passes(failures, searxng):
    assert failures() == ""
    assert [request.path for request in searxng.requests] == ["/search"]


def test_one_readable_result_is_enough_and_none_is_a_failure(failures, searxng):
    with Pages() as pages:
        searxng.answer(results(hit(f"{pages.url}/gone"), hit(pages.add("Hello", "text/plain"))), TEST_QUERY)
        assert failures("", fetch="{allow_hosts: [127.0.0.1]}") == ""
        assert re.match("FAIL  pages: none of 2 results .*fetch.allow_hosts", failures("", fetch="{}"))


def test_it_trusts_the_cas_that_run_trusts(failures, tmp_path):
    company = Authority(tmp_path)
    with Searxng(company.server()) as searxng:
        url = f"https://localhost:{searxng.port}"
        assert "not trusted" in failures(SEARXNG_URL=url)
        assert failures(NODE_EXTRA_CA_CERTS=str(company.path)) == ""


def test_a_clis_provider_and_settings(failures, searxng, tmp_path):
    (settings := tmp_path / ".codex" / "config.toml").parent.mkdir()
    settings.write_text(f'openai_base_url = "{searxng.url}/v1"')
    assert failures(cli="codex") == ""
    assert "is in skip_hosts" in failures("search: {read_pages: 0}\nskip_hosts: [127.0.0.1]", "codex")
    settings.with_name(".env").write_text("NO_PROXY=127.0.0.1")
    assert ".env can keep 127.0.0.1 away from the proxy" in failures(cli="codex")
    settings.write_text(f'openai_base_url = "http://127.0.0.1:{free_port()}/v1"')
    assert "config.toml, cannot be reached" in failures(cli="codex")
    with pytest.raises(CommandError, match="did you mean codex"):
        failures(cli="codx")


def test_claude_codes_check_before_a_fetch(failures, tmp_path):
    """A company's proxy stands in for the way out, and refuses."""
    with Server(lambda _: Response(b"No.", 403)) as company_proxy:
        assert '"skipWebFetchPreflight": true' in failures(cli="claude", ALL_PROXY=company_proxy.url)
        (tmp_path / ".claude").mkdir()
        (tmp_path / ".claude" / "settings.json").write_text('{"skipWebFetchPreflight": true}')
        assert failures(cli="claude") == ""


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


def test_a_mitmproxy_without_the_addon_is_no_pass(failures, tmp_path):
    with Mitm(tmp_path, "http://unused.test", addon=None, forked=True) as bare:
        assert "does not answer as websearch" in failures(HTTPS_PROXY=bare.url)


def test_what_a_cli_lacks_behind_a_running_proxy(failures, proxy, ca, tmp_path):
    ca.write_bytes(proxy.ca.read_bytes())
    os.environ |= {"HTTPS_PROXY": proxy.url, "NODE_EXTRA_CA_CERTS": str(ca)}
    assert "no search tool without OPENCODE_ENABLE_EXA" in failures(cli="opencode")
    assert "websearch env qwen" in failures(cli="qwen")
    assert "offer: true" in failures(cli="pi")
    assert failures(cli="opencode", OPENCODE_ENABLE_EXA="1") == ""
    company = Authority(tmp_path)
    with Server(lambda _: Response(), company.server()) as provider:
        variables = {"OPENAI_BASE_URL": f"https://localhost:{provider.port}", "SSL_CERT_FILE": str(company.path)}
        assert "is not watched by the running proxy" in failures(cli="codex", **variables)


def test_searxng_url_that_points_at_the_proxy(failures, proxy):
    assert "this proxy itself" in failures(SEARXNG_URL=proxy.url)
