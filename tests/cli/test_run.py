"""`websearch run` with a real mitmproxy."""

import base64
import json
import os
import re
import resource
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support import PATIENCE
from tests.support.account import PRINT_ENVIRONMENT, WAITING, Account, asking, finish
from tests.support.certificates import Authority, trusting
from tests.support.provider import Provider
from tests.support.server import Server, as_json, eventually, free_port
from tests.support.strict import tool_names
from tests.support.web import Searxng, fact
from tests.support.wire import MODEL, PATHS, Reply
from websearch.launcher.asking import ask_proxy
from websearch.launcher.processes import lineage, processes

KEY = "sk-made-up-0123456789abcdef"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
DAEMON = """
import os, socket, subprocess, sys
code = "import os, socket, sys; os.fork() or socket.create_connection(('127.0.0.1', sys.argv[1])).recv(1)"
nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
subprocess.run([sys.executable, "-c", code, sys.argv[1]], start_new_session=True, **nothing)
print(os.environ["HTTPS_PROXY"], os.getppid(), flush=True)
sys.stdin.read()
"""
SEARCHING = (Reply("<searchWeb>zephyrine</searchWeb>"), Reply("Found it."))


@pytest.fixture
def new_account(tmp_path):
    with Searxng() as searxng:
        yield Account(tmp_path, searxng.url)


@pytest.fixture
def account(new_account):
    return new_account.with_ca()


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


def proxy_under(ancestor):
    table = processes()
    descendants = [pid for pid in table if ancestor in lineage(pid, table)]
    (proxy,) = [pid for pid in descendants if b"mitmdump" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    return proxy


def ask(proxy_url, script, verify=False):
    body = {"model": MODEL, "messages": [{"role": "user", "content": "What is the release code?"}]}
    options = {"proxy": proxy_url, "verify": verify, "timeout": PATIENCE, "trust_env": False}
    return httpx.post(script.url + PATHS["chat"], json=body, headers={"authorization": f"Bearer {KEY}"}, **options).text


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
            assert re.fullmatch(
                r"websearch: 1 turn, 1 search, 1 of 1 page unread\. Follow-ups used \d+ input and \d+ output tokens\. "
                r"First unread page: .*fetch\.allow_hosts.*\. Log: \S+\.log\n",
                done.stderr,
            )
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


def test_the_status_is_the_commands_whatever_ctrl_c_follows_and_the_proxy_ends_with_it(account):
    opencode = account.script("opencode", 'trap "" INT\necho\n"$@"\nexit 5')
    with account.start("run", opencode, *PRINT_ENVIRONMENT, SEARXNG_URL="") as launcher:  # This command asks no model.
        os.read(launcher.stdout.fileno(), 1)
        eventually(lambda: launcher.send_signal(signal.SIGINT) or launcher.poll() is not None)
        done = finish(launcher)
    variables = json.loads(done.stdout)
    assert done.returncode == 5
    assert variables["OPENCODE_ENABLE_EXA"] == "1"
    assert not is_listening(variables["HTTPS_PROXY"])
    first, last = done.stderr.splitlines()
    assert "set SEARXNG_URL" in first
    assert last.startswith("websearch: no model request came through")


def test_mitmweb_answers_at_the_printed_address_and_without_a_terminal_its_flows_are_saved(account):
    with Provider() as provider, account.start("run", "--web", *WAITING, stdin=subprocess.PIPE) as launcher:
        proxy_url = launcher.stdout.readline().strip()
        web_url = launcher.stderr.readline().split()[-1]
        assert httpx.get(web_url, trust_env=False, follow_redirects=True).status_code == 200
        assert "Found it." in ask(proxy_url, provider.script(*SEARCHING))
        saved, _ = finish(launcher).stderr.splitlines()
    assert not is_listening(proxy_url) and not is_listening(web_url)
    mitmweb, *_, flows = shlex.split(saved.partition("To open them: ")[2])
    assert os.access(mitmweb, os.X_OK)
    assert b"Found it." in Path(flows).read_bytes() and KEY.encode() not in Path(flows).read_bytes()


@needs_linux
def test_a_proxy_that_dies_comes_back_with_the_last_good_settings_and_stays_for_what_the_command_left(account):
    """The daemon has closed every inherited file, and lives as long as a connection to us."""
    config = account.write(".config/websearch/config.yaml", "")
    with Provider() as provider, socket.create_server(("127.0.0.1", 0)) as leash:
        command = [sys.executable, "-c", DAEMON, str(leash.getsockname()[1])]
        with account.start("run", "--offer", *command, stdin=subprocess.PIPE) as launcher:
            proxy_url, keeper = launcher.stdout.readline().split()
            assert "Found it." in ask(proxy_url, provider.script(*SEARCHING))
            config.write_text("extra_hosts: [mine.test]")
            eventually(lambda: "mine.test" in ask_proxy(proxy_url).watched_hosts)
            config.write_text("extra_hots: [mine.test]")
            eventually(lambda: account.status.get("searches") and account.status.get("refused_edit"))

            proxy = proxy_under(int(keeper))
            os.kill(proxy, signal.SIGKILL)
            eventually(lambda: proxy not in processes())
            assert "Found it." in ask(proxy_url, script := provider.script(*SEARCHING))
            assert tool_names(script.requests[0].json) == ["web_search", "web_fetch"]
            assert "mine.test" in ask_proxy(proxy_url).watched_hosts
            refused, restarted, stays, last = finish(launcher).stderr.splitlines()
        assert re.search("an edit of the settings was refused.*extra_hots", refused)
        assert "the proxy died and was started again, 1 time" in restarted
        assert "the proxy stays up for what the command left running (python" in stays
        assert last.startswith("websearch: 2 turns, 2 searches")
        with leash.accept()[0]:
            assert "Still here." in ask(proxy_url, provider.script(Reply("Still here.")))
    eventually(lambda: not is_listening(proxy_url) and int(keeper) not in processes())


@needs_linux
def test_with_searxng_down_and_no_room_for_a_log_the_turn_ends_well_and_the_user_is_told(account):
    down = f"http://127.0.0.1:{free_port()}"
    with Provider() as provider, account.start("run", *WAITING, stdin=subprocess.PIPE, SEARXNG_URL=down) as launcher:
        proxy_url = launcher.stdout.readline().strip()
        assert "Found it." in ask(proxy_url, provider.script(*SEARCHING))
        eventually(lambda: account.status.get("failed_searches") == 1)
        assert "not reachable" in account.status["first_failure"] and "not reachable" in account.status["warnings"][0]

        proxy = proxy_under(launcher.pid)
        resource.prlimit(proxy, resource.RLIMIT_FSIZE, (0, 0))
        for _ in range(2):
            assert "Found it." in ask(proxy_url, provider.script(*SEARCHING))
        assert proxy in processes()
    eventually(lambda: not is_listening(proxy_url))


def test_a_proxy_that_refuses_to_start_ends_the_command_and_says_why(account):
    account.write(".mitmproxy/config.yaml", "proxyauth: nonsense")
    done = account.run("run", "sleep", "60")
    assert done.returncode == 1
    assert re.fullmatch("websearch: the proxy did not start: .*proxyauth.*\n", done.stderr)


def test_serve_watches_what_the_clis_settings_name_and_never_chains_to_itself(account):
    company, url = Authority(account.home), f"http://127.0.0.1:{free_port()}"
    with Provider(company.server()) as provider:
        origin, script = f"https://localhost:{provider.port}", provider.script(*SEARCHING)
        account.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": origin}}))
        with account.start("serve", "--port", url[17:], HTTPS_PROXY=url, SSL_CERT_FILE=str(company.path)) as server:
            try:
                eventually(lambda: is_listening(url))
                script.url = script.at(origin)
                assert "Found it." in ask(url, script, trusting(account.home / ".mitmproxy/mitmproxy-ca-cert.pem"))
            finally:
                server.terminate()
            done = finish(server)
    assert (done.returncode, is_listening(url)) == (0, False)
    assert f"export HTTPS_PROXY={url}" in done.stdout and "upstream" not in done.stdout


def test_a_mistake_in_the_settings_is_reported_and_the_command_never_runs(account):
    config = account.write("config.yaml", "websearch: {default: nobody}")
    done = account.run("run", "--config", config, "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "nobody" in done.stderr
    assert done.stderr.count("\n") == 1


@needs_linux
def test_serve_follows_an_edit_of_allow_clients(account):
    config, port = account.write(".config/websearch/config.yaml", ""), free_port()
    own, other = f"http://127.0.0.1:{port}", f"http://127.0.0.9:{port}"  # Only a socket on every interface has both.
    with account.start("serve", "--port", str(port)) as server:
        try:
            eventually(lambda: ask_proxy(own))
            assert not ask_proxy(other)
            config.write_text("allow_clients: [192.0.2.0/24]")
            eventually(lambda: ask_proxy(other))
            assert ask_proxy(own)
            config.write_text("allow_clients: []")
            eventually(lambda: not ask_proxy(other))
            eventually(lambda: ask_proxy(own))
        finally:
            server.terminate()
        assert "Traceback" not in finish(server).stdout


@needs_linux
def test_a_service_installed_from_inside_a_run_chains_to_the_users_proxy_and_not_the_runs(account):
    account.script("bin/systemctl", "")
    variables = {"PATH": f"{account.home}/bin:{os.environ['PATH']}", "HTTPS_PROXY": "http://corp.example.test:3128"}
    done = account.run("run", *account.program, "service", "install", "--port", str(free_port()), **variables)
    unit = (account.home / ".config/systemd/user/websearch.service").read_text()
    assert set(re.findall(r'(?i)https?_proxy=([^"]*)', unit)) == {"http://corp.example.test:3128"}, done.stderr
