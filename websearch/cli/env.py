"""`websearch env`: the variables for a proxy that is already running, here or on another machine."""

import argparse
import json
import os
from pathlib import Path

from websearch import clients
from websearch.cli.output import SHELLS, tell, users_shell
from websearch.clients.discovery import base_url
from websearch.clients.hosts import WatchedHosts
from websearch.config import load
from websearch.launcher import certificates
from websearch.launcher.asking import ask_proxy, hosts_of
from websearch.launcher.checks import in_settings, known_client, missing_from_proxy, unknown_to_proxy
from websearch.launcher.environment import CommandEnvironment
from websearch.launcher.errors import CommandError
from websearch.reports.status import ProxyDescription


def env(arguments: argparse.Namespace, config_path: Path | None) -> int:
    client, config = known_client(arguments.client), load(config_path)
    url = arguments.proxy or f"http://127.0.0.1:{arguments.port}"
    proxy = base_url(url)
    if not proxy or proxy.scheme not in ("http", "https") or "://" not in url:
        raise CommandError("--proxy must be a URL such as http://USER:PASSWORD@HOST:8080, with both percent-encoded")
    if not (proxy.is_local or arguments.ca):
        raise CommandError("a remote proxy has a CA of its own: name a copy of its mitmproxy-ca-cert.pem with --ca")
    ca_variables = certificates.ca_variables(arguments.ca and os.path.expanduser(arguments.ca))
    description = ask_proxy(url) if client else None
    if description is None:  # It may be about to start, as at a login, so say what these settings would make of it.
        description = ProxyDescription(
            watched_hosts=list(WatchedHosts.of(config).watched),
            skipped_hosts=list(config.skip_hosts),
            offered_tools=["search"] if config.intercept.offer else [],
        )
    environment = CommandEnvironment(config, client, clients.discover(client), running=hosts_of(description))
    if not proxy.is_local or arguments.ca:  # Its loopback is not ours, even at the end of a tunnel.
        environment.keep_loopback_away()
    exports = environment.variables(url) | ca_variables
    if arguments.json:
        print(json.dumps(exports, indent=2))
    else:
        for name, value in exports.items():
            print(SHELLS[arguments.shell or users_shell()](name, value))
    for warning in (*in_settings(environment, url), *environment.found.notices, *unknown_to_proxy(environment)):
        tell(warning)
    if client:
        for warning in missing_from_proxy(client, description):
            tell(warning)
    for name in filter(os.getenv, environment.unset):
        tell(f"start {arguments.client} without {name}, or it searches by itself")
    return 0
