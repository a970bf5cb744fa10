"""What a CLI's command line, variables and settings files say of its provider and tools. No file is written."""

import io
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import json5
import yaml
from dotenv import dotenv_values

from websearch.common import hosts, jsons
from websearch.common.jsons import Json

OWN_PROXY = "a proxy of its own"  # As the name of a `FileVariable`.
NEVER_PROXIED = ("localhost", "127.0.0.1", "::1")  # Some CLIs add these to NO_PROXY by themselves.

_SCRIPT_BYTES = 16_000
_MOST_BYTES = 20_000_000

_VARIABLE = re.compile(r"\{env:(\w+)\}|\$\{(\w+)\}|\$(\w+)")
_URL = re.compile(r"https?://[^\s\"',;}]+")
# Providers that CLIs know by name, each with the port on this machine that it has unless a URL says otherwise.
_USUAL_PORTS = {
    r"ollama(?![-_]cloud)": 11434,
    r"lm[-_ ]?studio": 1234,
    r"llama[-_.]?cpp": 8080,
    r"vllm": 8000,
    r"litellm": 4000,
    r"atomic-chat": 1337,
}
_MOVING_VARIABLES = ("OLLAMA_HOST", "OLLAMA_BASE_URL", "LM_BASE_URL", "CODEX_OSS_BASE_URL", "CODEX_OSS_PORT")


class BaseUrl(NamedTuple):
    scheme: str
    host: str
    port: int | None
    source: str

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def is_local(self) -> bool:
        return is_this_machine(self.host)

    @property
    def effective_port(self) -> int:
        return self.port or (443 if self.scheme == "https" else 80)


class FileVariable(NamedTuple):
    """A variable that the CLI takes from its settings."""

    name: str
    value: str
    source: str


class ClientCertificate(NamedTuple):
    """The files that a CLI shows to a gateway that asks for a client certificate."""

    certificate: str
    key: str  # Empty if the certificate's file holds it.
    passphrase: str = ""


def is_this_machine(host: str) -> bool:
    return hosts.is_loopback(host) or host in ("0.0.0.0", "::")


def base_url(text: str, source: str = "") -> BaseUrl | None:
    with suppress(ValueError):
        url = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        if url.hostname and re.fullmatch(r"[\w.:-]+", url.hostname):
            return BaseUrl(url.scheme, url.hostname, url.port, source)
    return None


def usual_ports(provider: str) -> set[int]:
    """Return the ports on this machine of the local servers that a provider's name stands for."""
    return {port for pattern, port in _USUAL_PORTS.items() if re.search(pattern, provider.lower())}


def expanded(text: str) -> str:
    """Return a setting's text with the variables that it names filled in, as far as they are set."""
    return _VARIABLE.sub(lambda name: os.getenv(name[name.lastindex or 0], name[0]), text)


def is_on(switch: str) -> bool:
    return switch.strip().lower() in ("1", "true", "yes", "on")


def folder(variable: str, default: str) -> Path:
    return Path(os.path.expanduser(os.getenv(variable) or default))


def shell_script(program: str) -> str:
    """Return the start of a program that is a shell script, such as a user's wrapper, or an empty string."""
    with suppress(OSError), open(program, "rb") as file:
        start = file.read(_SCRIPT_BYTES)
        if start.startswith(b"#!") and b"sh" in start.partition(b"\n")[0]:
            return start.decode(errors="replace")
    return ""


def upwards() -> list[Path]:
    """Return the working folder, then those above it."""
    try:
        return [Path.cwd(), *Path.cwd().parents]
    except OSError:  # It has been deleted.
        return []


class ClientSettings:
    """What has been found of one CLI's settings. Its `read_settings` fills this in through the methods."""

    def __init__(self, command: Sequence[str] = ()) -> None:
        self.command = command
        self.base_urls: list[BaseUrl] = []
        self.overrides: list[FileVariable] = []  # These hold whatever the launcher gives it.
        self.defaults: list[FileVariable] = []  # These hold unless its environment has them.
        self.unreadable: list[str] = []
        self.warnings: list[str] = []  # Of one CLI's own ways to miss the proxy.
        self.notices: list[str] = []  # Of settings that the launcher sets aside.
        self.exports: dict[str, str] = {}  # Variables that it needs, with these settings, to search through the proxy.
        self.lacking: list[str] | None = None  # Variables that its search lacks, if its `switches` do not tell.
        self.applied_cures: set[str] = set()  # Of the client's `known_failures`.
        self.client_certificate: ClientCertificate | None = None
        self.denied: dict[str, str] = {}  # For each kind of web tool that the user switched off, a sentence on how.
        self.sandboxed = False  # Whether the user turned on a sandbox for the CLI's commands.
        self.any_port_may_serve = False  # Whether a provider may be on this machine, at a port that nothing names.
        self._ports: set[int] = set()
        self._called_local = False  # Whether a provider has "local" in its name.

    @property
    def may_be_local(self) -> bool:
        """Whether a provider may be on this machine."""
        return self.any_port_may_serve or self._called_local or bool(self._ports)

    @property
    def local_ports(self) -> tuple[int, ...]:
        """The only ports of this machine at which a provider may be. It is empty if they are not all known."""
        return () if self.any_port_may_serve else tuple(sorted(self._ports))

    def deny(self, kinds: Iterable[str], reason: str) -> None:
        self.denied |= dict.fromkeys(kinds, reason)

    def has_option(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self.command)

    def option(self, *names: str) -> list[str]:
        """Return the values that the command line gives to any of these options, in its order."""
        values = []
        for word, following in pairwise([*self.command, ""]):
            name, _, attached = word.partition("=")
            if name in names:
                values.append(following if word == name else attached)
        return values

    def listed(self, *names: str) -> list[str]:
        """Return the entries of these options' values, which are lists with commas."""
        return [entry.strip() for value in self.option(*names) for entry in value.split(",") if entry.strip()]

    def provider_url(self, value: Any, source: object) -> None:
        text = jsons.string(value).strip()
        if not text:
            return
        url = base_url(expanded(text), str(source))
        self.any_port_may_serve |= url is None
        if url and url.is_local:
            self._ports.add(url.effective_port)
        if url and url not in self.base_urls:
            self.base_urls.append(url)

    def provider_name(self, *names: Any) -> None:
        """Note the providers that are chosen by name, some of which are on this machine."""
        for name in (jsons.string(each).lower() for each in names):
            self._called_local |= bool(re.search(r"\blocal\b", name))
            ports = usual_ports(name)
            self._ports |= ports
            self.any_port_may_serve |= bool(ports) and any(map(os.getenv, _MOVING_VARIABLES))

    def plugins(self, *names: str) -> None:
        """Note a CLI's plugins. One for a local server looks for it at ports of its own choice."""
        self.any_port_may_serve |= any(map(usual_ports, names))

    def mentions(self, text: str) -> None:
        """Note the addresses on this machine in a script, which may be a provider's."""
        for mention in _URL.findall(text):
            url = base_url(mention)
            if url and url.is_local:
                self._ports.add(url.effective_port)
            elif url is None:  # Its port may be a variable.
                host = base_url(mention.rpartition(":")[0])
                self.any_port_may_serve |= bool(host and host.is_local)

    def variables(self, values: Mapping[str, Any], url_names: Sequence[str], source: object, wins: bool) -> None:
        """Note the variables that a file sets. With `wins`, they replace the environment's."""
        for name in url_names:
            self.provider_url(values.get(name), source)
        noted = self.overrides if wins else self.defaults
        noted.extend(FileVariable(name, jsons.string(value), str(source)) for name, value in values.items())

    def own_proxy(self, value: Any, source: object) -> None:
        if jsons.string(value):
            self.overrides.append(FileVariable(OWN_PROXY, value, str(source)))

    def files(self, *paths: Path) -> Iterator[tuple[Json, Path]]:
        """Yield the settings in each of these files that exists and can be read, with its path."""
        for path in dict.fromkeys(paths):
            try:
                if not path.is_file():
                    continue
                with path.open("rb") as file:
                    data = file.read(_MOST_BYTES)
            except OSError as error:
                self._unreadable(path, error.strerror)
            else:
                form = ".env" if path.name == ".env" else path.suffix
                yield self.parse(data.decode("utf-8-sig", "replace"), form, path), path

    def parse(self, text: str, form: str, source: object) -> Json:
        try:
            return jsons.obj(_PARSERS.get(form, _json)(text))
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            # Only the place is shown: a parser may quote the line, key and all.
            line = re.search(r"(?:line |<string>:)(\d+)", str(error))
            self._unreadable(source, f"a mistake near line {line[1]}" if line else "it is malformed")
            return {}

    def _unreadable(self, source: object, cause: str | None) -> None:
        self.any_port_may_serve = True
        self.unreadable.append(f"cannot read {source} ({cause}): a provider that only it names needs --host HOST")


def _json(text: str) -> Any:
    """Parse JSON with the comments and trailing commas that settings files have."""
    try:
        return json.loads(text.strip() or "{}")
    except ValueError:  # json5 is some hundred times slower, and Claude Code's files reach megabytes.
        return json5.loads(text)


def _dotenv(text: str) -> Json:
    return dict(dotenv_values(stream=io.StringIO(text), interpolate=False))


_PARSERS: dict[str, Callable[[str], Any]] = {".toml": tomllib.loads, ".yaml": yaml.safe_load, ".env": _dotenv}
