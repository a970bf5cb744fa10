"""Writes docs/commands.md from the command line's own help."""

import argparse
import os
from unittest import mock

from tests.support import ROOT
from websearch.cli.parser import build_parser

PAGE = ROOT / "docs/commands.md"
INTRODUCTION = """\
# Commands

`make docs` writes this page from `--help`.

`--config PATH` may stand before or after the command's name, and `python -m websearch` is the same program. \
A wrong command line exits with 2, and any other failure with 1 and one line that names the cause.
"""


def section(parser):
    """Lists the options itself, since each Python version lays out `--help` in another way."""
    with mock.patch.dict(os.environ, COLUMNS="1000", NO_COLOR="1"):
        usage = parser.format_usage().removeprefix("usage: ").strip()
    lines = [f"## {parser.prog}", "", f"{parser.description[0].upper()}{parser.description[1:]}.", ""]
    lines += ["```", usage, "```", ""]
    for action in parser._actions:
        if action.dest in ("help", "config"):
            continue
        name = " ".join(action.option_strings)
        if action.nargs != 0:
            value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
            name = f"{name} {value}".strip()
        lines.append(f"- `{name}`: {action.help}")
    return "\n".join(lines).strip() + "\n"


def text():
    [commands] = [action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)]
    return "\n".join([INTRODUCTION, *map(section, commands.choices.values())])


if __name__ == "__main__":
    PAGE.write_text(text())
