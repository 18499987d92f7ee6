"""A feature in a few named bins."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram, NumericHistogram
from sparksplit.errors import listing
from sparksplit.schema.cells import rows_in
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value, python_values, value_text
from sparksplit.splitting.binning import DEFAULT_BINS, ends_keeping
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.features import FeatureStatistics, cut_ends
from sparksplit.statistics.fitted_bins import Bins, Constraints, fitted_bins
from sparksplit.statistics.tails import beyond_chi_squares

MISSING, UNSEEN, TOTAL = "(missing)", "(unseen)", "(total)"
_LEAST_SHARE, _LEAST_ROWS = 0.01, 50  # of an optimal bin in a ranking
_NAMED_VALUES = 8


@dataclass(frozen=True, eq=False)
class NamedBins:
    names: list[str]
    cells: np.ndarray  # (layer, stratum, bin), with missing rows last if there are any
    cuts: list[int]  # the bins after which the split cuts


def profile_bins(feature: FeatureStatistics) -> NamedBins:
    """To look at: bins of like size that keep the split's cuts. Optimal ones would make noise look like a pattern."""
    column, histogram = feature.column, feature.histogram
    if isinstance(histogram, NumericHistogram):
        cuts = cut_ends(histogram, feature.split)
        ends = ends_keeping(cuts, histogram.sizes, DEFAULT_BINS)
        joined = histogram.joined(ends)
        bins = NamedBins(interval_names(column, joined), joined.cells, np.flatnonzero(np.isin(ends, cuts)).tolist())
    else:
        assert isinstance(histogram, CategoricalHistogram)
        bins = _categories(column, histogram, feature, DEFAULT_BINS)
    names = [*bins.names, MISSING] if histogram.has_missing else bins.names
    return NamedBins(names, histogram.with_missing(bins.cells), bins.cuts)


def optimal_bins(
    feature: FeatureStatistics,
    positive: Value,
    most: int = DEFAULT_BINS,
    least: float | None = None,
    directions: tuple[int, ...] = (0,),
) -> Bins:
    """Over the edges that scoring kept."""
    if least is None:
        least = min(max(_LEAST_SHARE, _LEAST_ROWS / feature.rows), 1 / DEFAULT_BINS) if feature.values > most else 0
    return fitted_bins(
        feature.histogram, feature.column, Constraints(most, least, directions), positive, feature.unlisted
    )


def named(bins: Bins, feature: FeatureStatistics) -> NamedBins:
    """Without any that are empty."""
    histogram, names = feature.histogram, bin_names(bins.rule)
    if isinstance(histogram, NumericHistogram) and len(histogram):
        joined = histogram.joined(np.flatnonzero(np.diff(histogram.branches(bins.rule))))
        names = [*interval_names(feature.column, joined), MISSING]
    used = np.flatnonzero(rows_in(bins.cells))
    return NamedBins([names[place] for place in used], bins.cells.take(used, -1), [])


def bin_names(rule: Rule) -> list[str]:
    """Of fitted bins: a range, or the values."""
    names = []
    for branch, predicate in enumerate(rule.predicates()):
        values = [value_text(value, rule.column.type) for value in predicate.values or ()]
        values = [f'"{text}"' if text in (MISSING, UNSEEN, TOTAL) else text for text in values]
        if branch == rule.missing_branch:
            names.append(MISSING)
        elif predicate.values is None:
            names.append(predicate.text.removeprefix("in ").replace("is present", "(any value)"))
        elif branch == rule.fallback:
            names.append(f"{', '.join(values[:_NAMED_VALUES])} and all unlisted values".removeprefix(" and "))
        else:
            names.append(listing(values, _NAMED_VALUES))
    return names


def information_value(feature: FeatureStatistics, positive: Value) -> float:
    """The total of the default bin table."""
    if positive not in feature.statistic.strata:
        return 0.0
    cells = optimal_bins(feature, positive).cells
    return float(feature.statistic.bin_columns(cells[..., rows_in(cells) > 0], positive)["iv"].sum())


def category_bins(
    histogram: CategoricalHistogram, unlisted: np.ndarray | None, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The values that get a bin of their own, largest first; and those bins' cells, then one for any other values.

    Where not all fit, values whose labels are unusual beyond doubt have first claim, and then the largest.
    """
    by_size = np.argsort(-histogram.sizes, kind="stable")
    if unlisted is None and len(histogram) <= most:
        return by_size, histogram.cells.take(by_size, -1)
    present = histogram.cells.sum(-1) + (0 if unlisted is None else unlisted)
    statistic = histogram.statistic
    surprise = beyond_chi_squares(statistic.deviances(histogram.cells, present), statistic.degrees)
    shown = by_size[np.sort(np.argsort(-surprise[by_size], kind="stable")[: most - 1])]
    is_other = np.ones(len(histogram), bool)
    is_other[shown] = False
    others = histogram.cells.sum(-1, where=is_other) + (0 if unlisted is None else unlisted)
    return shown, np.concatenate([histogram.cells.take(shown, -1), others[..., None]], -1)


def _categories(column: Column, histogram: CategoricalHistogram, feature: FeatureStatistics, most: int) -> NamedBins:
    """Each value side by side with the others of its branch, then all the remaining ones as one."""
    shown, cells = category_bins(histogram, feature.unlisted, most)
    cuts: list[int] = []
    if feature.split and feature.split.rule.branches == 2:
        branches = histogram.branches(feature.split.rule)[shown]
        order = np.argsort(branches, kind="stable")
        cells[..., : len(order)] = cells.take(order, -1)
        shown, cuts = shown[order], np.flatnonzero(np.diff(branches[order])).tolist()
    names = [value_text(value, column.type) for value in python_values(histogram.values.take(shown))]
    if others := feature.values - len(shown):
        names.append(f"({others:,} other values)")
    return NamedBins(names, cells, cuts)


def interval_names(column: Column, histogram: NumericHistogram) -> list[str]:
    """A bin that holds one value goes by that value."""
    kind = column.type
    lows, highs = list(map(column.value_at, histogram.low)), list(map(column.value_at, histogram.high))
    predicates = histogram.rule_after(np.arange(len(histogram) - 1), column).predicates()
    names = []
    for place, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if low == high:
            names.append(value_text(low, kind))
        elif column.levels:
            names.append(f"{value_text(low, kind)} to {value_text(high, kind)}")
        else:
            names.append(predicates[place].text.removeprefix("in "))
    return names
