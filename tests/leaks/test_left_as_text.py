"""Calls that stay text: those that the model only quotes, and how each is reported."""

import pytest

from tests.leaks.support import FORMS, UNTAGGED
from websearch.leaks import Scanner, TextReason

CALL = FORMS["Tagged JSON"]
MARKUPS = [*FORMS.values(), *UNTAGGED]


def read(text, source=""):
    """Returns the queries that run and those left as text, which must not depend on how the text is cut."""
    outcomes = []
    for pieces in ([text], text):
        scanner = Scanner(is_quoted=lambda markup: markup in source)
        for piece in pieces:
            scanner.feed(piece)
        scanner.close()
        assert scanner.settled == len(text) and bool(scanner.cuts) == bool(scanner.calls)
        left = [(each.call.call.target, each.reason) for each in scanner.left_as_text(text)]
        outcomes.append(([each.call.target for each in scanner.calls], left))
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


@pytest.mark.parametrize("markup", MARKUPS)
def test_a_quoted_call_stays_and_one_that_differs_runs(markup):
    source = f"Translate this file:\n{markup}\nEnde."
    assert read(markup, source) == ([], [("Q", TextReason.QUOTED)])
    assert read(markup.replace("Q", "R"), source) == (["R"], [])


def test_a_real_call_runs_between_quoted_ones():
    text = f"It says:\n{CALL}\n{CALL.replace('Q', 'R')}\n{CALL}"
    assert read(text, CALL) == (["R"], [("Q", TextReason.QUOTED)] * 2)


@pytest.mark.parametrize("markup", FORMS.values())
def test_an_example_is_reported_once_with_its_reason(markup):
    assert read(f"```\n{markup}\n```") == ([], [("Q", TextReason.IN_CODE)])
    assert read(f"For example:\n{markup}") == ([], [("Q", TextReason.ANNOUNCED)])


def test_every_example_is_reported_and_nothing_else_is():
    examples = "".join(f"`{CALL.replace('Q', f'q{number}')}` " for number in range(20))
    others = f"`<tool_call>` and `{CALL.replace('web_search', 'read_file')}` "
    assert read(others + examples) == ([], [(f"q{number}", TextReason.IN_CODE) for number in range(20)])
