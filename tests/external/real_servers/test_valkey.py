"""Servers as teams set them up, and as they go wrong."""

import pytest

from tests.store.place import DAY, Place, keep, texts
from tests.store.server import PASSWORD, Link, ValkeyServer
from tests.support.server import Response, Server, free_port
from tests.support.settings import resolved
from websearch.config import StoreSettings
from websearch.store import connect, valkey
from websearch.store.clock import uptime
from websearch.store.database import StoreError


def check(settings):
    return connect.check(resolved({}, store=settings))


def is_shared(url):
    place = Place(url)
    keep(place.open(), a="1")
    return texts(place.open(), "a") == {"a": "1"}


def test_the_manuals_user_may_do_all_that_is_needed(server):
    rules = "on >p@ss/word ~websearch:* +@read +@write +eval +select"
    server.client.execute_command("ACL", "SETUSER", "websearch", *rules.split())
    assert is_shared(f"valkey://websearch:p@ss/word@127.0.0.1:{server.port}/2")
    assert server.client.keys() == []


def test_tls_checks_the_root_and_the_name(authority, tmp_path, monkeypatch):
    port, pem = free_port(), authority.path.with_name("server.pem")
    tls = ("--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no")
    with ValkeyServer(tmp_path, *tls):
        url = f"valkeys://:{PASSWORD}@127.0.0.1:{port}"
        with pytest.raises(StoreError, match="certificate verify failed"):
            check(StoreSettings(url))
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
        assert is_shared(url)
        with pytest.raises(StoreError, match="mismatch"):
            check(
                StoreSettings(url.replace("127.0.0.1", "127.1"))
            )  # The same address, by a name that is not certified.


@pytest.mark.parametrize("login", ["", ":marked-wrong@", "nobody:marked-wrong@"])
def test_a_wrong_login(server, login):
    with pytest.raises(
        StoreError, match=rf"127.0.0.1:{server.port}\): it wants another user name or password"
    ) as error:
        check(StoreSettings(f"valkey://{login}127.0.0.1:{server.port}"))
    assert "marked" not in str(error.value)


def test_a_server_of_another_kind():
    with Server(lambda _: Response(b"Hello.")) as other, pytest.raises(StoreError):
        check(StoreSettings(f"valkey://127.0.0.1:{other.port}"))


def test_a_server_that_is_out_of_memory(server, caplog):
    place = Place(server.url)
    keep(place.open(), a="1")
    server.client.config_set("maxmemory", 1)
    keep(store := place.open(), b="2")
    assert texts(store, "ab") == {"a": "1", "b": "2"} and "maxmemory" in caplog.text


@pytest.mark.parametrize("lost", ["value:*", "sizes:*", "expiry:*", "totals"])
def test_it_still_serves_after_the_server_has_evicted_keys(server, caplog, lost):
    place = Place(server.url)
    store = place.open(max_megabytes=1)
    for number in range(40):
        place.now += 1
        keep(store, **{str(number): "x" * 100_000})
        if number == 8:
            server.client.delete(*server.client.keys(f"websearch:1:{lost}"))
    assert len(texts(place.open(), map(str, range(32, 40)))) == 8 and not caplog.text
    assert all(server.client.ttl(key) > 0 for key in server.client.keys("*:value:*"))


def test_other_programs_keys_are_left_alone(server):
    server.client.set("theirs", "1")
    place = Place(server.url)
    keep(place.open(), a="1")
    assert [key for key in server.client.scan_iter() if not key.startswith(b"websearch:1:")] == [b"theirs"]


@pytest.mark.parametrize("idle", [0, 60])
def test_a_connection_that_died_in_silence_is_replaced(server, caplog, monkeypatch, idle):
    keep(Place(server.url).open(), a="1", b="2")
    with Link(server.port) as link:
        store = Place(server.url.replace(str(server.port), str(link.port))).open()
        assert texts(store, "a") == {"a": "1"}
        link.go_silent()
        monkeypatch.setattr(valkey, "uptime", lambda: uptime() + idle)
        assert texts(store, "b") == {"b": "2"}
    assert not caplog.text


def test_a_server_that_is_away_has_not_forgotten(server):
    keep(Place(server.url).open(), a="1")
    store = Place(server.url).open()
    assert texts(store, "b").failure == ""
    server.client.save()
    server.kill()
    assert f"127.0.0.1:{server.port}" in texts(store, "a").failure
    server.start()
    assert texts(store, "a") == {"a": "1"}


def test_a_new_proxy_with_a_wrong_clock_deletes_nothing(server, tmp_path, monkeypatch):
    keep(Place(server.url).open(), a="1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    elsewhere = Place(server.url)
    elsewhere.clock_error = 40 * DAY
    keep(elsewhere.open(), b="2")
    assert server.client.exists("websearch:1:value:things:a")
