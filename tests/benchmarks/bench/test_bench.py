import pytest

from tests.benchmarks.bench.table import Figure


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
