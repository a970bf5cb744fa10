import os

import pytest

from websearch.config import ConfigError, StoreSettings, store_url
from websearch.config.store_url import ValkeyAddress


def address_of(settings):
    return store_url.address_of(settings, os.environ)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (None, "sqlite"),
        ("SQLite", "sqlite"),
        ("Memory", "memory"),
        ("valkey://cache", ValkeyAddress("cache", 6379, 0, False, "", "")),
        ("redis://cache:7000/", ValkeyAddress("cache", 7000, 0, False, "", "")),
        ("VALKEYS://ann:p%40ss@[::1]:7000/3", ValkeyAddress("::1", 7000, 3, True, "ann", "p@ss")),
        ("rediss://:a/b@c#d?e:{f}@cache", ValkeyAddress("cache", 6379, 0, True, "", "a/b@c#d?e:{f}")),
        ("valkey://secret@cache", ValkeyAddress("cache", 6379, 0, False, "", "secret")),
        ("{env:WHOLE}", ValkeyAddress("cache", 1, 0, False, "", "")),
        ("valkey://:{env:PART}@cache", ValkeyAddress("cache", 6379, 0, False, "", "x/{env:WHOLE}+=")),
    ],
)
def test_forms(url, expected, monkeypatch):
    monkeypatch.setenv("WHOLE", "valkey://cache:1\n")
    monkeypatch.setenv("PART", "x/{env:WHOLE}+=")
    assert address_of(StoreSettings(url)) == expected


@pytest.mark.parametrize(
    "url",
    [
        "cache:6379",
        "sqlite:///tmp/hunter2",
        "postgres://ann:hunter2@cache",
        "valkey://:hunter2@",
        "valkey://:hunter2",
        "valkey://:hunter2@cache:0",
        "valkey://:hunter2@cache:70000",
        "valkey://cache/one",
        "valkey://cache?password=hunter2",
    ],
)
def test_a_wrong_form_is_told_the_right_ones_and_is_not_quoted(url):
    with pytest.raises(ConfigError, match=r"store\.url must be .*valkey://") as refusal:
        address_of(StoreSettings(url))
    assert "hunter2" not in str(refusal.value)


def test_a_variable_that_is_not_set(monkeypatch):
    monkeypatch.delenv("VALKEY_URL", raising=False)
    with pytest.raises(ConfigError, match="VALKEY_URL, which is not set"):
        address_of(StoreSettings("{env:VALKEY_URL}"))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(store_url, "find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=r"mitmproxy-websearch\[valkey\]"):
        address_of(StoreSettings("valkey://cache"))


def test_an_address_never_shows_its_login():
    found = address_of(StoreSettings("valkey://ann:hunter2@[::1]/2"))
    assert str(found) == "Valkey at [::1]:6379/2" and "hunter2" not in repr(found)
