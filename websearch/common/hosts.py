"""Host names and addresses: their one spelling, and the patterns that cover them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import idna

Address = IPv4Address | IPv6Address

_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([\d*?]+)")


def canonical(host: str) -> str:
    """Lower case and punycode, without brackets or a final dot."""
    if not host.isascii():
        with suppress(UnicodeError):
            host = ".".join(label and idna.encode(label, uts46=True).decode() for label in host.split("."))
    return host.lower().strip("[].")


@lru_cache(maxsize=1024)
def address(host: str) -> Address | None:
    """The address that `host` spells, if it is one. An IPv4 address mapped into IPv6 is the IPv4 one."""
    try:
        parsed = ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        return None
    return getattr(parsed, "ipv4_mapped", None) or parsed


def is_loopback(host: str) -> bool:
    literal = address(host)
    return literal.is_loopback if literal else under("localhost", host)


def matches(patterns: Iterable[str], host: str | Address, port: int | None = None) -> bool:
    """A pattern is a glob, an address or a network, with an optional port. Without `port`, any of them counts.

    Globs cover only names as they were written, so an `Address` that a name resolved to matches none.
    """
    return _matches(tuple(patterns), host, port)


@lru_cache(maxsize=256)  # Every turn asks about the same host.
def _matches(patterns: tuple[str, ...], host: str | Address, port: int | None) -> bool:
    name, literal = (canonical(host), address(host)) if isinstance(host, str) else (None, host)
    for place, ports in map(_pattern, patterns):
        if isinstance(place, str):
            covered = name is not None and fnmatchcase(name, place)
        else:
            covered = literal is not None and literal in place
        if covered and (port is None or fnmatchcase(str(port), ports)):
            return True
    return False


def under(domain: str, host: str) -> bool:
    """Whether `host` is `domain`, which may be a glob, or a subdomain of it."""
    return bool(domain) and matches((domain, f"*.{domain}"), host)


@lru_cache(maxsize=16384)
def _pattern(entry: str) -> tuple[IPv4Network | IPv6Network | str, str]:
    place, ports = with_port.groups() if (with_port := _WITH_PORT.fullmatch(entry.strip())) else (entry.strip(), "*")
    try:
        return ip_network(address(place) or place.strip("[]"), strict=False), ports
    except ValueError:
        return canonical(place), ports
