"""Finding the settings file, and turning it into a `Config`."""

import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from websearch.config import fetching, schema
from websearch.config.document import Section, parse
from websearch.config.errors import ConfigError, suggestion
from websearch.config.settings import Config

FILE_NAME = "config.yaml"
MAX_FILE_BYTES = 256_000


def user_file(environment: Mapping[str, str] | None = None) -> Path:
    """Return the path of the user's own file, which need not exist."""
    environment = os.environ if environment is None else environment
    windows = environment.get("APPDATA") if sys.platform == "win32" else None
    folder = environment.get("XDG_CONFIG_HOME") or windows or Path(environment.get("HOME") or Path.home(), ".config")
    return Path(folder, "websearch", FILE_NAME)


def candidates(explicit: str | None, beside: Path | None) -> list[Path]:
    """Return every file that `locate` may choose, whether or not it exists."""
    if explicit:
        return [Path(os.path.expanduser(explicit)).absolute()]
    return [beside / FILE_NAME, user_file()] if beside else [user_file()]


def locate(explicit: str | None, beside: Path | None) -> Path | None:
    """Return the file that was asked for, else the one in the folder `beside`, else the user's, else None.

    Every clone has a file beside the script, so that one outranks the user's only if it changes a setting.
    """
    paths = candidates(explicit, beside)
    if explicit:
        if not os.path.exists(paths[0]):
            raise ConfigError(f"the configuration file {paths[0]} does not exist")
        return paths[0]
    paths = [path for path in paths if os.path.isfile(path)]
    if len(paths) > 1 and not _changes_a_setting(paths[0]):
        return paths[1]
    return paths[0] if paths else None


def _changes_a_setting(path: Path) -> bool:
    try:
        return load(path) != Config()
    except ConfigError:  # Only an edit makes a mistake.
        return True


def shadowed(path: Path | None, explicit: str | None) -> Path | None:
    """The user's own file, if `path` outranks it without having been asked for."""
    own = user_file()
    return own if not explicit and path and os.path.isfile(own) and not own.samefile(path) else None


def describe(path: Path | None, explicit: str | None) -> str:
    if path is None:
        return "no settings file, so the defaults apply"
    own = shadowed(path, explicit)
    return f"settings from {path}" + (f", which outranks your {own}; name that one to use it" if own else "")


def load(path: Path | None) -> Config:
    """The defaults, changed by whatever the file at `path` sets."""
    return from_source(read(path), str(path))


def read(path: Path | None) -> bytes:
    """Return the bytes of a settings file. No file is like an empty one."""
    if path is None:
        return b""
    try:
        with open(path, "rb") as file:
            source = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(source) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is larger than {MAX_FILE_BYTES} bytes; is it the right file?")
    return source


def from_source(source: bytes, name: str) -> Config:
    """Return the settings that `source` holds. Errors call it `name`."""
    document = parse(source, name)
    if not isinstance(document, Section | None):
        raise ConfigError(f"{name}, line 1: expected `key: value` lines, with a space after each colon")
    config = schema.read(Config(), document or {}, "", _advice)
    fetching.check(config.fetch, (document and document.get("fetch")) or {})
    return dataclasses.replace(config, document=document or {})


def keys(kind: Any = Config, prefix: str = "") -> Iterator[str]:
    """The full name of every setting, such as `search.timeout`."""
    for name, inner in schema.kinds_of(kind).items():
        if dataclasses.is_dataclass(inner):
            yield from keys(inner, f"{prefix}{name}.")
        else:
            yield prefix + name


def _advice(name: str, siblings: Mapping[str, Any]) -> str:
    if name != name.strip():
        return "replace the non-breaking spaces around it with plain ones"
    # A good key at the wrong depth is as common as a misspelt one.
    homes = [key.rpartition(".")[0] for key in keys() if name in (key, key.rpartition(".")[2])]
    if homes and all(homes):
        return f"indent {name.rpartition('.')[2]} under {' or '.join(homes)}"
    if name in schema.kinds_of(Config):
        return f"{name} belongs at the top level, without indentation"
    return suggestion(name, siblings)
