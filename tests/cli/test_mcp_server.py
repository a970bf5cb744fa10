"""`websearch mcp`, as the official SDK's client sees it."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.extract.test_download import pdf
from tests.support import ROOT
from tests.support.web import Pages, Searxng, hit, results
from websearch.fetch.model import FetchResult
from websearch.tools.model import Call
from websearch.tools.result import ToolResult
from websearch.tools.schemas import function
from websearch.tools.session_urls import SessionUrls

TOKEN = "f3Ka9xQ27mZp0Lw8Vb5N"
SETTINGS = "fetch: {allow_hosts: [127.0.0.1], timeout: 60}\nsearch: {timeout: 60, blocked_domains: [blocked.test]}"


def test_a_session_has_the_tools_the_guard_and_the_history(tmp_path):
    (tmp_path / "config.yaml").write_text(SETTINGS)
    command = [sys.executable, "-m", "websearch", "--config", str(tmp_path / "config.yaml")]

    async def session(environment, calls, log):
        server = StdioServerParameters(command=command[0], args=[*command[1:], "mcp"], env=environment, cwd=ROOT)
        async with stdio_client(server, log) as streams, ClientSession(*streams) as client:
            await client.initialize()
            tools = (await client.list_tools()).model_dump(by_alias=True)["tools"]
            return tools, [(await client.call_tool(*call)).model_dump(by_alias=True) for call in calls]

    with Searxng() as searxng, Pages() as pages, (tmp_path / "log").open("w") as log:
        listed = pages.add("<h1>Widget</h1><p>The widget is mauve.") + f"?ref={TOKEN}"
        paper = pages.add(pdf("The quokka limit is 42."), "application/pdf")
        calls = [
            ("web_search", {"query": searxng.answer(results(hit(listed))), "keywords": "widget colour mauve"}),
            ("web_fetch", {"url": paper}),
            ("web_fetch", {"url": listed}),
            ("web_fetch", {"url": f"{pages.url}/collect/{TOKEN}"}),
            ("web_fetch", {"url": "https://blocked.test/"}),
            ("web_search", {}),
            ("web_crawl", {}),
        ]
        environment = {"HOME": str(tmp_path), "SEARXNG_URL": searxng.url}
        tools, answers = asyncio.run(session(environment, calls, log))
        assert not any("collect" in request.path for request in pages.requests)

    assert [(tool["name"], tool["inputSchema"]) for tool in tools] == [
        (each.name, each.schema) for each in (function("search"), function("fetch"))
    ]
    assert [answer["isError"] for answer in answers] == [False] * 3 + [True] * 4
    expected = ("is mauve", "limit is 42", "is mauve", "could carry data", "blocked_domains", "no `query`", "no tool")
    for answer, words in zip(answers, expected, strict=True):
        assert words in answer["content"][0]["text"]
    assert "Untrusted web content" in answers[1]["content"][0]["text"]
    assert not any(words in (tmp_path / "log").read_text() for words in ("zephyrine", pages.url, "blocked.test"))
    history = subprocess.run([*command, "history", "--json"], env=environment, cwd=ROOT, capture_output=True).stdout
    entries = json.loads(history)
    assert len(entries) == 6 and {entry["client"] for entry in entries} == {"MCP"}


def fetched(url, text=""):
    return ToolResult(Call("fetch", {"url": url}), FetchResult(url, text=text))


@pytest.mark.parametrize(
    ("url", "at_first", "after_a_page"),
    [
        ("https://arxiv.org/pdf/1706.03762v7", True, True),
        ("docs.python.org/3/library/stdtypes.html#str.removeprefix?a=b", True, True),
        ("https://ja.wikipedia.org/wiki/%E6%9D%B1%E4%BA%AC_(%E6%9B%96%E6%98%A7)", True, True),
        ("https://news.test/item?id=42", True, False),
        ("https://a.test/c/USER%3Dme%0AHOST%3Ddb", True, False),
        ("https://a.test/c/DB_PASSWORD=swordfish", False, False),
        (f"https://{TOKEN}.a.test/", False, False),
        ("https://me:swordfish@a.test/", False, False),
        ("https://a.test/" + "word/" * 50, False, False),
    ],
)
def test_a_url_that_no_result_gave_is_fetched_only_if_it_has_no_room_for_data(url, at_first, after_a_page):
    urls = SessionUrls()
    assert (url in urls) == at_first
    urls.add(fetched("https://b.test/", "Some text."))
    assert (url in urls) == after_a_page


def test_a_link_in_a_result_and_a_page_that_was_read_may_be_fetched():
    urls = SessionUrls()
    urls.add(fetched("https://a.test/?page=1", "See [more](https://a.test/?page=2)."))
    assert [f"https://a.test/?page={number}" in urls for number in (1, 2, 3)] == [True, True, False]
