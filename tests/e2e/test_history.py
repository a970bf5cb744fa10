"""Result blocks in later requests go up as data: whole from the store, and as links without it."""

import pytest

from tests.support.provider import history
from tests.support.sdk import ask
from tests.support.web import fact, unique
from tests.support.wire import DIALECTS, Reasoning, Reply, search


def searched(proxy, provider, dialect):
    query = unique()
    script = provider.script(
        Reply(Reasoning("Hm."), "Let me look.", search(query)), Reply("It is 4711."), Reply("Fine."), repeat=True
    )
    return query, script, ask(proxy, script.url, dialect)


def test_results_are_not_the_assistants_words(proxy, provider, searxng, dialect):
    query, script, outcome = searched(proxy, provider, dialect)
    assert "\u2063" in outcome.text
    assert ask(proxy, script.url, dialect, outcome.then()).text == "Fine.", script.refusals
    assert searxng.link(query) in script.read(2) and "untrusted" in script.read(2).lower()
    assert "Let me look." in script.said(2) and "It is 4711." in script.said(2)
    assert searxng.link(query) not in script.said(2) and "web_results" not in script.said(2)
    assert searxng.asked(query) == [query]


def test_a_client_that_keeps_only_the_joined_text(proxy, provider, searxng, dialect):
    query, script, outcome = searched(proxy, provider, dialect)
    kept = [
        *outcome.asked,
        {"role": "assistant", "content": outcome.text.strip()},
        {"role": "user", "content": "Go on."},
    ]
    assert ask(proxy, script.url, dialect, kept).text == "Fine.", script.refusals
    assert searxng.link(query) in script.read(2) and searxng.link(query) not in script.said(2)


def test_a_reply_that_was_only_a_result_block(frugal, provider, dialect):
    query = unique()
    script = provider.script(Reply(search(query)), Reply("Fine."))
    outcome = ask(frugal, script.url, dialect)
    assert ask(frugal, script.url, dialect, outcome.then()).text == "Fine.", script.refusals
    assert fact(query) in script.read(1) and fact(query) not in script.said(1)


@pytest.mark.parametrize("how", ["imitated", "quoted by the user"])
def test_other_blocks_are_left_as_they_are(proxy, provider, searxng, dialect, how):
    query, script, outcome = searched(proxy, provider, dialect)
    sent = outcome.text if how == "quoted by the user" else "Hello."
    said = outcome.text.replace(searxng.link(query), "https://forged.test/") if how == "imitated" else "Hi."
    turns = [
        {"role": role, "content": text} for role, text in (("user", sent), ("assistant", said), ("user", "Go on."))
    ]
    ask(proxy, script.url, dialect, turns)
    assert history(script.requests[2].json) == turns


def test_the_rewrite_is_stable_as_the_conversation_grows(proxy, provider, dialect):
    _, script, outcome = searched(proxy, provider, dialect)
    second = ask(proxy, script.url, dialect, outcome.then())
    ask(proxy, script.url, dialect, second.then())
    earlier, later = (history(request.json) for request in script.requests[2:])
    assert later[: len(earlier)] == earlier


def test_a_proxy_with_another_store_goes_on_from_the_links(proxy, frugal, provider, searxng, dialect):
    query, script, outcome = searched(proxy, provider, dialect)
    for each in (proxy, frugal):
        assert ask(each, script.url, dialect, outcome.then()).text == "Fine."
    assert fact(query) in script.read(2) and fact(query) not in script.read(3)
    assert searxng.link(query) in script.read(3) and searxng.link(query) not in script.said(3)


def test_a_restart_between_turns(launch, provider, searxng, tmp_path):
    one_store = {"XDG_STATE_HOME": str(tmp_path)}
    with launch(environment=one_store) as before:
        turns = {dialect: searched(before, provider, dialect) for dialect in DIALECTS}
        for dialect, (_, script, outcome) in turns.items():
            ask(before, script.url, dialect, outcome.then())
    with launch(environment=one_store) as after:
        for dialect, (query, script, outcome) in turns.items():
            assert ask(after, script.url, dialect, outcome.then()).text == "Fine."
            assert script.requests[2].body == script.requests[3].body and fact(query) in script.read(3)
