"""Installed outside the checkout, it searches with its default settings and reads the user's file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.account import Account, asking
from tests.support.provider import Provider
from tests.support.web import Searxng, fact
from tests.support.wire import Reply


def call(*command, **variables):
    subprocess.run(command, env=os.environ | variables, check=True, timeout=600)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "--quiet", "build", "pipx", "uv")
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tools, tmp_path_factory):
    """Built by way of the source distribution, so that is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    call(tools / "python", "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git():
    """The last commit, not the working tree."""
    return f"git+{ROOT.as_uri()}"


def pip(source, folder, tools):
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "--quiet", source)


def pipx(source, folder, tools):
    places = {"PIPX_HOME": folder, "PIPX_BIN_DIR": folder / "bin", "PIPX_MAN_DIR": folder / "man"}
    call(tools / "pipx", "install", source, **places)


def uv(source, folder, tools):
    places = {"UV_TOOL_DIR": folder / "tools", "UV_TOOL_BIN_DIR": folder / "bin"}
    call(tools / "uv", "tool", "install", "--quiet", "--system-certs", "--python", sys.executable, source, **places)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("install", [pip, pipx, uv])
def test_an_installation_searches(install, source, tools, tmp_path, request):
    folder = tmp_path / "installation"
    install(request.getfixturevalue(source), folder, tools)
    with Searxng() as searxng, Provider() as provider:
        account = Account(tmp_path / "home", searxng.url, program=[folder / "bin/websearch"])
        script = provider.script(Reply("<searchWeb>zephyrine</searchWeb>"), Reply("Found it."))
        done = account.run("run", "--", *asking(script.url))
        assert "Found it." in done.stdout, done.stderr + account.log
        assert fact("zephyrine") in script.read(1)

        addon = Path(account.run("addon-path").stdout.strip())
        assert addon.is_relative_to(folder)
        assert [module.name for module in addon.parent.glob("*.py")] == ["addon.py"]

        assert account.run("init").returncode == 0
        settings = account.home / ".config/websearch/config.yaml"
        assert settings.read_bytes() == (ROOT / "config.yaml").read_bytes()
        assert fact("zephyrine") in account.run("search", "zephyrine").stdout
        settings.write_text("serch: {}")
        assert "serch" in account.run("run", "true").stderr
