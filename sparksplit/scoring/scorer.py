"""The steps that engines apply to merged count tables: on Spark, inside pandas UDFs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparksplit.model.columns import Column
from sparksplit.model.errors import SparksplitError
from sparksplit.model.findings import Finding
from sparksplit.model.limits import MAX_KEPT_CELLS, MAX_LISTED_VALUES
from sparksplit.model.options import Options
from sparksplit.model.requests import Group, Key, Windows
from sparksplit.model.tables import ROWS, Bins, Categories, Totals
from sparksplit.scoring.categories import score_categories
from sparksplit.scoring.many_values import Summary, score_summary, summarise
from sparksplit.scoring.numbers import refine_numbers, score_numbers


@dataclass(frozen=True)
class Score:
    """A first scan's table in, a finding out. Totals and overflows pass through."""

    columns: Mapping[str, Column]
    options: Options

    def __call__(self, key: Key, table: Any) -> Any:
        if key[1] is None:
            return table
        column = self.columns[key[1]]
        if isinstance(table, Bins):
            return score_numbers(table, column, self.options)
        if isinstance(table, Categories):
            if len(table) <= MAX_LISTED_VALUES:
                return score_categories(table, column, self.options)
            table = summarise(table, self.options, self.options.leaf_rows(table.totals[ROWS].sum()))
        return score_summary(table, column, self.options) if isinstance(table, Summary) else table


@dataclass(frozen=True)
class Summarise:
    """One hash bucket of a large category in, its summary out."""

    totals: Mapping[Group, Totals]  # from the first scan
    options: Options

    def __call__(self, key: Key, table: Any) -> Any:
        if not isinstance(table, Categories):
            return table
        totals = self.totals[key[0]]
        table = table.over(totals.classes)
        table = table.taken(np.flatnonzero(table.sizes))  # only a changed input has rows of other classes
        return summarise(table, self.options, self.options.leaf_rows(totals.rows))


@dataclass(frozen=True)
class KeepUnlessHuge:
    """Passes on one hash bucket of a large category, unless the whole would be too large for the driver."""

    buckets: int

    def __call__(self, key: Key, table: Any) -> Any:
        if isinstance(table, Categories) and len(table) * len(table.classes) * self.buckets > MAX_KEPT_CELLS:
            raise SparksplitError(
                f"Column {key[1]!r} has about {len(table) * self.buckets:,} distinct values. Counts keep at most "
                f"{MAX_KEPT_CELLS:,} values x classes of a column: leave it out with exclude, or use rank."
            )
        return table


@dataclass(frozen=True)
class Refine:
    """A second look's table in, a better finding out."""

    findings: Mapping[Key, Finding]
    windows: Mapping[Key, Windows]
    options: Options

    def __call__(self, key: Key, table: Any) -> Any:
        return table if key[1] is None else refine_numbers(self.findings[key], table, self.windows[key], self.options)
