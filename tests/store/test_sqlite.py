"""A file that is locked, full, damaged or gone costs a warning, and what the process holds still serves."""

import asyncio
import os
import random
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.store.place import SHELF, keep, texts
from tests.support import PATIENCE, ROOT
from tests.support.server import eventually
from websearch.store import StoreEntry, sqlite, thread, tiered
from websearch.store.database import StoreError


@pytest.fixture
def disk(place_of, monkeypatch):
    monkeypatch.setattr(thread, "_COOLDOWN_FACTOR", 0)
    return place_of("sqlite")


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("folder_is_there", [False, True])
def test_its_files_are_for_the_user_alone(disk, folder_is_there):
    former = os.umask(0)
    try:
        if folder_is_there:
            disk.file.parent.mkdir(parents=True)
        keep(disk.open(), a="1")
    finally:
        os.umask(former)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (disk.file.parent, *disk.file.parent.iterdir())}
    files = ("store.sqlite", "store.sqlite-wal", "store.sqlite-shm", "clock.json")
    assert modes == {"store": 0o700} | dict.fromkeys(files, 0o600)


def test_memory_writes_no_file(place_of, state):
    keep(store := place_of("memory").open(), a="1")
    store.tidy()
    store.archive([StoreEntry(SHELF, "b", "2")])
    assert list(state.iterdir()) == []


@pytest.mark.parametrize("size", [200, 2100, 240_000])
def test_the_file_keeps_to_max_megabytes(disk, size):
    store, batch = disk.open(max_megabytes=1), max(1, 50_000 // (size + 200))
    for round in range(2_000_000 // (batch * (size + 200))):
        keep(store, **{f"{round}-{number}".rjust(64): "x" * size for number in range(batch)})
    disk.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    assert 600_000 < disk.file.stat().st_size <= 1_020_000


def test_while_it_is_locked_reads_go_on_and_one_warning_is_given(disk, caplog, monkeypatch):
    keep(disk.open(), a="1")
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.01)
    store = disk.open()
    with closing(sqlite3.connect(disk.file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        keep(store, b="2")
        keep(store, c="3")
        assert texts(store, "abc") == {"a": "1", "b": "2", "c": "3"}
        disk.now += 1
        keep(store, a="newer")
        assert texts(store, "a", fresh=True) == {"a": "newer"}
    (warning,) = warnings(caplog)
    assert "locked" in warning and str(disk.file) in warning
    keep(store, d="4")
    assert texts(disk.open(), "abcd") == {"a": "newer", "b": "2", "c": "3", "d": "4"}


def test_the_newest_texts_that_could_not_be_written_are_tried_again_at_the_end(disk, monkeypatch):
    keep(disk.open(), a="1")
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(thread, "_COOLDOWN_FACTOR", 1e6)
    monkeypatch.setattr(thread, "_MOST_PENDING_BYTES", 25_000)
    store = disk.open()
    with closing(sqlite3.connect(disk.file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        for key in "bc":
            keep(store, **{key: "x" * 10_000})
    store.archive([StoreEntry(SHELF, "d", "x" * 10_000)])
    assert list(texts(disk.reader_of(store), "abcd")) == ["a"]
    store.settle()
    assert sorted(texts(disk.reader_of(store), "abcd")) == ["a", "c", "d"]


def test_a_failure_that_comes_back_is_reported_again(disk, caplog, monkeypatch):
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.01)
    store = disk.open()
    for _ in range(2):
        keep(store, a="1")
        with closing(sqlite3.connect(disk.file)) as other:
            other.execute("BEGIN EXCLUSIVE")
            keep(store, b="2")
    assert len(warnings(caplog)) == 2


def test_a_disk_that_hangs_holds_up_neither_the_loop_nor_a_second_caller(disk, caplog, monkeypatch):
    async def read_twice():
        first = asyncio.create_task(store.get(SHELF, "a"))
        assert await asyncio.to_thread(entered.wait, PATIENCE)
        assert await first is None
        second = asyncio.create_task(store.get(SHELF, "a"))
        for _ in range(10):  # Steps of the loop, in which no time need pass.
            await asyncio.sleep(0)
        return second.done()

    entered, released = threading.Event(), threading.Event()
    monkeypatch.setattr(sqlite.Sqlite, "_read", lambda *_: entered.set() or (released.wait(PATIENCE) and {}))
    monkeypatch.setattr(tiered, "_CACHE_SECONDS", 0.05)
    store = disk.open()
    try:
        asyncio.run(store.get(SHELF, "a"))
        assert asyncio.run(read_twice())
    finally:
        released.set()
    (warning,) = warnings(caplog)
    assert "slow" in warning


def test_after_a_slow_failure_it_is_left_alone_for_a_while(place_of, monkeypatch):
    disk, attempts = place_of("sqlite"), []

    def fail(*_):
        attempts.append(threading.Event().wait(0.05))
        raise RuntimeError("no answer")

    monkeypatch.setattr(thread, "_COOLDOWN_FACTOR", 1000)
    monkeypatch.setattr(sqlite.Sqlite, "_read", fail)
    store = disk.open()
    assert [asyncio.run(store.get(SHELF, key)) for key in "abc"] == [None] * 3 and len(attempts) == 1


def test_a_full_disk(disk, caplog, monkeypatch):
    keep(disk.open(), a="1")
    monkeypatch.setattr(sqlite, "_OPTIONS", f"{sqlite._OPTIONS}; PRAGMA max_page_count = 10")
    keep(store := disk.open(), b="x" * 100_000)
    assert sorted(texts(store, "ab")) == ["a", "b"]
    (warning,) = warnings(caplog)
    assert "full" in warning and texts(disk.open(), "ab") == {"a": "1"}


def test_a_disk_too_full_to_open_the_file_is_called_full(disk, caplog, monkeypatch):
    def fail(_):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(sqlite, "_prepare", fail)
    for free in (0, 10**9):
        monkeypatch.setattr(sqlite.shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        keep(disk.open(), a="1")
    full, other = warnings(caplog)
    assert "disk is full" in full and "disk I/O error" in other


@pytest.mark.parametrize("damage", ["foreign", "cut short", "garbled"])
def test_a_damaged_file_is_set_aside_and_a_new_one_begins(disk, caplog, damage):
    keep(store := disk.open(), a="x" * 50_000)
    store.close()
    eventually(lambda: not disk.file.with_name("store.sqlite-wal").exists())
    whole, noise = disk.file.read_bytes(), random.Random(1).randbytes(60_000)
    damaged = {"foreign": noise, "cut short": whole[:9000], "garbled": whole[:4096] + noise}[damage]
    disk.file.write_bytes(damaged)
    store = disk.open()
    assert texts(store, "a") == {}
    keep(store, b="2")
    assert texts(disk.open(), "ab") == {"b": "2"}
    (warning,) = warnings(caplog)
    assert "store.sqlite.damaged" in warning and disk.file.with_name("store.sqlite.damaged").read_bytes() == damaged


def test_a_later_releases_file_is_left_as_it_is(disk, caplog):
    keep(disk.open(), a="1")
    disk.sql("PRAGMA user_version = 2")
    keep(store := disk.open(), b="2")
    assert texts(store, "ab") == {"b": "2"} and disk.sql("SELECT key FROM entries") == [("a",)]
    assert all("format 2" in warning for warning in warnings(caplog)) and warnings(caplog)


@pytest.mark.parametrize("pattern", ["*", "store.sqlite"])
def test_a_file_that_is_deleted_meanwhile_is_made_again(disk, caplog, pattern):
    keep(store := disk.open(), a="1")
    texts(store, "z")
    for path in disk.file.parent.glob(pattern):
        path.unlink()
    keep(store, b="2")
    assert texts(disk.open(), "ab") == {"b": "2"} and not warnings(caplog)


def test_a_state_folder_that_cannot_be_made(disk, state, caplog):
    (state / "websearch").write_text("A file is in the way.")
    keep(store := disk.open(), a="1")
    assert texts(store, "a") == {"a": "1"}
    (warning,) = warnings(caplog)
    assert str(state / "websearch") in warning


WRITER = """
import itertools, sys, time
from websearch.store.database import Row
from websearch.store.sqlite import Sqlite

database = Sqlite()
for number in itertools.count():
    key, now = f"{sys.argv[1]}-{number}", time.time()
    database.write([Row("things", key + half, key.encode() * 30_000, now + 600) for half in "ab"], now)
    print(key, flush=True)
"""


def test_a_process_killed_in_mid_write_leaves_every_write_whole_or_absent(disk, state, caplog):
    done = []
    for name in "xyz":
        environment = {"XDG_STATE_HOME": str(state)}
        command = [sys.executable, "-c", WRITER, name]
        with subprocess.Popen(command, env=environment, cwd=ROOT, stdout=subprocess.PIPE, text=True) as writer:
            done += [writer.stdout.readline().strip() for _ in range(8)]
            threading.Event().wait(random.Random(name).uniform(0.001, 0.005))
            writer.kill()
    keys = [key for (key,) in disk.sql("SELECT key FROM entries")]
    assert disk.sql("PRAGMA integrity_check") == [("ok",)]
    assert {key + half for key in (*done, *(key[:-1] for key in keys)) for half in "ab"} == set(keys)
    assert texts(disk.open(), keys) == {key: key[:-1] * 30_000 for key in keys} and not caplog.text


def test_a_failure_is_not_taken_for_forgetting(disk, monkeypatch):
    def fail(*_):
        raise StoreError("disk I/O error")

    keep(disk.open(), a="1")
    keep(store := disk.open(), b="2")
    with monkeypatch.context() as broken:
        broken.setattr(thread, "_COOLDOWN_FACTOR", 1e9)
        broken.setattr(sqlite.Sqlite, "_read", fail)
        found = texts(store, "ab")
        assert found == {"b": "2"} and "disk I/O error" in found.failure
        assert texts(store, "b", fresh=True).failure == ""
    found = texts(store, "abc")
    assert found == {"a": "1", "b": "2"} and found.failure == ""


@pytest.mark.parametrize("fault", ["damaged", "later format", "no folder"])
def test_a_store_that_will_not_come_back_has_forgotten(disk, state, fault):
    if fault == "no folder":
        (state / "websearch").write_text("A file is in the way.")
    elif fault == "damaged":
        disk.file.parent.mkdir(parents=True)
        disk.file.write_bytes(b"No database. " * 1000)
    else:
        keep(disk.open(), b="1")
        disk.sql("PRAGMA user_version = 2")
    store = disk.open()
    assert texts(store, "a").failure == "" and store.first_failure
