"""`websearch service` and `websearch searxng`, with scripts in the place of the system's programs."""

import asyncio
import os
import plistlib
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest
import yaml

from tests.support.server import Gate, Response, Server, as_json, free_port
from tests.support.web import recording
from websearch.cli import main
from websearch.common.outbound import Route
from websearch.config import Config, resolve
from websearch.config.registry import enabled_providers
from websearch.config.resolution import own_searxng_file
from websearch.launcher.checks import search_warnings
from websearch.reports.status import ProxyDescription
from websearch.search.health import start_up_failures

ANALYZE = shutil.which("systemd-analyze")


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / 'my 100% "home"').mkdir()
    with mock.patch.dict(os.environ, HOME=str(home), PATH=str(home), clear=True):
        yield home


def program(home, name, then=""):
    """Returns the file that it notes its calls in."""
    (home / name).write_text(f'#!/bin/sh\necho "$SEARXNG_SECRET" "$@" >> "$HOME/{name}.calls"\n{then}')
    (home / name).chmod(0o755)
    return home / f"{name}.calls"


def test_a_systemd_unit_from_install_to_uninstall(home, capsys, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    calls, port = program(home, "systemctl"), str(free_port())
    os.environ |= {"SEARXNG_URL": "http://127.0.0.1:8888", "HTTPS_PROXY": f"http://127.0.0.1:{port}"}
    os.environ |= {"ANTHROPIC_BASE_URL": "https://llm.test/secret", "ANTHROPIC_AUTH_TOKEN": "secret"}
    assert main(["service", "install", "--port", port]) == 0
    unit = home / ".config/systemd/user/websearch.service"
    text = unit.read_text()
    assert f'"serve" "--port" "{port}"' in text and 'my 100%% \\"home\\""' in text
    assert 'Environment="SEARXNG_URL=http://127.0.0.1:8888"' in text and "=https://llm.test" in text
    assert "secret" not in text and "HTTPS_PROXY" not in text
    assert "--user enable --now websearch.service" in calls.read_text()
    if ANALYZE:
        verdict = subprocess.run([ANALYZE, "verify", shutil.copy(unit, home.parent)], capture_output=True, text=True)
        assert "websearch.service" not in verdict.stderr

    assert main(["service", "status"]) == 1
    assert f"does not answer on 127.0.0.1:{port}" in capsys.readouterr().out
    monkeypatch.setattr("websearch.cli.service.ask_proxy", lambda _: ProxyDescription("1.0"))
    assert main(["service", "status"]) == main(["service", "uninstall"]) == 0
    assert not unit.exists() and "disable --now" in calls.read_text()
    assert (main(["service", "status"]), main(["service", "uninstall"])) == (1, 0)


def test_a_launchd_agent(home, capsys, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    calls, port = program(home, "launchctl"), str(free_port())
    assert main(["service", "install", "--port", port]) == 0
    file = home / "Library/LaunchAgents/local.websearch.plist"
    agent = plistlib.loads(file.read_bytes())
    assert agent["KeepAlive"] and agent["ProgramArguments"][3:7] == ["websearch", "serve", "--port", port]
    assert f"bootstrap gui/{os.getuid()} {file}" in calls.read_text()
    assert main(["service", "status"]) == 1 and f"127.0.0.1:{port}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("systemctl", "settings", "variables", "cause"),
    [
        (None, "", {}, "neither systemd nor launchd"),
        ("echo No bus >&2; exit 1", "", {}, "No bus"),
        ("", "websearch: {providers: {brave: {}}}", {"BRAVE_API_KEY": "secret"}, "BRAVE_API_KEY"),
        ("", "fetch: {github_token: '{env:TOKEN}'}", {"TOKEN": "secret"}, "in a service, "),
        ("", "store: {url: '{env:STORE}'}", {"STORE": "valkey://:secret@cache"}, "in a service, store.url"),
        ("", "", {"SEARXNG_URL": "http://me:secret@nas.test"}, "SEARXNG_URL may hold a password"),
    ],
)
def test_a_service_that_would_not_work_is_not_left_installed(systemctl, settings, variables, cause, home, capsys):
    if systemctl is not None:
        program(home, "systemctl", systemctl)
    os.environ.update(variables)
    (home / "config.yaml").write_text(settings)
    with mock.patch.object(sys, "platform", "linux"):
        assert main(["service", "install", "--port", str(free_port()), "--config", str(home / "config.yaml")]) == 1
    errors = capsys.readouterr().err
    assert cause in errors and "secret" not in errors and not list(home.rglob("*.service"))


@pytest.mark.parametrize(
    ("docker", "cause"), [(None, "neither is installed"), ("exit 1", "is running"), ('[ "$1" != run ]', "--port")]
)
def test_a_searxng_that_cannot_start_says_why_and_is_not_used(docker, cause, home, capsys):
    if docker:
        program(home, "docker", docker)
    assert main(["searxng"]) == 1
    assert cause in capsys.readouterr().err and not own_searxng_file(os.environ).exists()


def test_the_engine_can_be_chosen(home):
    docker, podman = program(home, "docker"), program(home, "podman")
    assert (main(["searxng", "--engine", "nerdctl"]), main(["searxng", "--engine", "podman"])) == (1, 0)
    assert " run " in podman.read_text() and not docker.exists()


def test_searxng_starts_on_loopback_with_json_and_is_used_until_it_is_stopped(home):
    program(home, "docker", "exit 1")
    calls, port = program(home, "podman"), free_port()
    assert main(["searxng", "--port", str(port)]) == 0
    assert re.search(f"[0-9a-f]{{64}} run .*--publish 127.0.0.1:{port}:8080 --env SEARXNG_SECRET ", calls.read_text())
    settings = home / ".local/state/websearch/searxng/settings.yml"
    assert f"{settings}:/etc/searxng/settings.yml" in calls.read_text()
    assert "json" in yaml.safe_load(settings.read_text())["search"]["formats"]

    with mock.patch("websearch.launcher.checks._PROBE_SECONDS", 30):
        assert f"127.0.0.1:{port} is not reachable" in search_warnings(resolve(Config(), os.environ), "")[0]
    (provider,) = resolve(Config(), os.environ).search_providers.providers
    assert provider.address == f"http://127.0.0.1:{port}" and "SEARXNG_URL" not in os.environ
    assert main(["searxng", "--stop"]) == 0
    assert "websearch searxng" in search_warnings(resolve(Config(), os.environ), "")[0]


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        (as_json({"error": "No query"}, 400), None),
        (recording("json-disabled"), "search.formats"),
        (recording("limiter"), "server.limiter"),
        (Response(before=(Gate(),)), "gave no answer"),
    ],
)
def test_the_check_at_the_start_sends_no_query_and_asks_no_paid_provider(response, failure):
    with Server(lambda _: response) as server:
        entries = {"searxng": {"url": server.url}, "brave": {"type": "brave", "url": f"{server.url}/paid"}}
        registry = type(Config().websearch)(providers=entries)
        providers = enabled_providers(registry, {"BRAVE_API_KEY": "made-up"}).providers
        found = asyncio.run(start_up_failures(providers, Route(insecure=True), 0.1 if response.before else 30, True))
    assert [failure in each for each in found] == [True] * bool(failure)
    assert all(request.path == "/search" and not request.query.get("q") for request in server.requests)


def test_a_service_takes_the_searxng_that_was_started_and_none_of_our_switches(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    program(home, "systemctl"), program(home, "docker")
    (home / "config.yaml").write_text("websearch: {default: searxng}")
    os.environ |= {"OPENCODE_ENABLE_EXA": "1", "WEBSEARCH_SWITCHES": "OPENCODE_ENABLE_EXA=1"}
    os.environ |= {"OPENCODE_ENABLE_PARALLEL": "1"}
    assert main(["searxng"]) == 0
    assert main(["service", "install", "--port", str(free_port()), "--config", str(home / "config.yaml")]) == 0
    unit = (home / ".config/systemd/user/websearch.service").read_text()
    assert "OPENCODE_ENABLE_PARALLEL" in unit and "OPENCODE_ENABLE_EXA" not in unit
