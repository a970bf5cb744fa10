import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography import x509

from tests.support import ROOT
from tests.support.account import PRINT_ENVIRONMENT
from tests.support.certificates import Authority
from websearch import __version__
from websearch.cli import main
from websearch.cli.output import SHELLS
from websearch.cli.parser import parse


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name != "PATH":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("websearch.cli.env.ask_proxy", lambda _: None)  # Whatever runs on this machine.
    return tmp_path


def authority(folder):
    folder.mkdir()
    return Authority(folder).path


@pytest.fixture
def our_ca(home):
    """A CA of the user's own: the key and the certificate in one file, and no file of the certificate alone."""
    certificate = authority(home / ".mitmproxy")
    key = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"
    certificate.with_name("mitmproxy-ca.pem").write_text(key + certificate.read_text())
    return certificate


def exports(capsys, *arguments):
    assert main(["env", *arguments]) == 0
    lines = capsys.readouterr().out.splitlines()
    return dict(line.removeprefix("export ").split("=", 1) for line in lines)


def certificates(*paths):
    return {each for path in paths for each in x509.load_pem_x509_certificates(Path(path).read_bytes())}


@pytest.mark.parametrize(("flag", "expected"), [("--help", "addon-path"), ("--version", __version__)])
def test_help_and_version_import_nothing_slow(flag, expected):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "websearch", flag], capture_output=True, text=True)
    assert done.returncode == 0
    assert expected in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"mitmproxy", "httpx", "yaml", "ssl", "asyncio"}


@pytest.mark.parametrize(
    ("line", "child"),
    [
        ("run -- claude -p hi", "claude -p hi"),
        ("run claude --help --web", "claude --help --web"),
        ("run --web -- git log -- a", "git log -- a"),
        ("run git log -- a", "git log -- a"),
    ],
)
def test_the_childs_arguments_are_its_own(line, child):
    assert parse(line.split()).child == child.split()


@pytest.mark.parametrize("line", ["--config a.yaml doctor", "doctor --config a.yaml", "run --config=a.yaml -- x"])
def test_config_goes_before_or_after_the_command(line):
    assert parse(line.split()).config == "a.yaml"


def test_a_host_may_be_a_pasted_url():
    arguments = parse(["run", "--host", "https://LLM.example.com/v1", "--host", "*.corp.test", "x"])
    assert arguments.host == ["llm.example.com", "*.corp.test"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["run", "--"], "websearch run -- claude"),
        (["run", "--host", "a b", "x"], "must be a host"),
        (["env", "--port", "65536"], "from 1 to 65535"),
        (["env", "fish"], "--shell fish"),
    ],
)
def test_a_wrong_command_line_says_what_to_write(arguments, advice, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize("command", [["run", "true"], ["env"]])
def test_a_bad_config_is_one_line(command, home, capsys):
    (home / "bad.yaml").write_text("serch: {}")
    for name, cause in (("bad.yaml", "serch"), ("absent.yaml", "does not exist")):
        assert main(["--config", str(home / name), *command]) == 1
        output, errors = capsys.readouterr()
        assert not output
        assert cause in errors
        assert errors.count("\n") == 1


def test_a_command_that_cannot_run_has_the_shells_status(home, capsys):
    (home / "notes").write_text("")
    assert main(["run", "no-such-cli"]) == 127
    assert main(["run", str(home / "notes")]) == 126
    assert "command not found: no-such-cli" in capsys.readouterr().err


def test_addon_path(capsys):
    assert main(["addon-path"]) == 0
    assert capsys.readouterr().out == f"{ROOT / 'addon.py'}\n"


def test_init_writes_the_commented_file_and_never_overwrites(home, capsys):
    target = home / ".config/websearch/config.yaml"
    assert main(["init"]) == 0
    assert target.read_bytes() == (ROOT / "config.yaml").read_bytes()
    assert capsys.readouterr().out == f"Wrote {target}\n"
    target.write_text("mine")
    assert main(["init"]) == 1
    assert target.read_text() == "mine"
    assert "exists already" in capsys.readouterr().err


def test_bundles_keep_the_default_roots_and_hold_no_key(our_ca, capsys):
    variables = exports(capsys, "--port", "9000")
    assert variables["HTTPS_PROXY"] == variables["http_proxy"] == "http://127.0.0.1:9000"
    assert certificates(variables["NODE_EXTRA_CA_CERTS"]) == certificates(our_ca)
    bundle = Path(variables["SSL_CERT_FILE"]).read_text()
    assert our_ca.read_text() in bundle
    assert bundle.count("BEGIN CERTIFICATE") > 50
    assert "PRIVATE" not in bundle


def test_bundles_keep_the_users_own_roots_however_often_they_are_exported(home, our_ca, capsys, monkeypatch):
    roots, extra = authority(home / "roots"), authority(home / "extra")
    monkeypatch.setenv("SSL_CERT_FILE", str(roots))
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(extra))
    variables = exports(capsys)
    assert certificates(variables["NODE_EXTRA_CA_CERTS"]) == certificates(extra, our_ca)
    for name in ("SSL_CERT_FILE", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        assert certificates(variables[name]) == certificates(roots, our_ca)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert exports(capsys) == variables


def test_env_follows_the_shell_and_the_cli(our_ca, capsys, monkeypatch):
    monkeypatch.setenv("SHELL", "/usr/bin/fish")
    assert main(["env", "opencode"]) == 0
    assert "set -gx OPENCODE_ENABLE_EXA '1';" in capsys.readouterr().out


def test_env_as_json_for_a_remote_proxy(home, capsys):
    remote, url = authority(home / "remote"), "http://me:p%40ss@proxy.corp.test:8080"
    assert main(["env", "--json", "--proxy", url, "--ca", str(remote)]) == 0
    variables = json.loads(capsys.readouterr().out)
    assert variables["HTTPS_PROXY"] == url and "localhost" in variables["no_proxy"]
    assert certificates(variables["NODE_EXTRA_CA_CERTS"]) == certificates(remote)
    assert not (home / ".mitmproxy").exists()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--proxy http://me:secret@corp.test:8080", "--ca"),
        ("--proxy me:secret@corp.test", "must be a URL"),
        ("--proxy http://corp.test --ca absent.pem", "absent.pem is missing"),
    ],
)
def test_env_refuses_half_a_remote_proxy(arguments, advice, home, capsys):
    assert main(["env", *arguments.split()]) == 1
    output, errors = capsys.readouterr()
    assert not output and advice in errors and "secret" not in errors


def test_the_launcher_imports_none_of_the_turns_code():
    code = "import sys, websearch.cli.run, websearch.launcher.checks; print(*sys.modules)"
    packages = {
        ".".join(name.split(".")[:2])
        for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }
    assert not packages & {"mitmproxy", *(f"websearch.{name}" for name in ("dialects", "turn", "relay", "leaks"))}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "pwsh"])
def test_each_shell_reads_a_value_back_as_it_was(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    value = "/home/o'neil ’x’ \\' \"$HOME\" `id` $(id) é;\\"
    python, flag, code = PRINT_ENVIRONMENT
    script = f"{SHELLS[shell]('VALUE', value)}\n{'&' if shell == 'pwsh' else ''} '{python}' {flag} '{code}'"
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    output = subprocess.check_output([shell, "-c", script], env=variables | quiet, stdin=subprocess.DEVNULL)
    assert json.loads(output)["VALUE"] == value


def test_env_refuses_a_cli_that_it_does_not_know(home, capsys):
    assert main(["env", "opencod"]) == 2
    output, errors = capsys.readouterr()
    assert not output and "did you mean opencode?" in errors
