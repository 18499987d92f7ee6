"""One parser for the command and the jobs. It imports nothing heavy, so `--help` is instant."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NoReturn

from sparksplit.model.errors import SparksplitError
from sparksplit.model.options import FOR_COUNT, FOR_RANK, FOR_SCORING, FOR_SELECT, FOR_TREE, SPECS, names_in
from sparksplit.version import __version__

_PATH = "a Parquet, Delta, CSV, Excel, ORC or JSON Lines file, folder or glob; one or several"

# The settings that belong to commands rather than to the library: how each is read, and its help.
SETTINGS = {
    "master": ("text", "run on this Spark master, such as local[2]"),
    "remote": ("text", "run on this Spark Connect server"),
    "format": ("text", "print a table (default), json or csv"),
    "top": ("number", "show this many features in the table (default: 50)"),
    "report": ("text", "also write an offline HTML page here"),
    "output": ("text", "also write the results to this folder (Parquet) or .csv file"),
    "output_table": ("text", "also write the results to this catalog table"),
    "run_date": ("text", "the date that results are filed under (default: today)"),
    "fail_on": ("list", "exit with 3 if a feature trips a check, as in 'leak,psi>0.25'"),
    "store": ("text", "a folder of saved counts"),
    "partition": ("text", "the name to save under, usually a date"),
    "last": ("number", "the number of days in the window"),
    "end": ("text", "the window's last day (default: the newest saved)"),
    "baseline_last": ("number", "the number of days in the baseline, which ends where the window starts"),
    "feature": ("text", "the feature to explain (default: the best)"),
    "save": ("text", "also write the tree as JSON here"),
    "config": ("text", "a YAML file of these settings; flags override it"),
    "path": ("list", "the data, where it is not a catalog table"),
    "date_column": ("text", "the column that says which day a row belongs to"),
    "window": ("number", "the number of days to rank (default: 30)"),
}
_SPARK = ("master", "remote")
_PUBLISHING = ("report", "output", "output_table", "run_date", "fail_on")
_WINDOW = ("store", "last", "end")

# Per command: its summary, its groups of library options, and its own settings.
COMMANDS: dict[str, tuple[str, Collection[str], tuple[str, ...]]] = {
    "rank": (
        "rank the features and find each one's best split",
        FOR_RANK,
        (*_SPARK, "format", "top", *_PUBLISHING, *_WINDOW),
    ),
    "explain": (
        "show the arithmetic behind one feature's split",
        [g for g in FOR_RANK if g != "segments"],
        (*_SPARK, "feature"),
    ),
    "tree": ("grow a decision tree (--split defaults to binary)", FOR_TREE, (*_SPARK, "format", "report", "save")),
    "select": ("pick features that do not repeat each other", FOR_SELECT, (*_SPARK, "format")),
    "count": ("count the rows and save the counts in a store", FOR_COUNT, (*_SPARK, "store", "partition")),
    "compare": (
        "find drift between two paths (today, then the baseline) or two windows of a store",
        (*FOR_COUNT, *FOR_SCORING),
        (*_SPARK, "format", "top", "report", "fail_on", *_WINDOW, "baseline_last"),
    ),
    "history": ("show a store's scores over time", FOR_SCORING, ("format", "top", *_WINDOW)),
    "scheduled": (
        "count a day (or --run-date FIRST..LAST), save it, rank the window and compare it with the one before",
        (*FOR_COUNT, *FOR_SCORING),
        ("config", "path", "date_column", "store", "window", *_SPARK, "format", "top", *_PUBLISHING),
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SparksplitError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def library_options(command: str) -> list[str]:
    return names_in(COMMANDS[command][1]) + ["features", "exclude"] * (command == "history")


def form_of(name: str) -> str:
    return SETTINGS[name][0] if name in SETTINGS else SPECS[name].metadata["expected"].form


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "sparksplit", description="Which features say most about the label, and where is each one's best split?"
    )
    parser.add_argument("--version", action="version", version=f"sparksplit {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for command, (summary, _, settings) in COMMANDS.items():
        own = commands.add_parser(
            command, help=summary, description=summary, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        if command not in ("history", "scheduled"):
            own.add_argument("paths", nargs="*", metavar="PATH", help=_PATH)
        own.usage = f"%(prog)s {'' if command in ('history', 'scheduled') else 'PATH --label NAME '}[options]"
        groups: dict[str, Any] = {}
        for name in library_options(command):
            spec = SPECS[name]
            if (title := spec.metadata["group"]) not in groups:
                groups[title] = own.add_argument_group(title)
            _add(groups[title], name, _help(name))
        running = own.add_argument_group("running and output")
        for name in settings:
            _add(running, name, SETTINGS[name][1])
    return parser


def _help(name: str) -> str:
    spec = SPECS[name]
    description = spec.metadata["expected"].description
    choices = f"; {description}" if description.startswith("one of") else ""
    default = f" (default: {spec.default})" if spec.default not in (None, ()) and form_of(name) != "switch" else ""
    return spec.metadata["help"] + choices + default


def _add(group: Any, name: str, help: str) -> None:
    flags, form = [f"--{name.replace('_', '-')}", *["-k"] * (name == "k")], form_of(name)
    if form == "switch":
        group.add_argument(*flags, action=argparse.BooleanOptionalAction, help=help)
    elif form in ("list", "markers"):
        group.add_argument(*flags, action="append", metavar="A,B", help=help)
    else:
        group.add_argument(*flags, metavar="N" if form == "number" else "TEXT", help=help)


def read_value(name: str, written: Any) -> Any:
    """A flag's text as a value. Text that makes no sense stays text, for the option's own check to report."""
    form = form_of(name)
    if form == "list":
        return [item.strip() for text in written for item in text.split(",") if item.strip()]
    if form == "markers":
        return _markers(written)
    if form == "number":
        for kind in (int, float):
            with suppress(ValueError):
                return kind(written)
    return written


def _markers(written: list[str]) -> Any:
    """`?,unknown` for all columns, or `pdays=-1,job=unknown,n/a`: values belong to the last column named."""
    everywhere: list[str] = []
    per_column: dict[str, list[str]] = {}
    for text in written:
        markers = everywhere
        for item in text.split(","):
            column, named, marker = item.rpartition("=")
            markers = per_column.setdefault(column, []) if named else markers
            markers += [marker] * bool(marker)
    if everywhere and per_column:
        raise SparksplitError("Give --missing-values for all columns ('?') or per column ('pdays=-1'), not both.")
    return per_column or everywhere
