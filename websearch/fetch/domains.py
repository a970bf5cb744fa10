"""Domain filters: `example.com` covers its subdomains, and `example.com/blog` only that part of it."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from websearch.common import hosts


def permits(url: str, allowed: Sequence[str], blocked: Sequence[str]) -> bool:
    """Whether `url` is under an allowed entry, if there are any, and under no blocked one."""
    allowed = [entry for entry in allowed if entry.strip()]
    if not allowed and not blocked:
        return True
    host, path = _place(url)
    if not host or any(_covers(entry, host, path) for entry in blocked):
        return False
    return not allowed or any(_covers(entry, host, path) for entry in allowed)


def _covers(entry: str, host: str, path: str) -> bool:
    domain, prefix = _pattern(entry)
    on_host = hosts.under(domain, host) or f"www.{host}" == domain
    return on_host and fnmatchcase(f"{path}/", f"{prefix}/*")


@lru_cache(maxsize=16384)
def _pattern(entry: str) -> tuple[str, str]:
    host, path = _place(entry.strip().removeprefix("site:"))
    return host.removeprefix("*."), path.removesuffix("/*").replace("[", "[[]")


def _place(url: str) -> tuple[str, str]:
    """The host and the path, as a server would understand them. Both are empty if `url` cannot be read."""
    try:
        parts = urlsplit("//" + re.sub(r"^[\w*+-]*:?//", "", url.strip()))
    except ValueError:
        return "", ""
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/"))
    return hosts.canonical(parts.hostname or ""), path.lower().rstrip("/")
