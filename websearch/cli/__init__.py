"""The `websearch` command."""

import sys
from collections.abc import Sequence

from websearch.cli.parser import parse


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    # Imported only now, so that --help and --version answer at once.
    from websearch.cli.commands import dispatch

    try:
        return dispatch(arguments)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
