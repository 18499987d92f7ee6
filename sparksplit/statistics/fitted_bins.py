"""A feature's optimal bins, from its histogram. For `fit_bins` on Spark, this runs inside pandas UDFs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram
from sparksplit.counting.statistic import TargetStatistic
from sparksplit.schema.arrays import array_of
from sparksplit.schema.cells import ROWS, ratio, rows_in, starts_after, summed_by, weight_in
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.splitting.binning import quantile_ends
from sparksplit.splitting.optimal_bins import Objective, best_ends
from sparksplit.splitting.rule import Rule
from sparksplit.splitting.thresholds import Cuts
from sparksplit.statistics.features import value_sizes
from sparksplit.statistics.tails import beyond_chi_squares

_ALL_CANDIDATES = 200  # up to here every edge is tried
_QUANTILES = 128
_PROGRAM_CELLS = 2**21  # so that many classes mean fewer candidates
_LEAST_TREE_LEAF = 0.02  # of the rows
_ORDERINGS = 4  # of categories under many classes
_UNPOOLED_VALUES = 50
_LEAST_MINORITY_ROWS, _MINORITY_OF_NUMBERS = 5, 0.25  # so a mean takes 20 rows
# Values keep a rate of their own, largest first, while their luck is within these shares:
_OF_IMPURITY, _OF_INFORMATION = 0.001, 0.25


@dataclass(frozen=True)
class Constraints:
    most: int  # not counting special values and missing rows
    least: float  # a share of the weight, or a whole number of rows
    directions: tuple[int, ...] = (0,)
    specials: tuple[Value, ...] = ()
    cuts: tuple[Value, ...] | None = None  # fixed by hand


@dataclass(frozen=True, eq=False)
class Bins:
    """Ordinary bins, then one for each special value, then one for missing rows. Any of them may be empty."""

    rule: Rule
    cells: np.ndarray  # (layer, stratum, bin)
    ordinary: int


def fitted_bins(
    histogram: Histogram, column: Column, constraints: Constraints, positive: Value, unlisted: np.ndarray | None = None
) -> Bins:
    """No bin of the histogram may straddle a special value or a fixed cut. `unlisted` values are the fallback."""
    totals = histogram.totals + (0 if unlisted is None else unlisted)
    search = _Search(histogram.statistic, totals, constraints, positive)
    if isinstance(histogram, NumericHistogram):
        rule = _of_numbers(histogram, column, search)
    else:
        assert isinstance(histogram, CategoricalHistogram)
        rule = _of_categories(histogram.sorted(), column, search, unlisted)
    ordinary = rule.branches
    for value in constraints.specials:
        rule = rule.with_special(value)
    rule = rule.with_missing_in(rule.branches)
    cells = histogram.by_branch(rule)
    if unlisted is None:
        return Bins(replace(rule, fallback=rule.branches), cells, ordinary)
    cells[..., rule.fallback] += unlisted
    return Bins(rule, cells, ordinary)


def straddling_bins(histogram: NumericHistogram, column: Column, constraints: Constraints) -> np.ndarray:
    """Those that hold values on both sides of a fixed cut, or a special value among others."""
    is_straddling = np.zeros(len(histogram), bool)
    for key in map(column.key_of, constraints.cuts or ()):
        is_straddling |= (histogram.low <= key) & (key < histogram.high)
    for key in map(column.key_of, constraints.specials):
        is_straddling |= (histogram.low <= key) & (key <= histogram.high) & ~histogram.single_valued
    return np.flatnonzero(is_straddling)


def _of_numbers(histogram: NumericHistogram, column: Column, search: _Search) -> Rule:
    if (cuts := search.constraints.cuts) is not None:
        return Rule.at_keys(column, list(map(column.key_of, cuts)))
    is_ordinary = np.ones(len(histogram), bool)
    for key in map(column.key_of, search.constraints.specials):
        is_ordinary &= histogram.low != key
    _, ends = search.best(histogram.cells[..., is_ordinary], search.constraints.directions)
    return Rule.between(column, histogram.high[is_ordinary][ends], histogram.low[is_ordinary][ends + 1])


def _of_categories(
    histogram: CategoricalHistogram, column: Column, search: _Search, unlisted: np.ndarray | None
) -> Rule:
    is_special = pc.is_in(histogram.values, value_set=array_of(search.constraints.specials, histogram.values.type))
    histogram = histogram.taken(np.flatnonzero(~is_special.to_numpy(zero_copy_only=False)))
    has_rate = _have_own_rates(histogram.cells, search.statistic, unlisted)
    pool_of = np.append(np.where(has_rate, np.cumsum(has_rate) - 1, has_rate.sum()), has_rate.sum())
    pools = summed_by(pool_of[:-1], histogram.cells, int(has_rate.sum()) + 1)
    pools[..., -1] += 0 if unlisted is None else unlisted
    used = np.flatnonzero(rows_in(pools))

    sign = -1 if search.constraints.directions == (-1,) else 1
    orderings = [sign * search.rate(pools[..., used])]
    if len(search.statistic.strata) > 2 and not any(search.constraints.directions):
        orderings += search.statistic.information.orderings(pools[..., used])[:_ORDERINGS]
    orders = [used[np.argsort(keys.round(12), kind="stable")] for keys in orderings]
    tried = [search.best(pools[..., order], (0,)) for order in orders]
    best = int(np.argmax([round(worth, 12) for worth, _ in tried]))
    bin_of = np.zeros(pools.shape[-1], np.intp)
    bin_of[orders[best]] = tried[best][1].searchsorted(np.arange(len(used)))
    rule = Rule.by_category(column, histogram.values, bin_of[pool_of[:-1]])
    return replace(rule, branches=len(tried[best][1]) + 1, fallback=int(bin_of[-1]))


def _have_own_rates(cells: np.ndarray, statistic: TargetStatistic, unlisted: np.ndarray | None) -> np.ndarray:
    """Per value. The largest do, as long as their luck is slight; and so do those that are unusual beyond doubt."""
    values, sizes = cells.shape[-1], rows_in(cells)
    if values <= _UNPOOLED_VALUES:
        return np.ones(values, bool)
    everything = cells if unlisted is None else np.concatenate([cells, unlisted[..., None]], -1)
    totals, information = everything.sum(-1), statistic.information
    luck = statistic.null(totals).multiway_luck(value_sizes(everything), information)
    surely_real = information.gain(everything) - luck * (1 + 3 * math.sqrt(2 / values))
    allowed = max(_OF_IMPURITY * information.impurity(totals), _OF_INFORMATION * surely_real)
    of_a_large_value = statistic.information_of_bits(statistic.degrees / (2 * float(rows_in(totals)) * math.log(2)))
    has_rate = beyond_chi_squares(statistic.deviances(cells, totals), statistic.degrees) > 0
    largest = np.argsort(-sizes, kind="stable")[: int(allowed / max(luck / values, of_a_large_value))]
    # Sorted by rate, values that expect only a few rows of the minority would make bins that are pure by chance.
    minority = 1 - totals[ROWS].max() / rows_in(totals) if statistic.strata else _MINORITY_OF_NUMBERS
    has_rate[largest[sizes[largest] * minority >= _LEAST_MINORITY_ROWS]] = True
    return has_rate


@dataclass(frozen=True, eq=False)
class _Search:
    statistic: TargetStatistic
    totals: np.ndarray
    constraints: Constraints
    positive: Value

    def rate(self, bins: np.ndarray) -> np.ndarray:
        classes = list(self.statistic.strata)
        outcome = classes.index(self.positive) if self.positive in classes else 0
        return ratio(self.statistic.outcome_sums(bins)[outcome], weight_in(bins))

    def best(self, cells: np.ndarray, directions: tuple[int, ...]) -> tuple[float, np.ndarray]:
        """The worth and the ends of the best bins over these cells, in their order."""
        count = cells.shape[-1]
        if count < 2 or (count <= self.constraints.most and not self.constraints.least and not any(directions)):
            return 0.0, np.arange(max(count - 1, 0))
        room = max(int(math.sqrt(_PROGRAM_CELLS / self.totals.size)), self.constraints.most + 1)
        if count <= min(_ALL_CANDIDATES, room):
            return self._best_among(cells, np.arange(count - 1), directions)

        quantiles = min(_QUANTILES, room)
        _, ends = self._best_among(
            cells, np.append(quantile_ends(weight_in(cells), quantiles), self._tree_ends(cells)), directions
        )
        # A second run moves each edge to the best of its neighbours.
        reach = quantiles // (2 * len(ends) + 1)
        nearby = np.clip(np.add.outer(ends, np.arange(-reach, reach + 1)), 0, count - 2)
        return self._best_among(cells, nearby.ravel(), directions)

    def _best_among(self, cells: np.ndarray, ends: np.ndarray, directions: tuple[int, ...]) -> tuple[float, np.ndarray]:
        starts = starts_after(ends, cells.shape[-1])
        objective = Objective(self._worth, self.rate)
        worth, best = best_ends(np.add.reduceat(cells, starts, -1), objective, self.constraints.most, directions)
        return worth, starts[best + 1] - 1

    def _worth(self, bins: np.ndarray) -> np.ndarray:
        least = self.constraints.least
        sizes = rows_in(bins) if least >= 1 else weight_in(bins) / weight_in(self.totals)
        return np.where(sizes >= least - 1e-12, self.statistic.bin_worth(bins, self.totals), -np.inf)

    def _tree_ends(self, cells: np.ndarray) -> np.ndarray:
        """A tree's cuts find sharp steps, which quantiles would miss by a few rows."""
        least, rows = self.constraints.least, float(rows_in(self.totals))
        leaf_rows = math.ceil(max(least if least >= 1 else least * rows, _LEAST_TREE_LEAF * rows) - 1e-9)
        criterion, no_rows = self.statistic.criterion("gini"), np.zeros_like(self.totals)
        ends, waiting = [], [(0, cells.shape[-1])]
        while waiting:
            start, stop = waiting.pop()
            part = cells[..., start:stop]
            if rows_in(part).sum() >= 2 * leaf_rows and (cut := Cuts(part, no_rows, criterion, leaf_rows).best()):
                ends.append(start + cut.last_left)
                waiting += [(start, ends[-1] + 1), (ends[-1] + 1, stop)]
        return np.array(ends, np.intp)
