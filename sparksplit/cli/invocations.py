"""One run of a command: its settings, checked together, and its Spark session and standard output."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparksplit.algorithms.plans import make_plan
from sparksplit.errors import NeedsSpark, SparksplitError, raise_together
from sparksplit.options.commands import COMMANDS, SETTINGS, library_options
from sparksplit.options.expected import TEXT, Expected, one_of, whole
from sparksplit.options.table import names_in, read_options
from sparksplit.progress import announce
from sparksplit.publishing import check_apart, checked_outputs
from sparksplit.reports.spreadsheets import csv_text
from sparksplit.reports.words import printable
from sparksplit.sources.locations import locate
from sparksplit.sources.spark.sessions import session_for, start_session
from sparksplit.storage.documents import BINS, REPORT, TREE
from sparksplit.storage.records import Record
from sparksplit.storage.sinks import Output

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_EXPECTED: dict[str, Expected] = {"number": whole(1), "text": TEXT}


@dataclass
class Invocation:
    command: str
    paths: list[str]
    values: dict[str, Any]  # as the user wrote them, until `check` has passed
    problems: list[str]
    spark_defaults: Path | None
    output_error: OSError | None = None  # from standard output, other than a reader that has gone

    def get(self, name: str, default: object = None) -> Any:
        return self.values.get(name, default)

    @property
    def data(self) -> str | list[str] | None:
        return self.paths[0] if len(self.paths) == 1 else self.paths or None

    def options(self, groups: Collection[str] | None = None) -> dict[str, Any]:
        names = library_options(self.command) if groups is None else names_in(groups)
        return {name: value for name, value in self.values.items() if name in names}

    @property
    def may_chatter(self) -> bool:
        """spark-submit merges standard error into standard output, where it would spoil JSON or CSV."""
        return self.get("format", "table") == "table" or "PYSPARK_GATEWAY_PORT" not in os.environ

    def require(self, *names: str) -> None:
        self.problems += [
            f"--{name.replace('_', '-')} is needed: {SETTINGS[name].help}." for name in names if name not in self.values
        ]

    def forbid(self, names: Collection[str], when: str) -> None:
        self.problems += [f"--{name.replace('_', '-')} does not apply {when}." for name in names if name in self.values]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """A mistake found inside joins the others."""
        try:
            yield
        except (SparksplitError, OSError) as error:
            self.problems.append(str(error))

    def check(self, groups: Collection[str], formats: Sequence[str] = ("table", "json", "csv")) -> None:
        """Raise every mistake so far, with those in the library's options, before any work."""
        for name in set(COMMANDS[self.command].settings) & self.values.keys():
            expected = one_of(*formats) if name == "format" else _EXPECTED.get(SETTINGS[name].form)
            if name not in ("window", "label_delay") and expected and not expected.accepts(self.values[name]):
                self.problems.append(f"{name} must be {expected.description}, not {self.values[name]!r}.")
        if self.get("master") and self.get("remote"):
            self.problems.append("Give --master or --remote, not both.")
        for name in ("report", "save"):
            if isinstance(path := self.get(name), str):
                self.problems += _suffix_problems(name, path)
        option_problems = read_options(self.options(groups), groups)[1]
        if self.problems or option_problems:
            raise_together(self.problems + (self._column_problems(groups) or option_problems))
        if places := {name: self.get(name) for name in ("store", "output", "report") if self.get(name)}:
            check_apart(places, self.session if places.keys() - {"report"} else None)
        for name, document in (("report", REPORT), ("save", BINS if self.command == "bins" else TREE)):
            if self.get(name):
                document.check(self.get(name), self.inputs)

    @cached_property
    def inputs(self) -> list[str]:
        """The data's paths in full, where nothing may be written."""
        return [str(locate(path, self.session)) for path in self.paths or self.get("path", ())]

    @property
    def session(self) -> SparkSession | None:
        return session_for(self.spark)

    def outputs(self, label: str | None) -> list[Output]:
        return checked_outputs(self.get("output"), self.get("output_table"), label, self.inputs, self.session)

    def _column_problems(self, groups: Collection[str]) -> list[str]:
        """The data's columns are checked too, where that needs no Spark."""
        if len(self.paths) != 1 or not os.path.exists(self.paths[0]) or "columns" not in groups:
            return []
        try:
            make_plan(self.data, self.options(groups), groups, spark=False)
        except NeedsSpark:
            pass
        except SparksplitError as error:
            return str(error).split("\n  - ")[1:] or [str(error)]
        return []

    @cached_property
    def spark(self) -> SparkSession | None:
        """A session if one was asked for or is already there."""
        if self.spark_defaults or self.get("master") or self.get("remote") or self.get("output_table"):
            if (session := session_for(None)) and not (self.get("master") or self.get("remote")):
                return session
            announce("Starting Spark")
            return start_session(self.get("master"), self.get("remote"), _properties(self.spark_defaults))
        return start_session() if "DATABRICKS_RUNTIME_VERSION" in os.environ and not session_for(None) else None

    def show(
        self,
        table: Callable[[], str],
        json: Callable[[], str],
        records: Callable[[], Sequence[Record]],
        notes: Sequence[str] = (),
    ) -> None:
        announce("")
        chosen = self.get("format", "table")
        if chosen == "csv":
            rows = records()
            self.print(csv_text(rows, list(rows[0]) if rows else []).removesuffix("\n"))
        else:
            self.print(json() if chosen == "json" else table())
        if chosen != "table" and self.may_chatter:
            report(notes)

    def print(self, text: str) -> None:
        """Trouble with standard output waits until the end, where a failed check comes first."""
        announce("")
        try:
            print(*map(printable, text.split("\n")), sep="\n", flush=True)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
            self.output_error = None if isinstance(error, BrokenPipeError) else error


def report(lines: Sequence[str]) -> None:
    """To standard error, if anyone is there."""
    try:
        for line in lines if sys.stderr else ():
            print(printable(line), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _suffix_problems(name: str, path: str) -> list[str]:
    suffixes = (".html", ".htm") if name == "report" else (".json",)
    if path.partition("?")[0].lower().endswith(suffixes):
        return []
    return [f"{name} must be a file name that ends in {suffixes[0]}, not {path!r}."]


def _properties(path: Path | None) -> dict[str, str]:
    lines = path.read_text("utf-8").splitlines() if path and path.is_file() else []
    return dict(line.split(None, 1) for line in map(str.strip, lines) if line and not line.startswith("#"))
