"""The commands and their own settings, as the command line and config files write them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from sparksplit.errors import SparksplitError
from sparksplit.options.table import (
    FOR_BINS,
    FOR_COUNT,
    FOR_INTERACTIONS,
    FOR_RANK,
    FOR_SCORING,
    FOR_SELECT,
    FOR_TREE,
    SPECS,
    names_in,
)


@dataclass(frozen=True)
class Setting:
    form: str  # text, number or list
    help: str


@dataclass(frozen=True)
class Command:
    summary: str
    groups: Collection[str]  # of the library's options
    settings: tuple[str, ...]
    usage: str = "PATH --label NAME [options]"
    defaults: Mapping[str, str] = field(default_factory=dict)  # where they differ from the options' own


# The settings that belong to commands rather than to the library.
SETTINGS = {
    "master": Setting("text", "run on this Spark master, such as local[2]"),
    "remote": Setting("text", "run on this Spark Connect server"),
    "format": Setting("text", "print a table (default), json or csv; of a tree or bins, also sql"),
    "top": Setting("number", "show this many lines of the table (default: 50)"),
    "report": Setting("text", "also write an offline HTML page here"),
    "output": Setting("text", "also write the results to this folder (Parquet) or .csv file"),
    "output_table": Setting("text", "also write the results to this catalog table"),
    "run_date": Setting("text", "the date that results are filed under (default: today)"),
    "fail_on": Setting("list", "exit with 3 if a check trips: 'leak' of a ranking, 'drift,psi>0.25' of changes"),
    "store": Setting("text", "a folder of saved counts"),
    "partition": Setting("text", "the name to save under, usually a date"),
    "last": Setting("number", "the number of days in the window"),
    "end": Setting("text", "the window's last day (default: the newest saved)"),
    "baseline_last": Setting("number", "the number of days in the baseline, which ends where the window starts"),
    "feature": Setting("text", "the feature to explain (default: the best)"),
    "save": Setting("text", "also write the tree or the bins as JSON here"),
    "probability_of": Setting("text", "with --format sql: give this class's rate, not the predicted class"),
    "config": Setting("text", "a YAML file of these settings; flags override it"),
    "path": Setting("list", "the data, where it is not a catalog table"),
    "date_column": Setting("text", "the column that says which day a row belongs to"),
    "window": Setting("number", "the number of days to rank, and to check the run date against (default: 30)"),
    "baseline": Setting("text", "check the run date against these days instead: FIRST..LAST"),
    "label_delay": Setting("number", "how many days a row's label takes to arrive (default: 0)"),
    "time_zone": Setting("text", "where a day starts and ends (default: the store's, or Spark's, or UTC)"),
}
_SPARK = ("master", "remote")
_PUBLISHING = ("report", "output", "output_table", "run_date", "fail_on")
_SCHEDULE = ("window", "baseline", "label_delay", "time_zone")
_WINDOW = ("store", "last", "end")

COMMANDS = {
    "rank": Command(
        "rank the features and find each one's best split",
        FOR_RANK,
        (*_SPARK, "format", "top", *_PUBLISHING, *_WINDOW),
    ),
    "explain": Command(
        "show the arithmetic behind one feature's split",
        [g for g in FOR_RANK if g != "segments"],
        (*_SPARK, "feature"),
    ),
    "tree": Command(
        "grow a decision tree",
        FOR_TREE,
        (*_SPARK, "format", "probability_of", "report", "save"),
        defaults={"split": "binary", "min_leaf": "auto"},
    ),
    "select": Command("pick features that do not repeat each other", FOR_SELECT, (*_SPARK, "format", "report")),
    "interactions": Command(
        "find pairs of features that say more together than apart",
        FOR_INTERACTIONS,
        (*_SPARK, "format", "top", "report"),
    ),
    "bins": Command(
        "fit optimal bins and their weights of evidence",
        FOR_BINS,
        (*_SPARK, "format", "top", "report", "save", *_WINDOW),
    ),
    "count": Command(
        "count the rows and save the counts in a store",
        FOR_COUNT,
        (*_SPARK, "store", "partition"),
        usage="PATH --store FOLDER --partition NAME [options]",
    ),
    "compare": Command(
        "find drift between two paths (today, then the baseline) or two windows of a store",
        (*FOR_COUNT, *FOR_SCORING),
        (*_SPARK, "format", "top", "report", "fail_on", *_WINDOW, "baseline_last"),
        usage="(TODAY BASELINE | --store FOLDER) [options]",
    ),
    "history": Command(
        "show a store's scores over time",
        FOR_SCORING,
        ("format", "top", *_WINDOW),
        usage="--store FOLDER [options]",
    ),
    "scheduled": Command(
        "count a day (or --run-date FIRST..LAST), save it, check it for drift, and rank the window",
        (*FOR_COUNT, *FOR_SCORING),
        ("config", "path", "date_column", "store", *_SCHEDULE, *_SPARK, "format", "top", *_PUBLISHING),
        usage="[options]",
    ),
}


def library_options(command: str) -> list[str]:
    names = names_in(COMMANDS[command].groups)
    if command in ("tree", "explain"):  # which have no segments
        names = [name for name in names if name != "min_rows"]
    return [*names, "features", "exclude"] if command == "history" else names


def form_of(name: str) -> str:
    return SETTINGS[name].form if name in SETTINGS else SPECS[name].metadata["expected"].form


def read_value(name: str, written: str | list[str]) -> object:
    """A flag's text as a value. Text that makes no sense stays text, for the option's own check to report."""
    form = form_of(name)
    if isinstance(written, list) and form == "list":
        return [item.strip() for text in written for item in text.split(",") if item.strip()]
    if isinstance(written, list) and form == "markers":
        return _markers(name, written)
    if isinstance(written, str) and form == "choices" and "=" in written:
        return dict(item.strip().rpartition("=")[::2] for item in written.split(","))
    if isinstance(written, str) and form == "number":
        for kind in (int, float):
            with suppress(ValueError):
                return kind(written)
    return written


def _markers(name: str, written: list[str]) -> list[str] | dict[str, list[str]]:
    """`?,unknown` for all columns, or `pdays=-1,job=unknown,n/a`: values belong to the last column named."""
    everywhere: list[str] = []
    per_column: dict[str, list[str]] = {}
    for text in written:
        markers = everywhere
        for item in text.split(","):
            column, named, marker = item.rpartition("=")
            markers = per_column.setdefault(column, []) if named else markers
            if marker:
                markers.append(marker)
    if everywhere and per_column:
        raise SparksplitError(
            f"Give --{name.replace('_', '-')} for all columns ('-1') or per column ('pdays=-1'), not both."
        )
    return per_column or everywhere
