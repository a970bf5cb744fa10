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
_TELLING_START = 16  # Characters of a key. Fewer may be only its kind, as "sk-ant-api03-" is.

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
_LOGIN = re.compile(r"://(?!git@)([^\s/?#]+)@")
_PARAMETER = re.compile(r"""[?&#;]([^\s?&#;=]{1,100})=([^\s&#;"<>)\\]+)""")
# In a URL these grant access too, though elsewhere they are ordinary words.
_ACCESS_PARAMETER = re.compile(r"sig|hmac|jwt|otp|pwd|sid|ticket|(?:\w+[_-])?code|\w*sess(?:ion)?[_-]?(?:id)?", re.I)
_PUBLIC_CODE = re.compile(r"(?:error|status|exit|country|lang\w*|zip|postal)[_-]code", re.IGNORECASE)

# Tokens whose issuers give them a prefix, so that they can be recognised.
_TOKEN_SHAPES = (
    r"(?:sk|gsk|xai|pplx|tvly|nvapi|csk|fw|r8)[-_](?=[\w-]{0,80}?[A-Za-z0-9]{16})(?=[\w-]{0,200}?[A-Z0-9])[\w-]{20,}",
    r"(?:[sr]k_(?:live|test)|whsec|gh[pousr]|hf|npm|do[por]_v1|shp(?:at|ss|ca)|lin_api|ntn|sbp)_[A-Za-z0-9]{16,}",
    r"(?:github_pat_|gl(?:pat|rt|dt|ptt)-|dckr_pat_|pypi-AgE|GOCSPX-|AIza|ya29\.|hvs\.|AGE-SECRET-KEY-)[\w-]{20,}",
    r"(?:xox[abeprs]|xapp)-\d[\w-]{9,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"eyJ[\w-]{8,1000}+\.[\w-]{8,}(?:\.[\w-]*)?",  # A JSON Web Token.
    r"[0-9a-f]{32}\.[A-Za-z0-9]{16}\b",  # Z.AI.
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}",  # Telegram.
    r"(?<=hooks\.slack\.com/services/)[\w/]{20,}",
    r"(?<=/api/webhooks/)\d+/[\w-]{20,}",  # Discord.
)
_TOKEN = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(_TOKEN_SHAPES)})")
_PRIVATE_KEY = re.compile(r"(BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]{16,})+")
_AUTHORIZATION = re.compile(r"\b((?i:bearer|basic|token) )([\w+/=.~-]{8,})")
_COMMAND_LOGIN = re.compile(r"""(\bcurl\b.{0,200}? (?:-u|--user)[ =]?["']?)[^\s:"']+:[^\s"']+""")
# A name, and what joins it to its value: `NAME=`, `"name": ` or `--name `.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?:(?P<name>[\w-]{1,100}+)\\?["']?\]?(?P<sign>[ \t]*(?:=>|:=|=(?!=)|:(?![:/])))"""
    r"""|(?P<option>--[\w-]{1,100}+)(?= [^-]))[ \t]*"""
)
_VALUE = re.compile(r"""\\?"(?P<double>[^"\n]+?)\\?"|'(?P<single>[^'\n]+)'|["']?(?P<bare>[^\s"']*[^\s"',;)}.])""")
_JUDGED_CHARS = 80  # Of a value. Reading each to its end would take quadratic time on `key=key=key=...`.
# These names are also those of a dictionary's key, a parser's token or a function's signature.
_AMBIGUOUS_NAME = re.compile(
    r"(?:(?:sort|cache|primary|foreign|partition|public|pub|host|hot|[bepu][aon][dks]|sep|mask|stop|\w+s)[_-]?)?"
    r"(?:key|token)|\w*(?:keys|tokens|signatures?|cookies?|credentials?|authentication|authori[sz]ation)|o?auth|pass",
    re.IGNORECASE,
)
_CERTAIN_NAME = re.compile(r"(?i:access|aws)[_-]?(?i:key|token)|[A-Z_]*(?:KEY|TOKEN|AUTH|PASS|CREDENTIALS?)")
# What stands for a secret or speaks of one: a variable, an expression, a path or a word of an error message.
_NO_SECRET = re.compile(
    r"\$[A-Za-z_]+|\$?[<\[{(].*|%\w+%|\*+|[A-Za-z_.]+[(\[].*|(?:process\.env|os\.environ).*|[~.]*/[a-z./_-]+"
    r"|(?i:none|null|nil|true|false|undefined|yes|no|not|is|was|str|string|bearer|basic|missing|required|invalid"
    r"|incorrect|expired|empty|unset|unbound|command|authentication|permission|the)"
)
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_TOKEN_RUN = re.compile(r"[A-Za-z0-9_+-]{16,}")
_CHANGE_OF_CLASS = re.compile(r"(?<=[A-Za-z])\d|(?<=\d)[A-Za-z]|(?<=[a-z])[A-Z]")
_HEXADECIMAL = re.compile(r"(?=\d{0,19}[a-f])[0-9a-f]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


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


def is_secret_parameter(name: str) -> bool:
    """Return whether a URL's parameter of that name may grant access to something."""
    return is_credential_name(name) or bool(_ACCESS_PARAMETER.fullmatch(name) and not _PUBLIC_CODE.fullmatch(name))


def has_opaque_token(text: str) -> bool:
    """Return whether the text holds a long run of characters that were drawn at random, rather than words."""
    for run in (*_ALPHANUMERIC_RUN.findall(text), *_TOKEN_RUN.findall(text)):
        if _HEXADECIMAL.search(run) or len(_CHANGE_OF_CLASS.findall(run)) * 4 >= len(run):
            return True
    return False


def loggable_url(url: str) -> str:
    """Mask a URL's login, its parameters that may grant access, and any token of a known shape.

    It does the same to every URL in a longer text.
    """

    def masked(parameter: re.Match[str]) -> str:
        return parameter[0].removesuffix(parameter[2]) + MASK if is_secret_parameter(parameter[1]) else parameter[0]

    return _TOKEN.sub(MASK, _PARAMETER.sub(masked, _LOGIN.sub(f"://{MASK}@", url)))


def mask_secrets(text: str) -> str:
    """Mask what looks like a secret in a query, such as one into which the model has pasted an error.

    A secret is known by its place or its issuer's prefix, and never by looking random alone. So commit hashes, model
    names and advisory ids stay.
    """
    text = _PRIVATE_KEY.sub(rf"\1 {MASK}", loggable_url(text))
    text = _COMMAND_LOGIN.sub(rf"\1{MASK}", text)
    text = _AUTHORIZATION.sub(_masked_authorization, text)
    pieces, position = [], 0
    for assignment in _ASSIGNMENT.finditer(text):
        name = (assignment["name"] or assignment["option"]).lstrip("-")
        if assignment.start() < position or not _ends_in_credential_word(name):
            continue
        opening = _VALUE.match(text, assignment.end(), assignment.end() + _JUDGED_CHARS)
        if not opening or not _is_secret(name, assignment["sign"] or "", opening):
            continue
        value = _VALUE.match(text, assignment.end())
        if value and value.lastgroup:
            pieces += [text[position : value.start(value.lastgroup)], MASK]
            position = value.end(value.lastgroup)
    return "".join(pieces) + text[position:]


def _masked_authorization(header: re.Match[str]) -> str:
    scheme, value = header.groups()
    follows_header_name = "authorization" in header.string[max(header.start() - 20, 0) : header.start()].lower()
    is_token = has_opaque_token(value) or (follows_header_name and not _WORDS.fullmatch(value))
    return scheme + MASK if is_token else header[0]


def _ends_in_credential_word(name: str) -> bool:
    """`API_KEY` names a key, but `KeyError` and `token_count` do not."""
    words = [word.lower() for word in _WORD.findall(name)]
    if words[-2:] in (["key", "id"], ["key", "base"]):
        return True
    return bool(words) and name != "PWD" and (words[-1] == "pwd" or bool(_CREDENTIAL_WORD.fullmatch(words[-1])))


def _is_secret(name: str, sign: str, match: re.Match[str]) -> bool:
    """Judge the value that follows a credential's name."""
    value = match["double"] or match["single"] or match["bare"]
    if _NO_SECRET.fullmatch(value):
        return False
    if _AMBIGUOUS_NAME.fullmatch(name) and not _CERTAIN_NAME.fullmatch(name):
        return has_opaque_token(value)
    # A plain word after "password:" or "--password" may be the rest of a sentence.
    is_prose = "=" not in sign and match["bare"] and name.isalpha() and not name.isupper()
    return not (is_prose and value.isalpha())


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

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return where keys stand in content, in order. The start of one counts if the text ends there."""
        found: list[tuple[int, int]] = []
        for form in self._in_content:
            if form[:_TELLING_START] in text:
                found += [match.span() for match in re.finditer(re.escape(form), text)]
                lengths = range(_TELLING_START, len(form))
                found += [(len(text) - length, len(text)) for length in lengths if text.endswith(form[:length])]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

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
    """Return a function that masks the request's keys, and the secrets of the URLs in `with_urls`."""
    source = " ".join(with_urls)
    masks, secrets = {}, _TOKEN.findall(source)
    for login in _LOGIN.findall(source):
        masks[f"//{login}@"] = f"//{MASK}@"
        secrets.append(login.rpartition(":")[2])
    for name, value in _PARAMETER.findall(source):
        if is_secret_parameter(name):
            masks[f"{name}={value}"] = f"{name}={MASK}"
            secrets.append(value)
    echoes = Redactor([*secrets, *map(unquote, secrets)])

    def mask(text: str) -> str:
        for secret in sorted(masks, key=len, reverse=True):
            text = text.replace(secret, masks[secret])
        return credentials.redactor.content(echoes.content(text))

    return mask
