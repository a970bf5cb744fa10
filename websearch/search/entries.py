"""Checking one entry under `websearch.providers` and making a `Provider` of it."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import httpx

from websearch.config import ConfigError, values
from websearch.config.errors import suggestion
from websearch.outbound import is_loopback
from websearch.search import placeholders
from websearch.search.provider import Provider
from websearch.search.redaction import secrets_in, secrets_in_url

T = TypeVar("T")

# What each type has unless the entry says otherwise. These are also the keys that it takes.
_COMMON: dict[str, Any] = {"type": "", "enabled": None, "label": "", "url": "", "headers": {}, "weight": 1}
TYPES: dict[str, dict[str, Any]] = {
    "mcp": _COMMON | {"tool": "", "args": {"query": "{query}"}},
    "searxng": _COMMON | {"label": "SearXNG", "params": {}},
    "brave": _COMMON
    | {
        "label": "Brave",
        "url": "https://api.search.brave.com/res/v1/web/search",
        "headers": {"X-Subscription-Token": "{env:BRAVE_API_KEY}"},
        "params": {},
    },
    "tavily": _COMMON
    | {
        "label": "Tavily",
        "url": "https://api.tavily.com/search",
        "headers": {"Authorization": "Bearer {env:TAVILY_API_KEY}"},
        "params": {},
    },
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Entry:
    """Its keys are checked at once, its values only when it is `built`: a provider that is off needs no key."""

    def __init__(self, id: str, written: object, built_in: Mapping[str, Any]) -> None:
        self.id = id
        self._name = f"websearch.providers.{id}"
        if not isinstance(written, Mapping | None):
            raise ConfigError(f"{self._name} must hold settings such as url or enabled")
        self.written = {key: value for key, value in (written or {}).items() if value is not None}
        self._settings = self.written
        self.type = self._read("type", values.text).lower() if "type" in self.written else self._implied_type()
        if self.type not in TYPES:
            raise ConfigError(f"{self._name}.type: unknown type {self.type}; {suggestion(self.type, TYPES)}")
        defaults = TYPES[self.type]
        for key in self.written:
            if key not in defaults:
                raise ConfigError(f"{self._name}.{key} is not a setting of type {self.type}; {self._advice(key)}")
        self._defaults = defaults | dict(built_in if built_in.get("type") == self.type else {})
        self._settings = self._defaults | self.written
        self.enabled = self._read("enabled", values.boolean) if "enabled" in self.written else None

    @property
    def url_template(self) -> object:
        return self._settings["url"]

    def built(self, environment: Mapping[str, str]) -> Provider:
        for key in ("url", "tool"):
            if self._settings.get(key) == "":
                hint = "" if "type" in self.written else ", or a type other than mcp"
                raise ConfigError(f"{self._name} needs a {key}{hint}")
        templates: dict[str, Any] = {"url": self._read("url", values.text), "headers": self._headers()}
        templates |= {key: self._read(key, _mapping) for key in ("params", "args") if key in self._settings}
        variables = self._variables(templates, environment)
        url, headers, params = (
            placeholders.fill(templates.get(key, {}), variables) for key in ("url", "headers", "params")
        )
        url = self._check("url", _url, url)
        for name, value in headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ConfigError(f"{self._name}.headers.{name} holds a character that a header cannot carry")
        # Variables in `args` wait for the search, so that one pass fills everything.
        args = templates.get("args", {})
        address = f"{url.scheme}://{url.netloc.decode()}"
        from_environment = (value for value in variables.values() if "://" not in value and value not in address)
        return Provider(
            id=self.id,
            type=self.type,
            label=self._read("label", values.text) if self._settings["label"] else f"{self.id.title()} Web Search",
            url=url,
            tool=self._read("tool", values.text) if self.type == "mcp" else "",
            headers=headers,
            params=params,
            args=args,
            variables=variables,
            fills_defaults=self.id == "exa" and "args" not in self.written,
            weight=self._read("weight", _weight),
            secrets=frozenset((*from_environment, *secrets_in_url(url), *secrets_in([headers, params, args]))),
        )

    def _implied_type(self) -> str:
        # opencode's entries have no type and always have a tool, whatever their id.
        if "tool" in self.written or self.id not in TYPES or (self.id != "searxng" and "url" in self.written):
            return "mcp"
        return self.id

    def _advice(self, key: str) -> str:
        if owners := [name for name, settings in TYPES.items() if key in settings]:
            return f"it belongs to type {' or '.join(owners)}"
        return suggestion(key, TYPES[self.type])

    def _headers(self) -> dict[str, str]:
        written = self._read("headers", _mapping)
        replaced = {name.lower() for name in written}
        kept = {name: value for name, value in self._defaults["headers"].items() if name.lower() not in replaced}
        return kept | {
            name: self._check(f"headers.{name}", _header_value, value)
            for name, value in written.items()
            if value is not None
        }

    def _variables(self, templates: Mapping[str, Any], environment: Mapping[str, str]) -> dict[str, str]:
        variables = {}
        for key, template in templates.items():
            for name in placeholders.names_in(template):
                if name.startswith("env:"):
                    variables[name] = environment.get(name[4:], "").strip()
                    if not variables[name]:
                        raise ConfigError(f"{self._name}.{key} needs the variable {name[4:]}, which is not set")
                elif key != "args":
                    raise ConfigError(f"{self._name}.{key} has the placeholder {{{name}}}; it takes only {{env:NAME}}")
                elif name not in placeholders.PARAMETERS and key in self.written:
                    advice = suggestion(name, (*placeholders.PARAMETERS, "env:NAME"))
                    raise ConfigError(f"{self._name}.args has the unknown placeholder {{{name}}}; {advice}")
        if self.type == "mcp" and "query" not in placeholders.names_in(templates["args"]):
            raise ConfigError(f"{self._name}.args has no {{query}}, so the tool would not know what to search for")
        return variables

    def _read(self, key: str, convert: Callable[[Any], T]) -> T:
        return self._check(key, convert, self._settings[key])

    def _check(self, key: str, convert: Callable[[Any], T], value: object) -> T:
        try:
            return convert(value)
        except ValueError as error:
            source = f" (from {self.url_template})" if key == "url" and _is_variable(self.url_template) else ""
            raise ConfigError(f"{self._name}.{key}{source} {error}") from None


def _is_variable(template: object) -> bool:
    return re.fullmatch(r"\{env:\w+\}", str(template)) is not None


def _mapping(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("must hold `name: value` pairs")
    return value


def _header_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else values.text(value)


def _weight(value: object) -> int:
    weight = values.number(value)
    if not 1 <= weight <= 1_000_000:
        raise ValueError("must be between 1 and 1000000; `enabled: false` turns a provider off")
    return int(weight)


def _url(typed: str) -> httpx.URL:
    typed = typed.strip("\"'")
    try:
        url = httpx.URL(typed if "://" in typed else f"http://{typed}")
        values.host_pattern(url.netloc.decode())
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    # A guessed `http` would send a remote provider's key in the clear.
    guessed_for_remote = "://" not in typed and not is_loopback(url.host) and url.port in (None, 443)
    if url.scheme not in ("http", "https") or not url.host or guessed_for_remote:
        raise ValueError("must be a URL that starts with http:// or https://")
    return url
