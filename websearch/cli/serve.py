"""`websearch serve`: the proxy in the foreground."""

import argparse
import os
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from websearch import clients
from websearch.cli.output import tell
from websearch.clients.hosts import provider_hosts
from websearch.config import load, resolve
from websearch.launcher.certificates import client_certificate_options
from websearch.launcher.environment import CommandEnvironment, chain_options
from websearch.launcher.proxy import ProxyProcess, RunFiles, command_line, listen


def serve(arguments: argparse.Namespace, config_path: Path | None) -> int:
    config, port = resolve(load(config_path), os.environ), arguments.port
    all_settings = [clients.discover(client) for client in clients.CLIENTS]
    for warning in dict.fromkeys(warning for found in all_settings for warning in found.unreadable):
        tell(warning)
    named = [host for found in all_settings for host in provider_hosts(found)]
    options = CommandEnvironment(config, None, clients.discover(None), named).options
    options += [option for found in all_settings for option in client_certificate_options(found)]
    argv = [*command_line(config_path if arguments.config else None, arguments.web, options), *chain_options(port)]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    listener = listen(port, "0.0.0.0" if config.allow_clients else "127.0.0.1")
    with listener, closing(ProxyProcess(listener, argv, RunFiles.new(), logged=False)) as proxy:
        while True:
            proxy.start()
            exit_status = None
            while exit_status is None:
                exit_status = proxy.wait(proxy.follow_upgrade())
            pause = proxy.ended(exit_status)
            if pause is None:
                return exit_status
            tell("the proxy died, and is being started again")
            time.sleep(pause)
