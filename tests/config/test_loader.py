import json
import re

import pytest
import yaml

from tests.support import ROOT
from websearch.config import Config, ConfigError, describe, load, locate, user_file
from websearch.config.loader import keys


@pytest.fixture
def loaded(tmp_path):
    def load_text(text):
        (tmp_path / "config.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "config.yaml")

    return load_text


def test_the_shipped_file_sets_every_key_to_its_default():
    assert load(ROOT / "config.yaml") == Config()
    assert "hosts" not in yaml.safe_load((ROOT / "config.yaml").read_text())  # It would freeze the built-in list.
    for key in set(keys()) - {"hosts"}:
        section = yaml.safe_load((ROOT / "config.yaml").read_text())
        for name in key.split("."):
            assert name in section, key
            section = section[name]


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [key for key in keys() if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("text", ["", "\n", "# nothing\n", "---\n", "{}", "search:\nfetch:\n", "\ufeff"])
def test_a_file_that_sets_nothing_gives_the_defaults(loaded, text):
    assert loaded(text) == load(None) == Config()


CLEAN = "search:\n  timeout: 2.5\n  results: 10\nfetch:\n  enabled: false\n  urls: any\nextra_hosts: [a.test, b.test]\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("\n", "\n\t\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace("10", '"10"'),
        CLEAN.replace("10", "010"),
        CLEAN.replace("10", "10.0"),
        CLEAN.replace("10", "1e1"),
        CLEAN.replace("false", "No").replace("any", "Any"),
        CLEAN.replace("[a.test, b.test]", "a.test, b.test"),
        CLEAN.replace("  results: 10", "  <<: {results: 10, timeout: 9}"),
        json.dumps(yaml.safe_load(CLEAN), separators=(",", ":")),
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        json.dumps(yaml.safe_load(CLEAN), indent=2).replace("{\n", "{ // why\n"),
        json.dumps(yaml.safe_load(CLEAN), indent=2)[1:-2] + ",",
    ],
)
def test_files_as_people_save_them(loaded, text):
    config = loaded(text)
    assert (config.search.timeout, config.search.results, config.search.read_pages) == (2.5, 10, 5)
    assert (config.fetch.enabled, config.fetch.urls, config.extra_hosts) == (False, "any", ("a.test", "b.test"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search:\n  timout: 3", "line 2: unknown setting search.timout; did you mean timeout?"),
        ("Search: {}", "did you mean search?"),
        ("zzz: 1", "use one of: hosts, "),
        ("timeout: 3", "indent timeout under search or fetch"),
        ("search.results: 3", "indent results under search"),
        ("search:\n  hosts: []", "hosts belongs at the top level"),
        ("search:\n  results: 3\n  results: 4", "line 3: results is already set on line 2"),
        ("search:\n  timeout: 8s", 'line 2: search.timeout must be a number without a unit or commas, not "8s"'),
        ("search:\n  timeout: 1:30", "search.timeout must be a number"),
        ("search:\n  timeout: .nan", "search.timeout must be a number"),
        ("search:\n  timeout: true", "search.timeout must be a number"),
        ("search:\n  timeout:", "not empty"),
        ("search:\n  timeout: 8000", "search.timeout must be between 0.05 and 600, not 8000"),
        ("search:\n  results: 0", "search.results must be between 1 and 50"),
        ("search:\n  results: 2.5", "search.results must be a whole number"),
        ("search:\n  results: [1]", "search.results must be a single value"),
        ("search:\n  results:3", "line 1: search must hold indented `key: value` lines"),
        ("fetch:\n  enabled: maybe", "fetch.enabled must be true or false"),
        ("intercept:\n  on_empty: skip", "intercept.on_empty must be error, text or pass"),
        ("intercept:\n  declared: [WebSearch]", "intercept.declared must hold"),
        ("websearch:\n  providers: [exa]", "websearch.providers must hold"),
        ("allow_clients: [office]", "allow_clients must be an address or a network"),
        ("fetch: {allow_hosts: [10.0.0.0/33]}", "fetch.allow_hosts must be an address or a network"),
        ("hosts: [10.0.0.0/8]", "hosts must be a host"),
        ("hosts: ['a b']", "hosts must be a host"),
        ("hosts: ['a.test:99999']", "hosts must be a host"),
        ("hosts: ['https://me:hunter2@a.test']", "not a URL with a password"),
        ("search: {blocked_domains: [a.test b.test]}", "search.blocked_domains must be a domain"),
        ("hosts:\n  - *.a.test", "put a pattern that starts with * in quotes"),
        ("search:\n\tresults: 3", "indent with spaces"),
        ("search:\n  results: 3\n timeout: 2", "line 3"),
        ("hosts: [a.test\nsearch: {}", "from line 1"),
        ("// why\nsearch: {}", "comments start with #"),
        ('websearch:\n  providers: {a: {headers: {key: "hunter2}}}', "line 2"),
        ("```yaml\nsearch: {}\n```", "remove the ``` lines"),
        ("search:\xa0{}\nfetch: {}", "non-breaking spaces"),
        ("search:\n\xa0\xa0results: 3", "non-breaking spaces"),
        ("- a", "expected `key: value` lines"),
        ("hosts: &a [*a]", "line 1: found unconstructable recursive node"),
        ("hosts: !!python/object:os.system x", "line 1"),
        ("- " * 2000, "nested too deeply"),
        (b"\n# caf\xe9\n", "line 2: invalid continuation byte; save the file as plain UTF-8"),
        ("#" * 300_000, "larger than"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_mistakes_get_one_line_that_names_them(loaded, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as caught:
        loaded(text)
    assert "config.yaml" in str(caught.value)
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "pattern"),
    [
        ("HTTPS://API.Z.AI/api/paas/v4", "api.z.ai"),
        ("http://LocalHost:11434/v1", "localhost:11434"),
        ("api.z.ai.", "api.z.ai"),
        (".example.com", "*.example.com"),
        ("*.example.com:*", "*.example.com"),
        ("*", "*"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("http://10.0.0.2/8", "10.0.0.2"),
        ("::1", "::1"),
        ("[0::1]:8000", "[::1]:8000"),
    ],
)
def test_hosts_are_normalised(loaded, typed, pattern):
    assert loaded(json.dumps({"hosts": [typed]})).hosts == (pattern,)


def test_networks_are_normalised(loaded):
    config = loaded("allow_clients: [192.168.1.7/24, 10.0.0.1]\nfetch: {allow_hosts: [Wiki.lan, 'fd00::1/8']}")
    assert config.allow_clients == ("192.168.1.0/24", "10.0.0.1/32")
    assert config.fetch.allow_hosts == ("wiki.lan", "fd00::/8")


def test_provider_values_stay_as_typed(loaded):
    text = "websearch:\n providers:\n  a:\n   url: {env:URL}\n   args: {q: {query}, l: no, v: 2023-06-01, k: 0123}"
    args = {"q": "{query}", "l": "no", "v": "2023-06-01", "k": "0123"}
    assert loaded(text).websearch.providers == {"a": {"url": "{env:URL}", "args": args}}


def test_look_up_order(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    assert locate(None, tmp_path) is None
    assert user_file() == tmp_path / "home" / "websearch" / "config.yaml"
    user_file().parent.mkdir(parents=True)
    user_file().touch()
    assert locate(None, tmp_path) == user_file()
    assert locate(None, ROOT) == user_file()  # A clone's file, as it was checked out.
    for edit in ("search: {results: 3}", "serch: {}"):
        (tmp_path / "config.yaml").write_text(edit)
        assert locate(None, tmp_path) == tmp_path / "config.yaml"
    assert locate(str(user_file()), tmp_path) == user_file()
    with pytest.raises(ConfigError, match=r"absent\.yaml does not exist"):
        locate(str(tmp_path / "absent.yaml"), tmp_path)
    with pytest.raises(ConfigError, match="cannot read"):
        load(tmp_path)


def test_a_file_that_outranks_the_users_own_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "config.yaml").write_text("search: {results: 3}")
    checkout = locate(None, tmp_path)
    assert describe(checkout, None) == f"settings from {checkout}"
    user_file().parent.mkdir()
    user_file().touch()
    assert f"{checkout}, which outranks your {user_file()}" in describe(checkout, None)
    assert "which outranks" not in describe(checkout, str(checkout)) + describe(user_file(), None)
