"""Replaying flows."""

import re

from playwright.sync_api import expect

from tests.support.provider import failure
from tests.support.sdk import KEY, ask, key_in
from tests.support.web import fact, unique
from tests.support.wire import Reply, search


def keys_sent(script):
    return [key_in(request) for request in script.requests]


def searched(proxy, provider, window, *then):
    query = unique()
    script = provider.script(Reply(search(query)), Reply("The first answer."), *then)
    ask(proxy, script.url, "anthropic")
    window.read(0, query)
    return script, query


def test_the_old_mark_and_story_go_and_revert_brings_them_back(proxy, provider, window):
    script, query = searched(proxy, provider, window, Reply("No need to search."))
    window.press("Replay")
    assert query not in window.read(0, "REPLY No need to search.")
    expect(window.mark(0)).to_have_text("")
    expect(window.comment(0)).to_have_text("")
    assert keys_sent(script) == [KEY] * 3
    window.press("Revert")
    window.read(0, query)
    expect(window.mark(0)).to_have_text("🔍")


def test_a_replay_that_searches_has_a_new_story_and_keeps_the_users_comment(proxy, provider, window):
    again = unique()
    script, query = searched(proxy, provider, window, Reply(search(again), search(unique())), Reply("The second."))
    window.edit_comment(0, f"{window.comment(0).inner_text()}; Mine.")
    window.press("Replay")
    expect(window.comment(0)).to_have_text(re.compile(r"^#\w{5} 2 searches, searxng, \d+ ms; Mine\.$"))
    text = window.read(0, "ANSWER The second.")
    assert fact(again) in text and query not in text
    assert keys_sent(script) == [KEY] * 4 and KEY.encode() not in window.save().read_bytes()


def test_a_replayed_follow_up_is_a_turn_of_its_own(proxy, provider, window):
    script, _ = searched(proxy, provider, window, Reply("Another answer."))
    window.open(1)
    window.press("Replay")
    assert "FOLLOW-UP" not in window.read(1, "REPLY Another answer.")
    expect(window.comment(1)).to_have_text("")
    assert keys_sent(script) == [KEY] * 3


def test_a_copy_has_no_key_and_says_so(proxy, provider, window):
    script, _ = searched(proxy, provider, window, failure(401, "No such key."))
    window.press("Duplicate")
    expect(window.rows).to_have_count(3)
    window.open(2)
    window.press("Replay")
    expect(window.rows.nth(2)).to_contain_text("401")
    expect(window.comment(2)).to_have_text(re.compile("^Replayed without its key.*HTTP 401"))
    expect(window.mark(2)).to_have_text("❌")
    assert keys_sent(script) == [KEY, KEY, "[redacted]"]


def test_each_turn_has_one_label_through_copies_and_replays(proxy, provider, window):
    def label(number):
        listed = re.search(r"#\w{5}", window.comment(number).inner_text())[0]
        window.read(number, listed)
        return listed

    searched(proxy, provider, window, Reply(search(unique())), Reply("The second."))
    first = label(0)
    window.press("Duplicate")
    expect(window.rows).to_have_count(3)
    assert label(2) == first
    window.open(0)
    window.press("Replay")
    expect(window.rows).to_have_count(4)
    window.read(0, "ANSWER The second.")
    second = label(0)
    assert second != first and [label(number) for number in (1, 2, 3)] == [first, first, second]
    window.open(0)
    window.press("Revert")
    expect(window.comment(0)).to_contain_text(first)
