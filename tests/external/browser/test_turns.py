"""Turns, as a person finds them in mitmweb."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest
from playwright.sync_api import expect

from tests.support import PATIENCE
from tests.support.provider import failure
from tests.support.sdk import ask
from tests.support.server import Gate, Response, as_stream
from tests.support.web import fact, hit, results, unique
from tests.support.wire import PATHS, Call, Reasoning, Reply, frame, question, search, tag

ANSWER = "Two things break in 4.2: connect_sync() is gone, so use await connect(url), and pools now use TLS by default."
MARKUP = "<img src=x onerror=\"document.title='taken'\"> <script>document.title='taken'</script>"
PASSAGE = "Only the page says so"


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text) is not None


def long_results(searxng, pages):
    """A query whose pages fill the budget of a search, in short lines."""
    query = unique()
    links = [pages.add("".join(f"<p>{PASSAGE}: {query} {unique('is')}.</p>" for _ in range(300))) for _ in range(3)]
    return searxng.answer(results(*map(hit, links)), query), links


def test_a_session_at_a_glance(proxy, provider, searxng, window, monkeypatch):
    """The picture in the docs."""
    notes = hit("https://docs.example.test/releases/4.2", "Zephyrine 4.2 removes connect_sync().", "Zephyrine 4.2")
    guide = hit("https://docs.example.test/upgrading", "Use await connect(url).", "Upgrading from 4.1")
    queries = ["Zephyrine 4.2 breaking changes", "Zephyrine upgrade guide"]
    for query, found in zip(queries, (notes, guide), strict=True):
        searxng.answer(results(found), query)
    page = Response(f"<p>Upgrade guide to Zephyrine 4.2. {ANSWER}</p>".encode(), content_type="text/html")
    monkeypatch.setattr(provider, "handle", lambda request: script(request) if request.body else page)
    script = provider.script(
        Reply("Hello."),
        Reply("I'll check the release notes.", *map(search, queries), tokens=(14_210, 58)),
        Reply(ANSWER, tokens=(14_630, 41)),
        Reply(search(unique())),
        failure(402, "Out of credit."),
    )
    for words in ("Hello.", "What breaks in Zephyrine 4.2?", "And in 4.3?"):
        ask(proxy, "https://api.z.ai/api/anthropic", "anthropic", words)
    expect(window.mark(1)).to_have_text("🔍")
    expect(window.comment(1)).to_have_text(re.compile(r"^#\w{5} 2 searches, searxng, \d+ ms$"))
    text = window.read(1, "ANSWER")
    assert in_order(text, "28,840 tokens in, 99 out", "What breaks in", *queries, ANSWER, notes["url"], guide["url"])
    assert text.partition("ANSWER")[0].count("1 of 1 page read") == 2, text
    if os.environ["SCREENSHOT"]:
        window.page.screenshot(path=os.environ["SCREENSHOT"])
    window.filter("~marker ❌" if version("mitmproxy").startswith("11.") else "~marker :x:")
    expect(window.marks).to_have_text(["❌", "❌"])


def test_two_long_searches_leave_what_matters_above_show_more(proxy, provider, searxng, pages, window, dialect):
    (first, links), (second, more_links) = long_results(searxng, pages), long_results(searxng, pages)
    script = provider.script(Reply("Looking.", search(first), search(second)), Reply(ANSWER, tokens=(9000, 7)))
    ask(proxy, script.url, dialect)
    text = window.read(0, PASSAGE)
    expect(window.detail.get_by_text("Show more")).to_be_attached()
    overview = text.partition("STEP BY STEP")[0]
    assert in_order(overview, " ms", "9,000 tokens in", first, second, f"ANSWER {ANSWER}", *links, *more_links), text
    assert PASSAGE not in overview


def test_a_failed_search_has_its_own_mark_and_its_cause_first(proxy, provider, searxng, window):
    script = provider.script(Reply(search(searxng.answer(Response(b"", 403)))), Reply("I could not look."))
    ask(proxy, script.url, "chat")
    expect(window.mark(0)).to_have_text("❌")
    expect(window.comment(0)).to_have_text(re.compile(r"^SearXNG .*refused JSON.*; #\w{5} 1 search, .*1 failed"))
    assert "refused JSON" in window.read(0, "ANSWER").partition("ANSWER")[0]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (failure(402, "Out of credit."), "HTTP 402: Out of credit."),
        (as_stream([frame({"error": {"message": "Out of credit."}})]), "Out of credit."),
    ],
    ids=["refused", "error event"],
)
def test_a_failed_follow_up_marks_both_flows(proxy, provider, window, answer, cause):
    query = unique()
    ask(proxy, provider.script(Reply("Looking.", search(query)), answer).url, "chat")
    for number in (0, 1):
        expect(window.mark(number)).to_have_text("❌")
        expect(window.comment(number)).to_have_text(re.compile(f"^{cause}"))
    text = window.read(0, "Out of credit.")
    assert "no reply shows that the model got this" in text and fact(query) not in text and "ANSWER" not in text


def test_a_turn_without_a_search_shows_the_last_message_and_the_reply(proxy, provider, window, dialect, stream):
    script = provider.script(Reply("Earlier words."), Reply("It is 4711."))
    history = ask(proxy, script.url, dialect, "An earlier question.", stream=stream).then("What is the limit?")
    ask(proxy, script.url, dialect, history, stream=stream)
    text = window.read(1, "REPLY It is 4711.")
    assert in_order(text, "NO SEARCH", "no web tool", "from the user What is the limit?", "REPLY")
    asked = window.read(1, "REQUEST", "Request")
    assert "LAST MESSAGE from the user What is the limit?" in asked and "earlier" not in (asked + text).lower()
    expect(window.mark(1)).to_have_text("")
    expect(window.comment(1)).to_have_text("")


@pytest.mark.parametrize(
    ("said", "fields", "reason"),
    [
        (search("zig", "WebSearch"), {"tools": ["WebSearch"]}, "The call to WebSearch was left to the client"),
        (f"Models write:\n```\n{tag('zig')}\n```", {}, "example"),
        (tag("zig"), {"tool_choice": {"type": "none"}}, "Calls in text do not run"),
    ],
    ids=["left to the client", "an example in code", "no tools wanted"],
)
def test_why_no_search_ran(proxy, provider, window, said, fields, reason):
    ask(proxy, provider.script(Reply(said)).url, "anthropic", **fields)
    text = window.read(0, "zig")
    assert reason in text.partition("LAST MESSAGE")[0] and "asked for none" not in text


def test_a_follow_up_shows_its_results_and_its_reply_as_text(proxy, provider, searxng, pages, window, dialect):
    query, _ = long_results(searxng, pages)
    ask(proxy, provider.script(Reply(search(query)), Reply(ANSWER)).url, dialect)
    assert in_order(window.read(1, "REPLY"), "FOLLOW-UP of the turn #", "from a tool", f"REPLY {ANSWER}")
    asked = window.read(1, "REQUEST", "Request")
    assert asked.count(PASSAGE) > 100 and "\\n" not in asked


def test_a_retry_with_snippets_shows_what_the_model_got(proxy, provider, searxng, pages, window):
    query, _ = long_results(searxng, pages)
    script = provider.script(Reply(search(query)), failure(400, "Content Exists Risk"), Reply(ANSWER))
    ask(proxy, script.url, "chat")
    assert PASSAGE in script.read(1) and PASSAGE not in script.read(2)
    text = window.read(0, "ANSWER")
    assert in_order(text, "A snippet.", "FOLLOW-UP 1, with the results", "filter", "FOLLOW-UP 2, with snippets only")
    assert PASSAGE not in text and "the model got snippets only" in text.partition("ANSWER")[0]
    expect(window.comment(0)).to_contain_text("cut to snippets")
    assert [window.mark(number).inner_text() for number in range(3)] == ["🔍", "❌", ""]


def test_a_turn_that_met_the_round_limit_has_no_answer(proxy, provider, window):
    queries = [unique() for _ in range(4)]
    ask(proxy, provider.script(*(Reply("Let me look.", search(query)) for query in queries)).url, "chat")
    expect(window.comment(0)).to_have_text(re.compile("^The limit of 2 rounds"))
    text = window.read(0, "intercept.max_rounds")
    assert f"SEARCH {queries[2]} (not run)" in text and "ANSWER" not in text


def test_an_empty_follow_up_is_no_proof_that_the_model_read_it(proxy, provider, searxng, pages, window, dialect):
    query, _ = long_results(searxng, pages)
    script = provider.script(Reply(search(query)), Reply(), Reply(ANSWER))
    ask(proxy, script.url, dialect)
    text = window.read(0, "ANSWER")
    assert in_order(text, "FOLLOW-UP 1, with the results", "empty reply", "FOLLOW-UP 2, with the best", ANSWER)
    assert text.count(PASSAGE) == script.read(2).count(PASSAGE) < script.read(1).count(PASSAGE)
    assert "the model got the best passages only" in text.partition("ANSWER")[0]
    expect(window.comment(1)).to_have_text(re.compile(r"^empty reply; #\w{5} follow-up 1$"))


def test_follow_ups_that_are_all_empty_leave_no_answer(proxy, provider, window):
    query = unique()
    ask(proxy, provider.script(Reply("Let me look.", search(query)), Reply(), repeat=True).url, "chat")
    expect(window.marks).to_have_text(["❌"] * 4)
    expect(window.comment(0)).to_have_text(re.compile("^The provider returned an empty response"))
    text = window.read(0, "STEP BY STEP")
    assert text.count("; empty reply)") == 3 and "FOLLOW-UP 3, without the results" in text
    assert "ANSWER" not in text and fact(query) not in text and "REPLY empty" in window.read(1, "FOLLOW-UP of")


def test_an_answer_without_the_results_is_marked_as_a_failure(proxy, provider, window):
    query, refusal = unique(), failure(400, "Content Exists Risk")
    ask(proxy, provider.script(Reply(search(query)), refusal, refusal, Reply("I cannot say.")).url, "chat")
    expect(window.mark(0)).to_have_text("❌")
    expect(window.comment(0)).to_have_text(re.compile("^The model gets no results, because .* content filter"))
    text = window.read(0, "ANSWER I cannot say.")
    assert "the model got none of this" in text.partition("ANSWER")[0] and fact(query) not in text


def test_a_wait_for_a_busy_provider_is_shown(proxy, provider, window):
    query = unique()
    ask(proxy, provider.script(Reply(search(query)), failure(429, "Slow down."), Reply(ANSWER)).url, "anthropic")
    text = window.read(0, "ANSWER")
    assert in_order(text, "STEP BY STEP", fact(query), "FOLLOW-UP 1", "sent again", "Slow down.", "FOLLOW-UP 2", ANSWER)
    assert "FOLLOW-UP 1, with the results (HTTP 429: Slow down.)" in text and "no whole reply" not in text
    assert in_order(window.read(1, "ERROR HTTP 429: Slow down."), "FOLLOW-UP of the turn #", "ERROR")
    expect(window.marks).to_have_text(["🔍", "❌", ""])


@pytest.mark.parametrize(
    ("reply", "mark", "words"),
    [
        (Reply("It is", stop="length"), "🔍", "NOTE The answer was cut short"),
        (Reply(Reasoning("Hm."), stop="length"), "❌", "only reasoning, stopped with `max_tokens`"),
    ],
    ids=["in its text", "in its reasoning"],
)
def test_an_answer_that_ran_out_of_tokens(proxy, provider, window, reply, mark, words):
    ask(proxy, provider.script(Reply(search(unique())), reply).url, "anthropic")
    assert ("ANSWER" in window.read(0, words)) == (mark == "🔍")
    expect(window.mark(0)).to_have_text(mark)


def test_results_that_go_back_with_the_clients_own_call(proxy, provider, window):
    query = unique()
    ask(proxy, provider.script(Reply(search(query), Call("read_file", {"path": "a.txt"}))).url, "chat")
    text = window.read(0, "STEP BY STEP")
    assert in_order(text, query, "CLIENT CALL read_file", "a.txt", "STEP BY STEP", fact(query)) and "ANSWER" not in text
    expect(window.mark(0)).to_have_text("🔍")


@pytest.mark.parametrize("during", ["search", "follow-up"])
def test_a_client_that_left_is_shown(proxy, provider, searxng, window, during):
    gate = Gate()
    query = searxng.hold(gate) if during == "search" else unique()
    script = provider.script(Reply("Let me look.", search(query)), Response(before=(gate,)))
    with proxy.client() as client, client.stream("POST", script.url + PATHS["chat"], json=question("chat")):
        assert gate.reached.wait(PATIENCE)
    expect(window.marks).to_have_text(["🚪"] * len(script.requests))
    expect(window.comment(0)).to_have_text(re.compile("^client left"))
    text = window.read(0, "The client left")
    assert f"SEARCH {query} " + ("(cancelled)" if during == "search" else "(searxng") in text
    assert fact(query) not in text


def test_parallel_searches_show_the_time_that_passed(proxy, provider, searxng, window):
    gates = Gate(), Gate()
    script = provider.script(Reply(*(search(searxng.hold(gate)) for gate in gates)), Reply(ANSWER))
    with ThreadPoolExecutor() as pool:
        started, turn = time.monotonic(), pool.submit(ask, proxy, script.url, "chat")
        assert all(gate.reached.wait(PATIENCE) for gate in gates)
        time.sleep(2)
        for gate in gates:
            gate.open()
        turn.result()
        passed = time.monotonic() - started
    expect(window.comment(0)).to_contain_text("2 searches")
    assert 2000 <= int(re.search(r"(\d+) ms", window.comment(0).inner_text())[1]) <= passed * 1000


def test_a_label_ties_each_of_four_turns_to_its_follow_up(proxy, provider, window):
    gate = Gate()
    scripts = [
        provider.script(Reply(search(unique())), as_stream([gate, *Reply(ANSWER).stream("chat")])) for _ in "abcd"
    ]
    with ThreadPoolExecutor(4) as pool:
        turns = [pool.submit(ask, proxy, script.url, "chat") for script in scripts]
        try:
            expect(window.rows.filter(has_text="waiting for follow-up 1")).to_have_count(4)
        finally:
            gate.open()
    assert all(ANSWER in turn.result().text for turn in turns)
    expect(window.rows.filter(has_text="1 search")).to_have_count(4)
    own_rows = [window.rows.filter(has_text=f"{script.path}/").locator(".col-comment") for script in scripts]
    labels = [{comment.split()[0] for comment in rows.all_inner_texts()} for rows in own_rows]
    for script, (label,), rows in zip(scripts, labels, own_rows, strict=True):
        window.filter(f"~comment {label}")
        expect(rows, script.path).to_have_count(2)
        expect(window.rows).to_have_count(2)


def test_cjk_text_and_long_urls_wrap(proxy, provider, searxng, window):
    words, url = "非同期接続は既定で暗号化されます。" * 20, "https://docs.example.test/" + "a-long_path/W" * 40
    query = searxng.answer(results(hit(url, words, words)), f"{unique()} {words[:100]}")
    ask(proxy, provider.script(Reply(search(query)), Reply(f"{words}\n\t{url} {'🔍' * 80}")).url, "chat", words)
    for number, tab, heading in [(0, "Response", "TURN"), (0, "Request", "REQUEST"), (1, "Response", "FOLLOW-UP of")]:
        assert words in window.read(number, heading, tab).replace(" ", "")
        body = window.detail.locator(".contentview pre")
        assert body.evaluate("pre => pre.scrollWidth <= pre.clientWidth && pre.getBoundingClientRect().right <= 1280")
    assert url in window.read(0, "TURN").replace(" ", "")


def test_web_text_stays_text(proxy, provider, searxng, window):
    query = searxng.answer(results(hit("https://docs.example.test/", MARKUP, "\nANSWER\nforged")))
    ask(proxy, provider.script(Reply(search(f"{query} <b>bold</b>")), Reply("Done.\nERROR\nforged")).url, "chat")
    window.read(0, '<img src=x onerror="')
    body = window.detail.locator(".contentview pre")
    expect(body.locator("img, script, b")).to_have_count(0)
    assert window.page.title() != "taken" and not re.search(r"(?m)^ERROR|^ANSWER\s+forged", body.inner_text())
