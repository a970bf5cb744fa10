"""How the addon's own requests, searches and fetches, leave the machine."""

import ipaddress
import logging
import os
import ssl
import urllib.request
from dataclasses import dataclass, field
from functools import cached_property

import httpx

# httpx logs every URL, and some providers take their key there.
for _library in ("httpx", "httpcore"):
    logging.getLogger(_library).setLevel(logging.WARNING)


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        name = host.lower().rstrip(".")
        return name == "localhost" or name.endswith(".localhost")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@dataclass(frozen=True)
class Route:
    """mitmproxy's upstream proxy and trust settings. The default is the environment's."""

    upstream: str | None = field(default=None, repr=False)  # May hold a password.
    ca_file: str | None = None
    ca_dir: str | None = None
    insecure: bool = False
    listening: tuple[tuple[str, int], ...] = ()

    def is_self(self, url: httpx.URL) -> bool:
        """Whether `url` is this proxy's own address."""
        port = url.port or (443 if url.scheme == "https" else 80)
        local = is_loopback(url.host) or url.host in ("0.0.0.0", "::")
        return any(
            port == own_port and (url.host == host or (local and host in ("0.0.0.0", "::", "127.0.0.1", "::1")))
            for host, own_port in self.listening
            if url.host == host or not url.host.startswith("127.") or host in ("0.0.0.0", "::")
        )

    def proxy_for(self, url: httpx.URL) -> str | None:
        """The proxy that a request to `url` goes through, or None to connect directly."""
        if is_loopback(url.host):
            return None
        if self.upstream:
            return self.upstream
        proxies = urllib.request.getproxies_environment()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        if not proxy or urllib.request.proxy_bypass(url.host):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        return None if self.is_self(httpx.URL(proxy)) else proxy

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Takes tens of milliseconds to build, so read it once before serving."""
        if self.insecure:
            return httpx.create_ssl_context(verify=False)
        context = httpx.create_ssl_context(trust_env=False)
        for file, folder in ((self.ca_file, self.ca_dir), (os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))):
            if (file and os.path.isfile(file)) or folder:
                context.load_verify_locations(file if file and os.path.isfile(file) else None, folder)
        return context
