"""`websearch run`: one command behind a proxy of its own."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from websearch.cli import known_clients, trust, variables
from websearch.cli.child import run_child
from websearch.cli.errors import CommandError
from websearch.cli.private_proxy import private_proxy
from websearch.config import load
from websearch.text import one_line


def run(command: Sequence[str], hosts: Sequence[str], web: bool, config_path: Path | None) -> int:
    config = load(config_path)
    program = _find(command[0])
    switches = known_clients.search_switches(command, config)
    watched = [*hosts, *switches.hosts]
    providers = variables.provider_hosts(config, watched)
    # The proxy does not get these: it would take a CLI's switch for the user's choice of search provider.
    environment = os.environ | trust.ca_variables() | switches.variables

    with private_proxy(config_path, watched, variables.direct_hosts(providers), web) as proxy:
        environment |= variables.proxy_variables(proxy.status()["port"], providers)
        if warning := proxy.provider_warning():
            _say(warning)
        if web:
            _say(f"mitmweb is at {proxy.web_address()}")
        try:
            exit_status = run_child(known_clients.in_own_process(command, program), program, environment)
        except OSError as error:
            raise CommandError(f"cannot run {command[0]}: {error.strerror}", 126) from error
        crashed = proxy.process.poll() is not None

    with suppress(OSError):  # The terminal may be gone, and the command's status still counts.
        outcome = "the proxy stopped before the command did" if crashed else summary(proxy.status())
        _say(f"{outcome}. Log: {proxy.log}")
    return exit_status


def summary(status: Mapping[str, Any]) -> str:
    counts = [_count(status["turns"], "turn", "turns"), _count(status["searches"], "search", "searches")]
    if status["fetches"]:
        counts.append(_count(status["fetches"], "fetch", "fetches"))
    if status["turns"] or status["searches"] or status["fetches"]:
        return ", ".join(counts)
    if status["rejected"]:
        advice = (
            f"the client refused our certificate for {_listed(status['rejected'])}. Make it trust the file"
            " that SSL_CERT_FILE names, and check that its own settings do not replace NODE_EXTRA_CA_CERTS"
        )
    elif status["tunnelled"]:
        advice = f"if your provider is among {_listed(status['tunnelled'])}, watch it with --host HOST"
    else:
        advice = "check that the command obeys HTTPS_PROXY, and that its own settings name no other proxy"
    return f"no model request came through: {advice}"


def _find(name: str) -> str:
    if program := shutil.which(name):
        return program
    if os.path.dirname(name) and os.path.exists(name):
        raise CommandError(f"cannot run {name}: it is not an executable file", 126)
    raise CommandError(f"command not found: {name}", 127)


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def _listed(hosts: Sequence[str]) -> str:
    return one_line(", ".join(hosts))


def _say(message: str) -> None:
    print(f"websearch: {message}", file=sys.stderr, flush=True)
