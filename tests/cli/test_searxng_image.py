import os
from unittest import mock

import pytest

from websearch.cli import main


@pytest.mark.parametrize("pull_status", [0, 1])
def test_the_image_is_pulled_first_and_a_failed_pull_is_only_reported(tmp_path, capsys, pull_status):
    calls, docker = tmp_path / "calls", tmp_path / "docker"
    docker.write_text(f'#!/bin/sh\necho "$1" >> {calls}\n[ "$1" != pull ] || exit {pull_status}\n')
    docker.chmod(0o755)
    with mock.patch.dict(os.environ, HOME=str(tmp_path), PATH=str(tmp_path), clear=True):
        assert (main(["searxng"]), main(["searxng", "--stop"])) == (0, 0)
    assert calls.read_text().split() == ["info", "pull", "rm", "run", "info", "rm"]
    assert ("could not be updated" in capsys.readouterr().err) == bool(pull_status)
