"""Checks for what would keep a command from searching. Each finding comes with its cure."""

import asyncio
import os
from collections.abc import Iterator

from websearch import clients
from websearch.clients.base import Client
from websearch.clients.discovery import OWN_PROXY, base_url
from websearch.common.hosts import is_loopback
from websearch.common.outbound import Route
from websearch.config import ResolvedConfig
from websearch.config.errors import suggestion
from websearch.launcher import certificates
from websearch.launcher.asking import hosts_of, listener_at
from websearch.launcher.environment import CommandEnvironment
from websearch.launcher.errors import CommandError
from websearch.reports.status import ProxyDescription

_PROBE_SECONDS = 0.15
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy")


def search_warnings(config: ResolvedConfig, roots: str) -> list[str]:
    """Return what the proxy will say of its search providers, without waiting for it to start."""
    # Imported only now, while the proxy starts on another core.
    from websearch.search.backends import embedded
    from websearch.search.health import start_up_failures

    providers = config.search_providers.providers
    if not providers:
        cure = "run `websearch searxng` or set SEARXNG_URL"
        if embedded.is_installed():
            return [f"queries go to {embedded.ENGINES} through the embedded search. For a search of your own, {cure}"]
        return [f"no search provider is configured: {cure}, or add one under websearch.providers in the settings"]
    # Loading the roots is slow, and plain HTTP needs none.
    is_plain = all(each.url.scheme == "http" for each in providers if each.type == "searxng")
    route = Route(ca_file=roots, insecure=is_plain and not any(name.lower().endswith("_proxy") for name in os.environ))
    _ = route.tls  # Not within the probe's time.
    return asyncio.run(start_up_failures(providers, route, _PROBE_SECONDS, late_fails=False))


def shell_route() -> Route:
    """The environment's route, except through this product, which may be stopped or may answer searches itself."""
    named = (base_url(value) for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES)
    local = {(url.host, url.port) for url in named if url and url.port and is_loopback(url.host)}
    # "::" covers loopback under any of its names.
    ours = tuple(("::", port) for host, port in local if listener_at(host, port) != "other")
    return Route(ca_file=certificates.provider_roots(), listening=ours)


def missing_from_proxy(client: Client, description: ProxyDescription) -> Iterator[str]:
    """Yield what a running proxy lacks in order to give this CLI a search tool."""
    for host in client.search_hosts:
        if not hosts_of(description).watches(host):
            yield (
                f"{client.title} gets no search from the proxy, which does not watch {host}: "
                "add that to `extra_hosts` in its settings, and keep it out of `skip_hosts`"
            )
    if client.offers and "search" not in description.offered_tools:
        yield f"{client.title} has no search tool: the proxy's settings need `intercept: {{offer: true}}` to add one"


def unknown_to_proxy(environment: CommandEnvironment) -> Iterator[str]:
    """Yield each denial in a CLI's settings, which a proxy that the launcher did not start may not see."""
    for reason in dict.fromkeys(environment.found.denied.values()):
        yield f"{reason} A proxy that runs by itself cannot always tell that: start the CLI with `websearch run`"


def in_settings(environment: CommandEnvironment, proxy_url: str | None = None) -> Iterator[str]:
    """Yield what in a CLI's settings keeps its turns from the proxy. No value is shown, as it may hold a password."""
    yield from environment.found.unreadable
    yield from environment.found.warnings
    for name, value, source in environment.found.overrides:
        if name.lower() == "no_proxy":
            host = environment.bypassed_by(value)
            if host:
                yield f"{name} in {source} can keep {host} away from the proxy, and so from search: remove that entry"
        elif name.lower() in ("https_proxy", "http_proxy", OWN_PROXY) and value != proxy_url:
            yield (
                f"{source} sets {name}, which can send turns around this proxy: remove it there. "
                "If it names a company's proxy, export that as HTTPS_PROXY, and websearch chains to it"
            )
        elif environment.client and name in environment.client.ca_variables[:1] and not certificates.holds_ours(value):
            yield f"{source} sets {name}, which may hide our CA: export it instead, and websearch adds to it"
    for url in environment.found.base_urls:
        if environment.hosts.skips(url.host, url.effective_port):
            yield f"{url.address}, from {url.source}, is in skip_hosts, so it gets no search"


def known_client(name: str | None) -> Client | None:
    """Return the CLI that the user named, if any. Raises CommandError for a name that is not known."""
    if name is None:
        return None
    client = clients.named(name)
    if not client:
        programs = (each.programs[0] for each in clients.CLIENTS)
        raise CommandError(f"{name} is not a known CLI; {suggestion(name, programs)}", 2)
    return client
