"""What a proxy leaves in its store: for the next proxy, and for `websearch history`."""

import json
import re
from datetime import UTC, datetime

import pytest

from tests.store.codex import GO_ON, as_codex_replays, turn
from tests.store.place import files_in
from tests.support import PATIENCE
from tests.support.provider import failure
from tests.support.sdk import KEY, ask
from tests.support.server import Response, eventually
from tests.support.web import fact, hit, results, unique
from tests.support.wire import Reply, fetch, search
from websearch.cli import main

SEARCH_KEY = "marked-search-2c9d4e7a1b60"


@pytest.fixture
def history(capsys, monkeypatch):
    """`websearch history`, typed by the user whose proxy it is."""

    def history(proxy, *arguments, status=0):
        monkeypatch.setenv("XDG_STATE_HOME", str(proxy.folder / ".local/state"))
        assert main(["--config", str(proxy.config), "history", *arguments]) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return history


@pytest.fixture
def entries(history):
    def entries(proxy, text, count=1):
        def listed():
            return found if len(found := json.loads(history(proxy, text, "--json"))) >= count else None

        return eventually(listed)

    return entries


def test_a_new_proxy_goes_on_where_the_last_one_ended(launch, provider, searxng, history, tmp_path):
    query, state = unique(), {"XDG_STATE_HOME": str(tmp_path)}
    codex = provider.script(Reply(search(query)), *[Reply("Done.")] * 4)
    asking, answering = Reply(search(query)), Reply("Done.")
    stored = provider.script(asking, answering, Reply("Again."), checked=False)
    with launch(environment=state) as first:
        replayed = [*map(as_codex_replays, turn(first, codex)), GO_ON]
        turn(first, codex, *replayed)
        known_as = ask(first, stored.url, "responses").final["id"]
        searches = len(searxng.asked(query))

    with launch(environment=state) as second:
        turn(second, codex, *replayed)
        assert fact(query) in codex.read(3) and codex.requests[3].body == codex.requests[2].body
        turn(second, codex, *replayed, key="sk-another-user-0123456789")
        assert fact(query) not in codex.read(4) and searxng.link(query) not in codex.read(4)

        ask(second, stored.url, "responses", previous_response_id=known_as)
        assert stored.requests[2].json["previous_response_id"] == answering.whole("responses")["id"] != known_as

        cached = provider.script(Reply(search(query)), Reply("Done."))
        turn(second, cached)
        assert fact(query) in cached.read(1) and len(searxng.asked(query)) == searches
    assert "the store" not in first.log + second.log


def test_the_history_of_a_turn_with_two_rounds(proxy, provider, searxng, pages, history, entries):
    mark, url = unique("run"), pages.add("<title>Notes</title><p>It is called Amber Heron.</p>")
    found = searxng.answer(results(hit(url, "The code is 4711.")), f"{mark} found")
    broken = searxng.answer(Response(b"Down.", 500), f"{mark} broken")
    script = provider.script(
        Reply(search(found), search(broken), tokens=(7, 7)),
        Reply(fetch(url), tokens=(28_000, 30)),
        Reply("Done.", tokens=(56_000, 400)),
    )
    turn(proxy, script)
    by_target = {entry["target"]: entry for entry in (*entries(proxy, mark, 2), *entries(proxy, url, 2))}
    one, other, page = (by_target[target] for target in (found, broken, url))

    assert [one[name] for name in ("client", "kind", "provider", "urls")] == ["Codex", "search", "searxng", [url]]
    assert abs((datetime.now(UTC) - datetime.fromisoformat(one["time"])).total_seconds()) < PATIENCE
    assert (one["failed"], other["failed"], page["pages_read"]) == (False, True, 1) and "500" in other["failures"][0]
    tokens = [(each["follow_up_input_tokens"], each["follow_up_output_tokens"]) for each in (one, other, page)]
    assert tokens == [(0, 0), (28_000, 30), (56_000, 400)]

    listing = history(proxy, mark.upper())
    assert re.search(
        rf'{one["id"]}  [\d-]+ [\d:]+  Codex  search "{found}"\n    searxng, 1 result, .*\n    {url}', listing
    )
    assert "follow-up tokens: 28,000 in, 30 out" in listing and page["id"] not in listing
    assert one["id"] not in history(proxy, mark, "failed") and other["id"] in history(proxy, mark, "failed")
    for entry in (one, other, page):
        text = json.loads(history(proxy, "--show", entry["id"], "--json"))["text"]
        assert text.startswith("<web_results") and text in script.read(2)
        assert text in history(proxy, "--show", entry["id"])


def test_it_shows_what_the_model_read_after_a_refusal_and_says_when_it_read_nothing(
    proxy, provider, searxng, history, entries
):
    query = searxng.answer(results(*(hit(f"https://example.test/{n}", "Word. " * 150) for n in range(8))))
    retried = provider.script(Reply(search(query)), failure(400, "prompt is too long"), Reply("Done."))
    ask(proxy, retried.url, "chat")
    (entry,) = entries(proxy, query)
    text = json.loads(history(proxy, "--show", entry["id"], "--json"))["text"]
    assert entry["given"] and text in retried.read(2) and "only the best passages" in entry["failures"][0]

    ask(proxy, provider.script(Reply(search(query := unique())), failure(402, "No credit.")).url, "chat")
    (entry,) = entries(proxy, query)
    assert not entry["given"] and "No credit." in entry["failures"][0]
    assert "before the model got this" in history(proxy, query)


def test_a_side_request_is_listed_and_web_text_cannot_drive_the_terminal(proxy, provider, searxng, history, entries):
    query = searxng.answer(results(hit("https://example.test/a", "Red \x1b[31m text", "A \x1b]0;title\x07")))
    ask(proxy, provider.script().url, "anthropic", f"Perform a web search for the query: {query} \x1b[2J", tools=())
    (entry,) = entries(proxy, query)
    shown = history(proxy, "--show", entry["id"])
    assert "Red" in shown and "\x1b" not in shown + history(proxy, query) and entry["given"]


def test_a_marked_key_is_in_no_file_and_a_reload_moves_the_store(launch, provider, searxng, pages, history, entries):
    providers = {"searxng": {"type": "searxng", "url": searxng.url, "headers": {"X-Api-Key": SEARCH_KEY}}}
    settings = {
        "websearch": {"providers": providers},
        "search": {"timeout": PATIENCE, "read_pages": 1},
        "fetch": {"timeout": PATIENCE, "allow_hosts": ["127.0.0.1"], "urls": "any"},
    }
    echo = pages.add(f"<p>Amber Heron has the keys {KEY} and {SEARCH_KEY}.</p>")
    signed = pages.add("<p>A private report.</p>") + "?signature=marked-5f0e"
    redirect = pages.add(Response(b"", 302, headers={"location": signed}))
    login = pages.add("<p>An inner page.</p>").replace("://", "://ann:marked-pw@") + "?token=marked-t0"
    query = searxng.answer(results(hit(echo, f"The key is {KEY}.")))
    calls = (search(f"{query} {KEY}"), fetch(echo), fetch(redirect), fetch(login), fetch(f"{echo}?q={KEY}"))
    script = provider.script(Reply(*calls), failure(401, f"The key {KEY} is wrong."))
    with launch(settings) as proxy:
        turn(proxy, script)
        assert len(entries(proxy, "Codex", len(calls))) == len(calls)
        folder = proxy.folder / ".local/state/websearch/store"
        assert b"Amber Heron" in files_in(folder) and re.findall(rb".{0,60}marked.{0,20}", files_in(folder)) == []

        history(proxy, "--clear")
        assert json.loads(history(proxy, "--json")) == []

        proxy.configure(settings | {"store": {"url": "valkey:/:marked-pw@cache"}})
        proxy.logged("store.url must be .*the last good settings stay")
        proxy.configure(settings | {"store": {"url": "memory"}})
        proxy.logged("websearch: reloaded")
        script = provider.script(Reply(search(query := unique())), Reply("Done."), Reply("Fine."))
        turn(proxy, script, *map(as_codex_replays, turn(proxy, script)), GO_ON)
        assert fact(query) in script.read(2) and "`memory`" in history(proxy, status=1)
    assert query.encode() not in files_in(folder) and "marked" not in proxy.log.replace(signed, "").replace(login, "")
