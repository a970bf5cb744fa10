import pytest

from websearch.ranking.passages import split
from websearch.ranking.question import Question
from websearch.ranking.releases import newest_entries
from websearch.ranking.selection import index_page, pick

OLD = "This is the latest version, and the current stable release, with what's new in the changelog. " * 6
NEW = "Fixed a crash in the parser. " * 20
VERSIONS = [f"{major}.{minor}.0" for major in (3, 2, 1) for minor in range(11, -1, -1)]
FORMS = {
    "keep a changelog": "## [{}] - 2024-01-02\n\n### Fixed\n\n{}",
    "date first": "### 2024-01-02 ({})\n\n{}",
    "numbered": "## E.1. Release {}\n\n{}",
    "underlined": "Version {}\n=============\n\n{}",
    "debian": "widget ({}-1) unstable; urgency=low\n\n  * {}",
}


def changelog(form, versions=VERSIONS, newest="3.11.0"):
    entries = (FORMS[form].format(version, NEW if version == newest else OLD) for version in versions)
    return "# Changes\n\n" + "All notable changes are listed here.\n\n" * 100 + "\n\n".join(entries)


def picked(page, query, max_chars=2000):
    return "\n".join(each.text for each in pick({0: index_page(page, "", Question(query))}, max_chars, 0))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_entry_is_found_in_either_order(form, order):
    text = picked(changelog(form, VERSIONS[::order]), "widget latest version")
    assert "3.11.0" in text and "Fixed a crash" in text


@pytest.mark.parametrize("query", ["What’s new in widget", "most recent widget release", "widget 最新版本"])
def test_other_ways_to_ask_for_it(query):
    assert "Fixed a crash" in picked(changelog("date first"), query)


def test_a_query_for_something_else_does_not_get_it():
    assert "Fixed a crash" not in picked(changelog("date first"), "stable widget", 700)


def test_a_series_in_the_query_gets_its_own_newest():
    assert "Fixed a crash" in picked(changelog("date first", newest="2.11.0"), "latest widget 2.x", 700)


def test_a_preview_comes_with_the_newest_stable_release():
    text = picked(changelog("keep a changelog", ["Unreleased", "4.0.0-rc.2", "4.0.0b1", *VERSIONS]), "latest")
    assert "4.0.0-rc.2" in text and "3.11.0" in text


def test_a_manual_has_no_newest_entry():
    notes = ("3.7", "3.2", "3.9", "3.3", "3.8", "3.1", "3.6")
    sections = (f"## 1.{at}. Topic\n\n{OLD * 2}\n\nNew in version {note}." for at, note in enumerate(notes))
    assert newest_entries(split(f"{OLD * 6}\n\n" + "\n\n".join(sections)), "latest") == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_entry_of_a_page_that_is_too_long_to_index(order):
    versions = [f"3.{minor}.0" for minor in range(999, 0, -1)]
    assert "Fixed a crash" in picked(changelog("date first", versions[::order], "3.999.0"), "widget latest version")
