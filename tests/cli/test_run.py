"""`websearch run` with a real mitmproxy."""

import base64
import json
import re
import socket
import subprocess
import sys

import httpx
import pytest
from mitmproxy.certs import CertStore

from tests.cli.account import PRINT_ENVIRONMENT, Account, asking, finish
from tests.support.certificates import Authority
from tests.support.provider import Provider
from tests.support.server import Server, as_json, eventually
from tests.support.web import Searxng, fact
from tests.support.wire import Reply

WAITING = (sys.executable, "-c", "import os, sys; print(os.environ['HTTPS_PROXY'], flush=True); sys.stdin.read()")
SEARCHING = (Reply("<searchWeb>zephyrine</searchWeb>"), Reply("Found it."))


@pytest.fixture
def new_account(tmp_path):
    with Searxng() as searxng:
        yield Account(tmp_path, searxng.url)


@pytest.fixture
def account(new_account):
    CertStore.create_store(new_account.home / ".mitmproxy", "mitmproxy", 2048)  # Saves a start of mitmproxy.
    return new_account


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


def test_two_first_runs_at_once_both_search(new_account):
    """The provider's certificate is from a company's CA, and NO_PROXY would bypass it."""
    account = new_account
    company = Authority(account.home)
    account.write("project/yaml.py", "raise SystemExit('the project shadowed a module')")
    account.program = (sys.executable, "-P", "-m", "websearch")
    with Provider(company.server()) as provider:
        scripts = [provider.script(*SEARCHING) for _ in range(2)]
        variables = {"SSL_CERT_FILE": str(company.path), "NO_PROXY": "localhost,127.0.0.1"}
        origin = f"https://localhost:{provider.port}"
        runs = [account.start("run", "--host", origin, "--", *asking(each.at(origin)), **variables) for each in scripts]
        for done, script in zip(map(finish, runs), scripts, strict=True):
            assert done.returncode == 0, done.stderr + account.log
            assert "Found it." in json.loads(done.stdout)["choices"][0]["message"]["content"]
            assert fact("zephyrine") in script.read(1)
            assert re.fullmatch(r"websearch: 1 turn, 1 search\. Log: \S+\.log\n", done.stderr)
    assert account.log.count('search "zephyrine"') == 2


def test_it_chains_to_the_users_proxy_but_reaches_a_local_provider_directly(account):
    with Server(lambda _: as_json(Reply("From afar.").whole("chat"))) as company_proxy, Provider() as provider:
        local = provider.script(*SEARCHING)
        proxy_url = company_proxy.url.replace("//", "//me:hunter2@")
        done = account.run("run", *asking("http://llm.example.test", local.url), HTTPS_PROXY=proxy_url)
    assert "From afar." in done.stdout, done.stderr + account.log
    assert "Found it." in done.stdout
    (request,) = company_proxy.requests
    assert request.headers["proxy-authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    assert "hunter2" not in account.log + done.stderr


def test_the_status_is_the_commands_and_the_proxy_ends_with_it(account):
    opencode = account.write("opencode", '#!/bin/sh\n"$@"\nexit 5')
    opencode.chmod(0o755)
    done = account.run("run", opencode, *PRINT_ENVIRONMENT, SEARXNG_URL="")  # This command asks no model.
    variables = json.loads(done.stdout)
    assert done.returncode == 5
    assert variables["OPENCODE_ENABLE_EXA"] == "1"
    assert not is_listening(variables["HTTPS_PROXY"])
    first, last = done.stderr.splitlines()
    assert "set SEARXNG_URL" in first
    assert last.startswith("websearch: no model request came through")


def test_mitmweb_answers_at_the_printed_address_and_ends_with_a_killed_launcher(account):
    with account.start("run", "--web", *WAITING, stdin=subprocess.PIPE) as launcher:
        proxy_url = launcher.stdout.readline().strip()
        web_url = launcher.stderr.readline().split()[-1]
        assert httpx.get(web_url, trust_env=False, follow_redirects=True).status_code == 200
        assert is_listening(proxy_url)
        launcher.kill()
        eventually(lambda: not is_listening(proxy_url) and not is_listening(web_url))


def test_a_proxy_that_cannot_start_says_why_and_the_command_never_runs(account):
    config = account.write("config.yaml", "websearch: {default: nobody}")
    done = account.run("run", "--config", config, "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "nobody" in done.stderr
    assert done.stderr.count("\n") == 1
