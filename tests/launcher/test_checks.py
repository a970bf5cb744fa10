"""Finding each CLI's provider in its own settings, and what would keep its turns away."""

import json
import os
import re
import subprocess
import time

import pytest

from websearch.clients import cures_for, discover, named_in
from websearch.config import Config
from websearch.launcher import daemons, processes, registry
from websearch.launcher.checks import in_settings
from websearch.launcher.environment import CommandEnvironment
from websearch.reports.status import ProxyDescription

OPENCODE = '{\n // "Mine"\n "provider": {"a": {"options": {"baseURL": "URL", /* , */ },},},\n}'
CLAUDE = '\ufeff{"env": {"ANTHROPIC_BASE_URL": "URL"}}'
CLINE = '{"lastUsedProvider": "a", "providers": {"a": {"settings": {"baseUrl": "URL"}}}}'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/src").mkdir()
    monkeypatch.chdir(tmp_path / "project/src")
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    return tmp_path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def plan(command, program=""):
    client = named_in(words := command.split())
    return CommandEnvironment(Config(), client, discover(client, words, program))


@pytest.mark.parametrize(
    ("command", "place", "text"),
    [
        ("claude", ".claude/settings.json", CLAUDE),
        ("claude", ".claude.json", CLAUDE),
        ("claude", "project/.claude/settings.local.json", CLAUDE),
        ("claude --settings ../mine.json", "project/mine.json", CLAUDE),
        ('claude --settings={"env":{"ANTHROPIC_BASE_URL":"URL"}}', "", ""),
        ("opencode", ".config/opencode/opencode.jsonc", OPENCODE),
        ("opencode", "project/.opencode/opencode.json", OPENCODE),
        ("opencode", "$OPENCODE_CONFIG_CONTENT", OPENCODE),
        ("kilo", ".config/kilo/kilo.json", OPENCODE),
        ("codex", ".codex/config.toml", '[model_providers.a]\nbase_url = "URL"'),
        ("codex -p work", ".codex/work.config.toml", 'openai_base_url = "URL"'),
        ('codex -c model_providers.a.base_url="URL"', "", ""),
        ('codex -c model_providers.a={name="A",base_url="URL"}', "", ""),
        ("qwen", ".qwen/settings.json", '{"modelProviders": {"openai": [{"baseUrl": "URL"}]}}'),
        ("qwen", "project/.env", "# Mine\r\nexport OPENAI_BASE_URL = 'URL' # Here\r\n"),
        ("qwen --openai-base-url URL", "", ""),
        ("gemini", "$GOOGLE_GEMINI_BASE_URL", "URL"),
        ("pi", ".pi/agent/models.json", '{"providers": {"a": {"baseUrl": "URL"}, "b": null}}'),
        ("copilot", "$COPILOT_PROVIDER_BASE_URL", " URL "),
        ("cline", ".cline/data/settings/providers.json", CLINE),
        ("hermes", ".hermes/config.yaml", "model:\n  base_url: URL"),
        ("hermes", ".hermes/config.yaml", "model: glm\ncustom_providers:\n- base_url: URL"),
    ],
)
@pytest.mark.parametrize("address", ["llm.example.test", "0.0.0.0:8000"])
def test_the_provider_is_found(command, place, text, address, home):
    command, text = (re.sub(r"\bURL\b", f"https://{address}/v1", each) for each in (command, text))
    if place.startswith("$"):
        os.environ[place[1:]] = text
    elif place:
        write(home / place, text)
    found = plan(command)
    assert [host for host in found.watched if host not in found.client.search_hosts] == [address]
    assert found.watches_loopback == address.startswith("0.")
    assert not list(in_settings(found))


@pytest.mark.parametrize(
    ("command", "place", "text", "is_local"),
    [
        ("opencode", ".config/opencode/opencode.json", '{"model": "lmstudio/qwen"}', True),
        ("opencode", ".config/opencode/opencode.json", '{"model": "ollama-cloud/qwen"}', False),
        ("opencode", ".local/state/opencode/model.json", '{"recent": [{"providerID": "lmstudio"}]}', True),
        ("opencode", "project/opencode.json", OPENCODE.replace('"URL"', '"{file:./url}"'), True),
        ("opencode", "project/opencode.json", OPENCODE.replace('"URL"', '"{env:FAR}/v1"'), False),
        ("codex", ".codex/config.toml", 'model_provider = "ollama"', True),
        ("claude", "bin/claude", "#!/bin/sh\nANTHROPIC_BASE_URL=http://localhost:1234 exec real", True),
        ("claude", "bin/claude", "#!/bin/sh\nexec real", False),
    ],
)
def test_a_local_provider_without_a_plain_base_url(command, place, text, is_local, home):
    os.environ["FAR"] = "https://llm.example.test"
    assert plan(command, write(home / place, text)).watches_loopback == is_local


@pytest.mark.parametrize(
    ("command", "place", "text", "words"),
    [
        ("claude", ".claude/settings.json", '{\n/*\n*/ "env": secret}', "(a mistake near line 3)"),
        ("codex", ".codex/config.toml", "key = secret", "cannot read"),
        ("hermes", ".hermes/config.yaml", "model: [secret", "cannot read"),
        ("claude", ".claude/settings.json", '{"env": {"no_proxy": ".z.ai"}}', "can keep api.z.ai away"),
        ("claude", ".claude/settings.json", '{"env": {"HTTPS_PROXY": "http://me:secret@c"}}', "sets HTTPS_PROXY"),
        ("claude", ".claude/settings.json", '{"env": {"NODE_EXTRA_CA_CERTS": "/c.pem"}}', "may hide our CA"),
        ("qwen", ".qwen/settings.json", '{"proxy": "http://me:secret@c"}', "sets a proxy of its own"),
        ("hermes", ".hermes/.env", "TAVILY_API_KEY=secret", "searches by itself"),
        ("cline", ".cline/data/settings/providers.json", CLINE.replace("URL", "http://localhost:1"), "write 0.0.0.0"),
    ],
)
def test_an_obstacle_names_its_file_and_no_value(command, place, text, words, home):
    file = write(home / place, text)
    found = plan(command)
    (warning,) = in_settings(found)
    assert words in warning and str(file) in warning and "secret" not in warning
    assert found.watches_loopback or "cannot read" not in warning
    assert file.read_text() == text


def test_a_harmless_no_proxy_and_a_folder_in_a_files_place_are_no_obstacles(home):
    write(home / ".claude/settings.json", '{"env": {"NO_PROXY": "corp.test", "DEBUG": 1}}')
    (home / "project/.env").mkdir()
    assert not [*in_settings(plan("claude")), *in_settings(plan("qwen"))]


@pytest.fixture
def daemon():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


def test_a_daemon_is_told_apart_by_who_started_it(home, daemon, monkeypatch):
    def found(*words):
        return daemons.running_daemon(plan("cline"), words)

    assert found() is None
    lock = write(home / ".cline/data/locks/hub/production.json", json.dumps({"pid": daemon.pid}))
    assert "cline hub stop" in found().finding and not found().is_harmless
    assert found("--data-dir=x") is None
    registry.register(home / "earlier.log", [])
    assert found().earlier_run.log == home / "earlier.log" and found().is_harmless
    write(home / "earlier.json", '{"port": 1}')
    monkeypatch.setattr(daemons, "ask_proxy", lambda _: ProxyDescription("1.0", watched_hosts=["old.test"]))
    write(home / ".cline/data/settings/providers.json", CLINE.replace("URL", "https://new.test"))
    assert "does not watch new.test" in found().finding and not found().is_harmless
    os.utime(lock, (0, 0))  # From before a reboot, and its number has been given out again.
    assert found() is None


def test_a_process_is_listed_with_its_parent_and_its_start(daemon):
    running = processes.processes()[daemon.pid]
    assert running[:3] == (daemon.pid, os.getpid(), "cat") and abs(running.started - time.time()) < 10


@pytest.mark.parametrize(("domain", "cures"), [("docs.example.test", 1), ("...", 0)])
def test_claude_codes_failed_check_is_seen_in_its_next_turn(domain, cures):
    assert len(cures_for(f'"content":"Unable to verify if domain {domain} is safe to fetch."'.encode())) == cures
