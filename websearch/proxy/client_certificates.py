"""Shows a company's gateway the client certificate that the CLI would have shown it."""

import asyncio
import os
from collections.abc import Callable
from functools import lru_cache

import certifi
from mitmproxy import connection, ctx, tls
from OpenSSL import SSL

from websearch.clients.discovery import ClientCertificate
from websearch.common.hosts import matches
from websearch.launcher.certificates import decode_client_certificate
from websearch.proxy.status import Status


class ClientCertificates:
    """Adds the certificate to a handshake. It must follow mitmproxy's `tlsconfig`, which sets that up."""

    name = "websearch-client-certificates"

    def __init__(self, is_own: Callable[[connection.Client], bool], status: Status) -> None:
        self._is_own, self._status = is_own, status

    async def tls_start_server(self, data: tls.TlsData) -> None:
        if not data.ssl_conn or not isinstance(data.conn, connection.Server) or not data.conn.address:
            return
        # The address decides, and not the name in the handshake, which a client chooses freely.
        host, port = data.conn.address[:2]
        for gateway, certificate in map(decode_client_certificate, ctx.options.websearch_client_certificates):
            if matches([gateway], host, port) and self._is_own(data.context.client):
                await self._show(certificate, data.ssl_conn)
                return

    async def _show(self, certificate: ClientCertificate, handshake: SSL.Connection) -> None:
        roots = ctx.options.ssl_verify_upstream_trusted_ca, ctx.options.ssl_verify_upstream_trusted_confdir
        try:
            handshake.set_context(await asyncio.to_thread(tls_context, certificate, *roots))
        except (OSError, SSL.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else "check its key and the key's passphrase"
            self._status.warn(f"the client certificate {certificate.certificate} cannot be used: {cause}")


def tls_context(certificate: ClientCertificate, ca_file: str | None, ca_folder: str | None) -> SSL.Context:
    """Return a context with the files as they are now, since companies renew short-lived certificates in place."""
    versions = tuple(os.stat(file).st_mtime_ns for file in (certificate.certificate, certificate.key) if file)
    return _load(certificate, versions, ca_file, ca_folder)


@lru_cache(maxsize=8)
def _load(certificate: ClientCertificate, _: object, ca_file: str | None, ca_folder: str | None) -> SSL.Context:
    """A connection that changes its context keeps its way of verifying, but takes the roots from the new one."""
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    context.load_verify_locations(ca_file if ca_file or ca_folder else certifi.where(), ca_folder)
    context.set_passwd_cb(lambda *_: certificate.passphrase.encode())  # Or OpenSSL would ask at the terminal.
    context.use_certificate_chain_file(certificate.certificate)
    context.use_privatekey_file(certificate.key or certificate.certificate)
    context.check_privatekey()
    return context
