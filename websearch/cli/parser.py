"""The command line. It imports nothing slow."""

import argparse
from collections.abc import Sequence

from websearch import __version__
from websearch.cli.shells import SHELLS


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    config = argparse.ArgumentParser(add_help=False)
    # Suppressed, or a command's default would erase a --config given before the command.
    config.add_argument("--config", metavar="PATH", default=argparse.SUPPRESS, help="the settings file to use")

    parser = argparse.ArgumentParser(
        prog="websearch",
        description="Web search for coding agents on any model provider.",
        epilog="To start: websearch run -- claude",
        parents=[config],
    )
    parser.add_argument("--version", action="version", version=f"websearch {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, usage: str | None = None) -> argparse.ArgumentParser:
        parents = [] if name == "addon-path" else [config]
        return commands.add_parser(name, help=summary, description=summary, usage=usage, parents=parents)

    run = command(
        "run",
        "run a command behind a proxy of its own",
        usage="websearch run [-h] [--config PATH] [--host HOST] [--web] -- COMMAND [ARGUMENT ...]",
    )
    run.add_argument("--host", type=_host, action="append", default=[], help="watch one more provider; repeatable")
    run.add_argument("--web", action="store_true", help="run mitmweb and print its address")
    run.add_argument("child", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as claude, opencode or codex")

    env = command("env", "print the variables that send a shell's commands through a running proxy")
    env.add_argument("client", nargs="?", metavar="CLI", help="add the variables that switch search on in this CLI")
    env.add_argument("--shell", choices=SHELLS, help="default: the shell that SHELL names")
    env.add_argument("--port", type=_port, default=8080, help="the proxy's port (default: 8080)")

    search = command("search", "print what the model would get for a query")
    search.add_argument("query", nargs="+", metavar="QUERY")
    search.add_argument("--provider", metavar="ID", help="ask this provider only")
    search.add_argument("--json", action="store_true", help="print JSON")

    command("fetch", "print what the model would get for a page").add_argument("url", metavar="URL")
    command("doctor", "check the settings, the search providers, the CA and the proxy variables")
    command("init", "write the commented settings file, unless there is one")
    command("addon-path", "print the addon script's path, for mitmdump -s")

    arguments = parser.parse_args(argv)
    vars(arguments).setdefault("config", None)
    if arguments.command == "run":
        if arguments.child[:1] == ["--"]:
            del arguments.child[0]
        if not arguments.child:
            run.error("name the command to run, as in: websearch run -- claude")
    if arguments.command == "env" and arguments.client in SHELLS:
        env.error(f"to choose the shell, write --shell {arguments.client}")
    return arguments


def _host(text: str) -> str:
    from websearch.config.values import host_pattern

    try:
        return host_pattern(text.strip())
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error}") from None


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
