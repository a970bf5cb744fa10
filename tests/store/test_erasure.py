"""`websearch history --clear` leaves no query, on disk or in a running proxy."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from tests.store.place import DAY, SHELF, finish, keep, texts
from websearch.cli import main
from websearch.store import HISTORY, LINKS, RESULTS, StoreEntry, sqlite, sqlite_upkeep, thread, tiered

QUERY = "an awkward query"


@pytest.fixture
def clear(state):
    def clear(url):
        (config := state / "config.yaml").write_text(json.dumps({"store": {"url": url}}))
        return main(["--config", str(config), "history", "--clear"])

    return clear


def use(store):
    asyncio.run(store.put(SHELF, "a", QUERY.encode(), 9 * DAY))
    for shelf in (RESULTS, LINKS):
        keep(store, shelf, a=QUERY, b=QUERY * 2000)
    store.archive([StoreEntry(HISTORY, str(number), QUERY * number) for number in range(300)])
    finish(store)


def remembered(store):
    return [asyncio.run(store.get(SHELF, "a")), *texts(store, "ab", RESULTS), *texts(store, "ab", LINKS)] != [None]


def files_with_query(folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and QUERY.encode() in file.read_bytes()]


def test_a_running_proxy_forgets_too_and_goes_on(place, state, clear):
    use(store := place.open())
    assert remembered(store)
    assert clear(place.url) == 0
    place.now += DAY  # Reading would now renew them.
    assert not remembered(store) and not remembered(place.reader_of(store))
    assert files_with_query(state) == [] and not (place.server and QUERY.encode() in place.everything())
    keep(store, new="1")
    assert texts(place.reader_of(store), ["new"])


def test_a_cached_value_that_waits_to_be_written_is_forgotten_too(database, state, clear):
    keep(store := database.open(), earlier="1")
    asyncio.run(store.put(SHELF, "a", QUERY.encode(), DAY))
    assert clear(database.url) == 0
    assert not remembered(database.reader_of(store)) and files_with_query(state) == []


def test_a_proxy_on_another_machine_forgets_too(database, state, clear, monkeypatch):
    if not database.server:
        pytest.skip("only a server is shared between machines")
    monkeypatch.setattr(tiered, "_ERASURE_POLL_SECONDS", 0)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_STATE_HOME", str(state / "elsewhere"))
        use(store := database.open())
    assert clear(database.url) == 0 and not remembered(store)


def test_the_file_and_the_logs_are_erased_after_a_switch_to_memory(place_of, state, clear):
    use(place_of("sqlite").open())
    counts = json.dumps({"port": 8, "first_failure": QUERY, "first_unread": QUERY})
    for name in ("logs/1.log", "logs/1.flows", "logs/1.json", "service/log", "store/store.sqlite.damaged"):
        (file := state / "websearch" / name).parent.mkdir(exist_ok=True)
        file.write_text(counts if file.suffix == ".json" else QUERY)
    with (state / "websearch/logs/1.log").open("a") as running:
        assert clear("memory") == 0 and files_with_query(state) == []
        running.write("A later line.")
    assert (state / "websearch/logs/1.log").read_text() == "A later line."
    assert json.loads((state / "websearch/logs/1.json").read_text())["port"] == 8


@pytest.mark.parametrize("fault", ["damaged", "later format"])
def test_a_file_that_cannot_be_read_is_deleted(place_of, state, clear, fault):
    disk = place_of("sqlite")
    use(disk.open())
    disk.close()
    if fault == "damaged":
        disk.file.write_text(QUERY * 1000)
    else:
        disk.sql("PRAGMA user_version = 2")
    assert clear(None) == 0 and files_with_query(state) == []


def test_writes_that_were_waiting_are_dropped(place_of, state, clear, monkeypatch):
    disk = place_of("sqlite")
    keep(disk.open(), a="1")
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(thread, "_COOLDOWN_FACTOR", 0)
    with closing(sqlite3.connect(disk.file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        keep(store := disk.open(), b=QUERY)
    assert clear(None) == 0
    keep(store, c="3")
    assert files_with_query(state) == [] and disk.raw("c")


def test_a_reader_that_keeps_the_rows_on_disk_is_reported(place_of, clear, monkeypatch, capsys):
    disk = place_of("sqlite")
    use(disk.open())
    for module in (sqlite, sqlite_upkeep):
        monkeypatch.setattr(module, "PATIENCE_SECONDS", 0.01)
    with closing(sqlite3.connect(disk.file)) as other:
        other.execute("BEGIN")
        other.execute("SELECT count(*) FROM entries").fetchall()
        assert clear(None) == 1
    error = capsys.readouterr().err
    assert "not all was erased" in error and "locked" in error
