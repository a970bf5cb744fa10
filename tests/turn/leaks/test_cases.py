import pytest

from tests.turn.leaks.support import CASES, outcome, scan, text_of


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reported_leak_whole_and_cut_everywhere(case):
    text = text_of(case)
    calls, remaining = outcome(text)
    assert [arguments for _, arguments in calls] == [{"query": query} for query in case["queries"]] + [
        {"url": url} for url in case["urls"]
    ]
    assert all(part in remaining for part in case["must_show"])
    assert not any(part in remaining for part in case["must_not_show"])
    for cut in range(len(text)):
        assert scan([text[:cut], text[cut:]]) == (calls, remaining)
