"""`websearch service`: `websearch serve` as a systemd user unit or a launchd agent."""

import argparse
import os
import plistlib
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from websearch import clients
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


class Manager(NamedTuple):
    file: Path
    definition: Callable[[Sequence[str], Mapping[str, str]], bytes]  # Given the command and its variables.
    start: list[list[str]]
    stop: list[str]
    log: str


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
    _call(manager.stop, check=False)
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
    if manager.file.exists():
        _call(manager.stop, check=False)
    elif listener_at("127.0.0.1", port) != "nothing":
        raise CommandError(f"port {port} is taken: choose another with --port")
    command = [sys.executable, "-P", "-m", "websearch", "serve", "--port", str(port)]
    command += ["--config", str(config_path)] if is_explicit else []
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    manager.file.write_bytes(manager.definition(command, variables))
    try:
        for each in manager.start:
            _call(each)
    except CommandError:
        _call(manager.stop, check=False)
        manager.file.unlink()
        raise
    option = "" if port == 8080 else f" --port {port}"
    print(f'Wrote {manager.file} and started it. To send a shell through it: eval "$(websearch env{option})"')
    return 0


def _status(manager: Manager) -> int:
    if not (port := re.search(r"--port\D+(\d+)", manager.file.read_text("utf-8"))):
        raise CommandError(f"{manager.file} names no port: run `websearch service install` again")
    description = ask_proxy(f"http://127.0.0.1:{port[1]}")
    state = "answers" if description else "is installed, but does not answer"
    print(f"The service {state} on 127.0.0.1:{port[1]}. Its file is {manager.file}. Its log: {manager.log}")
    if not description:
        return 1
    show(f"Version: {description.version}")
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
    return Manager(file, agent, [start], stop, log)


def _call(command: Sequence[str], check: bool = True) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if done.returncode and check:
        raise CommandError(f"`{' '.join(command)}` failed: {one_line(done.stderr or done.stdout)}")
