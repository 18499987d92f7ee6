"""A feature in a few named bins, and the rates that analysts read from them."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from sparksplit.model.columns import Column
from sparksplit.model.findings import Finding
from sparksplit.model.rules import Rule
from sparksplit.model.tables import MASS, ROWS, Bins, Categories, Classes, aligned
from sparksplit.model.values import from_key, python_values, value_text
from sparksplit.scoring.binning import monotonic_ends, table_ends
from sparksplit.scoring.impurity import ratio
from sparksplit.scoring.numbers import cut_ends
from sparksplit.scoring.sums import own_and_rest


@dataclass(frozen=True, eq=False)
class Binned:
    names: list[str]
    cells: np.ndarray  # (layer, class, bin), with missing rows last if there are any
    cuts: list[int]  # the bins after which the split cuts
    has_missing: bool


def binned(column: Column, finding: Finding, classes: Classes, most: int, monotonic_in: Any = None) -> Binned:
    table = finding.table.over(classes)
    by_class = None if monotonic_in is None else classes.index(monotonic_in)
    if isinstance(table, Bins):
        names, cells, cuts = _intervals(column, table, cut_ends(finding.division), most, by_class)
    else:
        rest = None if finding.rest is None else aligned(finding.rest, finding.table.classes, classes)
        names, cells, cuts = _categories(column, table, finding, rest, most, by_class)
    return Binned(names + ["(missing)"] * table.has_missing, table.with_missing(cells), cuts, table.has_missing)


def interval_names(column: Column, table: Bins, last_bins: np.ndarray) -> list[str]:
    """A bin that holds one value goes by that value."""
    joined, kind = table.joined(last_bins), column.type
    lows, highs = ([from_key(key, kind) for key in keys] for keys in (joined.low, joined.high))
    edges = [None, *map(_short_edge, highs, lows[1:], repeat(kind)), None]
    return [
        value_text(low, kind) if low == high else Rule(column, above=above, up_to=up_to).text.removeprefix("in ")
        for low, high, above, up_to in zip(lows, highs, edges, edges[1:], strict=False)
    ]


def _short_edge(last: Any, following: Any, kind: pa.DataType) -> Any:
    """A long float gives way to a shorter number that divides the rows just as it does."""
    if kind != pa.float64():
        return last
    rounded_up = (float(Context(digits, ROUND_CEILING).create_decimal(repr(last))) for digits in range(6, 17))
    return next((edge for edge in rounded_up if edge < following), last)


def _intervals(
    column: Column, table: Bins, cuts: np.ndarray, most: int, by_class: int | None
) -> tuple[list[str], np.ndarray, list[int]]:
    ends = table_ends(table, most, cuts)
    if by_class is not None and len(ends):
        ends = ends[monotonic_ends(table.joined(ends), by_class)]
    return interval_names(column, table, ends), table.joined(ends).cells, np.flatnonzero(np.isin(ends, cuts)).tolist()


def _categories(
    column: Column, table: Categories, finding: Finding, rest: np.ndarray | None, most: int, by_class: int | None
) -> tuple[list[str], np.ndarray, list[int]]:
    """The largest values, side by side with the others of their branch, then all the remaining ones as one."""
    shown = np.argsort(-table.sizes, kind="stable")[: most if finding.values <= min(most, len(table)) else most - 1]
    cuts: list[int] = []
    if by_class is not None:
        shown = shown[np.argsort(ratio(table.cells[MASS, by_class], table.cells[MASS].sum(0))[shown], kind="stable")]
    elif finding.division and finding.division.branches.shape[-1] == 2:
        shown = shown[np.argsort(finding.division.branch_of[shown], kind="stable")]
        cuts = np.flatnonzero(np.diff(finding.division.branch_of[shown])).tolist()
    names = [value_text(value, column.type) for value in python_values(table.values.take(shown))]
    cells = table.cells.take(shown, -1)
    if others := finding.values - len(shown):
        remaining = np.delete(table.cells, shown, -1).sum(-1) + (0 if rest is None else rest)
        names, cells = [*names, f"({others:,} other values)"], np.concatenate([cells, remaining[..., None]], -1)
    return names, cells, cuts


def rate_columns(cells: np.ndarray, classes: Classes, positive: Any) -> dict[str, np.ndarray]:
    own, rest, log_odds = (part[classes.index(positive)] for part in own_and_rest(cells))
    rate = ratio(own, own + rest)
    both_sides = own.sum() > 0 and rest.sum() > 0
    evidence = log_odds - np.log(own.sum() / rest.sum()) if both_sides else np.zeros(len(own))
    return {
        "rows": cells[ROWS].sum(0).astype(np.int64),
        **{f"rows_{value_text(name)}": rows.astype(np.int64) for name, rows in zip(classes, cells[ROWS], strict=True)},
        "rate": rate,
        "lift": ratio(rate, own.sum() / (own + rest).sum()),
        "woe": evidence,
        "iv": (ratio(own, own.sum()) - ratio(rest, rest.sum())) * evidence,
    }
