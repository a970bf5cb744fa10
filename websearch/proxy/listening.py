"""Where the proxy listens, and how its own requests leave."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import quote

from mitmproxy import ctx
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.proxy import mode_specs
from mitmproxy.utils import human

from websearch.clients import CLIENTS
from websearch.common.outbound import Route

# OpenSSL's words for a chain that ends at no trusted root. An expired or misnamed certificate has another cure.
_UNKNOWN_CA = re.compile(r"unable to get local issuer|self.signed certificate|unable to verify the first")
_SERVING_MODES = (mode_specs.RegularMode, mode_specs.UpstreamMode, mode_specs.ReverseMode)


def _proxyserver() -> Proxyserver:
    return ctx.master.addons.get("proxyserver")  # type: ignore[no-any-return]


def addresses() -> tuple[tuple[str, int], ...]:
    return tuple((address[0], address[1]) for address in _proxyserver().listen_addrs())


class Interfaces:
    """Keeps the proxy on loopback while it admits nobody else. mitmproxy would listen on every interface."""

    def __init__(self) -> None:
        self._wide: dict[str, str] = {}  # For each mode that was narrowed, the same on every interface.

    async def admit_others(self, admitted: bool) -> None:
        """An address that the user named stays as it is."""
        if ctx.options.listen_host or not ctx.options.server:
            return
        modes = []
        for server in _proxyserver().servers:
            mode, spec = server.mode, server.mode.full_spec
            if admitted:
                spec = self._wide.get(spec, spec)
            elif isinstance(mode, _SERVING_MODES) and not mode.custom_listen_host and server.listen_addrs:
                without_port = spec if mode.custom_listen_port is None else spec.rpartition("@")[0]
                port = server.listen_addrs[0][1]
                spec = f"{without_port}@127.0.0.1:{port}"
                self._wide[spec] = f"{without_port}@{port}"
            modes.append(spec)
        if modes and modes != list(ctx.options.mode):
            ctx.options.update(mode=modes)
            await _proxyserver().setup_servers()


def route() -> Route:
    options, upstream = ctx.options, None
    for mode in map(mode_specs.ProxyMode.parse, options.mode):
        if isinstance(mode, mode_specs.UpstreamMode) and not upstream:
            user, _, password = (options.upstream_auth or "").partition(":")
            login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
            upstream = f"{mode.scheme}://{login}{human.format_address(mode.address)}"
    return Route(
        upstream=upstream,
        direct=",".join(options.websearch_direct) or os.getenv("no_proxy", os.getenv("NO_PROXY", "")),
        ca_file=options.ssl_verify_upstream_trusted_ca,
        ca_dir=options.ssl_verify_upstream_trusted_confdir,
        insecure=options.ssl_insecure,
        listening=addresses(),
    )


def with_cure(cause: str) -> str:
    """Return why a connection to a provider failed, and how to trust its CA if that is the cause."""
    if not _UNKNOWN_CA.search(cause):
        return cause
    if ctx.options.websearch_launched:
        return f"{cause}. If you trust its CA, name that in SSL_CERT_FILE and start websearch again"
    return f"{cause}. If you trust its CA, start mitmproxy with --set ssl_verify_upstream_trusted_ca=FILE"


def ca_file() -> Path:
    return Path(ctx.options.confdir).expanduser().absolute() / "mitmproxy-ca-cert.pem"


def _ca_variables() -> dict[str, list[str]]:
    titles: dict[str, list[str]] = {}
    for client in CLIENTS:
        name = client.ca_variables[0]
        if name != "SSL_CERT_FILE":  # Set to our CA alone, it would hide every other root.
            titles.setdefault(name, []).append(client.title)
    return titles


def ca_variables_by_client() -> str:
    return ", ".join(f"{name} ({', '.join(titles)})" for name, titles in _ca_variables().items())


def advice(host: str, port: int) -> str:
    """What to set for a client."""
    url = f"http://{human.format_address(('127.0.0.1' if host in ('0.0.0.0', '::') else host, port))}"
    if isinstance(mode_specs.ProxyMode.parse(ctx.options.mode[0]), mode_specs.ReverseMode):
        return f"set the client's base URL to {url}"
    ca = shlex.quote(str(ca_file()))
    return f"export HTTPS_PROXY={url} HTTP_PROXY={url} " + " ".join(f"{name}={ca}" for name in _ca_variables())
