"""A first scan, then as many narrow looks as it takes to settle the thresholds that matter."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from sparksplit.counting.counter import check_size
from sparksplit.engines.datasets import Dataset
from sparksplit.model.errors import SparksplitError
from sparksplit.model.findings import Finding
from sparksplit.model.limits import MAX_BINS, MAX_ROWS, TIE
from sparksplit.model.options import Options, flag
from sparksplit.model.requests import EVERYONE, Group, Key, Request, Windows
from sparksplit.model.tables import ROWS, Bins, Classes, Overflow, Totals, all_classes
from sparksplit.scoring.flags import CHANGED
from sparksplit.scoring.numbers import refine_numbers
from sparksplit.scoring.scorer import Refine, Score, Summarise
from sparksplit.scoring.standings import allowed_shortfall, is_passed_over, positive_class, standings

_EXACT_CELLS = 2**20
_LEAST_EXACT_CELLS = 2**16
_BUCKET_CELLS = 2**20
_MOST_BUCKETS = 2**16


@dataclass
class Looks:
    """What is known so far, per group of rows. Each group's findings are in the order of the columns."""

    totals: dict[Group, Totals]
    findings: dict[Group, dict[str, Finding]]

    def without_small_segments(self, min_rows: int) -> Looks:
        kept = (group for group, totals in self.totals.items() if group == EVERYONE or totals.rows >= min_rows)
        return Looks(self.totals, {group: self.findings[group] for group in kept})


def first_look(dataset: Dataset, request: Request, options: Options) -> Looks:
    score = Score({column.name: column for column in request.features}, options)
    results = dataset.scan(f"Counting {len(request.features):,} features", request, score)
    totals = checked_totals(results, request, options)
    if large := frozenset(key for key, result in results.items() if isinstance(result, Overflow)):
        again = in_buckets(request, large, totals)
        recounted = dataset.scan(
            f"Counting {len(again.features):,} large categories", again, Summarise(totals, options), score
        )
        results = {key: result for key, result in results.items() if key not in large} | recounted
    # Features that were read apart from the label's totals may have met other rows.
    for (group, name), finding in results.items():
        if name is not None and group in totals and not same_rows(finding.totals, totals[group]):
            results[group, name] = replace(finding, flags=finding.flags | CHANGED)
    return Looks(totals, by_group(results, request, totals))


def same_rows(counted: np.ndarray, totals: Totals) -> bool:
    return np.array_equal(counted[ROWS], totals.cells[ROWS])


def by_group(
    results: Mapping[Key, Any], request: Request, totals: Mapping[Group, Totals]
) -> dict[Group, dict[str, Any]]:
    names = [column.name for column in request.features]
    return {group: {name: results[group, name] for name in names if (group, name) in results} for group in totals}


def in_buckets(request: Request, keys: frozenset[Key], totals: Mapping[Group, Totals]) -> Request:
    """Enough buckets that each fits a worker even if no value repeats."""
    cells = max(totals[group].rows * max(len(totals[group].classes), 4) for group, _ in keys)
    return request.narrowed(keys, buckets=min(math.ceil(cells / _BUCKET_CELLS), _MOST_BUCKETS))


def checked_totals(results: Mapping[Key, Any], request: Request, options: Options) -> dict[Group, Totals]:
    totals = {group: result for (group, name), result in results.items() if name is None}
    classes = all_classes(total.classes for total in totals.values())
    check_size(request, totals, len(classes))
    rows = totals[EVERYONE].rows if EVERYONE in totals else sum(total.rows for total in totals.values())
    label = request.target.label
    if not rows:
        if label and any(total.unlabelled for total in totals.values()):
            raise SparksplitError(f"There are no rows to rank: the label {label.name!r} is missing in every one.")
        raise SparksplitError(f"The data has no rows{f' where {options.where}' if options.where else ''}.")
    if rows >= MAX_ROWS:
        raise SparksplitError(
            f"The frequencies add up to {rows:.3g} rows; counts are exact only below 2^53. Scale them."
        )
    if label and label.ordered and _looks_continuous(classes, rows):
        raise SparksplitError(
            f"The label {label.name!r} looks continuous: {len(classes):,} distinct numbers in {rows:,} rows. Rank "
            f"against its quantiles with {flag('label_bins', 10)}, or list it in categorical if they are classes."
        )
    return totals


def _looks_continuous(classes: Classes, rows: int) -> bool:
    fractional = any(isinstance(value, float | Decimal) and math.modf(value)[0] for value in classes)
    return fractional and len(classes) > max(20, math.sqrt(rows))


def look_closer(dataset: Dataset, request: Request, options: Options, looks: Looks, exact_leader: bool = True) -> None:
    """Recount inside the bins that could hide a better cut, until none that matters can."""
    while bars := {
        (group, name): bar
        for group, findings in looks.findings.items()
        for name, bar in _bars(findings, looks.totals[group], options, exact_leader).items()
    }:
        unsettled: dict[Key, Finding] = {(group, name): looks.findings[group][name] for group, name in bars}
        # Most of a look's detail goes to the features that must come out exact, to spare them a further scan.
        exact = {key for key, bar in bars.items() if bar <= unsettled[key].cut_gain}
        share = max(_EXACT_CELLS // max(len(exact), 1), _LEAST_EXACT_CELLS)
        windows: dict[Key, Windows] = {
            key: _open_windows(unsettled[key], bar, share if key in exact else 0) for key, bar in bars.items()
        }
        again = request.narrowed(frozenset(windows), windows=windows, inside_only=True)
        purpose = f"Looking closer at {len(again.features):,} feature{'s' * (len(again.features) > 1)}"
        refined = dataset.scan(purpose, again, Refine(unsettled, windows, options))
        for key in bars:
            group, name = key
            looks.findings[group][name] = refined.get(key) or refine_numbers(
                unsettled[key], None, windows[key], options
            )


def _bars(findings: Mapping[str, Finding], totals: Totals, options: Options, exact_leader: bool) -> dict[str, float]:
    """For each feature that needs another look, the gain above which a hidden cut would matter.

    It matters if it is past the tolerance, if it improves the leader at all, or if it would overtake the leader.
    """
    bars = {
        name: finding.cut_gain + allowed_shortfall(finding, options)
        for name, finding in findings.items()
        if finding.ceilings is not None and finding.bound > finding.cut_gain and "input_changed" not in finding.flags
    }
    if bars and exact_leader and options.split != "multiway":
        positive = options.positive if options.positive in totals.classes else positive_class(totals, None)
        ranked = standings(findings, totals, options, positive)
        leader = next(iter(ranked))
        for name in bars:
            finding = findings[name]
            if name == leader or findings[leader].division is None:
                bars[name] = finding.cut_gain
            elif options.rank_by in ("score", "gain") and not is_passed_over(finding, options):
                behind = getattr(ranked[leader], options.rank_by) - getattr(ranked[name], options.rank_by)
                bars[name] = min(bars[name], finding.cut_gain + max(behind - 2 * TIE, 0.0))
    return {name: bar for name, bar in bars.items() if findings[name].bound > bar}


def _open_windows(finding: Finding, bar: float, cells: int) -> Windows:
    assert isinstance(finding.table, Bins) and finding.ceilings is not None
    return windows_over(finding.table, np.flatnonzero(finding.ceilings > bar), cells)


def windows_over(table: Bins, opened: np.ndarray, cells: int = 0) -> Windows:
    """Every value on its own if that fits in `cells`; otherwise each bin in parts, in proportion to its values."""
    low, high, values = table.low[opened], table.high[opened], table.most_values[opened]
    shifts = np.zeros(len(opened), np.int64)
    if values.sum() > max(cells // len(table.classes), MAX_BINS):
        parts = np.maximum(values / values.sum() * max(cells // len(table.classes) // 16, MAX_BINS), 16)
        for place in np.flatnonzero(values > parts):
            shifts[place] = ((int(high[place]) - int(low[place])) // int(parts[place])).bit_length()
    return Windows(low, high, shifts)
