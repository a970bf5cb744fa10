"""Which hosts the proxy watches. The proxy decides by this, and the launcher predicts by it."""

from collections.abc import Iterable
from dataclasses import dataclass

from websearch.clients.base import Client
from websearch.clients.discovery import BaseUrl, ClientSettings, is_this_machine
from websearch.common.hosts import matches
from websearch.config import Config

_SEARCH_BY_THEMSELVES = ("api.anthropic.com", "api.openai.com")


@dataclass(frozen=True)
class WatchedHosts:
    """The first two fields hold host patterns, and `skipped` outranks `watched`."""

    watched: tuple[str, ...]
    skipped: tuple[str, ...]
    local_ports: tuple[int, ...] = ()  # If any are given, this machine's other ports are skipped unless watched.

    @classmethod
    def of(cls, config: Config, more: Iterable[str] = (), local_ports: Iterable[int] = ()) -> "WatchedHosts":
        return cls((*config.hosts, *config.extra_hosts, *more), config.skip_hosts, tuple(local_ports))

    def skips(self, host: str, port: int) -> bool:
        """Return whether traffic to this address passes unread, even if it is plain HTTP."""
        if matches(self.skipped, host, port):
            return True
        if self.local_ports and port not in self.local_ports and is_this_machine(host):
            return not matches(self.watched, host, port)
        return False

    def watches(self, host: str, port: int = 443) -> bool:
        """Return whether TLS to this host is decrypted."""
        return matches(self.watched, host, port) and not self.skips(host, port)

    def reads(self, url: BaseUrl) -> bool:
        """Return whether turns sent to this URL are read. Plain HTTP is, on any host that is not skipped."""
        if url.scheme == "http":
            return not self.skips(url.host, url.effective_port)
        return self.watches(url.host, url.effective_port)


def needs_watching(url: BaseUrl, client: Client | None = None) -> bool:
    """Return False for a provider with a search of its own, unless the CLI has no tool for that search."""
    return url.host not in _SEARCH_BY_THEMSELVES or bool(client and client.offers)


def provider_hosts(found: ClientSettings, client: Client | None = None) -> list[str]:
    """Return the hosts to watch among those that a CLI's settings name."""
    return [url.address for url in found.base_urls if needs_watching(url, client)]
