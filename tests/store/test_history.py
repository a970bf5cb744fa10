"""`websearch history` on entries that are put there directly."""

import json
import time

import pytest

from websearch.cli import main
from websearch.store import StoreEntry
from websearch.store.history import HistoryEntry


@pytest.fixture
def history(database, state, capsys):
    (config := state / "config.yaml").write_text(json.dumps({"store": {"url": database.url}}))

    def history(*arguments, status=0):
        assert main(["--config", str(config), "history", *arguments]) == status
        return capsys.readouterr()

    return history


def archive(database, texts):
    (store := database.open()).archive(texts)
    database.reader_of(store)


def targets(output):
    return [entry["target"] for entry in json.loads(output.out)]


def test_the_newest_are_listed_last_and_a_filter_reaches_all(database, history):
    start = time.time() - 1000
    archive(
        database,
        [HistoryEntry(time=start + n, kind="search", target=f"Straße {n}.").to_store_entry() for n in range(120)],
    )
    assert targets(history("--json")) == [f"Straße {n}." for n in range(100, 120)]
    assert targets(history("--json", "--limit", "2")) == ["Straße 118.", "Straße 119."]
    assert (
        len(targets(history("--json", "--limit", "0"))) == len(targets(history("--json", "--limit", "9" * 30))) == 120
    )
    assert targets(history("--json", "strasse", "0.", "11")) == ["Straße 110."]
    assert "--limit 0" in history().err and not history("--limit", "120").err


def test_only_a_whole_id_matches(database, history):
    archive(database, [HistoryEntry("ab404cde", time.time(), target="zig").to_store_entry()])
    assert (targets(history("--json", "404")), targets(history("--json", "AB404CDE"))) == ([], ["zig"])


def test_nothing_to_list(history):
    assert history("--json").out == "[]\n"
    assert "is empty" in history().err and "no entry holds '%'" in history("%").err and not history().out


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--show", "abc"], 1, "no entry 'abc'"),
        (["--show", ""], 1, "no entry ''"),
        (["--clear", "zig"], 2, "whole history"),
        (["--clear", "--show", "abc"], 2, "whole history"),
        (["--show", "abc", "zig"], 2, "one entry"),
        (["--limit", "-1"], 2, "0 or more"),
    ],
)
def test_a_refusal_names_its_cause_and_deletes_nothing(database, history, arguments, status, words):
    archive(database, [HistoryEntry(time=time.time(), target="zig").to_store_entry()])
    assert words in history(*arguments, status=status).err
    assert targets(history("--json")) == ["zig"]


def test_entries_of_other_releases_are_listed_as_far_as_they_can_be_read(database, history):
    shelf = HistoryEntry().to_store_entry().shelf
    later = {"id": "0000000a", "time": 1e9, "target": "zig", "urls": ["https://a.test", 7], "cached": "?", "new": {}}
    values = [f"{json.dumps(later)}\nThe text.", "[]", "", '{"id": "0000000b"}', '{"id": "0000000c", "time": 1e99}']
    archive(database, [StoreEntry(shelf, f"{number}-0000000a", value) for number, value in enumerate(values)])
    (entry,) = json.loads(history("--json").out)
    assert (entry["target"], entry["urls"], entry["cached"]) == ("zig", ["https://a.test"], False)
    assert history("--show", "0000000A").out.endswith("\nThe text.\n")
