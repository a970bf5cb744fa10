"""Finding keys, and keeping them out of text."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import httpx

MASK = "[redacted]"

# A name is a credential's if one of its words is, so `api_key` and `accessToken` count, but not `keywords` or `author`.
_CREDENTIAL_WORD = re.compile(
    r"[a-z]*(?:key|token|secret|password|passwd|passphrase|cookie|credential|signature)s?"
    r"|pass(?:code)?|o?auth|authori[sz]ation|authentication"
)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_QUERY_PARAMETER = re.compile(r"[?&]([\w.-]{1,100})=([^&#]+)")
# Of all that is named like a credential, these stay the same from one request of a user to the next.
_IDENTITY_HEADERS = (b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key")
# Local servers take any key, so people set words: `lmstudio`, `not-needed`, `sk-no-key-required`.
_WORDS = re.compile(r"(?=.{,24}$)(?:(?:[A-Z]?[a-z]{1,14}+|[A-Z]{1,14}+)(?:[-_ .]|$))+")
_ERROR_KEY = re.compile(r'"error"\s*[:,}](?!\s*null)')
_RANDOM_LOOKING = re.compile(r"(?=.*\d)[\w+=.~-]{16,}")
_LOGIN = re.compile(r"://([^\s/?#]+)@")
_PARAMETER = re.compile(r"[?&#]([^\s?&#=]{1,100})=([^\s&#]+)")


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
        yield from (part for part in parts if is_credential_name(name) or _RANDOM_LOOKING.fullmatch(part))


@lru_cache(maxsize=256)
def is_credential_name(name: str | bytes) -> bool:
    text = name.decode(errors="replace") if isinstance(name, bytes) else name
    return any(_CREDENTIAL_WORD.fullmatch(word.lower()) for word in _WORD.findall(text))


def _credentials_in(path: str) -> list[str]:
    """Return the values of the query's parameters that are named like a credential."""
    return [value for name, value in _QUERY_PARAMETER.findall(path) if is_credential_name(name)]


def without_credentials(path: str) -> str:
    def masked(parameter: re.Match[str]) -> str:
        return parameter[0].removesuffix(parameter[2]) + MASK if is_credential_name(parameter[1]) else parameter[0]

    return _QUERY_PARAMETER.sub(masked, path) if "?" in path else path


class Redactor:
    """A key that may be an ordinary word is masked only in errors: in a query or a result it is that word."""

    def __init__(self, secrets: Iterable[str], shortest_in_error: int = 4) -> None:
        secrets = set(secrets)
        self._in_error = _spellings(each for each in secrets if len(each) >= shortest_in_error)
        self._in_content = _spellings(each for each in secrets if len(each) >= 8 and not _WORDS.fullmatch(each))

    def error(self, text: str) -> str:
        return _masked(text, self._in_error)

    def content(self, text: str) -> str:
        return _masked(text, self._in_content)

    def body(self, data: bytes) -> bytes:
        """A message's body, in which some lines may be errors, as events of a stream are."""
        if not any(form.encode(errors="replace") in data for form in (*self._in_error, *self._in_content)):
            return data
        lines = data.decode(errors="surrogateescape").split("\n")
        masked = (self.error(line) if _ERROR_KEY.search(line) else self.content(line) for line in lines)
        return "\n".join(masked).encode(errors="surrogateescape")


class Credentials:
    """The keys that one request carries. Most turns never need them, so they are looked for only then."""

    def __init__(self, headers: Iterable[tuple[bytes, bytes]] = (), path: str = "", user: str = "") -> None:
        self.user = user  # Of the proxy, which tells apart those who share a key.
        self._headers, self._path = headers, path

    @cached_property
    def redactor(self) -> Redactor:
        values = [value.decode(errors="replace") for name, value in self._headers if is_credential_name(name)]
        keys = [value.rpartition(" ")[2] for value in values]
        keys += [form(value) for value in _credentials_in(self._path) for form in (str, unquote)]
        return Redactor(keys, shortest_in_error=8)  # A key such as "none" must leave messages readable.

    @cached_property
    def owner(self) -> str:
        """The same for all requests of one user under one key, and no clue to that key."""
        keys = [value.rpartition(b" ")[2] for name, value in self._headers if name.lower() in _IDENTITY_HEADERS]
        keys += [value.encode(errors="replace") for value in _credentials_in(self._path)]
        who = f"websearch owner {json.dumps(self.user)}" if self.user else "websearch owner"
        return hashlib.sha256(b"\n".join([who.encode(), *sorted(set(keys))])).hexdigest()  # This value is stored.


def _spellings(secrets: Iterable[str]) -> list[str]:
    """The longest first, since one may hold another."""
    forms = {
        form
        for secret in secrets
        for form in (secret, quote(secret), quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    }
    forms |= {form.replace("/", "\\/") for form in forms}  # As some JSON encoders write it.
    return sorted(forms, key=len, reverse=True)


def _masked(text: str, forms: list[str]) -> str:
    for form in forms:
        text = text.replace(form, MASK)
    return text


def masker(credentials: Credentials, *with_urls: str) -> Callable[[str], str]:
    """It masks the request's keys, and the logins and key-like parameters of the URLs in `with_urls`."""
    source = " ".join(with_urls)
    masks, secrets = {}, []
    for login in _LOGIN.findall(source):
        masks[f"//{login}@"] = f"//{MASK}@"
        secrets.append(login.rpartition(":")[2])
    for name, value in _PARAMETER.findall(source):
        if is_credential_name(name):
            masks[f"{name}={value}"] = f"{name}={MASK}"
            secrets.append(value)
    echoes = Redactor([*secrets, *map(unquote, secrets)])

    def mask(text: str) -> str:
        for secret in sorted(masks, key=len, reverse=True):
            text = text.replace(secret, masks[secret])
        return credentials.redactor.content(echoes.content(text))

    return mask
