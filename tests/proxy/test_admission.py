"""Who is served, decided without a running proxy."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest
from mitmproxy import connection

from websearch.proxy import admission
from websearch.proxy.accounts import Account


@pytest.mark.parametrize(
    ("peer", "account", "allowed", "is_served", "is_own", "warnings"),
    [
        ("127.0.0.1", Account.OWN, [], True, True, 0),
        ("127.0.0.1", Account.CHILD, [], True, False, 1),
        ("127.0.0.1", Account.OTHER, [], False, False, 1),
        ("127.0.0.1", Account.OTHER, ["10.0.0.0/8"], False, False, 1),
        ("127.0.0.1", Account.OTHER, ["127.0.0.1"], True, False, 0),
        ("127.0.0.1", Account.GONE, [], False, False, 0),
        ("127.0.0.1", OSError("Too many open files"), [], False, False, 0),
        ("127.0.0.2", Account.OWN, [], True, True, 0),
        ("::1", Account.OWN, [], True, True, 0),
        ("::ffff:127.0.0.1", Account.OWN, [], True, True, 0),
        ("::ffff:192.0.2.7", Account.OWN, ["192.0.2.0/24"], True, False, 0),
        ("198.51.100.1", Account.OWN, ["192.0.2.0/24"], False, False, 0),
        ("fe80::1%eth0", Account.OWN, ["192.0.2.0/24"], False, False, 0),
        ("10.0.0.7", Account.OWN, [], False, False, 0),
        ("10.0.0.7", Account.OWN, ["10.0.0.0/8"], True, False, 0),
    ],
)
def test_who_is_served_and_who_counts_as_the_user(peer, account, allowed, is_served, is_own, warnings, monkeypatch):
    def account_of(*_):
        if isinstance(account, OSError):
            raise account
        return account

    monkeypatch.setattr(admission, "ctx", SimpleNamespace(options=SimpleNamespace(websearch_launched=True)))
    monkeypatch.setattr(admission, "is_surely_own", lambda *_: False)
    monkeypatch.setattr(admission, "account_of", account_of)
    runtime, warned = SimpleNamespace(config=SimpleNamespace(allow_clients=allowed)), []
    hooks = admission.Admission(runtime, SimpleNamespace(warn=warned.append))
    client = connection.Client(peername=(peer, 50000), sockname=("127.0.0.1", 8080))
    with suppress(OSError):  # mitmproxy logs a hook's error, and goes on.
        asyncio.run(hooks.client_connected(client))
    assert (not client.error, hooks.is_own(client), len(warned)) == (is_served, is_own, warnings)
    hooks.client_disconnected(client)
    assert not hooks.is_own(client)
