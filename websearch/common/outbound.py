"""How the addon's own requests, searches and fetches, leave the machine."""

import logging
import os
import ssl
import urllib.request
from dataclasses import dataclass, field
from functools import cached_property

import httpx

from websearch.common.hosts import is_loopback, matches, under
from websearch.common.redaction import secrets_in_url

logger = logging.getLogger(__name__)

# httpx logs every URL, and some providers take their key there.
for _library in ("httpx", "httpcore"):
    logging.getLogger(_library).setLevel(logging.WARNING)

# Where the CLIs, and the libraries that they are built on, are told of a company's CA.
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
)


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _is_listed(host: str, no_proxy: str) -> bool:
    """Return whether a NO_PROXY list covers `host`. A name covers its subdomains, and a network its addresses."""
    entries = no_proxy.replace(",", " ").split()
    return matches(entries, host) or any(under(entry.lstrip("."), host) for entry in entries)


@dataclass(frozen=True)
class Route:
    """mitmproxy's upstream proxy and trust settings. The default is the environment's."""

    upstream: str | None = field(default=None, repr=False)  # May hold a password.
    direct: str = ""  # Hosts that skip the upstream proxy, as in NO_PROXY.
    ca_file: str | None = None
    ca_dir: str | None = None
    insecure: bool = False
    listening: tuple[tuple[str, int], ...] = ()

    @property
    def secrets(self) -> list[str]:
        """The upstream proxy's password, in each form that an error may quote."""
        return list(secrets_in_url(httpx.URL(self.upstream or "")))

    def is_self(self, url: httpx.URL) -> bool:
        """Whether `url` is this proxy's own address."""
        port = port_of(url)
        host = "127.0.0.1" if url.host in ("localhost", "0.0.0.0") else url.host
        everywhere = ("0.0.0.0", "::") if is_loopback(host) else ()
        return any(port == own_port and own_host in (host, *everywhere) for own_host, own_port in self.listening)

    def bypasses_upstream(self, host: str) -> bool:
        return _is_listed(host, self.direct)

    def proxy_for(self, url: httpx.URL) -> str | None:
        """The proxy that a request to `url` goes through, or None to connect directly."""
        if is_loopback(url.host):
            return None
        if self.upstream:
            return None if self.bypasses_upstream(url.host) else self.upstream
        proxies = urllib.request.getproxies_environment()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        if not proxy or _is_listed(url.host, proxies.get("no", "")):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        return None if self.is_self(httpx.URL(proxy)) else proxy

    def through(self, proxy: str | None) -> httpx.Proxy | None:
        """Return what `proxy_for` named as httpx takes it. A proxy that speaks TLS is verified like any server."""
        if proxy is None:
            return None
        return httpx.Proxy(proxy, ssl_context=self.tls if httpx.URL(proxy).scheme == "https" else None)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Takes tens of milliseconds to build, so read it once before serving."""
        if self.insecure:
            return httpx.create_ssl_context(verify=False)
        context = httpx.create_ssl_context(trust_env=False)
        # Python 3.13 would refuse the roots of some inspecting proxies, which curl and the CLIs accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        for name, file, folder in (
            ("ssl_verify_upstream_trusted_ca", self.ca_file, None),
            ("ssl_verify_upstream_trusted_confdir", None, self.ca_dir),
            *((variable, os.getenv(variable), None) for variable in CA_VARIABLES),
            ("SSL_CERT_DIR", None, os.getenv("SSL_CERT_DIR")),
        ):
            try:
                if file or folder:
                    context.load_verify_locations(file, folder)
            except OSError as error:
                cause = (
                    "holds no certificate" if isinstance(error, ssl.SSLError) else f"cannot be read ({error.strerror})"
                )
                logger.warning(
                    "websearch: %s names %s, which %s; searches and fetches go without it", name, file or folder, cause
                )
        return context
