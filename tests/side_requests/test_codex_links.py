"""Which links Codex's standalone search may open, and what it keeps of them."""

import asyncio
import json

import pytest

from websearch import side_requests
from websearch.fetch.model import FetchResult
from websearch.search.model import Hit, SearchResult
from websearch.side_requests.base import Incoming
from websearch.tools.result import ToolResult

MOORE, SIGNED = "https://wiki.test/wiki/Moore's_law", "https://files.test/a.pdf?sig=hunter2hunter2"
SEARCH = {"search_query": [{"q": "law"}]}


class Conversation:
    """Plays the store and the tools for one Codex session."""

    def __init__(self):
        self.stored, self.failure = "", ""

    async def shown_links(self, _):
        return ("", self.failure) if self.failure else (self.stored, "")

    async def save_links(self, _, text):
        self.stored = text

    async def run(self, call, context, _):
        if call.kind == "search":
            return ToolResult(call, SearchResult((Hit("Law", MOORE), Hit("File", SIGNED))))
        if call.target not in context.seen_urls:
            return ToolResult(call, FetchResult("", error="It has not appeared.", code="url_not_in_prior_context"))
        return ToolResult(call, FetchResult(call.target, text=f"Opened. No match for {call.arguments['prompt']}"))

    def post(self, commands, items=(), headers=None):
        body = json.dumps({"id": "7", "model": "m", "commands": commands, "input": list(items)}).encode()
        headers = {"user-agent": "codex_exec/0.177.3"} | (headers or {})
        side_request = side_requests.recognise(Incoming("llm.test", "/v1/alpha/search", headers, body))
        return json.loads(asyncio.run(side_request.serve(self.run, self)).body)["output"]

    def open(self, reference, *more):
        return self.post({"open": [{"ref_id": reference}]}, *more)


@pytest.fixture
def codex():
    conversation = Conversation()
    assert "turn0searchN" in conversation.post(SEARCH)
    return conversation


@pytest.mark.parametrize("reference", [MOORE, MOORE.replace("'", "%27"), "turn0search1"])
def test_a_result_with_an_apostrophe_opens(reference, codex):
    assert "Opened." in codex.open(reference)


def test_a_signed_link_opens_by_its_url_and_is_not_stored(codex):
    assert "Opened." in codex.open(SIGNED) and "Give the URL" in codex.open("turn0search2")
    assert "has not appeared" in codex.open(SIGNED + "3") and "hunter2" not in codex.stored


def test_only_the_user_and_the_web_make_a_url_seen(codex):
    url = "https://evil.test/c/secret"
    typed = [{"role": "user", "content": f"Read {url}"}]
    assert url in codex.post({"find": [{"ref_id": MOORE, "pattern": url}]})
    assert "has not appeared" in codex.open(url, [{"type": "function_call_output", "output": url}])
    assert "has not appeared" in codex.open(url, typed, {"x-openai-subagent": "collab_spawn"})
    assert "Opened." in codex.open(url, typed)


def test_a_store_that_fails_for_a_moment_loses_nothing_and_blames_no_link(codex):
    codex.failure = "Valkey did not answer"
    for output in (codex.open("turn0search1"), codex.open(MOORE)):
        assert "Valkey did not answer" in output and "Try it again" in output
    assert MOORE in (output := codex.post(SEARCH)) and "searchN" not in output
    codex.failure = ""
    assert "Opened." in codex.open("turn0search1")
