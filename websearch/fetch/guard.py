"""Which addresses a page may be fetched from."""

import asyncio
import socket
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_network

import httpx

from websearch.common import hosts
from websearch.common.hosts import Address
from websearch.common.outbound import Route, port_of
from websearch.extract.model import PageError

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# What `is_global` passes in some or all Python versions. The first is Azure's host service.
_NOT_PUBLIC = tuple(
    map(ip_network, ("168.63.129.16", "192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4", "2001::/23", "3fff::/20"))
)
_LOCAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".intranet", ".lan", ".home", ".corp", ".arpa")
_LOOKUP_SECONDS_BEHIND_PROXY = 1


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        inner = address.ipv4_mapped or address.sixtofour
        if inner:
            return is_public(inner)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def literal(host: str) -> Address | None:
    """The address that `host` spells, in any form that a resolver accepts, such as `0x7f.1` or `2130706433`."""
    address = hosts.address(host)
    if address:
        return address
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


def resolve(host: str) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class Guard:
    def __init__(self, allow_hosts: Sequence[str], route: Route, resolver: Executor | None = None) -> None:
        self._route = route
        self._allowed = allow_hosts
        self._resolver = resolver

    async def addresses(self, url: httpx.URL, proxied: bool) -> list[Address]:
        """The addresses of `url` that may be contacted, IPv4 first. Empty if only the proxy can resolve it."""
        host = hosts.canonical(url.raw_host.decode())
        found = await self._look_up(host, proxied)
        if any(self._is_self(url, address) for address in found):
            raise PageError(f"{url.netloc.decode()} is this proxy's own address.", "url_not_allowed")
        if not found and not proxied:
            raise PageError(f"The name {host} does not resolve.")
        if hosts.matches(self._allowed, host, port_of(url)):
            return found
        if not found and ("." not in host or host.endswith(_LOCAL_SUFFIXES)):
            raise _not_public(host)
        for address in found:
            if not is_public(address) and not hosts.matches(self._allowed, address, port_of(url)):
                raise _not_public(host if host == str(address) else f"{host} ({address})")
        return found

    def is_exception(self, url: httpx.URL, addresses: Sequence[Address]) -> bool:
        """Whether `fetch.allow_hosts` may be all that let `addresses` through."""
        return not all(map(is_public, addresses)) if addresses else hosts.matches(self._allowed, url.host)

    async def _look_up(self, host: str, proxied: bool) -> list[Address]:
        address = literal(host)
        if address:
            return [address]
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS_BEHIND_PROXY if proxied else None):
                answers = await asyncio.get_running_loop().run_in_executor(self._resolver, resolve, host)
        except (OSError, UnicodeError):
            return []
        return sorted(dict.fromkeys(filter(None, map(literal, answers))), key=lambda address: address.version)

    def _is_self(self, url: httpx.URL, address: Address) -> bool:
        port = port_of(url)
        if all(own != port for _, own in self._route.listening):
            return False
        on_all_interfaces = any(host in ("", "0.0.0.0", "::") and own == port for host, own in self._route.listening)
        return self._route.is_self(url.copy_with(host=str(address))) or (on_all_interfaces and _is_local(address))


def _is_local(address: Address) -> bool:
    """Return whether the address is this machine's own, since only those can be bound."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((str(address), 0))
        return True
    return False


def _not_public(host: str) -> PageError:
    return PageError(f"{host} is not a public address. The user can list it in fetch.allow_hosts.", "url_not_allowed")
