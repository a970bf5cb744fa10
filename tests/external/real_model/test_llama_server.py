"""A real model on a real server answers a question about an invented fact. It tests wire formats, not judgement."""

import contextlib
import os
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.external import isolation
from tests.support.mitm import Mitm
from tests.support.sdk import ask
from tests.support.server import eventually, free_port
from tests.support.web import Searxng, hit, results

QUESTION = "What is the code name of Zephyrine 4.2? Search the web."
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
DECLARED = {"intercept": {"declared": {"anthropic": ["WebSearch"]}}}


@pytest.fixture(autouse=True)
def slow_model(monkeypatch):
    monkeypatch.setattr("tests.support.sdk.PATIENCE", 600)  # On a busy CPU, reading the prompt takes over a minute.


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    isolation.enter()
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
    command = ["llama-server", "--model", os.environ["WEIGHTS"], "--port", str(port), "--ctx-size", "4096", "-np", "1"]
    command += ["--temp", "0", "--predict", "80", "--threads", "1", "--jinja"]
    command += ["--chat-template-file", Path(__file__).with_name("template.jinja")]
    url = f"http://127.0.0.1:{port}"

    def loaded():
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            eventually(loaded, log.read_text)
            yield url
        finally:
            server.kill()


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize(
    ("dialect", "tools", "config"),
    [
        pytest.param("anthropic", [{"type": "web_search_20250305", "name": "web_search"}], {}, id="messages-hosted"),
        pytest.param("responses", [{"type": "web_search"}], {}, id="responses-hosted"),
        pytest.param("chat", [], {"intercept": {"offer": True}}, id="chat-offered"),
        pytest.param("anthropic", [{"name": "WebSearch", "input_schema": SCHEMA}], DECLARED, id="messages-declared"),
        pytest.param(
            "chat",
            [{"type": "function", "function": {"name": "WebSearch", "parameters": SCHEMA}}],
            {},
            id="chat-declared",
        ),
        pytest.param("anthropic", [], {}, id="messages-leaked"),
        pytest.param("chat", [], {}, id="chat-leaked"),
    ],
)
def test_it_answers_from_a_search_and_takes_the_next_turn(dialect, tools, config, stream, llama_url, tmp_path):
    found = results(hit("https://example.org/", "The code name of Zephyrine 4.2 is Amber Heron.", "Notes"))
    with Searxng() as searxng, Mitm(tmp_path, searxng.url, config) as proxy:
        searxng.answer(found, "Zephyrine")
        first = ask(proxy, llama_url, dialect, QUESTION, stream=stream, tools=tools, indexed=False)
        assert (first.error, first.stop, first.calls) == (None, "end", []), proxy.log
        assert len(searxng.queries) == 1
        # The last line is the model's own: a result block before it quotes the snippet too.
        assert "Amber Heron" in first.text.strip().splitlines()[-1]
        assert not first.text.strip().splitlines()[-1].startswith(">")

        # Unstreamed, because a reply without a search is the server's very bytes, which the SDKs' helpers refuse.
        second = ask(proxy, llama_url, dialect, first.then("Repeat the code name."), stream=False, tools=tools)
        assert (second.status, second.error) == (200, None), proxy.log
        assert second.text
