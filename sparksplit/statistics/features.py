"""What scoring learns about one feature. Small enough for thousands to return to the driver."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sparksplit.counting.histograms import Histogram, NumericHistogram
from sparksplit.counting.packing import Packed
from sparksplit.counting.statistic import BranchSums, Measures, NullDistribution, TargetStatistic, ValueSizes
from sparksplit.limits import TIE
from sparksplit.options.table import Options
from sparksplit.schema.cells import ratio, rows_in, weight_in
from sparksplit.schema.columns import Column
from sparksplit.splitting.criterion import Criterion
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.folds import HeldOut

_PACKED_FROM_BYTES = 2**18  # a numeric feature's compacted histogram is smaller, unless classes are very many


@dataclass(frozen=True, eq=False)
class BestSplit:
    rule: Rule
    gain: float
    least_luck: float = 0.0
    measures: Measures | None = None  # where the branches are too many to keep; otherwise worked out on demand
    cells: np.ndarray | None = None  # (layer, stratum, branch), where the feature's histogram does not give them


@dataclass(frozen=True, eq=False)
class Recount:
    """Bins that must be counted again, in parts, before a number's evidence can be trusted."""

    histogram: NumericHistogram  # its edges owe nothing to the label
    bins: np.ndarray


@dataclass(frozen=True, eq=False)
class CutSearch:
    """How far the search for a number's best single cut has come."""

    gain: float
    upper_bounds: np.ndarray  # per bin of the feature's histogram; 0 where no better cut can hide
    recount: Recount | None = None


@dataclass(frozen=True, eq=False)
class FeatureStatistics:
    column: Column
    kept: Histogram | Packed  # numbers compacted; categories whole, or the largest (see `unlisted`)
    totals: np.ndarray  # (layer, stratum)
    values: int  # distinct, not counting missing; for numbers in bins, at least this many
    split: BestSplit | None = None
    bound: float = 0.0  # that no split of this kind beats
    luck: float = 0.0
    log_p: float = 0.0
    information: float = 0.0  # of the whole feature
    information_luck: float = 0.0
    intervals: int = 0  # that a number's information was measured in
    flags: dict[str, str] = field(default_factory=dict)  # with their reasons
    every_value_seen: bool = True
    search: CutSearch | None = None
    unlisted: np.ndarray | None = None  # (layer, stratum) of the categories that the histogram leaves out
    held_out: HeldOut | None = None  # where folds tell its score, in the place of its luck

    @property
    def histogram(self) -> Histogram:
        return self.kept.unpacked() if isinstance(self.kept, Packed) else self.kept

    @property
    def _bins(self) -> Histogram:
        return self.kept.bins if isinstance(self.kept, Packed) else self.kept

    @property
    def statistic(self) -> TargetStatistic:
        return self._bins.statistic

    @property
    def unit(self) -> float:
        """What a gain of 1 here comes to in the measure that users see."""
        return self.statistic.information.unit

    @property
    def is_ordered(self) -> bool:
        return isinstance(self._bins, NumericHistogram)

    @property
    def rows(self) -> int:
        return int(rows_in(self.totals))

    @property
    def missing_rows(self) -> int:
        return int(rows_in(self._bins.missing))

    @property
    def is_constant(self) -> bool:
        return self.values + (1 if self.missing_rows else 0) < 2

    @property
    def gain(self) -> float:
        return self.split.gain if self.split else 0.0

    @property
    def score(self) -> float:
        if self.held_out:
            return min(self.held_out.score, self.gain) if self.split else 0.0
        return self.gain - max(float(self.luck), self.split.least_luck if self.split else 0.0)

    @property
    def recount(self) -> Recount | None:
        return self.search.recount if self.search else None

    def numeric_histogram(self) -> NumericHistogram:
        histogram = self.histogram
        assert isinstance(histogram, NumericHistogram)
        return histogram

    def branch_cells(self) -> np.ndarray:
        assert self.split
        return self.histogram.by_branch(self.split.rule) if self.split.cells is None else self.split.cells

    def flagged(self, flag: str, reason: str) -> FeatureStatistics:
        return replace(self, flags=self.flags | {flag: reason})


def kept_form(histogram: Histogram) -> Histogram | Packed:
    return Packed.of(histogram) if histogram.cells.nbytes >= _PACKED_FROM_BYTES else histogram


def value_sizes(cells: np.ndarray) -> ValueSizes:
    sizes = rows_in(cells)
    return np.unique(sizes[sizes > 0], return_counts=True)


def cut_ends(histogram: Histogram, split: BestSplit | None) -> np.ndarray:
    """The bins after which the split cuts."""
    return np.flatnonzero(np.diff(histogram.branches(split.rule))) if split else np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class Scorer:
    """What scoring one feature's rows goes by."""

    column: Column
    options: Options
    statistic: TargetStatistic
    totals: np.ndarray

    @cached_property
    def criterion(self) -> Criterion:
        return self.statistic.criterion(self.options.criterion)

    @cached_property
    def null(self) -> NullDistribution:
        return self.statistic.null(self.totals)

    @cached_property
    def leaf_rows(self) -> int:
        return self.options.leaf_rows(float(rows_in(self.totals)))

    def sums(self, branches: np.ndarray) -> BranchSums:
        return self.statistic.sums(branches, self.criterion)

    def multiway_luck(self, sums: BranchSums) -> float:
        return self.null.multiway_luck(sums.sizes, self.criterion) if sums.luck_as_dealt is None else sums.luck_as_dealt

    def two_set_luck(self, sums: BranchSums) -> float:
        luck = self.null.two_set_luck(sums.sizes, self.criterion, self.leaf_rows)
        if sums.luck_as_dealt is None:
            return luck
        return luck * float(ratio(sums.luck_as_dealt, self.null.multiway_luck(sums.sizes, self.criterion)))

    def split(self, rule: Rule, branches: np.ndarray, sums: BranchSums | None = None) -> BestSplit | None:
        """None if it gains nothing. Rows unlike any that were counted follow the largest branch."""
        gain = sums.gain if sums else self.criterion.gain(branches)
        if gain <= TIE:
            return None
        rule = replace(rule, fallback=int(weight_in(branches).argmax()))
        least_luck = sums.luck_as_dealt if sums else self.criterion.luck_as_dealt(branches)
        return BestSplit(rule, gain, least_luck or 0.0, sums.measures() if sums else None)
