"""The variables that send a command through the proxy."""

import ipaddress
import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatch
from urllib.parse import urlsplit

from websearch.config import Config

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_NO_PROXY = ("NO_PROXY", "no_proxy")


def proxy_variables(port: int, providers: Sequence[str]) -> dict[str, str]:
    variables = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"), f"http://127.0.0.1:{port}")
    for name in _NO_PROXY:
        if name in os.environ:
            kept = (entry for entry in _entries(name) if not any(_bypasses(entry, host) for host in providers))
            variables[name] = ",".join(kept)
    return variables


def provider_hosts(config: Config, more: Sequence[str]) -> list[str]:
    """Every host that may be a provider, and so must not bypass us. Some are globs."""
    base_urls = filter(None, map(os.getenv, ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")))
    return [_host(entry) for entry in (*_LOOPBACK, *config.hosts, *config.extra_hosts, *more, *base_urls)]


def direct_hosts(providers: Sequence[str]) -> list[str]:
    """What went around the user's own proxy before, and still must. The addon reads no networks, so they are named."""
    entries = [entry for name in _NO_PROXY for entry in _entries(name)]
    covered = [host for host in providers if any(_bypasses(entry, host) for entry in entries) and "*" not in host]
    return list(dict.fromkeys([*_LOOPBACK, *covered, *(_host(entry).removeprefix("*.") for entry in entries)]))


def _entries(variable: str) -> list[str]:
    return os.getenv(variable, "").replace(",", " ").split()


def _host(entry: str) -> str:
    """`entry` without its scheme, port and path."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(entry))
    with suppress(ValueError):
        return urlsplit(entry if "://" in entry else f"//{entry}").hostname or entry
    return entry


def _bypasses(entry: str, provider: str) -> bool:
    """Whether any client could read a NO_PROXY entry as covering `provider`, which may be a glob."""
    try:
        network = ipaddress.ip_network(entry, strict=False)
        return ipaddress.ip_address(provider) in network
    except ValueError:
        name = _host(entry).lstrip(".")
    return fnmatch(f".{provider}", f"*.{name.removeprefix('*.')}") or fnmatch(name, provider)
