"""Turning a file into a `Config`, guided by the annotations in `settings`."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from websearch.config import values
from websearch.config.document import Section, parse
from websearch.config.errors import ConfigError, suggestion
from websearch.config.settings import Config
from websearch.text import one_line

MAX_FILE_BYTES = 256_000

_SCALARS: dict[Any, Callable[[object], Any]] = {
    bool: values.boolean,
    int: values.whole_number,
    float: values.number,
    str: values.text,
    str | None: lambda value: None if value is None else values.text(value),
}


def load(path: Path | None) -> Config:
    """The defaults, changed by whatever the file at `path` sets."""
    if path is None:
        return Config()
    try:
        with open(path, "rb") as file:
            source = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(source) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is larger than {MAX_FILE_BYTES} bytes; is it the right file?")
    document = parse(source, str(path))
    if not isinstance(document, Section | None):
        raise ConfigError(f"{path}, line 1: expected `key: value` lines, with a space after each colon")
    config: Config = _section(Config, document, "", path)
    return config


def keys(kind: Any = Config, prefix: str = "") -> Iterator[str]:
    """The full name of every setting, such as `search.timeout`."""
    for field in dataclasses.fields(kind):
        if dataclasses.is_dataclass(field.type):
            yield from keys(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _section(kind: Any, section: Section | None, prefix: str, path: Path) -> Any:
    if section is None:
        return kind()
    kinds = {field.name: field.type for field in dataclasses.fields(kind)}
    settings = {}
    for name, value in section.items():
        key, place = prefix + name, f"{path}, line {section.lines[name]}"
        if name not in kinds:
            raise ConfigError(f"{place}: unknown setting {one_line(key, 60)}; {_advice(name, kinds)}")
        try:
            if dataclasses.is_dataclass(kinds[name]):
                settings[name] = _section(kinds[name], _mapping(value), f"{key}.", path)
            else:
                settings[name] = _convert(kinds[name], value)
        except ValueError as error:
            raise ConfigError(f"{place}: {key} {error}") from None
    return kind(**settings)


def _advice(name: str, siblings: dict[str, Any]) -> str:
    if name != name.strip():
        return "replace the non-breaking spaces around it with plain ones"
    # A good key at the wrong depth is as common as a misspelt one.
    homes = [key.rpartition(".")[0] for key in keys() if name in (key, key.rpartition(".")[2])]
    if homes and all(homes):
        return f"indent {name.rpartition('.')[2]} under {' or '.join(homes)}"
    if name in (field.name for field in dataclasses.fields(Config)):
        return f"{name} belongs at the top level, without indentation"
    return suggestion(name, siblings)


def _mapping(value: object) -> Section | None:
    if not isinstance(value, Section | None):
        raise ValueError("must hold indented `key: value` lines, with a space after each colon")
    return value


def _convert(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        entries = value if isinstance(value, list) else [] if value is None else [value]
        if isinstance(value, str):
            entries = value.split(",")
        return tuple(_convert(arguments[0], entry) for entry in entries if entry not in (None, ""))
    if origin not in (Annotated, Literal) and kind not in _SCALARS:
        return _mapping(value) or {}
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
