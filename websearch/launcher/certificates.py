"""mitmproxy's CA, the bundles that make one command trust it, and the certificates that the proxy takes over from it.

The system's trust store is never touched.
"""

import hashlib
import json
import os
import re
import ssl
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import certifi

from websearch.clients.discovery import ClientCertificate, ClientSettings
from websearch.common.outbound import CA_VARIABLES
from websearch.common.paths import state_folder
from websearch.launcher.errors import CommandError
from websearch.launcher.mitmproxy_process import start_mitmproxy, stop_mitmproxy

_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----")
_CA_FILE = "mitmproxy-ca.pem"

# These add to a client's roots.
_ADDING = ("NODE_EXTRA_CA_CERTS",)
# These replace the roots or outrank one that does, so they must hold the roots as well.
_REPLACING = tuple(name for name in CA_VARIABLES if name not in _ADDING)


def ca_folder() -> Path:
    return Path.home() / ".mitmproxy"


def ca_variables(remote_ca: str | None = None) -> dict[str, str]:
    """Return each CA variable, naming a file of its former roots plus our CA or a remote proxy's."""
    ours, roots = _read(remote_ca) if remote_ca else _our_ca(), _roots()
    if not ours:
        raise CommandError(
            f"{remote_ca} is missing or holds no PEM certificate: copy the proxy's mitmproxy-ca-cert.pem"
        )
    return {name: _bundle(_named_by(name) + ours) for name in _ADDING} | {
        name: _bundle((_named_by(name) or roots) + ours) for name in _REPLACING
    }


def provider_roots() -> str:
    """A file of all that the command would have trusted, a company's CA included: the proxy now checks for it."""
    return _bundle(_roots() + [found for name in CA_VARIABLES for found in _named_by(name)])


def client_certificate_options(found: ClientSettings) -> list[tuple[str, object]]:
    """Return the options that have the proxy show a CLI's client certificate to that CLI's providers alone."""
    if not found.client_certificate:
        return []
    certificate, key, passphrase = found.client_certificate
    files = [os.path.abspath(os.path.expanduser(file)) if file else "" for file in (certificate, key)]
    gateways = [f"[{url.host}]:{url.effective_port}" for url in found.base_urls if url.scheme == "https"]
    return [("websearch_client_certificates", json.dumps([gateway, *files, passphrase])) for gateway in gateways]


def decode_client_certificate(option: str) -> tuple[str, ClientCertificate]:
    """Return the host pattern and the certificate in one value of that option."""
    gateway, *certificate = json.loads(option)
    return gateway, ClientCertificate(*certificate)


def holds_ours(path: str) -> bool:
    return bool(set(_read(ca_folder() / _CA_FILE)) & set(_read(path)))


def _roots() -> list[bytes]:
    return _named_by("SSL_CERT_FILE") or _read(ssl.get_default_verify_paths().openssl_cafile) or _read(certifi.where())


def _named_by(variable: str) -> list[bytes]:
    return _read(os.getenv(variable, ""))


def _read(path: str | Path) -> list[bytes]:
    """The certificates in a PEM file, without any private key."""
    if not os.path.isfile(path):
        return []
    return [match[0] for match in _CERTIFICATE.finditer(Path(path).read_bytes())]


def _bundle(certificates: Iterable[bytes]) -> str:
    """Named by content, so that runs with different roots never change each other's file."""
    content = b"".join(certificate + b"\n" for certificate in dict.fromkeys(certificates))
    path = state_folder("trust") / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(content)
        draft.replace(path)
    return str(path)


def _our_ca() -> list[bytes]:
    folder = ca_folder()
    if not (folder / _CA_FILE).exists():
        _create_ca(folder)
    certificates = _read(folder / _CA_FILE)
    if certificates:
        return certificates
    raise CommandError(f"{folder / _CA_FILE} holds no certificate: delete it, and a new CA is made")


def _create_ca(folder: Path) -> None:
    """Made aside and then linked in, so that launchers which start together agree on one CA."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        process = start_mitmproxy(["mitmdump", "--set", f"confdir={scratch}", "--options"], subprocess.DEVNULL)
        try:
            process.wait()
        finally:
            stop_mitmproxy(process)
        with suppress(FileExistsError):
            os.link(Path(scratch, _CA_FILE), folder / _CA_FILE)
            for file in Path(scratch).iterdir():
                file.replace(folder / file.name)
