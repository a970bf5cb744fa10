"""The variables that send a command through the proxy, and the hosts that the proxy must then watch."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from websearch.clients.base import Client
from websearch.clients.discovery import ClientSettings, base_url, is_on, is_this_machine
from websearch.clients.hosts import WatchedHosts, provider_hosts
from websearch.common import hosts
from websearch.config import Config
from websearch.config.resolution import OUR_SWITCHES, users_variables
from websearch.launcher.errors import CommandError

PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy")

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_LOOPBACK_NETWORK = "127.0.0.0/8"
_NETWORK = re.compile(r"[\da-fA-F.:]+/\d+")
_NO_PROXY = ("NO_PROXY", "no_proxy")


class CommandEnvironment:
    """How one command's traffic is routed."""

    def __init__(
        self,
        config: Config,
        client: Client | None,
        found: ClientSettings,
        more_hosts: Sequence[str] = (),
        running: WatchedHosts | None = None,
    ) -> None:
        """`running` holds the hosts of a proxy that is not ours to start. One that we start is told of `watched`."""
        self.client, self.found = client, found
        search_hosts = client.search_hosts if client else ()
        self.watched = [*more_hosts, *search_hosts, *provider_hosts(found, client)]
        self.hosts = running or WatchedHosts.of(config, self.watched)
        self.switches: dict[str, str] = {}
        self.exports: dict[str, str] = {}
        self.unset = list(client.hidden_variables) if client else []  # Variables that the command must not inherit.
        if client and all(map(self.hosts.watches, search_hosts)):  # Or its queries would go to the real service.
            users_own = users_variables(os.environ)
            ours = {name: value for name, value in client.switches.items() if name not in users_own}
            self.exports = found.exports
            if "search" in found.denied:
                self.unset += ours  # An earlier `websearch env` may have set them.
            else:
                self.switches = ours
        self._listed = [_host(entry) for entry in WatchedHosts.of(config, self.watched).watched]
        is_listed = any(map(is_this_machine, self._listed)) or any(hosts.matches(self._listed, x) for x in _LOOPBACK)
        self.watches_loopback = found.may_be_local or is_listed

    def keep_loopback_away(self) -> None:
        self.watches_loopback = False
        self._listed = [host for host in self._listed if not is_this_machine(host)]

    @property
    def providers(self) -> list[str]:
        """Every host that may be a provider, and so must not bypass us. Some are globs."""
        return [*_LOOPBACK, *self._listed] if self.watches_loopback else self._listed

    def variables(self, proxy_url: str) -> dict[str, str]:
        variables = dict.fromkeys(PROXY_VARIABLES, proxy_url) | self.switches | self.exports
        if self.switches:
            ours = [*os.getenv(OUR_SWITCHES, "").split(), *map("=".join, self.switches.items())]
            variables[OUR_SWITCHES] = " ".join(dict.fromkeys(ours))
        providers = self.providers
        for name, other in (_NO_PROXY, _NO_PROXY[::-1]):
            if name in os.environ or not self.watches_loopback:
                # Programs read one or the other, so a new one must not hide the user's.
                entries = _entries(os.getenv(name, os.getenv(other, "")))
                kept = [entry for entry in entries if not any(_bypasses(entry, host) for host in providers)]
                added = () if self.watches_loopback else (*_LOOPBACK, _LOOPBACK_NETWORK)
                variables[name] = ",".join(dict.fromkeys([*kept, *added]))
        return variables

    @property
    def direct(self) -> list[str]:
        """What went around the user's own proxy, and still must."""
        entries = [entry for name in _NO_PROXY for entry in _entries(os.getenv(name, ""))]
        covered = [
            host for host in self.providers if any(_bypasses(each, host) for each in entries) and "*" not in host
        ]
        named = (entry if _NETWORK.fullmatch(entry) else _host(entry).removeprefix("*.") for entry in entries)
        return list(dict.fromkeys([*_LOOPBACK, *covered, *named]))

    @property
    def options(self) -> list[tuple[str, object]]:
        """The mitmproxy options that tell the addon of this command."""
        found = self.found
        named = {
            "websearch_hosts": self.watched,
            "websearch_direct": self.direct,
            "websearch_local_ports": [str(port) for port in found.local_ports],
            "websearch_client": [self.client.title] if self.client else [],
            "websearch_switched_on": ["search"] if self._has_search_switch_on else [],
            "websearch_denied": [f"{kind}:{reason}" for kind, reason in found.denied.items()],
            "websearch_sandboxed": ["true"] if found.sandboxed else [],
        }
        return [(name, value) for name, values in named.items() for value in dict.fromkeys(values)]

    @property
    def _has_search_switch_on(self) -> bool:
        """Whether the CLI will show its search tool, unless its own rules deny that."""
        switch = next(iter(self.client.switches), "") if self.client else ""
        return is_on(self.switches.get(switch) or os.getenv(switch, ""))

    def bypassed_by(self, no_proxy: str) -> str | None:
        """A provider that this value of NO_PROXY keeps away from us."""
        candidates = [url.host for url in self.found.base_urls] or self._listed
        return next((host for host in candidates if any(_bypasses(each, host) for each in _entries(no_proxy))), None)


def chain_options(own_port: int) -> list[str]:
    """mitmproxy's arguments for chaining to the proxy that the environment names, unless that is itself."""
    kind = next((kind for kind in ("https", "all", "http") if _proxy_variable(kind)), None)
    if kind is None or _proxy_variable("no") == "*":
        return ["--mode", "regular"]
    value = _proxy_variable(kind)
    url = base_url(value)
    if not url or url.port == 0 or url.scheme not in ("http", "https"):  # It is not shown: it may hold a password.
        cure = "set it to http://HOST:PORT or https://HOST:PORT, or unset it"
        raise CommandError(f"cannot chain to the proxy in {kind.upper()}_PROXY: {cure}")
    if url.port == own_port and url.is_local:
        return ["--mode", "regular"]
    arguments = ["--mode", f"upstream:{url.scheme}://{url.address}"]
    login = urlsplit(value if "://" in value else f"//{value}")
    if login.username:
        arguments.append(f"--upstream-auth={unquote(login.username)}:{unquote(login.password or '')}")
    return arguments


def _proxy_variable(kind: str) -> str:
    return os.getenv(f"{kind}_proxy", os.getenv(f"{kind.upper()}_PROXY", ""))


def _entries(no_proxy: str) -> list[str]:
    return no_proxy.replace(",", " ").split()


def _host(entry: str) -> str:
    """`entry` without its scheme, port and path."""
    if hosts.address(entry):
        return entry.strip("[]")
    with suppress(ValueError):
        return urlsplit(entry if "://" in entry else f"//{entry}").hostname or entry
    return entry


def _bypasses(entry: str, provider: str) -> bool:
    """Whether any client could read a NO_PROXY entry as covering `provider`, which may be a glob."""
    name = _host(entry).removeprefix("*.").lstrip(".")
    return hosts.matches([entry], provider) or hosts.under(name, provider) or hosts.matches([provider], name)
