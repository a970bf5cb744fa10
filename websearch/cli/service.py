"""`websearch service`: `websearch serve` as a systemd user unit or a launchd agent."""

import argparse
import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from websearch import __version__, clients
from websearch.cli.output import show, tell
from websearch.clients.discovery import base_url, folder
from websearch.common.outbound import CA_VARIABLES
from websearch.common.paths import state_folder
from websearch.common.redaction import MASK
from websearch.common.text import one_line
from websearch.config import ConfigError, load
from websearch.config.registry import FLAGS, PROVIDER_VARIABLE
from websearch.config.resolution import resolve, users_variables
from websearch.launcher.asking import ask_proxy, listener_at
from websearch.launcher.environment import PROXY_VARIABLES
from websearch.launcher.errors import CommandError

_UNIT, _LABEL = "websearch.service", "local.websearch"
# A service starts without the shell's variables, so those that hold no key are written into it.
_PLAIN = ("PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "NO_PROXY", "no_proxy", PROVIDER_VARIABLE, *CA_VARIABLES)
_URLS = ("SEARXNG_URL", *PROXY_VARIABLES, *clients.BASE_URL_VARIABLES)
_OPTIONAL_KEYS = ("EXA_API_KEY", "PARALLEL_API_KEY")
# launchd goes on unloading a service after `bootout` has returned, and refuses to load it again meanwhile.
_SETTLE_SECONDS = 30
_POLL_SECONDS = 0.25
_LAUNCHD_IS_BUSY = (5, 37)  # launchctl's statuses for "Input/output error" and "Operation already in progress".


class Manager(NamedTuple):
    file: Path
    definition: Callable[[Sequence[str], Mapping[str, str]], bytes]  # Given the command and its variables.
    start: list[list[str]]
    stop: list[str]
    log: str
    is_loaded: list[str] | None = None  # Succeeds until a stop is complete, where `stop` returns sooner.
    busy_statuses: tuple[int, ...] = ()  # Those of a start that is worth trying again.


def service(arguments: argparse.Namespace, config_path: Path | None) -> int:
    action = arguments.action
    manager = _launchd() if sys.platform == "darwin" else _systemd()
    if action == "install":
        return _install(manager, arguments.port, config_path, is_explicit=bool(arguments.config))
    if not manager.file.exists():
        print("The service is not installed.")
        return int(action == "status")
    if action == "status":
        return _status(manager)
    _call(manager.stop)
    manager.file.unlink()
    print(f"Stopped the service and removed {manager.file}. Remove the proxy's variables wherever you put them.")
    return 0


def _install(manager: Manager, port: int, config_path: Path | None, is_explicit: bool) -> int:
    if not shutil.which(manager.stop[0]):
        raise CommandError("this system has neither systemd nor launchd: start `websearch serve` in another way")
    config, variables = load(config_path), _lasting_variables(port)
    resolve(config, os.environ)
    try:
        resolve(config, {"HOME": str(Path.home())} | variables)
    except ConfigError as error:
        cure = "Keys are not copied from the shell: write this one in the settings"
        raise CommandError(f"in a service, {error}. {cure}") from None
    former = manager.file.read_bytes() if manager.file.exists() else None
    if port != _port_in(former or b"") and listener_at("127.0.0.1", port) != "nothing":
        raise CommandError(f"port {port} is taken: choose another with --port")
    command = [sys.executable, "-P", "-m", "websearch", "serve", "--port", str(port)]
    command += ["--config", str(config_path)] if is_explicit else []
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    if former is not None:
        _stop(manager)
    try:
        _start(manager, manager.definition(command, variables))
    except CommandError as error:
        if former is None:
            _call(manager.stop)
            manager.file.unlink()
            raise
        with suppress(CommandError):
            _start(manager, former)
        raise CommandError(f"{error}. The service's former file was put back") from None
    option = "" if port == 8080 else f" --port {port}"
    print(f'Wrote {manager.file} and started it. To send a shell through it: eval "$(websearch env{option})"')
    return 0


def _start(manager: Manager, definition: bytes) -> None:
    manager.file.write_bytes(definition)
    deadline = time.monotonic() + _SETTLE_SECONDS
    for command in manager.start:
        done = _call(command)
        while done.returncode in manager.busy_statuses and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            done = _call(command)
        if done.returncode:
            raise CommandError(f"`{' '.join(command)}` failed: {one_line(done.stderr or done.stdout)}")


def _stop(manager: Manager) -> None:
    _call(manager.stop)
    deadline = time.monotonic() + _SETTLE_SECONDS
    while manager.is_loaded and _call(manager.is_loaded).returncode == 0 and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _port_in(definition: bytes) -> int | None:
    found = re.search(rb"--port\D+(\d+)", definition)
    return int(found[1]) if found else None


def _status(manager: Manager) -> int:
    port = _port_in(manager.file.read_bytes())
    if port is None:
        raise CommandError(f"{manager.file} names no port: run `websearch service install` again")
    description = ask_proxy(f"http://127.0.0.1:{port}")
    state = "answers" if description else "is installed, but does not answer"
    print(f"The service {state} on 127.0.0.1:{port}. Its file is {manager.file}. Its log: {manager.log}")
    if not description:
        if listener_at("127.0.0.1", port) == "mitmproxy":
            print("A mitmproxy without the addon has that port. Run `websearch service install` again.")
        return 1
    show(f"Version: {description.version}")
    if description.version != __version__:
        cure = "If the service has not moved to it within a minute, its log says why"
        show(f"Version {__version__} is installed here. {cure}; `websearch service install` starts it anew.")
    show(f"Settings: {description.settings_file or 'the defaults'}")
    show(f"Search providers: {', '.join(description.search_providers) or 'none'}")
    if description.refused_edit:
        show(f"Its last good settings stay in force, since it refused an edit: {description.refused_edit}")
    return int(bool(description.refused_edit))


def _lasting_variables(port: int) -> dict[str, str]:
    flags = (flag for each in FLAGS.values() for flag in each)
    users_own = users_variables(os.environ)
    variables = {name: users_own[name] for name in (*_PLAIN, *flags) if users_own.get(name)}
    left_out = list(filter(os.getenv, _OPTIONAL_KEYS))
    for name in filter(os.getenv, clients.CERTIFICATE_VARIABLES):
        if os.path.isfile(file := os.path.expanduser(os.environ[name])):
            variables[name] = os.path.abspath(file)
        else:  # It is a passphrase.
            left_out.append(name)
    for name in _URLS:
        value = os.getenv(name, "")
        if name in PROXY_VARIABLES:
            value = _past_our_proxies(value)
        url = base_url(value.replace(f"{MASK}@", "login@"))
        if not url or (url.port == port and url.is_local):
            continue
        if name in clients.BASE_URL_VARIABLES:
            variables[name] = f"{url.scheme}://{url.address}"  # Only its host matters to the proxy.
        elif re.search("[@?]", value):
            raise CommandError(f"{name} may hold a password, which is not written into a service: unset it first")
        else:
            variables[name] = value
    if left_out:
        tell(f"keys are not copied into a service, so it runs without {' and '.join(left_out)}")
    return variables


def _past_our_proxies(proxy_url: str) -> str:
    """Return the proxy that leads off this machine. A run's own proxy ends with the run, so it cannot serve."""
    url = base_url(proxy_url)
    description = ask_proxy(proxy_url) if url and url.is_local else None
    return description.upstream if description else proxy_url


def _systemd() -> Manager:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n").replace("%", "%%") + '"'

    def unit(command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        words = [quoted(command[0]), *(quoted(word).replace("$", "$$") for word in command[1:])]
        lines = ["[Unit]", "Description=Web search for coding agents", "", "[Service]", f"ExecStart={' '.join(words)}"]
        lines += [f"Environment={quoted(f'{name}={value}')}" for name, value in variables.items()]
        lines += ["KillMode=mixed", "Restart=always", "RestartSec=5", "", "[Install]", "WantedBy=default.target", ""]
        return os.fsencode("\n".join(lines))

    control = ["systemctl", "--user"]
    return Manager(
        folder("XDG_CONFIG_HOME", "~/.config") / "systemd" / "user" / _UNIT,
        unit,
        start=[[*control, "daemon-reload"], [*control, "enable", "--now", _UNIT]],
        stop=[*control, "disable", "--now", _UNIT],
        log=f"journalctl --user --unit {_UNIT}",
    )


def _launchd() -> Manager:
    log, domain = str(state_folder("service") / "log"), f"gui/{os.getuid()}"

    def agent(command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        keys = {"Label": _LABEL, "ProgramArguments": list(command), "EnvironmentVariables": dict(variables)}
        return plistlib.dumps(keys | {"KeepAlive": True, "StandardOutPath": log, "StandardErrorPath": log})

    file = Path.home() / "Library" / "LaunchAgents" / f"{_LABEL}.plist"
    start, stop = ["launchctl", "bootstrap", domain, str(file)], ["launchctl", "bootout", domain, str(file)]
    return Manager(file, agent, [start], stop, log, ["launchctl", "print", f"{domain}/{_LABEL}"], _LAUNCHD_IS_BUSY)


def _call(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
