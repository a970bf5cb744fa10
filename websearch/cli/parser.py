"""The command line. It imports nothing slow."""

import argparse
from collections.abc import Sequence

from websearch import __version__
from websearch.cli.output import SHELLS


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    vars(arguments).setdefault("config", None)
    if arguments.command == "run":
        if arguments.child[:1] == ["--"]:
            del arguments.child[0]
        if not arguments.child:
            parser.error("name the command to run, as in: websearch run -- claude")
    if arguments.command == "env" and arguments.client in SHELLS:
        parser.error(f"to choose the shell, write --shell {arguments.client}")
    return arguments


def build_parser() -> argparse.ArgumentParser:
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
        parents = [] if name in ("addon-path", "searxng") else [config]
        return commands.add_parser(name, help=summary, description=summary, usage=usage, parents=parents)

    run = command(
        "run",
        "run a command behind a proxy of its own",
        usage="websearch run [-h] [--config PATH] [--host HOST] [--offer] [--web] -- COMMAND [ARGUMENT ...]",
    )
    run.add_argument("--host", type=_host, action="append", default=[], help="one more host to watch; repeatable")
    run.add_argument("--offer", action="store_true", help="give search and fetch to requests that lack them")
    run.add_argument("--web", action="store_true", help="run mitmweb and print its address")
    run.add_argument("child", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as claude, opencode or codex")

    serve = command("serve", "run the proxy in the foreground")
    serve.add_argument("--web", action="store_true", help="run mitmweb")
    service = command("service", "keep the proxy running, as a systemd user unit or a launchd agent")
    actions = ("install", "status", "uninstall")
    service.add_argument("action", choices=actions, help="status exits with 1 unless the proxy answers")

    env = command("env", "print the variables that send a shell's commands through a running proxy")
    env.add_argument("client", nargs="?", metavar="CLI", help="add the variables that switch search on in this CLI")
    form, where = env.add_mutually_exclusive_group(), env.add_mutually_exclusive_group()
    form.add_argument("--shell", choices=SHELLS, help="default: the shell that SHELL names")
    form.add_argument("--json", action="store_true", help="print JSON, for a settings file")
    for each in (serve, service, where):
        each.add_argument("--port", type=_port, default=8080, help="the proxy's port (default: 8080)")
    where.add_argument("--proxy", metavar="URL", help="a remote proxy, as http://USER:PASSWORD@HOST:PORT")
    env.add_argument("--ca", metavar="FILE", help="the remote proxy's mitmproxy-ca-cert.pem")

    search = command("search", "print what the model would get for a query")
    search.add_argument("query", nargs="+", metavar="QUERY", help="the words to search for")
    search.add_argument("--keywords", metavar="WORDS", default="", help="words likely to stand in the answer")
    search.add_argument("--provider", metavar="ID", help="ask this search provider only")
    search.add_argument("--json", action="store_true", help="print JSON")

    fetch = command("fetch", "print what the model would get for a page")
    fetch.add_argument("url", metavar="URL", help="with a #fragment, only that section of a long page")
    fetch.add_argument("--prompt", metavar="TEXT", default="", help="what to look for in a long page")
    fetch.add_argument("--offset", type=_offset, metavar="N", default=0, help="read on from this character")
    command("mcp", "serve web_search and web_fetch to an MCP client, on standard input and output")

    history = command("history", "list recent searches and fetches")
    history.add_argument("words", nargs="*", metavar="TEXT", help="list only the entries that hold all these words")
    history.add_argument("--limit", type=int, metavar="N", help="list the newest N (default: 20); 0 lists all")
    history.add_argument("--show", metavar="ID", help="print one entry as the model read it")
    history.add_argument("--json", action="store_true", help="print JSON")
    erased = "erase the history, the caches, the kept results and the runs' logs"
    history.add_argument("--clear", action="store_true", help=erased)

    doctor = command("doctor", "check the settings, searching, page reading, the CA and the proxy variables")
    doctor.add_argument("client", nargs="?", metavar="CLI", help="check this CLI's provider and settings too")
    searxng = command("searxng", "start a SearXNG of your own, with Docker or Podman")
    searxng.add_argument("--port", type=_port, default=8888, help="its port (default: 8888)")
    searxng.add_argument("--engine", metavar="PROGRAM", help="default: docker or podman, whichever is running")
    searxng.add_argument("--stop", action="store_true", help="remove it")
    command("init", "write the commented settings file, unless there is one")
    command("addon-path", "print the addon script's path, for mitmdump -s")
    return parser


def _host(text: str) -> str:
    from websearch.config.values import host_pattern

    try:
        return host_pattern(text.strip())
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error}") from None


def _offset(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of characters")
    return int(text)


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
