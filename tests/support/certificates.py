"""Throw-away certificate authorities, for the stand-ins and for mitmproxy."""

import ipaddress
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from mitmproxy.certs import CertStore

NAMES = (
    "localhost",
    "api.z.ai",
    "openrouter.ai",
    "api.deepseek.com",
    "api.anthropic.com",
    "api.groq.com",
    "dashscope.aliyuncs.com",
    "generativelanguage.googleapis.com",
    "mcp.exa.ai",
    "search.parallel.ai",
    "*.example.test",
)


class Authority:
    """`path` is the root certificate. The servers' certificate covers `NAMES` and 127.0.0.1."""

    CRITICAL = (x509.BasicConstraints,)

    def __init__(self, folder):
        self._key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        root = self._issue("Test root", self._key, x509.BasicConstraints(True, None), signs_certificates)
        names = [*map(x509.DNSName, NAMES), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        leaf = self._issue("Test server", key, x509.SubjectAlternativeName(names))
        self.path, self._server = folder / "root.pem", folder / "server.pem"
        self.path.write_bytes(root)
        self._server.write_bytes(leaf + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))

    def server(self, http2=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._server)
        context.set_alpn_protocols(["h2", "http/1.1"] if http2 else ["http/1.1"])
        return context

    def _issue(self, subject, key, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=Test root"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, self.CRITICAL))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


@cache
def _proxy_ca_files():
    with tempfile.TemporaryDirectory() as folder:
        CertStore.create_store(Path(folder), "mitmproxy", 2048)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def put_proxy_ca(folder):
    """Give mitmproxy's folder a CA, the same for all, since making a key takes longer than most tests."""
    folder.mkdir(exist_ok=True)
    for name, content in _proxy_ca_files().items():
        (folder / name).write_bytes(content)


def trusting(*paths):
    """A client's SSL context that trusts these roots and no other."""
    return ssl.create_default_context(cadata="".join(path.read_text() for path in paths))
