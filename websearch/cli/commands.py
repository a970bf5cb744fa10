"""From parsed arguments to an exit status. Each command imports only what it needs."""

import argparse
import sys

from websearch import config
from websearch.launcher.errors import CommandError
from websearch.launcher.proxy import ADDON_SCRIPT


def dispatch(arguments: argparse.Namespace) -> int:
    try:
        return _dispatch(arguments)
    except (CommandError, config.ConfigError, OSError) as error:
        print(f"websearch: {error}", file=sys.stderr)
        return error.status if isinstance(error, CommandError) else 1


def _dispatch(arguments: argparse.Namespace) -> int:
    if arguments.command == "addon-path":
        print(ADDON_SCRIPT)
        return 0
    if arguments.command == "init":
        from websearch.cli.init import init

        return init(arguments.config)
    if arguments.command == "searxng":
        from websearch.cli.searxng import searxng

        return searxng(arguments.port, arguments.engine, arguments.stop)

    config_path = config.locate(arguments.config, ADDON_SCRIPT.parent)

    match arguments.command:
        case "run":
            from websearch.cli.run import run

            return run(arguments, config_path)
        case "serve":
            from websearch.cli.serve import serve

            return serve(arguments, config_path)
        case "service":
            from websearch.cli.service import service

            return service(arguments, config_path)
        case "env":
            from websearch.cli.env import env

            return env(arguments, config_path)
        case "history":
            from websearch.cli.history import history

            return history(arguments, config_path)
        case "search":
            from websearch.cli.search import search

            query = " ".join(arguments.query)
            return search(query, arguments.keywords, arguments.provider, arguments.json, config_path)
        case "fetch":
            from websearch.cli.search import fetch

            return fetch(arguments.url, arguments.prompt, arguments.offset, config_path)
        case "mcp":
            from websearch.cli.mcp import serve_mcp

            return serve_mcp(config_path)
        case _:
            from websearch.cli.doctor import doctor

            return doctor(config_path, arguments.client)
