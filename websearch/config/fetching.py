"""The settings under `fetch` that are more than a plain value: headers and URL rewrites."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from websearch.common.text import one_line
from websearch.config import placeholders, values
from websearch.config.document import place_of
from websearch.config.errors import ConfigError
from websearch.config.settings import FetchSettings

_EXAMPLE = '"gitlab.com/*/-/blob/*": "gitlab.com/*/-/raw/*"'
_TEMPLATE = re.compile(r"(?:(https?)://)?([^/?@]+)([/?].*)?", re.IGNORECASE)
_OTHER_SYNTAX = re.compile(r"[\s\\^{}#]|\$\d|\$$|\(\.|\.[*+]\)|/\.\*")


@dataclass(frozen=True)
class Rewrite:
    """A URL to read in place of another. Each `*` of the target is filled from the pattern's, in turn."""

    scheme: str  # Empty for both.
    pattern: re.Pattern[str]
    target: str
    has_query: bool

    def applied(self, url: httpx.URL) -> str:
        """The URL to read instead, or nothing. A pattern without a query passes the URL's own on."""
        path, _, query = (url.raw_path.decode(), "", "") if self.has_query else url.raw_path.decode().partition("?")
        if self.scheme not in ("", url.scheme) or not (match := self.pattern.fullmatch(url.netloc.decode() + path)):
            return ""
        first, *rest = self.target.split("*")
        target = first + "".join(text + literal for text, literal in zip(match.groups(), rest, strict=False))
        scheme = "" if first.lower().startswith(("http://", "https://")) else f"{url.scheme}://"
        return scheme + target + (query and f"{'&' if '?' in target else '?'}{query}")


def check(settings: FetchSettings, section: Mapping[str, Any]) -> None:
    """Raises ConfigError now, while `section` can still name the line."""
    agent = settings.user_agent or ""
    if not (agent.isascii() and agent.isprintable()):
        raise ConfigError(f"{place_of(section, 'user_agent')}fetch.user_agent must be one line of ASCII")
    rewrites(settings.rewrites)


def github_token(written: str | None, environment: Mapping[str, str], place: str = "") -> str:
    """Errors never quote it."""
    start = f"{place}fetch.github_token"
    if not all(name.startswith("env:") for name in placeholders.names_in(written)):
        raise ConfigError(f"{start} takes a token or {{env:NAME}}, and no other placeholder")
    try:
        token = placeholders.with_variables(written or "", environment)
    except ValueError as error:
        raise ConfigError(f"{start} {error}") from None
    if not re.fullmatch(r"[\w.-]*", token, re.ASCII):
        raise ConfigError(f'{start} must be the token alone, or a variable written as "{{env:GITHUB_TOKEN}}"')
    return token


def rewrites(written: Mapping[str, Any]) -> tuple[Rewrite, ...]:
    found = []
    for pattern, target in written.items():
        try:
            found.append(_rewrite(pattern, target))
        except ValueError as error:
            raise ConfigError(f"{place_of(written, pattern)}fetch.rewrites {error}, as in {_EXAMPLE}") from None
    return tuple(found)


def _rewrite(pattern: str, target: object) -> Rewrite:
    if not isinstance(target, str) or not target.strip():
        raise ValueError("needs a pattern, a colon, a space and the URL to read instead")
    scheme, host, path = _parts(pattern, "pattern")
    _parts(target, "target")
    wanted = target.count("*")
    if wanted > (given := (host + path).count("*")):
        raise ValueError(f"has {wanted} * in a target and {given} in its pattern; each must stand for one of those")
    if not path:
        raise ValueError(f"needs a path in a pattern; {host}/* covers the whole site")
    if "**" in pattern:
        raise ValueError("needs only one * for any text, slashes included")
    host_expression = "([^/]*)".join(map(re.escape, host.split("*")))
    # Each * takes as little as it can and never gives it back, so no URL takes long to match.
    first, *rest = map(re.escape, httpx.URL(f"http://host{path}").raw_path.decode().split("*"))
    path_expression = (
        first
        + "".join(f"(?>(.*?){literal})" for literal in rest[:-1])
        + "".join(f"(.*){literal}" for literal in rest[-1:])
    )
    return Rewrite(scheme.lower(), re.compile(host_expression + path_expression), target.strip(), "?" in path)


def _parts(template: str, role: str) -> tuple[str, str, str]:
    """The scheme, the host and the rest."""
    other = _OTHER_SYNTAX.search(template.strip())
    if other:
        raise ValueError(f'has "{one_line(other[0]) or " "}" in a {role}, but only * is special')
    parts = _TEMPLATE.fullmatch(template.strip())
    try:
        if not parts or (parts[3] or "").startswith("//"):
            raise ValueError(template)
        host = values.host_pattern(parts[2])
        httpx.URL(f"http://host{parts[3] or ''}")
    except (ValueError, httpx.InvalidURL):
        raise ValueError(f"needs a {role} that starts with a host, or with http(s):// and a host") from None
    return parts[1] or "", host, parts[3] or ""
