"""An entry under `websearch.providers`: its settings, and the search provider that they make."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import httpx

from websearch.common.hosts import is_loopback
from websearch.common.redaction import secrets_in, secrets_in_url
from websearch.config import placeholders, schema, values
from websearch.config.document import place_of, restricted
from websearch.config.errors import ConfigError, suggestion

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_Limit = Annotated[int, values.Between(1, 10_000)]


@dataclass(frozen=True)
class Entry:
    """The keys of every type. A backend names its own, and their defaults, with an instance of a subclass."""

    type: str = ""
    enabled: bool | None = None
    label: str = ""
    url: str = field(default="", repr=False)
    headers: Mapping[str, Any] = field(default_factory=dict, repr=False)
    weight: Annotated[float, values.weight] = 1


@dataclass(frozen=True)
class ApiEntry(Entry):
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Terms:
    """A service's own words for the values of two placeholders."""

    recency: Mapping[str, Any] = field(default_factory=dict)
    country: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TemplateEntry(Entry):
    args: Mapping[str, Any] = field(default_factory=lambda: {"query": "{query}"}, repr=False)
    terms: Terms = field(default_factory=Terms)


@dataclass(frozen=True)
class McpEntry(TemplateEntry):
    tool: str = ""


@dataclass(frozen=True)
class Fields:
    """Paths within one result."""

    title: tuple[str, ...] = ("title",)
    url: tuple[str, ...] = ("url",)
    snippet: tuple[str, ...] = ("snippet",)
    date: tuple[str, ...] = ("date",)
    text: tuple[str, ...] = ()


@dataclass(frozen=True)
class Limits:
    results: _Limit = 10_000
    query_chars: _Limit = 10_000
    query_words: _Limit = 10_000


@dataclass(frozen=True)
class JsonEntry(ApiEntry, TemplateEntry):
    method: Literal["get", "post"] = "post"
    results: str = "results"
    fields: Fields = field(default_factory=Fields)
    answer: str = ""
    escaped: bool = False
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class SearchProvider:
    """An entry that is on, with its variables filled in."""

    id: str
    type: str
    label: str
    url: httpx.URL = field(default_factory=httpx.URL, repr=False)
    tool: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    args: Mapping[str, Any] = field(default_factory=dict, repr=False)  # Placeholders are filled for each search.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # By placeholder: `env:NAME`.
    fills_defaults: bool = False  # Whether `args` gets defaults for the parameters that the model left out.
    weight: int = 1  # 0 keeps a provider for failover only.
    last_resort: bool = False  # Asked only when all others have failed, not when they are slow.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    entry: Entry = field(default_factory=Entry)  # For the keys that only its backend reads.

    @property
    def terms(self) -> Terms:
        return getattr(self.entry, "terms", Terms())

    @property
    def address(self) -> str:
        """The URL without the parts that may hold a key."""
        path = self.url.path.rstrip("/") if self.type == "searxng" else ""
        return f"{self.url.scheme}://{self.url.netloc.decode()}{path}"


class WrittenEntry:
    """A search provider's entry as written.

    Its values are checked only when it is built, so one that is off needs no key.
    """

    def __init__(self, id: str, section: Mapping[str, Any], built_in: Mapping[str, Any], types: Mapping[str, Entry]):
        """`section` holds all entries, and `types` the defaults of each type."""
        self.id, self._types = id, types
        self._name, self._place = f"websearch.providers.{id}", place_of(section, id)
        if not isinstance(written := section.get(id), Mapping | None):
            raise ConfigError(f"{self._place}{self._name} must hold settings such as url or enabled")
        written = written or {}
        self._written = restricted(written, [key for key in written if written[key] is not None])
        first = self._read(Entry(), restricted(written, self._written.keys() & {"type", "enabled"}))
        self.type, self.enabled = first.type.lower() or self._implied_type(), first.enabled
        if self.type not in types:
            raise self._mistake("type", f"names the unknown type {self.type}; {suggestion(self.type, types)}")
        self._defaults = replace(types[self.type], **built_in if built_in.get("type") == self.type else {})
        schema.check_keys(self._defaults, self._written, f"{self._name}.", self._advice)

    @property
    def url_template(self) -> object:
        return self._written.get("url", self._defaults.url)

    def built(self, environment: Mapping[str, str]) -> SearchProvider:
        for key in ("url", "tool"):
            if self._written.get(key, getattr(self._defaults, key, None)) == "":
                hint = "" if "type" in self._written else ", or a type other than mcp"
                raise ConfigError(f"{self._place}{self._name} needs a {key}{hint}")
        entry = self._read(self._defaults, self._written)
        templates: dict[str, Any] = {"url": entry.url, "headers": self._headers(entry.headers)}
        templates |= {key: getattr(entry, key) for key in ("params", "args") if hasattr(entry, key)}
        templates["params"] = {**getattr(self._defaults, "params", {}), **templates.get("params", {})}
        self._check_request(entry)
        variables = dict(self._variables(templates, environment))
        typed_url, headers, params = (
            placeholders.fill(templates.get(key, {}), variables) for key in ("url", "headers", "params")
        )
        url = _url(typed_url)
        if url is None:
            source = f"(from {entry.url}) " if re.fullmatch(r"\{env:\w+\}", entry.url) else ""
            raise self._mistake("url", f"{source}must be a URL that starts with http:// or https://")
        for name, value in headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise self._mistake(f"headers.{name}", "holds a character that a header cannot carry")
        # Variables in `args` wait for the search, so that one pass fills everything.
        args = templates.get("args", {})
        address = f"{url.scheme}://{url.netloc.decode()}"
        from_environment = (value for value in variables.values() if "://" not in value and value not in address)
        return SearchProvider(
            id=self.id,
            type=self.type,
            label=entry.label or f"{self.id.title()} Web Search",
            url=url,
            tool=getattr(entry, "tool", ""),
            headers=headers,
            params=params,
            args=args,
            variables=variables,
            fills_defaults=self.id == "exa" and "args" not in self._written,
            weight=int(entry.weight),
            secrets=frozenset((*from_environment, *secrets_in_url(url), *secrets_in([headers, params, args]))),
            entry=entry,
        )

    def _check_request(self, entry: Entry) -> None:
        terms = getattr(entry, "terms", Terms())
        unknown = [key for key in terms.recency if key not in ("day", "week", "month", "year")]
        if unknown:
            raise self._mistake("terms.recency", f"has the key {unknown[0]}; it takes day, week, month and year")
        unknown = [key for key in terms.country if not re.fullmatch("[A-Z]{2}", str(key))]
        if unknown:
            raise self._mistake("terms.country", f'has the key {unknown[0]}; it takes codes such as "DE"')
        if not isinstance(entry, JsonEntry):
            return
        if not entry.fields.url:
            raise self._mistake("fields.url", "must be a path such as link")
        if entry.method == "get" and any(isinstance(value, Mapping) for value in entry.args.values()):
            raise self._mistake("args", "holds a mapping, which a query string cannot carry; use `method: post`")

    def _read(self, defaults: Entry, section: Mapping[str, Any]) -> Entry:
        given = [key for key in section if (key, section[key]) != ("label", "")]
        return schema.read(defaults, restricted(section, given), f"{self._name}.", self._advice)

    def _mistake(self, key: str, problem: str) -> ConfigError:
        place = place_of(self._written, key.partition(".")[0]) or self._place
        return ConfigError(f"{place}{self._name}.{key} {problem}")

    def _implied_type(self) -> str:
        # opencode's entries have no type and always have a tool, whatever their id.
        if "tool" in self._written or self.id not in self._types or (self.id != "searxng" and "url" in self._written):
            return "mcp"
        return self.id

    def _advice(self, key: str, known: Mapping[str, Any]) -> str:
        owners = [name for name, defaults in self._types.items() if key in vars(defaults)]
        if owners:
            return f"it belongs to type {' or '.join(owners)}, not {self.type}"
        return suggestion(key, known)

    def _headers(self, written: Mapping[str, Any]) -> dict[str, str]:
        """The written ones add to the type's own, and a null removes one."""
        replaced = {name.lower() for name in written}
        headers = {name: value for name, value in self._defaults.headers.items() if name.lower() not in replaced}
        for name, value in written.items():
            try:
                if value is not None:
                    headers[name] = str(value).lower() if isinstance(value, bool) else values.text(value)
            except ValueError as error:
                raise self._mistake(f"headers.{name}", str(error)) from None
        return headers

    def _variables(self, templates: Mapping[str, Any], environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Checks every placeholder on the way."""
        known = (*placeholders.PARAMETERS, *placeholders.FILTERS)
        hint = ", and the others go in args" if "args" in templates else ""
        for key, template in templates.items():
            for name in placeholders.names_in(template):
                if name.startswith("env:"):
                    try:
                        yield name, placeholders.variable(name, environment)
                    except ValueError as error:
                        raise self._mistake(key, str(error)) from None
                elif key != "args":
                    raise self._mistake(key, f"has the placeholder {{{name}}}; it takes only {{env:NAME}}{hint}")
                elif name not in known and key in self._written:
                    advice = suggestion(name, (*known, "env:NAME"))
                    raise self._mistake(key, f"has the unknown placeholder {{{name}}}; {advice}")
        if "args" in templates and "query" not in placeholders.names_in(templates["args"]):
            raise self._mistake("args", "has no {query}, so the provider would not know what to search for")


def _url(typed: str) -> httpx.URL | None:
    typed = typed.strip("\"'")
    try:
        url = httpx.URL(typed if "://" in typed else f"http://{typed}")
        values.host_pattern(url.netloc.decode())
    except (httpx.InvalidURL, ValueError):
        return None
    # A guessed `http` would send a remote provider's key in the clear.
    guessed_for_remote = "://" not in typed and not is_loopback(url.host) and url.port in (None, 443)
    return url if url.scheme in ("http", "https") and url.host and not guessed_for_remote else None
