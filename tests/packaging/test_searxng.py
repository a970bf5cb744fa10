"""`make searxng`, with a script in the place of the container engine."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.support import ROOT


def make(folder, **engines):
    for tool in ("make", "mkdir", "chmod", "od", "tr", "printf", "echo", "test"):
        (folder / tool).symlink_to(shutil.which(tool))
    for name, script in engines.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o755)
    command = [folder / "make", "-C", ROOT, "searxng", f"SEARXNG={folder}/my settings"]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)


@pytest.mark.parametrize(("engines", "cause"), [({}, "neither is installed"), ({"docker": "exit 1"}, "is running")])
def test_without_an_engine_it_says_so(engines, cause, tmp_path):
    done = make(tmp_path, **engines)
    assert done.returncode != 0
    assert cause in done.stderr


def test_it_starts_on_loopback_with_json_and_a_secret(tmp_path):
    done = make(tmp_path, docker="exit 1", podman=f'echo "$SEARXNG_SECRET" "$@" > {tmp_path}/call')
    assert "export SEARXNG_URL=http://127.0.0.1:8888" in done.stdout, done.stderr
    call = (tmp_path / "call").read_text()
    assert re.match("[0-9a-f]{64} run .*--publish 127.0.0.1:8888:8080 --env SEARXNG_SECRET ", call)
    assert f"{tmp_path}/my settings/settings.yml:/etc/searxng/settings.yml" in call
    assert "json" in yaml.safe_load((tmp_path / "my settings/settings.yml").read_text())["search"]["formats"]
