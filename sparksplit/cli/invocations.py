"""One run of a command: its settings, checked together, and its Spark session and standard output."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sparksplit.cli.parser import COMMANDS, SETTINGS, library_options
from sparksplit.cli.progress import stage
from sparksplit.engines.sessions import active_session, start_session
from sparksplit.model.errors import SparksplitError, raise_together
from sparksplit.model.options import TEXT, Expected, names_in, one_of, read_options, whole
from sparksplit.search.plans import make_plan
from sparksplit.views.spreadsheets import csv_text
from sparksplit.views.words import printable

_EXPECTED: dict[str, Expected] = {"number": whole(1), "text": TEXT}


@dataclass
class Invocation:
    command: str
    paths: list[str]
    values: dict[str, Any]
    problems: list[str]
    spark_defaults: Path | None

    def get(self, name: str, default: Any = None) -> Any:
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
            f"--{name.replace('_', '-')} is needed: {SETTINGS[name][1]}." for name in names if name not in self.values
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
        for name in set(COMMANDS[self.command][2]) & self.values.keys():
            expected = one_of(*formats) if name == "format" else _EXPECTED.get(SETTINGS[name][0])
            if expected and not expected.accepts(self.values[name]):
                self.problems.append(f"{name} must be {expected.description}, not {self.values[name]!r}.")
        if self.get("master") and self.get("remote"):
            self.problems.append("Give --master or --remote, not both.")
        for name in ("report", "save"):
            if isinstance(path := self.get(name), str):
                self.problems += _file_problems(name, Path(path))
        option_problems = read_options(self.options(groups), groups)[1]
        if self.problems or option_problems:
            raise_together(self.problems + (self._column_problems(groups) or option_problems))

    def _column_problems(self, groups: Collection[str]) -> list[str]:
        """The data's columns are checked too, where that needs no Spark."""
        if len(self.paths) != 1 or not os.path.exists(self.paths[0]) or "columns" not in groups:
            return []
        try:
            make_plan(self.data, self.options(groups), groups, spark=False)
        except SparksplitError as error:
            return str(error).split("\n  - ")[1:] or [str(error)]
        return []

    @cached_property
    def spark(self) -> Any:
        """A session if one was asked for or is already there."""
        if self.spark_defaults or self.get("master") or self.get("remote") or self.get("output_table"):
            if (session := active_session()) and not (self.get("master") or self.get("remote")):
                return session
            stage("Starting Spark")
            return start_session(self.get("master"), self.get("remote"), _properties(self.spark_defaults))
        return start_session() if "DATABRICKS_RUNTIME_VERSION" in os.environ and not active_session() else None

    def show(
        self,
        table: Callable[[], str],
        json: Callable[[], str],
        records: Callable[[], Sequence[Mapping[str, Any]]],
        notes: Sequence[str] = (),
    ) -> None:
        stage("")
        chosen = self.get("format", "table")
        if chosen == "csv":
            rows = records()
            print(csv_text(rows, list(rows[0]) if rows else []), end="")
        else:
            print(json() if chosen == "json" else table())
        if chosen != "table" and self.may_chatter:
            for note in notes:
                print(printable(note), file=sys.stderr)


def _file_problems(name: str, path: Path) -> list[str]:
    suffixes = (".html", ".htm") if name == "report" else (".json",)
    if path.suffix.lower() not in suffixes:  # which also keeps a slip from overwriting the data
        return [f"{name} must be a file name that ends in {suffixes[0]}, not {str(path)!r}."]
    return [] if path.parent.is_dir() else [f"{name} lies in {path.parent}, which does not exist. Create that folder."]


def _properties(path: Path | None) -> dict[str, str]:
    lines = path.read_text("utf-8").splitlines() if path and path.is_file() else []
    return dict(line.split(None, 1) for line in map(str.strip, lines) if line and not line.startswith("#"))
