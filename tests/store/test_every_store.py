"""What holds in memory, in SQLite and in Valkey alike."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.place import DAY, SHELF, keep, texts
from tests.support import PATIENCE
from tests.support.sdk import KEY
from websearch.common.redaction import MASK, Redactor
from websearch.config import StoreSettings
from websearch.config.store_url import address_of
from websearch.store import Shelf, StoreEntry
from websearch.store.connect import opened
from websearch.store.database import Row

OTHER = Shelf("others", 8_000_000, lives=10)
HIDE = Redactor([KEY]).content


def put(store, key, value, seconds=60, **options):
    asyncio.run(store.put(SHELF, key, value, seconds, **options))


def get(store, key, shelf=SHELF):
    return asyncio.run(store.get(shelf, key))


@pytest.mark.parametrize(
    "value", [b"", bytes(range(256)), b"\r\n$-1\r\n'; DROP TABLE entries", b"x" * 3_000_000], ids=len
)
def test_a_value_comes_back_whole_from_its_own_shelf(place, value):
    put(store := place.open(), "a", value)
    reader = place.reader_of(store)
    assert (get(reader, "a"), get(reader, "b"), get(reader, "a", OTHER)) == (value, None, None)


def test_many_texts_are_read_at_once(place):
    given = {f"key {number}": f"第{number}条 🙂" for number in range(1200)}
    keep(store := place.open(), **given)
    assert texts(place.reader_of(store), ["absent", *given, "key 7"]) == given


def test_half_a_surrogate_pair_does_not_lose_the_text(place):
    keep(store := place.open(), a="one \ud83d two")
    assert texts(place.reader_of(store), "a") == {"a": "one ? two"}


def test_a_cached_value_expires_in_its_own_time_whoever_has_read_it(place):
    store = place.open()
    put(store, "a", b"1", 60)
    put(store, "b", b"2", 61)
    reader = place.reader_of(store)
    place.now += 59
    assert get(reader, "a") == b"1"
    place.now += 1
    assert [get(each, key) for each in (store, reader) for key in "ab"] == [None, b"2"] * 2


def test_unread_texts_last_max_days_times_their_shelfs_lives(place):
    store = place.open(max_days=2)
    keep(store, a="1", b="1", c="1", d="1")
    keep(store, OTHER, a="2", b="2", c="2", d="2")
    start, seen = place.now, []
    for key, days in zip("abcd", (1.9, 2, 19.9, 20), strict=True):
        place.now = start + days * DAY
        reader = place.reader_of(store)
        seen.append("".join([*texts(reader, key).values(), *texts(reader, key, OTHER).values()]))
    assert seen == ["12", "2", "2", ""]


def test_a_text_that_is_in_use_neither_expires_nor_makes_way(place):
    store = place.open(max_days=2, max_megabytes=1)
    keep(store, used="x" * 20_000, unused="x" * 20_000)
    for number in range(60):
        place.now += DAY / 10
        assert texts(store, ["used"])
        keep(store, **{str(number): "x" * 60_000})
    assert list(texts(place.reader_of(store), ["used", "unused"])) == ["used"]


def test_renewing_a_text_does_not_undo_another_processs_change(database):
    one, other = database.open(), database.open()
    keep(one, a="old")
    keep(other, a="new")
    database.now += DAY
    texts(one, "a")
    assert texts(database.reader_of(one), "a") == {"a": "new"}


def test_a_full_store_drops_the_oldest_of_its_largest_shelf(place):
    store, keys = place.open(max_megabytes=1), [f"{number:03}" for number in range(150)]
    keep(store, OTHER, small="It is the oldest of all.")
    for key in keys:
        place.now += 1
        keep(store, **{key: "x" * 20_000})
    reader = place.reader_of(store)
    left = list(texts(reader, keys))
    assert 10 <= len(left) < 50 and sorted(left) == keys[-len(left) :]
    assert texts(reader, ["small"], OTHER)


def test_a_value_too_large_for_the_store_displaces_none(place):
    store = place.open(max_megabytes=1)
    put(store, "a", b"1")
    put(store, "b", bytes(2_000_000))
    reader = place.reader_of(store)
    assert (get(reader, "a"), get(reader, "b")) == (b"1", None)


def test_a_cache_takes_no_value_with_a_key_of_the_settings_or_of_the_request(place):
    async def in_a_request(key, value):
        await store.put(SHELF, key, value, 60, hide=Redactor(["sk-other-0123456789"]).content)

    store = place.open(HIDE)
    put(store, "a", f"Your key is {KEY}.".encode())
    asyncio.run(in_a_request("b", b"Your key is sk-other-0123456789."))
    asyncio.run(in_a_request("c", b"No key."))
    for each in (store, place.reader_of(store)):
        assert [get(each, key) for key in "abc"] == [None, None, b"No key."]


def test_a_key_of_the_settings_is_masked_in_a_text(place):
    keep(store := place.open(HIDE), a=f"Your key is {KEY}.")
    assert texts(place.reader_of(store), "a") == {"a": f"Your key is {MASK}."}


def test_what_is_in_memory_outlives_any_change_of_the_settings(place):
    keep(store := place.open(), a="1")
    for settings in (StoreSettings(place.url, 50, 7), StoreSettings("memory"), StoreSettings(place.url)):
        store.configure(settings)
        assert texts(store, "a") == {"a": "1"}
    keep(store, b="2")
    assert texts(place.reader_of(store), "ab") == {"a": "1", "b": "2"}


@pytest.mark.parametrize("then", ["goes on", "closes"])
def test_a_cached_value_reaches_other_processes(database, then):
    async def cache():
        await store.put(SHELF, "a", b"1", 60)
        if then == "closes":
            store.close()
        async with asyncio.timeout(PATIENCE):
            while await other.get(SHELF, "a") != b"1":
                await asyncio.sleep(0.01)

    store, other = database.open(), database.open()
    asyncio.run(cache())


def test_a_private_value_stays_in_its_process(database):
    put(store := database.open(), "a", b"An inner page.", private=True)
    assert (get(store, "a"), get(database.reader_of(store), "a")) == (b"An inner page.", None)
    assert b"An inner page." not in database.everything()


def test_a_fresh_read_sees_another_processs_change(database):
    one, other = database.open(), database.open()
    keep(one, a="old")
    database.now += 1
    keep(other, a="new")
    assert texts(one, "a", fresh=True) == {"a": "new"}


def test_a_damaged_or_foreign_value_is_a_miss_with_one_warning(database, caplog):
    keep(database.open(), a="A whole value.", b="Another one.")
    whole = database.raw("a")
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    reader = database.open()
    for value in (*flipped, *(whole[:at] for at in range(len(whole))), whole + b"x", database.raw("b"), "{}", 7):
        database.overwrite("a", value)
        assert texts(reader, "ab") == {"b": "Another one."}
    database.overwrite("a", whole)
    assert get(reader, "a") == b"A whole value."
    (warning,) = caplog.messages
    assert "damaged value" in warning


def test_a_value_in_a_later_format_is_a_miss(database, monkeypatch):
    keep(database.open(), a="1")
    with monkeypatch.context() as later:
        later.setattr("websearch.store.database.VERSION", 2)
        database.overwrite("a", Row(SHELF.name, "a", b"1", database.now + 60).sealed())
    assert texts(database.open(), "a") == {}


def test_what_has_expired_is_deleted(database):
    keep(store := database.open(max_days=1), a="1")
    assert database.raw("a")
    database.now += DAY
    if database.server:  # It keeps its own time.
        database.server.client.persist(f"websearch:1:value:{SHELF.name}:a")
    store.tidy()
    database.reader_of(store)
    assert database.raw("a") is None


def test_clearing_leaves_no_trace_but_of_the_spared_shelves(database):
    keep(store := database.open(), a="An awkward query.")
    keep(store, OTHER, a="Spared.")
    assert b"An awkward query." in database.everything()
    with opened(address_of(StoreSettings(database.url), {})) as connection:
        assert connection.keys(SHELF.name) == ["a"]
        connection.clear([OTHER.name])
        assert connection.keys(SHELF.name) == []
    assert b"An awkward query." not in database.everything()
    assert texts(database.open(), "a", OTHER) == {"a": "Spared."}


def test_processes_that_start_and_write_at_once_lose_nothing(database, caplog):
    async def write(store, name):
        for number in range(20):
            await store.put_texts(
                [StoreEntry(SHELF, f"{name}{number}", name * random.Random(number).randrange(1, 9000))]
            )

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: asyncio.run(write(database.open(), name)), "abcdef"))
    keys = [f"{name}{number}" for name in "abcdef" for number in range(20)]
    assert len(texts(database.open(), keys)) == len(keys) and not caplog.text
