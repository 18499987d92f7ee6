"""One parser for the command and the jobs. It imports nothing heavy, so `--help` is instant."""

from __future__ import annotations

import argparse
from typing import NoReturn

from sparksplit.errors import SparksplitError
from sparksplit.options.commands import COMMANDS, SETTINGS, form_of, library_options
from sparksplit.options.table import SPECS, help_of
from sparksplit.version import __version__

_PATH = "a Parquet, Delta, CSV, Excel, ORC or JSON Lines file, folder or glob; one or several"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SparksplitError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "sparksplit", description="Which features say most about the label, and where is each one's best split?"
    )
    parser.add_argument("--version", action="version", version=f"sparksplit {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for command, spec in COMMANDS.items():
        own = commands.add_parser(
            command, help=spec.summary, description=spec.summary, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        if command not in ("history", "scheduled"):
            own.add_argument("paths", nargs="*", metavar="PATH", help=_PATH)
        own.usage = f"%(prog)s {spec.usage}"
        groups: dict[str, argparse._ArgumentGroup] = {}
        for name in library_options(command):
            if (title := SPECS[name].metadata["group"]) not in groups:
                groups[title] = own.add_argument_group(title)
            default = spec.defaults.get(name)
            _add(groups[title], name, f"{help_of(name, False)} (default: {default})" if default else help_of(name))
        running = own.add_argument_group("running and output")
        for name in spec.settings:
            _add(running, name, SETTINGS[name].help)
    return parser


def _add(group: argparse._ArgumentGroup, name: str, help: str) -> None:
    flags = ["--k", "-k"] if name == "k" else [f"--{name.replace('_', '-')}"]
    form = form_of(name)
    if form == "switch":
        group.add_argument(*flags, action=argparse.BooleanOptionalAction, help=help)
    elif form in ("list", "markers"):
        group.add_argument(*flags, action="append", metavar="A,B", help=help)
    else:
        group.add_argument(*flags, metavar="N" if form == "number" else "TEXT", help=help)
