"""Parsing `store.url`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal
from urllib.parse import unquote

from websearch.config.errors import ConfigError
from websearch.config.placeholders import with_variables
from websearch.config.settings import StoreSettings

# The login ends at the last @, so a password works as people paste it, with or without percent signs.
_URL = re.compile(
    r"(?i:valkey|redis)(?P<tls>[sS]?)://(?:(?P<login>.*)@)?"
    r"(?:\[(?P<ipv6>[\da-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?(?:/(?P<number>\d{0,5}))?"
)
# The value is never shown, since it may hold a password.
_FORMS = (
    "store.url must be null for SQLite, memory, or valkey://[USER:PASSWORD@]HOST[:PORT][/NUMBER] (valkeys:// for TLS)"
)


@dataclass(frozen=True)
class ValkeyAddress:
    host: str
    port: int
    number: int
    tls: bool
    user: str = field(repr=False)
    password: str = field(repr=False)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"Valkey at {host}:{self.port}" + (f"/{self.number}" if self.number else "")


Address = Literal["memory", "sqlite"] | ValkeyAddress


def address_of(settings: StoreSettings, environment: Mapping[str, str]) -> Address:
    """Raises ConfigError."""
    try:
        url = with_variables(settings.url or "sqlite", environment)
    except ValueError as error:
        raise ConfigError(f"store.url {error}") from None
    if url.lower() in ("memory", "sqlite"):
        return "memory" if url.lower() == "memory" else "sqlite"
    match = _URL.fullmatch(url)
    if not match or not 0 < (port := int(match["port"] or 6379)) < 65536:
        raise ConfigError(_FORMS)
    if not find_spec("valkey"):
        raise ConfigError("store.url names Valkey, whose client is missing: install mitmproxy-websearch[valkey]")
    login = match["login"] or ""
    user, password = login.split(":", 1) if ":" in login else ("", login)
    host, number = match["ipv6"] or match["host"], int(match["number"] or 0)
    return ValkeyAddress(host, port, number, bool(match["tls"]), unquote(user), unquote(password))
