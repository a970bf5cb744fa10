"""What the launcher reads of a CLI's settings that no request shows."""

import json
import os
import shlex
import socket
import sqlite3
from contextlib import closing

import pytest

from websearch.cli.output import users_shell
from websearch.cli.run import with_flags
from websearch.clients import asks_no_model, codex, discover, named_in
from websearch.clients.hosts import WatchedHosts
from websearch.config import Config
from websearch.launcher.checks import in_settings, unknown_to_proxy
from websearch.launcher.environment import CommandEnvironment

CODEX, QWEN, HERMES = ".codex/config.toml", ".qwen/settings.json", ".hermes/config.yaml"
OPENCODE, INLINE = ".config/opencode/opencode.json", "OPENCODE_CONFIG_CONTENT"
QWEN_OFF = '{"tools": {"webSearch": {"enabled": false}}}'
TRUSTED = '[projects."HOME/project"]\ntrust_level = "trusted"'
BOTH = "fetch search"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin")})
    monkeypatch.setattr(codex, "_REQUIREMENTS", tmp_path / "requirements.toml")
    return tmp_path


@pytest.fixture
def plan(home):
    """Takes a command, and the user's files by their place under the home folder or variables by `$NAME`."""

    def plan(command, settings=()):
        for place, text in dict(settings).items():
            if place.startswith("$"):
                os.environ[place[1:]] = text
            else:
                (home / place).parent.mkdir(parents=True, exist_ok=True)
                (home / place).write_text(text.replace("HOME", str(home)))
                (home / place).chmod(0o755)
        client = named_in(words := shlex.split(command))
        return CommandEnvironment(Config(), client, discover(client, words))

    return plan


def option(environment, name):
    return [value for key, value in environment.options if key == f"websearch_{name}"]


def program(version):
    return {"bin/opencode": f'#!/bin/sh\n: "$@"; echo {version}'}


@pytest.mark.parametrize(
    ("command", "settings", "kinds"),
    [
        ("codex", {}, ""),
        ("codex", {CODEX: 'web_search = "disabled"'}, BOTH),
        ("codex", {CODEX: 'web_search = "cached"'}, "fetch"),
        ("codex --search", {CODEX: 'web_search = "disabled"'}, ""),
        ("codex -c web_search=live --config 'web_search = \"cached\"'", {}, "fetch"),
        ("codex -p work", {CODEX: 'web_search = "live"', ".codex/work.config.toml": 'web_search = "disabled"'}, BOTH),
        ("codex -p work", {CODEX: 'profiles.work.web_search = "cached"'}, "fetch"),
        ("codex -cweb_search=disabled", {}, BOTH),
        ("codex", {CODEX: TRUSTED, f"project/{CODEX}": 'web_search = "disabled"'}, BOTH),
        ("codex", {CODEX: 'web_search = "disabled"', f"project/{CODEX}": 'web_search = "live"'}, BOTH),
        ("codex --search", {"requirements.toml": 'allowed_web_search_modes = ["cached"]'}, "fetch"),
        ("codex", {"requirements.toml": "allowed_web_search_modes = []"}, BOTH),
        ("pi", {}, ""),
        ("pi -nt", {}, BOTH),
        ("pi --tools read,bash", {}, BOTH),
        ("pi --tools ''", {}, BOTH),
        ("pi -t read,web_search", {}, "fetch"),
        ("pi --no-tools --tools 'web_*'", {}, ""),
        ("pi --tools +codemode", {}, ""),
        ("pi --tools -web_fetch", {}, "fetch"),
        ("pi -xt 'web*'", {}, BOTH),
        ("pi --no-builtin-tools", {}, ""),
        ("qwen", {QWEN: QWEN_OFF}, "search"),
        ("qwen", {QWEN: QWEN_OFF, f"project/{QWEN}": QWEN_OFF.replace("false", "true")}, ""),
        ("qwen", {QWEN: QWEN_OFF, "$ENABLE_WEB_SEARCH": "1"}, ""),
        ("qwen", {"$ENABLE_WEB_SEARCH": "false"}, "search"),
        ("qwen", {"project/.env": "ENABLE_WEB_SEARCH=0"}, "search"),
        ("qwen", {QWEN: '{"env": {"ENABLE_WEB_SEARCH": "false"}}'}, "search"),
        ("copilot --available-tools view web_fetch -p web_search", {}, "search"),
        ("copilot --available-tools view web_search", {}, ""),
        ("copilot --excluded-tools=bash,web_search", {}, "search"),
        ("copilot --deny-tool write url", {}, "search"),
        ("copilot --deny-tool 'url(a.test)'", {}, ""),
        ("hermes chat -t file,terminal", {}, BOTH),
        ("hermes chat -t file,search", {}, "fetch"),
        ("hermes chat -t web", {HERMES: "platform_toolsets: {cli: [file]}"}, ""),
        ("hermes", {HERMES: "platform_toolsets: {cli: [file]}"}, BOTH),
        ("hermes", {HERMES: "platform_toolsets: {cli: [hermes-cli]}"}, ""),
        ("hermes", {HERMES: "agent: {disabled_toolsets: [web]}"}, BOTH),
        ("opencode", {OPENCODE: '{"websearch": false}'}, "search"),
        ("opencode", {OPENCODE: '{"websearch": {"provider": "exa"}}', f"${INLINE}": '{"websearch": false}'}, "search"),
        ("opencode", {OPENCODE: '{"websearch": false}', "project/opencode.json": '{"websearch": {}}'}, ""),
    ],
)
def test_what_the_user_switched_off_is_denied_and_not_switched_on(command, settings, kinds, plan):
    environment = plan(command, settings)
    assert " ".join(sorted(each.partition(":")[0] for each in option(environment, "denied"))) == kinds
    assert bool(list(unknown_to_proxy(environment))) == bool(kinds)
    if "search" in kinds:
        assert not environment.switches and not environment.exports


def test_a_switch_that_we_exported_earlier_does_not_outrank_the_users_setting(plan):
    os.environ |= plan("qwen").variables("proxy")
    assert "ENABLE_WEB_SEARCH" in plan("qwen", {QWEN: QWEN_OFF}).unset


@pytest.mark.parametrize(
    ("command", "settings", "kinds"),
    [
        ("opencode", {}, ["search"]),
        ("kilo", {}, ["search"]),
        ("qwen", {"$ENABLE_WEB_SEARCH": "true"}, ["search"]),
        ("opencode", {"$OPENCODE_ENABLE_EXA": "0"}, []),
        ("claude", {}, []),
    ],
)
def test_the_proxy_is_told_of_a_switch_that_is_on(command, settings, kinds, plan):
    assert option(plan(command, settings), "switched_on") == kinds


def test_claude_codes_sandbox_and_client_certificate_are_read_from_its_settings(plan):
    settings = {"sandbox": {"enabled": True}, "env": {"CLAUDE_CODE_CLIENT_CERT": "/file.pem"}}
    variables = {"$CLAUDE_CODE_CLIENT_CERT": "/shell.pem", "$CLAUDE_CODE_CLIENT_KEY": "/key.pem"}
    environment = plan("claude", {".claude/settings.json": json.dumps(settings)} | variables)
    assert option(environment, "sandboxed") == ["true"]
    assert environment.found.client_certificate == ("/file.pem", "/key.pem", "")
    assert plan("codex").found.client_certificate is None


@pytest.mark.parametrize(
    ("command", "settings", "ports"),
    [
        ("claude", {"$ANTHROPIC_BASE_URL": "http://localhost:1234"}, "1234"),
        ("codex", {CODEX: 'model_provider = "local"\nmodel_providers.local.base_url = "http://[::1]:81/v1"'}, "81"),
        ("codex --oss", {}, "1234 11434"),
        ("codex --oss", {"$CODEX_OSS_PORT": "9"}, ""),
        ("pi --provider local", {}, ""),
        ("script", {"$OPENAI_BASE_URL": "http://localhost:1234"}, ""),
        ("opencode -m ollama/qwen", {OPENCODE: '{"plugin": ["opencode-lmstudio"]}'}, ""),
    ],
)
def test_only_a_local_providers_port_is_watched_if_every_such_port_is_known(command, settings, ports, plan):
    environment = plan(command, settings)
    assert environment.watches_loopback and option(environment, "local_ports") == ports.split()


def test_other_local_ports_pass_unless_the_user_names_them():
    hosts = WatchedHosts.of(Config(), ["localhost:5000"], [1234])
    addresses = [("127.0.0.1", 1234), ("localhost", 5000), ("gpu.lan", 80), ("localhost", 80), ("0.0.0.0", 5000)]
    assert [hosts.skips(*each) for each in addresses] == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("choice", "service", "is_told"),
    [(None, "exa", False), ("random", "exa", False), ("tavily", "exa", True), ("parallel", None, False)],
)
def test_opencode_2s_search_is_pinned_beside_the_users_inline_settings(choice, service, is_told, plan):
    settings = {"websearch": {"provider": choice}} if choice else {}
    environment = plan("opencode", {OPENCODE: json.dumps(settings), f"${INLINE}": '{"theme": "dark", /* Mine */}'})
    pinned = service and json.dumps({"theme": "dark", "websearch": {"provider": service}})
    assert environment.variables("proxy").get(INLINE) == pinned
    assert bool(environment.found.notices) == is_told


def test_inline_settings_that_cannot_be_read_are_not_replaced(plan):
    environment = plan("opencode", {f"${INLINE}": '{"port": {env:PORT}}'})
    assert INLINE not in environment.variables("proxy") and INLINE in next(in_settings(environment))


@pytest.mark.parametrize(("answer", "service"), [("false", None), ('"random"', "exa"), ('"parallel"', "parallel")])
def test_the_answer_that_was_given_on_opencode_2s_screen_counts(answer, service, home, plan):
    (folder := home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.execute("CREATE TABLE kv (key, value)")
        database.execute("INSERT INTO kv VALUES ('websearch:provider', ?)", [answer])
    found = plan("opencode").found
    assert json.loads(found.exports.get(INLINE, "{}")).get("websearch", {}).get("provider") == service
    assert ("search" in found.denied) == (service is None)


def test_nothing_is_switched_on_if_that_answer_cannot_be_read(plan):
    environment = plan("opencode", {".local/share/opencode/opencode.db": "This is no database. " * 20})
    assert not environment.exports and "cannot read" in next(in_settings(environment))


@pytest.mark.parametrize(
    ("version", "command", "is_added"),
    [
        ("opencode v2.2.5", "opencode", True),
        ("opencode v2.2.5", "opencode run hi", True),
        ("opencode v2.2.5", "opencode run --server=http://a.test hi", False),
        ("opencode v2.2.5", "opencode --print-logs service stop", False),
        ("opencode v2.2.5", "opencode upgrade", False),
        ("1.19.5", "opencode run hi", False),
    ],
)
def test_only_opencode_2_is_kept_from_its_service(version, command, is_added, plan):
    plan(command, program(version))
    assert ("--standalone" in with_flags(command.split())) == is_added


def test_the_doctor_learns_which_variable_each_version_of_opencode_lacks(plan):
    opencode = plan("opencode", program("opencode v2.2.5")).client
    assert discover(opencode).lacking == [INLINE]
    os.environ |= plan("opencode").variables("proxy")
    assert discover(opencode).lacking == []


def test_a_wrapper_that_ignores_its_arguments_is_not_asked_for_its_version(home, plan):
    plan("opencode", {"bin/opencode": "#!/bin/sh\necho 2.2.5 > HOME/started"})
    assert with_flags(["opencode"]) == ["opencode"] and not (home / "started").exists()


def test_opencode_2s_local_provider_is_renamed_only_while_that_name_reaches_it(plan):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        providers = {"providers": {"mine": {"settings": {"baseURL": f"http://localhost:{port}/v1"}}}}
        environment = plan("opencode", {OPENCODE: json.dumps(providers)} | program("opencode v2.2.5"))
    assert f"http://0.0.0.0:{port}/v1" in environment.exports[INLINE] and not list(in_settings(environment))
    assert option(environment, "local_ports") == [str(port)]
    stopped = plan("opencode")
    assert "0.0.0.0" not in stopped.exports[INLINE] and "write 0.0.0.0" in next(in_settings(stopped))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((each, True) for each in ("claude --version", "claude -v", "codex exec --help", "script --help")),
        *((each, True) for each in ("claude mcp list", "npx @openai/codex login", "opencode auth list", "codex help")),
        *((each, False) for each in ("claude", "claude -p update", "script -v", "psql -h host", "codex exec login")),
    ],
)
def test_a_command_that_asks_no_model_is_known(command, expected):
    assert asks_no_model(named_in(command.split()), command.split()) == expected


@pytest.mark.parametrize(
    ("shell", "syntax"),
    [(r"C:\Program Files\Git\usr\bin\bash.exe", "bash"), ("/usr/bin/fish.EXE", "fish"), ("/bin/pwsh.exe", "pwsh")],
)
def test_a_shell_is_known_despite_its_windows_name(shell, syntax):
    os.environ["SHELL"] = shell
    assert users_shell() == syntax
