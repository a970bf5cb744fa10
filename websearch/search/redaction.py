"""Finding the providers' keys, and keeping them out of text."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

import httpx

MASK = "[redacted]"

_CREDENTIAL_NAME = re.compile(r"key|token|secret|auth|pass|cookie|credential|signature", re.IGNORECASE)
_RANDOM_LOOKING = re.compile(r"(?=.*\d)[\w+=.~-]{16,}")


def basic_credentials(url: httpx.URL) -> str:
    return base64.b64encode(f"{url.username}:{url.password}".encode()).decode()


def secrets_in_url(url: httpx.URL) -> Iterator[str]:
    if url.userinfo:
        yield from (url.password or url.username, basic_credentials(url))
    yield from secrets_in(url.path.split("/"))
    for name, value in url.params.multi_items():
        yield from secrets_in(value, name)


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """Values, at any depth, that are named like a key or look like one."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(item, name)
    elif isinstance(value, str) and "{" not in value:
        # A server may echo the key alone, without `Bearer` or the cookie's name.
        parts = re.findall(r"=([^;]+)", value) if name.lower() == "cookie" else value.split()[-1:]
        yield from (part for part in parts if _CREDENTIAL_NAME.search(name) or _RANDOM_LOOKING.fullmatch(part))


class Redactor:
    def __init__(self, secrets: Iterable[str], shortest: int = 4) -> None:
        forms = {
            form
            for secret in secrets
            if len(secret) >= shortest
            for form in (secret, quote(secret), quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
        }
        self._forms = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text
