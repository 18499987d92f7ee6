"""A feature in a few named bins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram, NumericHistogram
from sparksplit.schema.cells import weight_in
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value, python_values, value_text
from sparksplit.splitting.binning import DEFAULT_BINS, ends_keeping, monotonic_ends
from sparksplit.splitting.rule import Predicate
from sparksplit.statistics.features import FeatureStatistics, cut_ends
from sparksplit.statistics.tails import beyond_chi_squares


@dataclass(frozen=True, eq=False)
class NamedBins:
    names: list[str]
    cells: np.ndarray  # (layer, stratum, bin), with missing rows last if there are any
    cuts: list[int]  # the bins after which the split cuts


def named_bins(
    column: Column, feature: FeatureStatistics, most: int, positive: Value, directions: Sequence[int]
) -> NamedBins:
    """With `directions`, the rate of `positive` only rises (1) or only falls (-1) from bin to bin."""
    histogram, statistic = feature.histogram, feature.statistic
    if isinstance(histogram, NumericHistogram):
        cuts = cut_ends(histogram, feature.split)
        ends = ends_keeping(cuts, histogram.sizes, most)
        if directions and len(ends):
            cells = histogram.joined(ends).cells
            ends = ends[
                monotonic_ends(statistic.rates(cells, positive) * weight_in(cells), weight_in(cells), directions)
            ]
        joined = histogram.joined(ends)
        bins = NamedBins(_interval_names(column, joined), joined.cells, np.flatnonzero(np.isin(ends, cuts)).tolist())
    else:
        assert isinstance(histogram, CategoricalHistogram)
        bins = _categories(column, histogram, feature, most)
        if directions:
            order = np.argsort(directions[0] * statistic.rates(bins.cells, positive), kind="stable")
            bins = NamedBins([bins.names[place] for place in order], bins.cells.take(order, -1), [])
    names = [*bins.names, "(missing)"] if histogram.has_missing else bins.names
    return NamedBins(names, histogram.with_missing(bins.cells), bins.cuts)


def information_value(feature: FeatureStatistics, positive: Value) -> float:
    """The total of the default bin table."""
    histogram = feature.histogram
    if isinstance(histogram, CategoricalHistogram):
        _, cells = category_bins(histogram, feature.unlisted, DEFAULT_BINS)
    else:
        assert isinstance(histogram, NumericHistogram)
        if not (len(histogram) and feature.statistic.varies(feature.totals)):
            return 0.0
        cells = histogram.joined(ends_keeping(cut_ends(histogram, feature.split), histogram.sizes, DEFAULT_BINS)).cells
    return feature.statistic.information_values(histogram.with_missing(cells)).get(positive, 0.0)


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


def _interval_names(column: Column, histogram: NumericHistogram) -> list[str]:
    """A bin that holds one value goes by that value."""
    kind = column.type
    lows, highs = list(map(column.value_at, histogram.low)), list(map(column.value_at, histogram.high))
    edges = [None, *histogram.short_edges(np.arange(len(histogram) - 1), column), None]
    names = []
    for place, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if low == high:
            names.append(value_text(low, kind))
        elif column.levels:
            names.append(f"{value_text(low, kind)} to {value_text(high, kind)}")
        else:
            names.append(Predicate(column, above=edges[place], up_to=edges[place + 1]).text.removeprefix("in "))
    return names
