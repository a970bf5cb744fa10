"""What the view, the list of flows and the launcher's last line make of a turn's record."""

import asyncio
import json
import re
from dataclasses import replace

import pytest

from tests.proxy.flows import KEY, flow_of, mitmproxy, shown
from tests.support.wire import Call as ModelCall
from tests.support.wire import Reply as ModelReply
from tests.support.wire import Text, search
from tests.turn.stage import prepare, request_body
from websearch.cli.summary import summary
from websearch.proxy.patches import masking
from websearch.proxy.view import annotate, progress
from websearch.reports.record import TurnRecord
from websearch.reports.status import Counts
from websearch.search.model import Hit, SearchResult
from websearch.tools.model import Call
from websearch.tools.result import ToolResult
from websearch.turn.errors import ProviderError
from websearch.turn.reply import Reply
from websearch.turn.steps import Denied, FollowUpSent, HandedOver, ResultsCut

SEARCH = Call("search", {"query": "zig"})
FOUND = SearchResult((Hit("Zig", "https://example.test/zig", "It is 4711."),), provider="searxng")
DENIAL = "Claude Code left its WebSearch tool out of the request."


@pytest.fixture(autouse=True)
def web():
    with mitmproxy():
        yield


@pytest.fixture(scope="module")
def model_request():
    return prepare("chat", request_body("chat"))[0]


@pytest.fixture
def read(model_request):
    """Returns a `Reply` that has read these parts. Unless it is `whole`, the reply's end has not come."""

    def read(*parts, whole=True):
        reply = Reply(model_request, model_request.dialect.writer())
        for frame in ModelReply(*parts).stream("chat")[: None if whole else -3]:
            reply.feed(frame)
        if whole:
            reply.close(set())
        return reply

    return read


@pytest.fixture
def flow():
    return flow_of(reply=ModelReply("Fine.").stream("chat"), agent="claude-cli/2.1.358")


@pytest.fixture
def record(flow, model_request):
    credentials = masking.credentials(flow.request)
    return lambda *steps, **fields: TurnRecord(steps, credentials, "Claude Code", model_request, **fields)


def last_line(*records):
    counts = Counts(turns=len(records))
    for each in records:
        each.add_to(counts)
    return summary(Counts.from_json(json.dumps(vars(counts)).encode()).since(Counts()))


def test_a_call_that_was_handed_over(flow, record, read):
    handed_over = record(read(search("zig")), HandedOver(SEARCH, "WebSearch", {"query": "zig"}))
    annotate.attach(flow, handed_over)
    assert flow.marked == "" and re.fullmatch(r"#\w{5} 1 search handed to Claude Code", flow.comment)
    assert "HANDED OVER search: zig The proxy gave this to Claude Code as a call to its own WebSearch" in shown(flow)
    assert "follows as a side request" in shown(flow) and "not run" not in shown(flow)
    assert last_line(handed_over, handed_over) == "2 turns, 0 searches, 2 web calls handed to the CLI's own tools"


def test_a_call_that_was_denied(flow, record, read):
    denied = record(read(search("zig")), Denied(SEARCH, DENIAL))
    annotate.attach(flow, denied)
    assert flow.marked == ":no_entry_sign:" and flow.comment.endswith(f" 1 search denied; {DENIAL}")
    assert f"DENIED search: zig {DENIAL}" in shown(flow) and "side request" not in shown(flow)
    assert last_line(denied) == f"1 turn, 0 searches. 1 web call not run: {DENIAL.rstrip('.')}"


def test_an_earlier_runs_denial_is_not_this_ones():
    before = Counts(turns=1, calls_denied=1, last_denial=DENIAL, turns_with_cuts=1, calls_handed_over=1)
    assert summary(replace(before, turns=2).since(before)) == "1 turn, 0 searches"


def test_results_that_were_cut(flow, record, read):
    found, refused = ToolResult(SEARCH, FOUND), read(whole=False)
    refused.error = ProviderError(f"HTTP 400: Too long for {KEY}.", 400)
    steps = read(search("zig")), found, FollowUpSent("all"), refused, FollowUpSent("best"), read("It is 4711.")
    cut = record(*steps, delivered={found: "best"})
    annotate.attach(flow, cut)
    assert flow.marked == ":mag:" and "cut to the best passages" in flow.comment
    assert "FOLLOW-UP 1, with the results (HTTP 400: Too long for [redacted].) FOLLOW-UP 2, with the best" in shown(
        flow
    )
    assert last_line(cut).endswith(". Results were cut in 1 turn, since the provider refused more")


def test_earlier_results_that_were_cut_in_a_turn_without_a_search(flow, record, read):
    cut = record(read(whole=False), ResultsCut(3, "Three results were shortened."), read("Fine."))
    annotate.attach(flow, cut)
    assert flow.marked == "" and re.fullmatch(r"#\w{5} earlier results cut", flow.comment)
    assert "NOTE Three results were shortened." in shown(flow)
    assert last_line(cut) == "1 turn, 0 searches. Results were cut in 1 turn, since the provider refused more"


def test_follow_ups_are_numbered_as_their_flows_are(flow, record, read):
    sent_again = read(whole=False), ResultsCut(3, "Cut."), read("Looking.", search("zig"))
    annotate.attach(flow, record(*sent_again, ToolResult(SEARCH, FOUND), FollowUpSent("all"), read("It is 4711.")))
    assert re.search(r"FOLLOW-UP 1, with less of the earlier .* TEXT Looking\. .* FOLLOW-UP 2, with the", shown(flow))


def test_a_side_requests_call_has_ended_though_its_query_was_masked(flow):
    started = [Call("search", {"query": "zig TOKEN=secret"})]
    annotate.attach(flow, TurnRecord([ToolResult(SEARCH, FOUND)], masking.credentials(flow.request), started=started))
    assert "not run" not in shown(flow) and flow.comment.endswith(" ms (side request)")


def test_a_key_is_masked_before_a_calls_input_is_shortened(flow, record, read):
    calls = (ModelCall("write", {"text": "x" * length + KEY}) for length in range(1965, 1995))
    annotate.attach(flow, record(read(search("zig"), *calls), ToolResult(SEARCH, FOUND)))
    assert KEY[:3] not in str(flow.metadata)


def test_a_turn_is_shown_at_each_stage_and_not_as_running_after_its_end(flow, record, read):
    found, steps = ToolResult(SEARCH, FOUND), []

    async def run():
        annotate.follow(flow, lambda: record(*steps))
        assert shown(flow).startswith("RUNNING The turn has not ended.") and "NO SEARCH" not in shown(flow)
        steps.append(read("Looking.", search("zig")))
        assert shown(flow).endswith("TEXT Looking. SEARCH zig (running)") and flow.comment.endswith("running 1 search")
        steps.extend([found, FollowUpSent("all"), read(Text("It is ", KEY[:-1]), whole=False)])
        assert shown(flow).endswith("FOLLOW-UP 1, with the results (running) TEXT It is [redacted]")
        assert flow.comment.endswith("waiting for follow-up 1")
        assert shown(flow.copy()).startswith("RUNNING The turn had not ended when this flow was saved or copied.")
        annotate.attach(flow, record(*steps[:-1], read("It is 4711."), delivered={found: "all"}))

    asyncio.run(run())
    assert "running" not in (shown(flow) + flow.comment).lower() and "ANSWER It is 4711." in shown(flow)


@pytest.mark.parametrize(("streams", "ending"), [(True, "REPLY It is [redacted]"), (False, "Look it up.")])
def test_a_dump_at_shut_down_has_the_reply_so_far_but_an_unsent_response_stays(tmp_path, record, streams, ending):
    flow = flow_of(reply=b"")
    flow.response.stream = streams
    with mitmproxy("mitmdump") as context:
        context.options.hardump = str(tmp_path / "flows.har")
        so_far = b"".join(ModelReply(Text("It is ", KEY[:9], KEY[9:20])).stream("chat")[:-3])
        annotate.follow(flow, record, lambda: so_far)
        progress.refresh_all()
        saved = flow.copy()
        progress.stop(flow)
    assert shown(saved).startswith("RUNNING") and shown(saved).endswith(ending)


def test_an_idle_turn_under_mitmdump_is_not_followed_or_parsed(flow):
    request = prepare("chat", request_body("chat"))[0]
    vars(request).pop("body", None)
    with mitmproxy("mitmdump"):
        annotate.follow(flow, pytest.fail, pytest.fail)
        progress.refresh_all()
        annotate.attach(flow, TurnRecord([], masking.credentials(flow.request), request=request))
    assert flow.metadata == {"websearch_not_run": []} and "body" not in vars(request)


def test_a_side_request_whose_client_left(flow):
    annotate.attach(flow, TurnRecord([], masking.credentials(flow.request), started=[SEARCH], client_left=True))
    assert flow.marked == ":door:" and shown(flow).startswith("SIDE REQUEST") and "zig (cancelled)" in shown(flow)
