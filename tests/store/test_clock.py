"""A system clock that jumps loses nothing, and keeps nothing fresh."""

import asyncio
import os

import pytest

from tests.store.place import DAY, SHELF, finish, keep, texts
from websearch.store import RESULTS

JUMPS = [40 * DAY, 400 * DAY, -40 * DAY]


def cached(store):
    return asyncio.run(store.get(SHELF, "query"))


@pytest.mark.parametrize("jump", JUMPS)
@pytest.mark.parametrize("restarts", [False, True])
def test_texts_outlive_a_jump(place, jump, restarts):
    def go_on(store):
        store = place.reader_of(store) if restarts else store
        store.tidy()
        finish(store)
        return store

    keep(store := place.open(), RESULTS, a="before")
    place.clock_error = jump
    for _ in range(3):
        place.now += 3600
        store = go_on(store)
    keep(store, RESULTS, b="during")
    assert texts(store, "a", RESULTS) == {"a": "before"}
    place.clock_error = 0
    for _ in range(3):
        place.now += DAY
        store = go_on(store)
    assert texts(place.reader_of(store), "ab", RESULTS) == {"a": "before", "b": "during"}


@pytest.mark.parametrize("error", [DAY, 600, -DAY])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_value_cached_under_a_wrong_clock_lives_no_longer(place, error, restarts):
    store = place.open()
    place.clock_error = error
    asyncio.run(store.put(SHELF, "query", b"1", 900))
    assert cached(store) == cached(place.reader_of(store)) == b"1"
    place.clock_error, start = 0, place.now
    for age in (901, DAY + 1):
        place.now = start + age
        store = place.reader_of(store) if restarts else store
        assert cached(store) is None


def test_a_clock_that_is_wrong_from_the_boot_deletes_nothing(place_of):
    disk = place_of("sqlite")
    keep(disk.open(), RESULTS, a="1")
    disk.now += 3 * DAY
    disk.booted, disk.clock_error = disk.now - 5, 40 * DAY
    keep(disk.open(), RESULTS, b="2")
    assert disk.raw("a")


def test_a_store_from_before_there_was_a_steady_clock_outlives_a_jump(place_of):
    disk = place_of("sqlite")
    keep(disk.open(), RESULTS, a="1")
    os.remove(disk.file.with_name("clock.json"))
    disk.clock_error = 40 * DAY
    keep(disk.open(), RESULTS, b="2")
    assert disk.raw("a")


def test_time_with_the_machine_off_counts_for_caches_at_once_and_for_texts_a_day_later(place_of):
    disk = place_of("sqlite")
    asyncio.run((store := disk.open()).put(SHELF, "query", b"1", 900))
    keep(store, RESULTS, a="1")
    left = []
    for days in (40, 1):
        disk.now += days * DAY
        disk.booted = disk.now - 5
        keep(store := disk.open(), RESULTS, b="2")
        left.append((cached(store), bool(disk.raw("a"))))
    assert left == [(None, True), (None, False)]


@pytest.mark.parametrize("content", ["", "7", "{}", "[1, 2]", '["a", 1, 2, 3, 4]', "[NaN, NaN, NaN, NaN, NaN]"])
def test_a_damaged_record_of_the_clock_is_passed_over(place_of, content, caplog):
    disk = place_of("sqlite")
    keep(disk.open(), a="1")
    disk.file.with_name("clock.json").write_text(content)
    keep(disk.open(), b="2")
    assert texts(disk.open(), "ab") == {"a": "1", "b": "2"} and not caplog.text
