"""The guard alone. Nothing here connects."""

import asyncio
from ipaddress import ip_address

import httpx
import pytest

from websearch.common.outbound import Route
from websearch.extract.model import PageError
from websearch.fetch.guard import Guard, is_public, literal

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192 192.0.2.1
    192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::8.8.8.8
    2002:7f00:1:: 2002:a9fe:a9fe::1 2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 ff0e::1
"""
PUBLIC = "8.8.8.8 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1"


def check(url, allow=(), proxied=False, listening=()):
    """The addresses that may be contacted, or the refusal."""
    guard = Guard(allow, Route(listening=listening))
    try:
        return [str(address) for address in asyncio.run(guard.addresses(httpx.URL(url), proxied))]
    except PageError as error:
        return f"{error.code}: {error}"


def test_which_addresses_are_public():
    assert [text for text in (NOT_PUBLIC + PUBLIC).split() if is_public(ip_address(text))] == PUBLIC.split()


@pytest.mark.parametrize("proxied", [False, True])
@pytest.mark.parametrize(
    "host", ["2130706433", "0x7f000001", "0x7f.1", "127.1", "0177.1", "[::ffff:7f00:1]", "127.0.0.1."]
)
def test_other_spellings_of_an_address_are_refused(host, proxied):
    assert "127.0.0.1" in (refusal := check(f"http://{host}/", proxied=proxied))
    assert refusal.startswith("url_not_allowed") and "fetch.allow_hosts" in refusal


def test_a_name_is_no_address_and_a_zone_hides_none():
    assert literal("cafe.de") is None
    assert literal("fe80::1%eth0") == ip_address("fe80::1")


def test_one_private_answer_refuses_the_name(dns):
    dns["good.test"], dns["mixed.test"] = ["2606:4700::1111", "8.8.8.8"], ["8.8.8.8", "10.0.0.1"]
    assert check("http://good.test/") == ["8.8.8.8", "2606:4700::1111"]
    assert "mixed.test (10.0.0.1) is not a public address" in check("http://mixed.test/")


@pytest.mark.parametrize(
    "entry", ["wiki.corp.test", "WIKI.corp.test.", "*.corp.test", "10.0.0.0/8", "10.1.2.3/8", "10.1.2.3"]
)
def test_allow_hosts_takes_names_globs_and_networks(dns, entry):
    dns["wiki.corp.test"], dns["other.test"] = ["10.1.2.3"], ["192.168.0.1"]
    assert check("http://wiki.corp.test/", [entry]) == ["10.1.2.3"]
    assert check("http://other.test/", [entry]).startswith("url_not_allowed")


@pytest.mark.parametrize("host", ["site.example.test", "127.0.0.1", "[::1]"])
def test_an_entry_with_a_port_allows_only_that_port(host):
    assert check(f"https://{host}/", [f"{host}:443"]) in (["127.0.0.1"], ["::1"])
    assert check(f"http://{host}/", [f"{host}:443"]).startswith("url_not_allowed")


def test_a_name_that_only_the_upstream_proxy_resolves(dns):
    assert check("http://outside.test/") == "url_not_accessible: The name outside.test does not resolve."
    assert check("http://outside.test/", proxied=True) == []
    assert check("http://wiki/", ["wiki"], proxied=True) == []
    for host in ("wiki", "printer.local", "db.internal.", "inner.example.test"):
        assert check(f"http://{host}/", proxied=True).startswith("url_not_allowed")


@pytest.mark.parametrize("listen", ["127.0.0.1", "0.0.0.0", ""])
@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "[::ffff:127.0.0.1]", "site.example.test"])
def test_nothing_allows_the_proxy_itself(host, listen):
    assert "this proxy's own address" in check(f"http://{host}:8080/", ["*"], listening=((listen, 8080),))
    assert check(f"http://{host}:8081/", ["*"], listening=((listen, 8080),)) == ["127.0.0.1"]
