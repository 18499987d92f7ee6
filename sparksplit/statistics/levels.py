"""A feature in a few levels, as it enters the table of a pair."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram, NumericHistogram
from sparksplit.schema.cells import ratio, rows_in
from sparksplit.splitting.binning import ends_beside_heavy, ends_keeping, quantile_groups
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.features import FeatureStatistics, cut_ends, value_sizes

MOST_LEVELS, COARSE_LEVELS = 16, 4  # and one more for the missing rows
_SURE_CUT = math.log(1e-3)  # the best cut of noise would only add to its luck
_OWN_LEVEL_SHARE = 0.03  # of the rows, for a value among many
_PRIOR_ROWS = 10  # so that one-off values do not fill the outer levels


@dataclass(frozen=True, eq=False)
class Levels:
    feature: FeatureStatistics
    rule: Rule

    @classmethod
    def of(cls, feature: FeatureStatistics, most: int) -> Levels:
        """Numbers go in up to `most` quantiles that keep their best cut; many categories by how alike they are."""
        column, histogram = feature.column, feature.histogram
        if isinstance(histogram, NumericHistogram):
            sizes, cuts = histogram.sizes, cut_ends(histogram, feature.split if feature.log_p < _SURE_CUT else None)
            ends = ends_keeping(cuts, sizes, most, ends_beside_heavy(sizes, most) if len(sizes) > most else None)
            rule = histogram.rule_after(ends, column)
        else:
            assert isinstance(histogram, CategoricalHistogram)
            levels = _category_levels(histogram, feature.totals, min(2 * most, MOST_LEVELS))
            rule = Rule.by_category(column, histogram.values, levels)
        return cls(feature, rule.with_missing_in(rule.branches if histogram.has_missing else None))

    @property
    def name(self) -> str:
        return self.rule.column.name

    def __len__(self) -> int:
        return self.rule.branches

    @property
    def present(self) -> int:
        """How many levels hold values. That of any missing rows comes after."""
        return len(self) if self.rule.missing_branch is None else len(self) - 1

    @property
    def merges_values(self) -> bool:
        return self.feature.values > self.present

    @cached_property
    def cells(self) -> np.ndarray:
        return self.feature.histogram.by_branch(self.rule)

    @cached_property
    def coarse(self) -> np.ndarray:
        """(coarse level, level): 1 where the first holds the second."""
        groups = np.full(len(self), COARSE_LEVELS)
        groups[: self.present] = quantile_groups(rows_in(self.cells)[: self.present], COARSE_LEVELS)
        return (np.arange(COARSE_LEVELS + 1)[:, None] == groups).astype(np.float64)

    @cached_property
    def gain(self) -> float:
        return self.feature.statistic.information.gain(self.cells)

    @cached_property
    def luck(self) -> float:
        return self._luck_of(self.cells)

    @cached_property
    def information(self) -> float:
        """What the feature says alone, less luck; under an entity, the part of it that holds for new ones."""
        feature = self.feature
        own = self.gain - self.luck
        if not feature.is_ordered:
            own = feature.information - max(feature.information_luck, feature.split.least_luck if feature.split else 0)
        if not feature.held_out:
            return own
        return own * float(np.clip(ratio(feature.score, feature.gain - feature.luck), 0, 1))

    @cached_property
    def lost(self) -> float:
        """The information that lies within its levels."""
        cells = self.feature.histogram.with_missing()
        finer = self.feature.statistic.information.gain(cells) - self._luck_of(cells)
        return max(finer - self.gain + self.luck, 0.0)

    def _luck_of(self, cells: np.ndarray) -> float:
        statistic = self.feature.statistic
        usual = statistic.null(self.feature.totals).multiway_luck(value_sizes(cells), statistic.information)
        return max(usual, statistic.information.luck_as_dealt(cells) or 0.0)


def _category_levels(histogram: CategoricalHistogram, totals: np.ndarray, most: int) -> np.ndarray:
    """Each value's level. Levels come in the order of their labels, so that neighbours may be merged."""
    sizes = histogram.sizes
    keys = histogram.statistic.mix_keys(histogram.cells + (_PRIOR_ROWS * totals / rows_in(totals))[..., None])
    order = np.argsort(keys.round(12), kind="stable")
    groups = np.arange(len(order))
    if len(order) > most:
        is_own = np.zeros(len(order), bool)
        is_own[np.argsort(-sizes[order], kind="stable")[: most // 2]] = True
        is_own &= sizes[order] >= _OWN_LEVEL_SHARE * sizes.sum()
        others = np.flatnonzero(~is_own)
        shared = quantile_groups(sizes[order[others]], most - int(is_own.sum()))
        groups[others] = others[shared.searchsorted(shared)]  # the place of each group's first value
    levels = np.empty(len(order), np.intp)
    levels[order] = np.unique(groups, return_inverse=True)[1]
    return levels
