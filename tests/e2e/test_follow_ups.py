"""The model reads the results, and its answer streams into the same response."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import DATA, PATIENCE
from tests.support.clients import pending
from tests.support.provider import failure, history
from tests.support.sdk import KEY, ask
from tests.support.server import CLOSE, Gate, Response, as_json, as_stream
from tests.support.web import fact, hit, results, unique
from tests.support.wire import PATHS, Call, Reasoning, Reply, Text, Verbatim, events, frame, question, search, tag


def test_each_stage_streams_before_the_next_begins(proxy, provider, searxng, dialect):
    searching, thinking, answering = Gate(), Gate(), Gate()
    query = searxng.hold(searching)
    script = provider.script(Reply("Let me look.", search(query)), Reply(Text(thinking, "It is ", answering, "4711.")))

    def advance(text):
        for gate, seen in ((searching, "Let me look."), (thinking, searxng.link(query)), (answering, "It is")):
            gate.opens_on(seen)(text)

    assert ask(proxy, script.url, dialect, on_text=advance).text.endswith("It is 4711.")


def test_the_calls_of_a_reply_run_concurrently(proxy, provider, searxng, dialect):
    gates = [Gate(), Gate(), Gate()]
    queries = [searxng.hold(gate) for gate in gates]
    script = provider.script(Reply(tag(queries[0]), search(queries[1]), search(queries[2])), Reply("Done."))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(ask, proxy, script.url, dialect)
        assert all(gate.reached.wait(PATIENCE) for gate in gates)
        for gate in reversed(gates):
            gate.open()
    assert re.findall(r"\*\*Web search:\*\* (.+)", turn.result().text) == queries
    assert all(fact(query) in script.read(1) for query in queries)


def test_rounds_add_up_to_one_message(proxy, provider, dialect, stream):
    first, second = unique(), unique()
    script = provider.script(
        Reply(Reasoning("One. "), search(first), tokens=(100, 1)),
        Reply(Reasoning("Two. "), "And more.", search(second), tokens=(200, 20)),
        Reply(Reasoning("Three."), "It is 4711.", tokens=(300, 300)),
    )
    outcome = ask(proxy, script.url, dialect, stream=stream)
    assert (outcome.error, outcome.stop, outcome.tokens) == (None, "end", (300, 321))
    assert outcome.reasoning.split() == ["One.", "Two.", "Three."]
    assert re.fullmatch(f".*{first}.*And more.*{second}.*It is 4711.", outcome.text, re.DOTALL)
    assert fact(first) in script.read(2) and fact(second) in script.read(2)
    earlier = history(script.requests[1].json)
    assert history(script.requests[2].json)[: len(earlier)] == earlier  # Or the prompt cache would miss.
    assert ask(proxy, provider.script(Reply("Fine.")).url, dialect, outcome.then()).text == "Fine."


def test_the_follow_up_keeps_the_requests_settings_and_key(proxy, provider, dialect, stream):
    script = provider.script(Reply(search(unique())), Reply("Done."))
    ask(proxy, script.url, dialect, stream=stream, temperature=0.25, vendor_field={"é": [1]})
    first, second = script.requests
    assert second.target == first.target and KEY in str(second.headers)
    for name in ("model", "stream", "temperature", "vendor_field"):
        assert second.json.get(name) == first.json.get(name)
    assert second.json["tools"][0] == first.json["tools"][0]


def test_results_are_fenced_as_untrusted(proxy, provider, dialect):
    script = provider.script(Reply(search(unique())), Reply("Done."))
    ask(proxy, script.url, dialect)
    assert "untrusted" in script.read(1).lower()


@pytest.mark.parametrize("leaked", [False, True])
def test_a_tool_result_answers_a_call_and_a_user_message_a_leak(proxy, provider, leaked):
    script = provider.script(Reply("Looking.", (tag if leaked else search)(unique())), Reply("Done."))
    ask(proxy, script.url, "chat")
    assert script.requests[1].json["messages"][-1]["role"] == ("user" if leaked else "tool")


def test_the_last_rounds_stop_reason_is_the_turns(proxy, provider, dialect, stream):
    script = provider.script(Reply(search(unique())), Reply("It is", stop="length"))
    assert ask(proxy, script.url, dialect, stream=stream).stop == "length"


def test_the_follow_up_may_call_the_clients_tools(proxy, provider, dialect, stream):
    call = Call("read_file", {"path": "a.py"})
    script = provider.script(Reply(Reasoning("One."), search(unique())), Reply(Reasoning("Two."), call), Reply("Read."))
    outcome = ask(proxy, script.url, dialect, stream=stream)
    assert (outcome.calls, outcome.stop) == ([(call.id, "read_file", {"path": "a.py"})], "tool")
    assert ask(proxy, script.url, dialect, outcome.then("print(1)")).text == "Read.", script.refusals


@pytest.mark.parametrize("search_first", [True, False])
def test_mixed_calls_get_no_follow_up_and_results_return_later(proxy, provider, dialect, stream, search_first):
    query, call = unique(), Call("read_file", {"path": "a.py"})
    calls = [search(query), call] if search_first else [call, search(query)]
    script = provider.script(Reply(Reasoning("Both."), "On it.", *calls), Reply("Read."))
    outcome = ask(proxy, script.url, dialect, stream=stream)
    assert (outcome.calls, outcome.stop) == ([(call.id, "read_file", {"path": "a.py"})], "tool")
    assert len(script.requests) == 1
    assert ask(proxy, script.url, dialect, outcome.then("print(1)")).text == "Read.", script.refusals
    assert fact(query) in script.read(1) and fact(query) not in script.said(1) and "print(1)" in script.read(1)


def test_a_custom_tool_call_beside_a_search_reaches_the_client(proxy, provider, stream):
    patch = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_p", "name": "apply_patch", "input": "***"}
    script = provider.script(Reply(search(unique()), Verbatim(patch)))
    outcome = ask(proxy, script.url, "responses", stream=stream, tools=[{"type": "custom", "name": "apply_patch"}])
    (call,) = [item for item in outcome.parts if item["type"] == "custom_tool_call"]
    assert patch.items() <= call.items() and (outcome.calls, len(script.requests)) == ([], 1)


def test_a_forced_search_is_not_forced_again(proxy, provider):
    script = provider.script(Reply(search(unique(), "WebSearch")), Reply("Done."))
    ask(
        proxy,
        script.url,
        "chat",
        tools=["WebSearch"],
        tool_choice={"type": "function", "function": {"name": "WebSearch"}},
    )
    assert script.requests[1].json.get("tool_choice", "auto") == "auto"


def test_the_last_round_asks_for_an_answer(generous, provider, dialect):
    script = provider.script(Reply(search(unique())), Reply(search(unique())), Reply("Done."))
    assert ask(generous, script.url, dialect).text.endswith("Done.")
    assert script.read(2).lower().count("answer") > 2 * script.read(1).lower().count("answer")


@pytest.mark.parametrize("call", [search, tag])
def test_a_model_that_never_stops_searching_is_stopped(generous, provider, searxng, dialect, stream, call):
    queries = [unique() for _ in range(4)]
    script = provider.script(*(Reply(call(query)) for query in queries))
    outcome = ask(generous, script.url, dialect, stream=stream)
    assert (outcome.error, outcome.calls, outcome.stop, len(script.requests)) == (None, [], "end", 4)
    assert [len(searxng.asked(query)) for query in queries] == [1, 1, 0, 0]
    assert "limit" in outcome.text.rpartition("\u2063")[2] and "searchWeb" not in outcome.text


def test_with_no_rounds_the_results_end_the_turn(frugal, provider, dialect, stream):
    query = unique()
    script = provider.script(Reply(search(query)))
    outcome = ask(frugal, script.url, dialect, stream=stream)
    assert (outcome.stop, outcome.calls, len(script.requests)) == ("end", [], 1)
    assert fact(query) in outcome.text


def test_the_model_gets_passages_and_then_the_best_if_those_are_too_long(generous, provider, searxng, pages, dialect):
    query = unique()
    lesser = "".join(f"<h2>Part {n}</h2><p>{f'Filler number {n} goes on. ' * 30} {query}</p>" for n in range(6))
    url = pages.add(f"{lesser}<h2>{query}</h2><p>The {query} release is called Amber Heron.</p>")
    searxng.answer(results(hit(url, "Only a snippet.")), query)
    too_long = Response((DATA / "llama-server" / "error-context.json").read_bytes(), 400, "application/json")
    script = provider.script(Reply(search(query)), too_long, Reply("Done."))
    assert ask(generous, script.url, dialect).text.endswith("Done.")
    assert "Amber Heron" in script.read(1)
    assert "Amber Heron" in script.read(2) and len(script.read(2)) < 0.7 * len(script.read(1))
    assert searxng.asked(query) == [query]


def test_a_failed_follow_up_gives_the_providers_message(proxy, provider, dialect, stream):
    script = provider.script(Reply(search(unique())), failure(402, "Out of credit."))
    assert "Out of credit." in ask(proxy, script.url, dialect, stream=stream).error
    assert len(script.requests) == 2


def test_a_gateways_reasoning_details_and_signatures_are_echoed(proxy, provider):
    details = [{"type": "reasoning.encrypted", "data": "opaque", "index": 0}]
    signature = {"google": {"thought_signature": "opaque"}}
    opening, call, *rest = events(b"".join(Reply(search(unique())).stream("chat")[:-1]))
    opening["choices"][0]["delta"] |= {"reasoning_details": details, "reasoning_content": ""}
    call["choices"][0]["delta"]["tool_calls"][0]["extra_content"] = signature
    script = provider.script(as_stream([frame(event) for event in (opening, call, *rest)]), Reply("Done."))
    assert ask(proxy, script.url, "chat").text.endswith("Done.")
    echoed = script.requests[1].json["messages"][1]
    assert (echoed["reasoning_details"], echoed["reasoning_content"]) == (details, "")
    assert echoed["tool_calls"][0]["extra_content"] == signature


def test_a_gateway_that_answers_the_follow_up_unstreamed(proxy, provider, dialect):
    script = provider.script(Reply(search(unique())), as_json(Reply("It is 4711.").whole(dialect)))
    assert ask(proxy, script.url, dialect).text.endswith("It is 4711.")


def test_an_unstreamed_follow_up_that_breaks_off_is_an_error(proxy, provider, dialect):
    broken = Response([b'{"id": ', CLOSE], content_type="application/json")
    outcome = ask(proxy, provider.script(Reply(search(unique())), broken, repeat=True).url, dialect, stream=False)
    assert outcome.status == 502 and outcome.error


@pytest.mark.parametrize("stage", ["search", "follow-up"])
def test_a_client_that_leaves_an_unstreamed_turn_cancels_it(proxy, provider, searxng, dialect, stage):
    gate = Gate()
    query = searxng.hold(gate) if stage == "search" else unique()
    script = provider.script(Reply(search(query)), Response(before=(gate,)))
    with pending(proxy, script.url + PATHS[dialect], question(dialect, stream=False)):
        assert gate.reached.wait(PATIENCE)
    assert gate.abandoned.wait(PATIENCE / 2)
