"""A flow holds masks, and what is sent holds the keys."""

import gzip
import json

import pytest

from tests.proxy.flows import KEY, flow_of, mitmproxy, shown
from tests.support.wire import DIALECTS, Call, Reasoning, Reply, Text, frame, question
from websearch.proxy.patches import masking

PIECES = "It is ", KEY[:9], KEY[9:], "."


@pytest.fixture(autouse=True)
def web():
    with mitmproxy():
        yield


def saved(flow):
    return str(flow.get_state())


def test_a_request_is_masked_and_can_still_be_sent():
    flow = flow_of(body=question("chat", user=KEY), path=f"/v1/chat/completions?key={KEY}&beta=true")
    real = flow.request.copy()
    for _ in range(2):
        masking.hide(flow)
        assert KEY not in saved(flow) and flow.request.path.endswith("key=[redacted]&beta=true")
    assert masking.original(flow).get_state() == real.get_state() and not masking.lacks_key(flow)


def test_edits_stay_and_another_host_or_a_copy_gets_no_key():
    flow = flow_of()
    masking.hide(flow)
    flow.request.headers["x-mine"] = "1"
    assert [masking.original(flow).headers[name] for name in ("x-mine", "authorization")] == ["1", f"Bearer {KEY}"]
    assert masking.lacks_key(flow.copy())
    flow.request.host = "other.example.test"
    assert masking.lacks_key(flow)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_key_in_pieces_is_masked_though_the_request_did_not_hold_it(dialect):
    reply = Reply(Reasoning(*PIECES), Text(*PIECES), Call("read_file", {"path": f"{KEY}.txt.old"}))
    flow = flow_of(dialect, reply=reply.stream(dialect))
    masking.redact(flow)
    assert KEY[:9] not in saved(flow) and KEY[-8:] not in saved(flow)
    assert shown(flow).endswith(
        "It is [redacted]. REPLY It is [redacted]. CLIENT CALL read_file path: [redacted].txt.old"
    )


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("ending", "error"),
    [([], "The reply broke off."), ([frame({"type": "error", "error": {"message": "No credit."}})], "No credit.")],
)
def test_masking_keeps_a_streams_error(dialect, ending, error):
    frames = Reply(Text(*PIECES, None)).stream(dialect)
    flow = flow_of(dialect, question(dialect, user=KEY), frames[: frames.index(None)] + ending)
    masking.redact(flow)
    assert shown(flow).startswith(f"ERROR {error}") and shown(flow).endswith("REPLY It is [redacted].")


def test_a_compressed_reply_and_a_header_that_quote_the_key():
    flow = flow_of(reply=b"")
    flow.response.raw_content = gzip.compress(json.dumps(Reply(f"It is {KEY}.").whole("chat")).encode())
    flow.response.headers.update({"content-encoding": "gzip", "x-echo": f"sent {KEY}"})
    masking.redact(flow)
    assert shown(flow).endswith("REPLY It is [redacted].") and flow.response.headers["x-echo"] == "sent [redacted]"


def test_bodies_that_nobody_reads_are_not_searched():
    stream = b"".join(Reply(Text(*PIECES)).stream("chat"))
    with mitmproxy("mitmdump"):
        flow = flow_of(reply=stream)
        masking.redact(flow)
    assert flow.response.content == stream and flow.request.headers["authorization"] == "[redacted]"
