import re

import pytest

from websearch.config import ConfigError, Registry, load, placeholders
from websearch.config.registry import enabled_providers
from websearch.search.failover import checksum, locale_order, ordered
from websearch.search.model import Query

MINE = {"url": "https://mine.test/mcp", "tool": "search"}
JSON = {"type": "json", "url": "https://mine.test/search"}
SEARXNG = {"SEARXNG_URL": "http://localhost:8888"}
EXA, PARALLEL = {"OPENCODE_ENABLE_EXA": "1"}, {"OPENCODE_ENABLE_PARALLEL": "true"}
BOTH_ON = {"exa": {"enabled": True}, "parallel": {"enabled": True}}


def asking(id):
    return {"OPENCODE_WEBSEARCH_PROVIDER": id}


def order(environment, providers=None, default=None, key="a"):
    enabled = enabled_providers(Registry(default, providers) if providers else Registry(default), environment)
    return " ".join(provider.id for provider in ordered(enabled.providers, enabled.pinned, key))


@pytest.mark.parametrize(
    ("environment", "providers", "default", "expected"),
    [
        ({}, None, None, ""),
        ({"SEARXNG_URL": " "}, None, None, ""),
        ({"EXA_API_KEY": "k", "PARALLEL_API_KEY": "k"}, None, None, ""),
        (SEARXNG, None, None, "searxng"),
        (SEARXNG, {"searxng": {"enabled": False}}, None, ""),
        (SEARXNG, {"searxng": MINE}, None, "searxng"),
        (SEARXNG, {"mine": MINE}, "mine", "mine searxng"),
        (EXA, None, None, "exa"),
        ({"OPENCODE_EXPERIMENTAL": "yes"}, None, None, "exa"),
        ({"OPENCODE_EXPERIMENTAL_EXA": "TRUE", "OPENCODE_ENABLE_EXA": "false"}, None, None, "exa"),
        ({"OPENCODE_ENABLE_EXA": "0", "OPENCODE_ENABLE_PARALLEL": "YES"}, None, None, ""),
        ({"OPENCODE_EXPERIMENTAL_PARALLEL": "on"}, None, None, "parallel"),
        (EXA | PARALLEL, None, None, "parallel exa"),
        (EXA | PARALLEL, None, "exa", "exa parallel"),
        (EXA | PARALLEL | asking("exa"), None, None, "exa parallel"),
        (EXA | asking("parallel"), None, None, "parallel exa"),
        (asking("exa"), None, None, "exa"),
        (EXA | asking("exa"), {"exa": {"enabled": False}}, None, ""),
        (EXA | asking("other"), None, None, "exa"),
        (SEARXNG | EXA | PARALLEL, None, None, "searxng"),
        (EXA, {"home": {"type": "searxng", "url": "http://a.test"}}, None, "home"),
        (SEARXNG | EXA | PARALLEL, None, "exa", "exa searxng"),
        (SEARXNG | asking("parallel"), None, None, "parallel searxng"),
        (SEARXNG, {"exa": {"enabled": True}}, "searxng", "searxng exa"),
        (asking("mine"), {"mine": MINE, "exa": {"enabled": True}}, "exa", "mine exa"),
        ({}, {"mine": {"enabled": False, "headers": {"Key": "{env:UNSET}"}}}, None, ""),
        ({"BRAVE_API_KEY": "k"}, {"brave": None}, None, "brave"),
    ],
)
def test_who_is_asked_and_in_what_order(environment, providers, default, expected):
    assert order(environment, providers, default) == expected


@pytest.mark.parametrize(
    ("session", "value", "first"),
    [
        ("", 0, "exa"),
        ("a", 3826002220, "exa"),
        ("ses_1", 1250256770, "exa"),
        ("ses_2", 1233479151, "parallel"),
        ("ses_0196aabbccddeeff001122334455", 731610527, "parallel"),
        ("ses_é😀", 3422176111, "parallel"),
    ],
)
def test_the_split_matches_opencode(session, value, first):
    assert checksum(session) == value
    assert order({}, BOTH_ON, key=session).split()[0] == first


def test_weights_are_floored_and_walked_in_order():
    providers = {"B": MINE | {"weight": 3.9}, "a": MINE}
    for session in map(str, range(20)):
        assert order({}, providers, key=session)[0] == ("a" if checksum(session) % 4 == 0 else "B")


def test_ids_sort_as_in_javascript():
    by_locale_compare = ["a", "A", "a_b", "a-b", "a.b", "a1", "a10", "a2", "ab", "aB", "Ab", "b", "Z"]
    assert sorted(set(by_locale_compare), key=locale_order) == by_locale_compare


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"tool": "t"}, "mine needs a url"),
        ({"url": "https://a.test"}, "mine needs a tool, or a type other than mcp"),
        ("https://a.test", "mine must hold settings"),
        (MINE | {"wieght": 2}, "did you mean weight?"),
        (MINE | {"params": {}}, "it belongs to type searxng"),
        (MINE | {"type": "searx"}, "did you mean searxng?"),
        (MINE | {"enabled": "perhaps"}, "enabled must be true or false"),
        (MINE | {"weight": 0}, "weight must be between 1"),
        (MINE | {"weight": 0.5}, "weight must be between 1"),
        (MINE | {"weight": "heavy"}, "weight must be a number"),
        (MINE | {"args": {"q": ["{qeury}"]}}, "unknown placeholder {qeury}; did you mean query?"),
        (MINE | {"args": {"q": "{query}", "m": "{model}"}}, "unknown placeholder {model}"),
        (MINE | {"args": {"q": "query"}}, "args has no {query}"),
        (MINE | {"args": ["{query}"]}, "args must hold indented `key: value` lines"),
        (MINE | {"url": "https://a.test/{query}"}, "takes only {env:NAME}"),
        (MINE | {"url": "ftp://hunter2@a.test"}, "url must be a URL"),
        (MINE | {"url": "a.test/mcp"}, "url must be a URL"),
        (MINE | {"url": "http://a.test:99999"}, "url must be a URL"),
        (MINE | {"url": "{env:BAD}"}, "url (from {env:BAD}) must be a URL"),
        (MINE | {"headers": {"Key": "Bearer {env:UNSET}"}}, "headers needs the variable UNSET"),
        (MINE | {"headers": {"Key": "{env:BAD}"}}, "headers.Key holds a character"),
        ({"type": "tavily"}, "TAVILY_API_KEY"),
        ({"type": "json"}, "mine needs a url"),
        (JSON | {"method": "PUT"}, "method must be get or post"),
        (JSON | {"fields": {"titel": "name"}}, "did you mean title?"),
        (JSON | {"fields": {"url": None}}, "fields.url must be a path"),
        (JSON | {"limits": {"results": 0}}, "limits.results must be between 1"),
        (JSON | {"terms": {"recency": {"hour": "h"}}}, "it takes day, week, month and year"),
        (JSON | {"terms": {"country": {"de": "germany"}}}, 'codes such as "DE"'),
        (JSON | {"params": {"q": "{query}"}}, "the others go in args"),
        (JSON | {"method": "get", "args": {"a": {"q": "{query}"}}}, "a query string cannot carry"),
    ],
)
def test_mistakes_are_loud(entry, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as caught:
        order({"BAD": "hunter2\nx"}, {"mine": entry})
    assert str(caught.value).removeprefix("unknown setting ").startswith("websearch.providers.mine")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("providers", "default", "message"),
    [
        (None, "exa", "exa, which is not enabled"),
        (None, "searxng", "set SEARXNG_URL"),
        (None, "paralel", "did you mean parallel?"),
        ({"searxng": {"enabled": True}}, None, "needs the variable SEARXNG_URL"),
    ],
)
def test_a_provider_that_is_asked_for_must_be_usable(providers, default, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        order({}, providers, default)


@pytest.mark.parametrize("line", ["wieght: 2", "weight: heavy", "args: {q: '{qeury}'}", "headers: {A: '{env:UNSET}'}"])
def test_a_mistake_in_an_entry_names_its_line(line, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(f"websearch:\n  providers:\n    mine:\n      url: https://a.test\n      {line}\n      tool: t\n")
    with pytest.raises(ConfigError, match=f"^{re.escape(str(path))}, line 5: "):
        enabled_providers(load(path).websearch, {})


def test_built_in_keys_and_overrides():
    keys = {"EXA_API_KEY": "a&b c", "PARALLEL_API_KEY": "p-key"}
    exa, parallel = enabled_providers(Registry(None, BOTH_ON), keys).providers
    assert str(exa.url) == "https://mcp.exa.ai/mcp?exaApiKey=a%26b%20c"
    assert parallel.headers == {"Authorization": "Bearer p-key"}
    changed = {"exa": {"enabled": True, **MINE}, "parallel": {"enabled": True, "headers": {"X-A": "b"}}}
    exa, parallel = enabled_providers(Registry(None, changed), keys).providers
    assert (str(exa.url), exa.tool) == ("https://mine.test/mcp", "search")
    assert parallel.headers == {"Authorization": "Bearer p-key", "X-A": "b"}


def test_placeholders_keep_types_and_fill_once():
    template = {
        "q": "{query}",
        "deep": [{"n": "{numResults}", "gone": "{type}"}, "{livecrawl}"],
        "text": "{query}/{numResults}/{type}/{env:A}",
        "{query}": None,
        "json": '{"a": 1}',
    }
    values = {"env:A": "{query}", "env:HOME": "/root"} | Query("{env:HOME} \\1", count=3).parameters()
    assert placeholders.fill(template, values) == {
        "q": "{env:HOME} \\1",
        "deep": [{"n": 3}, None],
        "text": "{env:HOME} \\1/3//{query}",
        "{query}": None,
        "json": '{"a": 1}',
    }
