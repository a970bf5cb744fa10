"""Checking what a file says against a dataclass, guided by the annotations of its fields."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from websearch.common.text import one_line
from websearch.config import values
from websearch.config.document import place_of
from websearch.config.errors import ConfigError

T = TypeVar("T")
Advise = Callable[[str, Mapping[str, Any]], str]  # What to do about an unknown key, given the keys that are known.

_SCALARS: dict[Any, Callable[[object], Any]] = {
    bool: values.boolean,
    int: values.whole_number,
    float: values.number,
    str: values.text,
    str | None: lambda value: None if value is None else values.text(value),
    bool | None: lambda value: None if value is None else values.boolean(value),
}


def read(defaults: T, section: Mapping[str, Any], prefix: str, advise: Advise) -> T:
    """The dataclass `defaults`, changed by whatever `section` sets. `prefix` comes before its keys in errors."""
    kinds = check_keys(defaults, section, prefix, advise)
    settings = {}
    for name, value in section.items():
        try:
            if dataclasses.is_dataclass(kinds[name]):
                settings[name] = read(getattr(defaults, name), _mapping(value), f"{prefix}{name}.", advise)
            else:
                settings[name] = _convert(kinds[name], value)
        except ValueError as error:
            raise ConfigError(f"{place_of(section, name)}{prefix}{name} {error}") from None
    return dataclasses.replace(defaults, **settings)  # type: ignore[type-var]


def kinds_of(settings: Any) -> dict[str, Any]:
    """Return the type of each setting in a dataclass. A field that is left out of comparisons is no setting."""
    return {field.name: field.type for field in dataclasses.fields(settings) if field.compare}


def check_keys(defaults: Any, section: Mapping[str, Any], prefix: str, advise: Advise) -> dict[str, Any]:
    """Returns the type of each known key."""
    kinds = kinds_of(defaults)
    for name in section:
        if name not in kinds:
            unknown = one_line(prefix + name, 80)
            raise ConfigError(f"{place_of(section, name)}unknown setting {unknown}; {advise(name, kinds)}")
    return kinds


def _mapping(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None):
        raise ValueError("must hold indented `key: value` lines, with a space after each colon")
    return value or {}


def _convert(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        entries = value if isinstance(value, list) else [value]
        if isinstance(value, str):
            entries = value.split(",")
        return tuple(_convert(arguments[0], entry) for entry in entries if entry not in (None, ""))
    if origin not in (Annotated, Literal) and kind not in _SCALARS:
        return _mapping(value)
    try:
        return _scalar(kind, value)
    except ValueError as error:
        raise ValueError(f"{error}, not {_shown(value)}") from None


def _scalar(kind: Any, value: object) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return arguments[1](_scalar(arguments[0], value))
    if origin is Literal:
        if not isinstance(value, str) or value.strip().lower() not in arguments:
            raise ValueError(f"must be {', '.join(arguments[:-1])} or {arguments[-1]}")
        return value.strip().lower()
    if isinstance(value, list | dict):
        raise ValueError("must be a single value")
    return _SCALARS[kind](value)


def _shown(value: object) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    if isinstance(value, str):
        return "a URL with a password" if "://" in value and "@" in value else f'"{one_line(value, 60)}"'
    return "empty" if value is None else str(value).lower()
