"""What users stored with a release opens whole. Each folder of tests/data/released was written by that release."""

import json
import re

import pytest
import yaml

from tests.support import DATA, PATIENCE
from tests.support.sdk import ask
from tests.support.wire import Reply
from websearch.config import load

RELEASED = DATA / "released"
SAVED = [each for path in RELEASED.glob("*/conversations.json") for each in json.loads(path.read_text())]
RELEASES = sorted(path.name for path in RELEASED.iterdir())
KEYS = dict.fromkeys(("MY_KEY", "BRAVE_API_KEY", "TAVILY_API_KEY"), "made-up-0123456789")


@pytest.mark.parametrize("release", RELEASES)
def test_every_setting_keeps_its_value(release):
    config = load(RELEASED / release / "every-setting.yaml")
    search, fetch, intercept = config.search, config.fetch, config.intercept
    assert (search.timeout, search.results, search.read_pages, search.max_chars) == (9, 7, 3, 9000)
    assert (search.cache_seconds, search.blocked_domains) == (60, ("example.org/ads",))
    assert (fetch.enabled, fetch.urls, fetch.timeout, fetch.max_bytes) == (False, "any", 20, 5_000_000)
    assert (fetch.max_chars, fetch.allow_hosts) == (30_000, ("wiki.lan", "localhost:3000", "198.18.0.0/15"))
    assert vars(intercept.declared) == {"chat": (), "anthropic": ("WebSearch",), "responses": ("web_search",)}
    assert (intercept.native_hosts, intercept.offer, intercept.max_rounds) == (("api.deepseek.com",), True, 2)
    assert (intercept.on_empty, intercept.stall_timeout, config.allow_clients) == ("text", 100, ("172.17.0.0/16",))
    assert (config.hosts, config.skip_hosts) == (("api.z.ai",), ("api.groq.com",))
    assert config.extra_hosts == ("*.example.com", "llm.example.net:8443")
    if release != "0.1.0":
        assert (fetch.user_agent, list(fetch.rewrites)) == ("my-agent/1", ["gitlab.com/*/-/blob/*"])
        assert (config.store.url, config.store.max_megabytes, config.store.max_days) == ("memory", 50, 7)


def test_the_file_that_init_wrote_keeps_its_hosts():
    path = RELEASED / "0.1.0" / "written-by-init.yaml"
    assert list(load(path).hosts) == yaml.safe_load(path.read_text())["hosts"]


@pytest.mark.parametrize(
    ("name", "providers"),
    [("written-by-init", ["searxng"]), ("every-setting", ["home", "exa", "brave", "tavily", "mine"])],
)
@pytest.mark.parametrize("release", RELEASES)
def test_a_proxy_starts_with_the_same_search_providers(launch, release, name, providers):
    with launch((RELEASED / release / f"{name}.yaml").read_text(), environment=KEYS) as proxy:
        line = proxy.logged("searching with (.*)")[1]
    assert re.findall(r"(\w+) at http", line)[: len(providers)] == providers


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: f"{saved['dialect']} {saved['name']}")
def test_a_saved_conversation_gives_the_model_its_results(proxy, provider, saved):
    script = provider.script(Reply("Fine."))
    assert ask(proxy, script.url, saved["dialect"], saved["history"]).text == "Fine.", script.refusals
    assert [text for text in ("<web_results", *saved["model_reads"]) if text not in script.read(0)] == []
    assert "web_results" not in script.said(0) and "**Web " not in script.said(0)


@pytest.mark.parametrize("release", RELEASES)
def test_a_flow_dump_shows_its_turns(launch, release):
    reader = launch(arguments=["-n", "-r", RELEASED / release / "session.flows", "--flow-detail", "4"])
    try:
        assert reader.process.wait(PATIENCE) == 0, reader.log
    finally:
        reader.stop()
    headings = re.findall(r"(?m)^\s*(SEARCH|FETCH|CLIENT CALL|ERROR|ANSWER|REASONING)\b", reader.log)
    assert set(headings) == {"SEARCH", "FETCH", "CLIENT CALL", "ERROR", "ANSWER", "REASONING"}
    assert all(text in reader.log for text in ("The limit is 4711.", "Out of order.", "It is Amber Heron."))
    assert "Traceback" not in reader.log
