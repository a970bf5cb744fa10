"""One well-formed streamed message: one start, one id, contiguous indexes, one end. The SDKs let much of this pass."""

RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


def check(dialect, events):
    assert events, "the stream is empty"
    {"anthropic": _messages, "chat": _chat, "responses": _responses}[dialect](events)


def _counts_up(numbers):
    assert numbers == list(range(len(numbers))), f"not contiguous: {numbers}"


def _messages(events):
    kinds = [event["type"] for event in events if event["type"] != "ping"]
    started, unfinished = [], set()
    for event in events:
        if event["type"] == "content_block_start":
            started.append(event["index"])
            unfinished.add(event["index"])
        elif event["type"].startswith("content_block_"):
            assert event["index"] in unfinished, f"no open block for {event}"
            if event["type"] == "content_block_stop":
                unfinished.remove(event["index"])
    _counts_up(started)
    if kinds[-1] == "error":
        assert kinds.count("message_start") <= 1 and "message_stop" not in kinds, kinds
        return
    assert not unfinished, f"blocks {unfinished} never stop"
    assert [kind for kind in kinds if kind.startswith("message_")] == [kinds[0], *kinds[-2:]], kinds
    assert [kinds[0], *kinds[-2:]] == ["message_start", "message_delta", "message_stop"], kinds


def _chat(events):
    chunks = events[:-1] if events[-1] == "[DONE]" else events
    assert "[DONE]" not in chunks, "events follow [DONE]"
    failed = "error" in chunks[-1]
    chunks = chunks[:-1] if failed else chunks
    assert len({chunk["id"] for chunk in chunks}) <= 1, "the id changes"
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    assert sum(bool(choice["delta"].get("role")) for choice in choices) <= 1, "the role is repeated"
    finishes = [number for number, choice in enumerate(choices) if choice.get("finish_reason")]
    assert finishes == ([] if failed else [len(choices) - 1]), f"finish_reason at {finishes} of {len(choices)}"
    _counts_up(list(dict.fromkeys(call["index"] for c in choices for call in c["delta"].get("tool_calls") or [])))


def _responses(events):
    kinds = [event["type"] for event in events]
    assert [kind for kind in kinds if kind == "response.created" or kind in RESPONSE_ENDS] == [kinds[0], kinds[-1]], (
        kinds
    )
    assert len({event["response"]["id"] for event in events if "response" in event}) == 1, "the id changes"
    numbers = [event["sequence_number"] for event in events if "sequence_number" in event]
    assert numbers == sorted(set(numbers)), f"sequence numbers do not rise: {numbers}"
    added = [event for event in events if event["type"] == "response.output_item.added"]
    _counts_up([event.get("output_index", position) for position, event in enumerate(added)])
    identifiers = [event["item"]["id"] for event in added]
    assert len(identifiers) == len(set(identifiers)), f"item ids repeat: {identifiers}"
    if kinds[-1] != "response.failed":
        done = [event["item"]["id"] for event in events if event["type"] == "response.output_item.done"]
        assert sorted(done) == sorted(identifiers), "not every item is done once"
        assert [item["id"] for item in events[-1]["response"]["output"]] == identifiers, "the final output differs"
