"""`websearch run`: one command behind a proxy of its own."""

import argparse
import os
import shlex
import shutil
import signal
import sys
import sysconfig
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from websearch import clients
from websearch.cli.output import tell
from websearch.cli.summary import summary
from websearch.common.text import counted, one_line
from websearch.config import ResolvedConfig, describe, load, resolve, shadowed
from websearch.launcher import certificates, daemons
from websearch.launcher.checks import in_settings, search_warnings
from websearch.launcher.environment import CommandEnvironment, chain_options
from websearch.launcher.errors import CommandError
from websearch.launcher.proxy import ADDON_SCRIPT, ProxyProcess, RunFiles, command_line, listen
from websearch.reports.status import Counts

if sys.platform == "win32":
    from websearch.launcher.windows import PlainCommand as Launched
else:
    from websearch.launcher.posix import SupervisedCommand as Launched

_COUNTS_LAG_SECONDS = 0.4  # A proxy that goes on running writes its counts a moment late.


def run(arguments: argparse.Namespace, config_path: Path | None) -> int:
    config, command = resolve(load(config_path), os.environ), arguments.child
    program, client = _find(command[0]), clients.named_in(command)
    environment = CommandEnvironment(config, client, clients.discover(client, command, program), arguments.host)
    ca_variables, files, listener = certificates.ca_variables(), RunFiles.new(), listen()
    port, has_terminal = listener.getsockname()[1], os.isatty(0) and os.isatty(2)
    web = arguments.web
    if web and files.disk_is_full():  # Its address comes to us in a file.
        web = False
        tell(f"the disk of {files.log.parent} is full, so mitmweb is not started")

    offered = ("search", "fetch") if arguments.offer else ()
    options = [*environment.options, *(("websearch_offer", kind) for kind in offered)]
    options += certificates.client_certificate_options(environment.found)
    if web and not has_terminal:
        options.append(("save_stream_file", f"+{str(files.flows).replace('%', '%%')}"))
    argv = command_line(config_path if arguments.config else None, web, options)
    argv += ["--listen-host", "127.0.0.1", *chain_options(port)]
    variables = os.environ | ca_variables | environment.variables(f"http://127.0.0.1:{port}")
    for name in environment.unset:
        variables.pop(name, None)

    with closing(Launched(ProxyProcess(listener, argv, files, logged=True))) as launched:
        command = with_flags(command)
        asks_no_model = clients.asks_no_model(client, command)
        warnings = [] if asks_no_model else _warnings(config, environment, command)
        if shadowed(config_path, arguments.config) and not asks_no_model:
            warnings.append(describe(config_path, arguments.config))
        for warning in warnings:
            tell(warning)
        if web:
            launched.wait_until_serving()  # Only mitmweb knows its token.
            tell(f"mitmweb is at {files.status().web}")
        before = daemons.earlier_counts(environment)
        exit_status = launched.run(command, program, variables)
        if web and has_terminal and not launched.was_told_to_end:
            _stay(files.status().web)
        # CLIs quit at a second Ctrl-C, and a third must not cost the command's status or the last line.
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    with suppress(OSError):  # The terminal may be gone, and the command's status still counts.
        status = files.status()
        if asks_no_model and not status.came_through and not launched.left:
            return exit_status
        found_later = [each for each in status.warnings if each not in warnings]
        for line in (*found_later, *_aftermath(launched, files, status)):
            tell(line)
        # Looked for again, since a daemon that an earlier run started may not have been ready at our start.
        daemon = None if status.came_through else daemons.running_daemon(environment, command)
        if daemon and not (daemon.earlier_run and daemon.earlier_run.log == files.log):
            tell(_through_daemon(daemon, before, files))
        elif not status.came_through and files.disk_is_full():
            tell(f"nothing was counted. Log: {files.log}")
        else:
            watches_every_port = environment.watches_loopback and not environment.found.local_ports
            tell(f"{summary(status, watches_every_port, may_yet=bool(launched.left))}. Log: {files.log}")
    return exit_status


def with_flags(command: Sequence[str]) -> list[str]:
    client = clients.named_in(command[:1])
    return [command[0], *(client.flags(command) if client else ()), *command[1:]]


def _warnings(config: ResolvedConfig, environment: CommandEnvironment, command: Sequence[str]) -> list[str]:
    """Return what would keep the command from searching, as far as that can be told before it starts."""
    warnings = search_warnings(config, certificates.provider_roots())
    warnings += [*in_settings(environment), *environment.found.notices]
    daemon = daemons.running_daemon(environment, command)
    if daemon and not daemon.is_harmless:
        warnings.append(daemon.finding)
    return warnings


def _through_daemon(daemon: daemons.FoundDaemon, before: Mapping[Path, Counts], ours: RunFiles) -> str:
    files = daemon.earlier_run or ours
    time.sleep(_COUNTS_LAG_SECONDS if daemon.earlier_run else 0)
    counts = files.status().since(before.get(files.log, Counts()))
    ending = f"{daemon.finding}. Log: {files.log}"
    return f"{summary(counts)}. {ending}" if counts.came_through else ending


def _stay(address: str) -> None:
    with suppress(KeyboardInterrupt, OSError):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tell(f"the command has ended, and mitmweb stays at {address} until you press Ctrl-C or Ctrl-D")
        while os.read(0, 4096):
            pass


def _aftermath(launched: Launched, files: RunFiles, status: Counts) -> list[str]:
    lines = []
    if status.refused_edit:
        lines.append(f"an edit of the settings was refused, so the last good ones stayed: {status.refused_edit}")
    if launched.restarts:
        lines.append(f"the proxy died and was started again, {counted(launched.restarts, 'time')}")
    if files.disk_is_full():
        lines.append(f"the disk of {files.log.parent} is full, so the log and the counts may be incomplete")
    if launched.left:
        names = one_line(", ".join(dict.fromkeys(launched.left)), 200)
        lines.append(
            f"the proxy stays up for what the command left running ({names}), and ends after the last of it. "
            f"To end it sooner: kill {launched.supervisor}"
        )
    if files.flows.exists():
        mitmweb = Path(sysconfig.get_path("scripts"), "mitmweb")
        opening = map(str, (mitmweb, "--no-server", "-s", ADDON_SCRIPT, "-r", files.flows))
        lines.append(f"the flows are saved. To open them: {shlex.join(opening)}")
    return lines


def _find(name: str) -> str:
    program = shutil.which(name)
    if program:
        return program
    if os.path.dirname(name) and os.path.exists(name):
        raise CommandError(f"cannot run {name}: it is not an executable file", 126)
    raise CommandError(f"command not found: {name}", 127)
