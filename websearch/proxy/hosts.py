"""Which hosts are decrypted, and who may use the proxy."""

import ipaddress
import os
from collections.abc import Iterable
from fnmatch import fnmatchcase

import httpx

from websearch.config import Config
from websearch.outbound import is_loopback

_BASE_URL_VARIABLES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
_SEARCH_BY_THEMSELVES = ("api.anthropic.com", "api.openai.com")


def matches(patterns: Iterable[str], host: str, port: int) -> bool:
    host = host.lower().rstrip(".")
    spellings = (host, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    return any(pattern == each or fnmatchcase(each, pattern) for pattern in patterns for each in spellings)


def _base_url_hosts() -> list[str]:
    hosts = []
    for variable in _BASE_URL_VARIABLES:
        try:
            url = httpx.URL(os.environ.get(variable, "").strip())
        except httpx.InvalidURL:
            continue  # The client will complain of it.
        if url.host and url.host not in _SEARCH_BY_THEMSELVES:
            hosts.append(url.netloc.decode())
    return hosts


class Hosts:
    def __init__(self, config: Config, extra: Iterable[str] = ()) -> None:
        self._config = config
        self._watched = (*config.hosts, *config.extra_hosts, *map(str.lower, extra), *_base_url_hosts())
        self._clients = [ipaddress.ip_network(network, strict=False) for network in config.allow_clients]

    def skips(self, host: str, port: int) -> bool:
        return matches(self._config.skip_hosts, host, port)

    def watches(self, host: str, port: int) -> bool:
        return matches(self._watched, host, port) and not self.skips(host, port)

    def is_native(self, host: str, port: int) -> bool:
        return matches(self._config.intercept.native_hosts, host, port)

    def admits(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer.partition("%")[0])
        address = getattr(address, "ipv4_mapped", None) or address
        return is_loopback(str(address)) or any(address in network for network in self._clients)
