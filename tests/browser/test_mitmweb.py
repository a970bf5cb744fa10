"""A searching turn, as a person finds it in mitmweb."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cli.account import finish
from tests.support.certificates import trusting
from tests.support.sdk import KEY, ask
from tests.support.web import hit, results
from tests.support.wire import Reply

HOLD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
QUERY = "Zephyrine 4.2 breaking changes"
HITS = (
    hit(
        "https://docs.example.test/releases/4.2",
        "Zephyrine 4.2 removes connect_sync() and makes TLS the default for every pool.",
        "Zephyrine 4.2 release notes",
    ),
    hit(
        "https://docs.example.test/upgrading",
        "Replace connect_sync(url) with await connect(url). Pass tls=False for a local server.",
        "Upgrading from 4.1",
    ),
)
ANSWER = (
    "Two things break in 4.2: connect_sync() is gone, so use await connect(url),\nand pools now use TLS by default."
)
MARKUP = "<img src=x onerror=\"document.title='taken'\"> <script>document.title='taken'</script>"


@pytest.fixture
def proxy(account):
    config = account.write("config.yaml", "search: {read_pages: 0}")
    launcher = account.start("run", "--web", "--config", config, sys.executable, "-c", HOLD, stdin=subprocess.PIPE)
    variables = json.loads(launcher.stdout.readline())
    yield SimpleNamespace(
        url=variables["HTTPS_PROXY"],
        tls=trusting(Path(variables["NODE_EXTRA_CA_CERTS"])),
        web=launcher.stderr.readline().split()[-1],
    )
    finish(launcher)


@pytest.fixture
def page(proxy):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])
        page = browser.new_page(viewport={"width": 1500, "height": 700})
        page.goto(proxy.web)
        yield page


def search_and_open(query, internet, proxy, page):
    """Run a searching turn while the page is open, and show its response."""
    script = internet.script(Reply(f"I'll check the release notes. <searchWeb>{query}</searchWeb>"), Reply(ANSWER))
    assert ANSWER in ask(proxy, script.url, "anthropic", "What breaks in Zephyrine 4.2?").text
    rows = page.locator(".flow-table tbody tr", has_text="/v1/messages")
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text("🔍")
    rows.first.locator(".col-path").click()
    show(page, "Response")
    return rows


def show(page, tab):
    page.locator(".flow-detail nav").get_by_text(tab, exact=True).click()


def test_a_turn_reads_well_and_its_follow_up_names_it(internet, searxng, proxy, page):
    rows = search_and_open(searxng.answer(results(*HITS), QUERY), internet, proxy, page)
    detail = page.locator(".flow-detail")
    for words in (f"SEARCH  {QUERY}", "searxng, 2 results", HITS[1]["content"], "ANSWER", "pools now use TLS"):
        expect(detail).to_contain_text(words)
    if os.environ["SCREENSHOT"]:
        page.screenshot(path=os.environ["SCREENSHOT"])

    show(page, "Comment")
    expect(detail).to_contain_text("1 search, searxng, ")
    show(page, "Request")
    expect(detail).to_contain_text("What breaks in Zephyrine 4.2?")
    expect(detail).not_to_contain_text(KEY)

    parent = page.url.split("/flows/")[1].split("/")[0]
    rows.last.locator(".col-path").click()
    expect(detail).to_contain_text("web_results")
    show(page, "Comment")
    expect(detail).to_contain_text(parent[:8])


def test_web_text_stays_text(internet, searxng, proxy, page):
    query = searxng.answer(results(hit("https://docs.example.test/", MARKUP)))
    search_and_open(f"{query} <b>bold</b>", internet, proxy, page)
    expect(page.locator(".flow-detail pre")).to_contain_text('<img src=x onerror="')
    expect(page.locator(".flow-detail pre").locator("img, script, b")).to_have_count(0)
    assert page.title() != "taken"
