"""The names that models give to web tools."""

import re

from websearch.tools.model import Kind

# A space stands for any separator, or none.
COMMON_NAMES: dict[str, Kind] = {
    "web search": "search",
    "search web": "search",
    "web fetch": "fetch",
    "fetch web": "fetch",
}
_ENGINES = ("google", "bing", "brave", "duckduckgo", "ddg", "baidu", "tavily", "exa", "searxng")
# What models call from their training, whatever was declared. A name that may mean local files, such as `search`,
# `open` or `repo_browser.search`, must never be here: its query would leave the machine.
_TRAINED_NAMES: dict[Kind, tuple[str, ...]] = {
    "search": (
        *("browser search", "internet search", "search internet", "online search", "search the web"),
        *(form.format(engine) for engine in _ENGINES for form in ("{} search", "{} web search", "search {}")),
    ),
    "fetch": ("browser open", "browse page", "fetch url", "url fetch", "fetch web page", "visit web page"),
}
WEB_NAMES = COMMON_NAMES | {name: kind for kind, names in _TRAINED_NAMES.items() for name in names}
NAME_PREFIXES = ("functions.", "call:")  # Of Kimi and gpt-oss, and of Gemma.

# Parts of the names that clients give to their own tools, such as `mcp__brave__brave_web_search`.
_IN_CLIENT_NAMES: dict[Kind, re.Pattern[str]] = {
    "search": re.compile(r"web.?search|search.?web|browser_search", re.IGNORECASE),
    "fetch": re.compile(r"web.?(?:fetch|extract)|fetch.?(?:web|url)|^fetch$", re.IGNORECASE),
}
# This is narrower, because a URL in such a tool's result may be fetched. The last form is Codex's.
_SURELY_WEB = re.compile(r"web[_-]?(?:search|fetch)|^web[_.]*run$", re.IGNORECASE)

_SEPARATORS = re.compile(r"[\s_.:\-]+")
_PREFIX = re.compile(f"^(?:{'|'.join(map(re.escape, NAME_PREFIXES))})", re.IGNORECASE)
_MARKUP = re.compile(r"[<\[{(]")


def without_prefix(name: str) -> str:
    return _PREFIX.sub("", name.strip())


def _folded(name: str) -> str:
    return _SEPARATORS.sub("", without_prefix(name)).lower()


_KINDS = {_folded(name): kind for name, kind in WEB_NAMES.items()}
_STARTS = {name[:end] for name in _KINDS for end in range(len(name) + 1)}


def bare_name(name: str) -> str:
    """Return a name without the markup that a server leaves in it when it half parses a call."""
    return _MARKUP.split(name, maxsplit=1)[0].strip()


def kind_of(name: str) -> Kind | None:
    """Return the kind of web tool that the whole name stands for, ignoring case and separators."""
    return _KINDS.get(_folded(name))


def seems_to_serve(name: str, kind: Kind) -> bool:
    """Return whether a client's tool seems to search or to fetch, so that the model needs no other."""
    return bool(_IN_CLIENT_NAMES[kind].search(name))


def returns_web_text(name: str) -> bool:
    """Return whether a tool's results come from the web. The name may have a namespace before it."""
    return bool(_SURELY_WEB.search(name) or kind_of(name.rpartition("__")[2]))


def is_common_name(name: str) -> bool:
    return _folded(name) in map(_folded, COMMON_NAMES)


def may_become_web_name(start: str) -> bool:
    """Return whether a name that is still arriving may turn out to be a web tool's."""
    return _folded(start) in _STARTS or any(prefix.startswith(start.lower()) for prefix in NAME_PREFIXES)
