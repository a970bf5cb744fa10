import subprocess
import sys

import pytest

from tests.bench.table import Figure
from tests.support import ROOT


@pytest.mark.parametrize(
    ("addon", "cells"),
    [
        ([11, 22, 33], "22 ms | 1.10 (1.10–1.10) | 1.15: met"),
        ([10, 24, 42], "24 ms | 1.20 (1.10–1.30) | 1.15: **missed**"),
    ],
)
def test_ratio_is_the_median_of_paired_rounds(addon, cells):
    figure = Figure("Time", "chat", "ms", addon, [10, 20, 30], limit=1.15)
    assert figure.line(with_litellm=False) == f"| Time | Chat | 20 ms | {cells} |"


@pytest.mark.skipif(sys.platform != "linux", reason="the meters need Linux")
def test_command_prints_a_table():
    options = ["--rounds", "1", "--dialects", "chat", "--rows", "first-text", "side-request"]
    run = subprocess.run(
        [sys.executable, "-m", "tests.bench", *options], cwd=ROOT, capture_output=True, encoding="utf-8", timeout=120
    )
    assert run.returncode == 0, run.stderr
    assert "| First text of a searching turn | Chat |" in run.stdout
    assert "| Side request, against its 100 ms backend | Chat |" in run.stdout
