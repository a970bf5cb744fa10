"""Results kept for a conversation, read by a later process."""

import asyncio
from dataclasses import replace

import pytest

from tests.store.place import DAY
from tests.support.sdk import KEY
from websearch.common.redaction import Credentials
from websearch.conversation.saved import EXPIRED, SavedResults, StoredTurn
from websearch.dialects.parts import HostedCall, Source
from websearch.store.database import Database
from websearch.tools.envelope import enveloped

CALL = HostedCall("web_results_v1_01", "search", "zig release", (Source("Zig 0.14", "https://ziglang.org/news"),))
REPLAYED = replace(CALL, sources=())
TURN = StoredTurn("resp_2", [{"type": "function_call_output", "call_id": "call_1", "output": "Results."}])


def kept(store, key=KEY, user="", session="one"):
    return SavedResults(store, Credentials([(b"Authorization", f"Bearer {key}".encode())], "", user), lambda: session)


def recalled(kept, call=REPLAYED):
    return asyncio.run(kept.results([call]))[call]


async def keep_everything(kept):
    await kept.save_results(CALL, "Zig is at 0.14.")
    await kept.save_turn("resp_1", TURN)
    await kept.save_links("one", "https://ziglang.org")


def everything(kept):
    by_query = recalled(kept, replace(REPLAYED, id=""))
    return recalled(kept), by_query, asyncio.run(kept.turn("resp_1")), asyncio.run(kept.shown_links("one"))[0]


def test_only_the_same_key_and_proxy_user_get_anything_back(place):
    asyncio.run(keep_everything(kept(store := place.open(), user="ann")))
    reader = place.reader_of(store)
    assert everything(kept(reader, user="ann")) == ("Zig is at 0.14.", "Zig is at 0.14.", TURN, "https://ziglang.org")
    for other in (kept(reader, "sk-another-key-012345", "ann"), kept(reader, user="bob"), kept(reader)):
        assert everything(other) == ("", "", None, "")


def test_a_call_without_its_id_is_found_in_its_own_conversation_only(place):
    asyncio.run(kept(store := place.open()).save_results(CALL, "Zig is at 0.14."))
    forked = kept(place.reader_of(store), session="two")
    assert (recalled(forked), recalled(forked, replace(REPLAYED, id=""))) == ("Zig is at 0.14.", "")


@pytest.mark.parametrize("id", [CALL.id, ""])
def test_the_links_remain_when_the_results_have_expired(place, id):
    asyncio.run(kept(store := place.open()).save_results(CALL, "Zig is at 0.14."))
    place.now += 31 * DAY
    text = recalled(kept(place.reader_of(store)), replace(REPLAYED, id=id))
    assert text == f"{EXPIRED}\nZig 0.14 https://ziglang.org/news"


def test_the_links_remain_when_a_full_store_has_dropped_the_results(place):
    async def search_on(kept):
        for number in range(100):
            await kept.save_results(replace(CALL, id=f"web_results_v1_{number:02}"), "x" * 12_000)
            place.now += 1

    asyncio.run(search_on(kept(store := place.open(max_megabytes=1))))
    assert recalled(kept(place.reader_of(store))) == f"{EXPIRED}\nZig 0.14 https://ziglang.org/news"


def test_a_hundred_replayed_searches_take_one_read_and_then_none(database, monkeypatch):
    async def search_on(kept):
        for call in calls:
            await kept.save_results(call, call.id)

    calls, reads, read = [replace(REPLAYED, id=f"id{number}") for number in range(100)], [], Database.read
    asyncio.run(search_on(kept(database.open())))
    monkeypatch.setattr(Database, "read", lambda *arguments: reads.append(1) or read(*arguments))
    resumed = kept(database.open())
    for replayed in ([], calls, calls):
        assert asyncio.run(resumed.results(replayed)) == {call: call.id for call in replayed}
    assert len(reads) == 1


def test_no_key_and_no_urls_secret_is_stored(database):
    asked, reached = "https://ann:pw1@a.test/x?page=2&api_key=k9", "https://b.test/y?X-Amz-Signature=0123456789abcdef"
    text = f"A title\n{reached}\n\nYou sent {KEY}, signed 0123456789abcdef. See https://c.test/?author=ann"
    call, mine = HostedCall("web_results_v1_02", "fetch", asked), kept(database.open())
    asyncio.run(mine.save_results(call, text))
    asyncio.run(mine.save_turn("resp_1", StoredTurn("resp_2", [{"output": enveloped("fetch", asked, text)}])))
    asyncio.run(mine.save_links("one", text.partition("You sent ")[2].partition(",")[0]))
    stored = database.everything().decode(errors="replace")
    assert [secret for secret in (KEY, "pw1", "=k9", "0123456789abcdef") if secret in stored] == []
    later = kept(database.open())
    assert "https://c.test/?author=ann" in recalled(later, call)
    assert "@a.test/x?page=2&api_key=[redacted]" in asyncio.run(later.turn("resp_1")).owed[0]["output"]
