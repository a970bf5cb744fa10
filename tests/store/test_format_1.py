"""A file that a proxy wrote in format 1 opens whole. Never write it anew: a later format gets a file of its own."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.store.place import DAY, keep, texts
from tests.support import DATA
from websearch.cli import history, main
from websearch.common.redaction import Credentials
from websearch.conversation.saved import EXPIRED, SavedResults, StoredTurn
from websearch.dialects.parts import HostedCall
from websearch.store.clock import Clock

WRITTEN = 1_798_232_877
CREDENTIALS = Credentials([(b"authorization", b"Bearer sk-marked-7f3a9c1e5b2d4086")])
CALL = HostedCall("web_results_v1_83e0b94e02164de1", "search", "zephyrine release")
RESULTS = "[1] Release notes\nURL: https://example.test/notes\nThe release is called Amber Heron."


@pytest.fixture
def old(database, state, monkeypatch):
    """For Valkey, the file's values go under the names that docs/formats.md gives."""
    file = database.file or state / "copy.sqlite"
    file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(DATA / "store/format-1.sqlite", file)
    if database.server:
        with closing(sqlite3.connect(file)) as db:
            for shelf, key, expires, value in db.execute("SELECT shelf, key, expires, value FROM entries"):
                database.server.client.set(f"websearch:1:value:{shelf}:{key}", value)
                database.server.client.zadd(f"websearch:1:expiry:{shelf}", {key: expires})
    database.now, database.booted = WRITTEN, WRITTEN - 1000
    monkeypatch.setattr(history, "Clock", lambda: Clock(lambda: WRITTEN))
    return database


def test_its_conversations_go_on_and_it_takes_more(old, caplog):
    keep(old.open(), new="1")
    kept = SavedResults(store := old.open(), CREDENTIALS)
    assert asyncio.run(kept.results([CALL])) == {CALL: RESULTS}
    assert asyncio.run(kept.turn("resp_6")) == StoredTurn("resp_4", [])
    assert texts(store, ["new"]) == {"new": "1"}
    old.now += 31 * DAY
    assert asyncio.run(kept.results([CALL])) == {CALL: f"{EXPIRED}\nRelease notes https://example.test/notes"}
    assert not caplog.text


def test_its_history_is_listed_and_shown(old, state, capsys):
    def run(*arguments):
        assert main(["--config", str(config), "history", "--json", *arguments]) == 0
        return json.loads(capsys.readouterr().out)

    (config := state / "config.yaml").write_text(json.dumps({"store": {"url": old.url}}))
    assert [(each["id"], each["cached"]) for each in run()] == [("a6ab38aa", False), ("b71d11ac", True)]
    shown = run("--show", "a6ab38aa")
    expected = {
        "client": "Codex",
        "model": "z-ai/glm-4.7",
        "kind": "search",
        "target": "zephyrine release",
        "provider": "searxng",
        "urls": ["https://example.test/notes"],
        "milliseconds": 14,
        "follow_up_input_tokens": 2800,
        "follow_up_output_tokens": 40,
        "given": True,
    }
    assert {name: shown[name] for name in expected} == expected and RESULTS in shown["text"]
