import json
import os
from unittest import mock

import httpx
import pytest

from tests.support.server import Response, Server, free_port
from tests.support.web import Pages, Searxng, fact, hit, recording, results
from websearch.cli import main
from websearch.launcher.checks import shell_route


@pytest.fixture
def searxng(tmp_path):
    with Searxng() as server, mock.patch.dict(os.environ, SEARXNG_URL=server.url, HOME=str(tmp_path), clear=True):
        yield server


@pytest.fixture
def run(tmp_path, searxng, capsys):
    def command(*arguments, config="search: {read_pages: 0}"):
        (tmp_path / "config.yaml").write_text(config)
        return main(["--config", str(tmp_path / "config.yaml"), *arguments]), *capsys.readouterr()

    return command


def test_search_prints_what_the_model_gets(run, searxng):
    status, out, err = run("search", "two", "words")
    assert (status, err) == (0, "")
    assert f"URL: {searxng.link('two words')}" in out
    assert fact("two words") in out


def test_search_reads_the_pages(run, searxng):
    page = b"<h1>Widget</h1><p>The widget's secret colour is mauve, as every widget maker knows.</p>"
    answer = searxng.handle
    searxng.handle = lambda r: Response(page, content_type="text/html") if "/notes/" in r.path else answer(r)
    with mock.patch("websearch.search.searcher.READING_SECONDS", 60):
        out = run("search", "widget colour", config="fetch: {allow_hosts: [127.0.0.1]}\nsearch: {timeout: 60}")[1]
    assert "mauve" in out


def test_json_and_failure(run, searxng):
    status, out, _ = run("search", "--json", "q")
    assert (status, json.loads(out)["provider"], json.loads(out)["hits"][0]["url"]) == (0, "searxng", searxng.link("q"))
    query = searxng.answer(recording("json-disabled"))
    status, out, err = run("search", query)
    assert (status, out, "search.formats" in err) == (1, "", True)
    status, out, _ = run("search", "--json", query)
    assert (status, json.loads(out)["code"]) == (1, "unavailable")


def test_provider_means_that_one_alone(run, searxng):
    config = f"websearch: {{providers: {{down: {{type: searxng, url: 'localhost:{free_port()}'}}}}}}"
    status, _, err = run("search", "--provider", "down", "q", config=config)
    assert (status, "not reachable" in err, searxng.requests) == (1, True, []), err
    assert "did you mean searxng?" in run("search", "--provider", "searx", "q")[2]


def test_fetch(run):
    with Pages() as pages:
        url = pages.add("Plain words.", "text/plain")
        status, out, _ = run("fetch", url, config="fetch: {allow_hosts: [127.0.0.1]}")
        assert (status, "Plain words." in out) == (0, True)
        status, out, err = run("fetch", url)
        assert (status, out, "allow_hosts" in err) == (1, "", True)


def test_a_stopped_local_proxy_is_bypassed_and_a_foreign_one_is_not(searxng):
    with Server(lambda request: Response()) as foreign:
        os.environ.update(HTTPS_PROXY=f"localhost:{free_port()}", HTTP_PROXY=foreign.url)
        route = shell_route()
    assert [route.proxy_for(httpx.URL(f"{scheme}://a.test")) for scheme in ("https", "http")] == [None, foreign.url]


def test_keywords_prompt_and_offset(run, searxng):
    page = "".join(f"The widget has the part {number}, which is like no other.\n\n" for number in range(900))
    settings = "fetch: {allow_hosts: [127.0.0.1], timeout: 60}\nsearch: {timeout: 60}"
    with Pages() as pages, mock.patch("websearch.search.searcher.READING_SECONDS", 60):
        url = pages.add(f"{page}Its hue is mauve.", "text/plain")
        query = searxng.answer(results(hit(url)), "widget colour")
        for arguments in (("search", query, "--keywords", "hue shade tint"), ("fetch", url, "--prompt", "hue")):
            out = run(*arguments, config=settings)[1]
            assert "mauve" in out and len(out) <= 8001
        assert run("fetch", url, "--offset", str(len(page)), config=settings)[1] == "Its hue is mauve.\n"
