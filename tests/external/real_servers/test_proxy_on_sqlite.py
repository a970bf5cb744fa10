"""A real proxy whose file is locked, damaged, newer, short of its results, or left in mid-write."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.codex import GO_ON, as_codex_replays, turn
from tests.store.place import Place, keep, texts
from tests.support.account import Account, asking
from tests.support.sdk import ask
from tests.support.server import eventually
from tests.support.web import fact, hit, results, unique
from tests.support.wire import Reply, fetch, search
from websearch.conversation.saved import EXPIRED
from websearch.store import RESULTS


@pytest.mark.parametrize("fault", ["locked", "damaged", "format 2"])
def test_a_fault_costs_a_warning_and_no_search(launch, provider, place_of, state, fault):
    disk = place_of("sqlite")
    keep(disk.open(), a="1")
    disk.close()
    eventually(lambda: not disk.file.with_name("store.sqlite-wal").exists())
    script = provider.script(Reply(search(query := unique())), Reply("Done."), Reply("Fine."))
    with contextlib.closing(sqlite3.connect(disk.file)) as other:
        if fault == "damaged":
            disk.file.write_bytes(b"No database. " * 1000)
        else:
            other.execute("BEGIN EXCLUSIVE" if fault == "locked" else "PRAGMA user_version = 2")
        with launch(environment={"XDG_STATE_HOME": str(state)}) as proxy:
            turn(proxy, script, *map(as_codex_replays, turn(proxy, script)), GO_ON)
            proxy.logged(rf"cannot .* the store \(SQLite at .*{fault}")
            other.rollback()
    assert fact(query) in script.read(1) and fact(query) in script.read(2) and "Traceback" not in proxy.log
    written = {shelf for (shelf,) in disk.sql("SELECT shelf FROM entries")} & {"results", "history"}
    assert len(written) == (0 if fault == "format 2" else 2)


def test_the_launchers_user_is_told_of_a_fault_once(local, searxng, tmp_path):
    account = Account(tmp_path, searxng.url)
    account.write(".local/state/websearch/store", "A file is in the way.")
    script = local.script(Reply(search(query := unique())), Reply("Done."))
    done = account.run("run", "--host", "127.0.0.1", "--", *asking(script.url))
    assert done.returncode == 0 and fact(query) in script.read(1)
    assert done.stderr.count("the store") == 1 and "File exists" in done.stderr


def test_the_model_can_fetch_a_link_whose_results_have_expired(launch, provider, searxng, pages, place_of, state):
    url = pages.add("<p>It is called Amber Heron.</p>")
    query = searxng.answer(results(hit(url, "A snippet.", "Release notes")))
    script = provider.script(Reply(search(query)), Reply("Done."), Reply(fetch(url)), Reply("Fine."))
    with launch(environment={"XDG_STATE_HOME": str(state)}) as proxy:
        replayed = [*map(as_codex_replays, turn(proxy, script)), GO_ON]
    place_of("sqlite").sql("DELETE FROM entries WHERE shelf != 'links'")
    with launch(environment={"XDG_STATE_HOME": str(state)}) as proxy:
        turn(proxy, script, *replayed)
    assert f"{EXPIRED}\nRelease notes {url}" in script.read(2) and "A snippet." not in script.read(2)
    assert "Amber Heron" in script.read(3)


def test_a_proxy_killed_while_it_writes_leaves_a_store_that_opens_whole(launch, provider, searxng, state, caplog):
    def search_on(proxy):
        with contextlib.suppress(Exception):  # However its end shows.
            while True:
                ask(
                    proxy,
                    provider.script(Reply(*(search(unique()) for _ in range(8))), Reply("Done.")).url,
                    "responses",
                )

    disk, counts = Place(None, state), [0]
    for _ in range(3):
        with launch(environment={"XDG_STATE_HOME": str(state)}) as proxy, ThreadPoolExecutor() as pool:
            for _ in range(4):
                pool.submit(search_on, proxy)
            try:
                eventually(lambda: proxy.log.count("websearch: search ") > 60)
            finally:
                proxy.process.kill()
        assert disk.sql("PRAGMA integrity_check") == [("ok",)] and "the store" not in proxy.log
        rows, reader = disk.sql("SELECT shelf, key FROM entries"), disk.open()
        assert all(texts(reader, [key], RESULTS._replace(name=shelf)) for shelf, key in rows)
        counts.append(len(rows))
        disk.close()
    assert counts == sorted(set(counts)) and not caplog.text.count("the store")
