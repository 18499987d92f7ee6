"""Score a category from its whole histogram."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram
from sparksplit.counting.statistic import BranchSums
from sparksplit.schema.cells import remainder, rows_in, summed_by
from sparksplit.splitting.rule import Rule
from sparksplit.splitting.subsets import best_two_sets
from sparksplit.statistics.features import FeatureStatistics, Scorer, kept_form
from sparksplit.statistics.flags import category_flags


def score_categories(histogram: CategoricalHistogram, scorer: Scorer) -> FeatureStatistics:
    """Of a sorted one."""
    cells = histogram.with_missing()
    sums = scorer.sums(cells)
    feature = whole_feature(histogram, len(histogram), sums, scorer.null.log_p(cells), scorer)
    if scorer.options.split == "binary":
        return in_two_sets(feature, histogram, cells, np.arange(len(histogram)), sums, scorer)

    branch_of = small_values_pooled(rows_in(cells), scorer.leaf_rows)
    bound, luck = sums.gain, feature.information_luck
    if scorer.leaf_rows > 1:
        cells = summed_by(branch_of, cells, int(branch_of.max()) + 1)
        sums = scorer.sums(cells)
    if scorer.leaf_rows > 1 or scorer.criterion != scorer.statistic.information or sums.luck_as_dealt is not None:
        luck = scorer.multiway_luck(sums)
    rule = category_rule(histogram, branch_of[: len(histogram)], int(branch_of[-1]), scorer)
    return replace(feature, split=scorer.split(rule, cells, sums), bound=bound, luck=luck)


def whole_feature(
    histogram: CategoricalHistogram, values: int, sums: BranchSums, log_p: float, scorer: Scorer
) -> FeatureStatistics:
    """All that does not depend on the kind of split. The histogram may list only the largest of the `values`."""
    unlisted = remainder(sums.totals, histogram.totals) if values > len(histogram) else None
    return FeatureStatistics(
        scorer.column,
        kept_form(histogram),
        sums.totals,
        values,
        log_p=log_p,
        information=sums.information,
        information_luck=scorer.null.multiway_luck(sums.sizes, scorer.statistic.information),
        flags=category_flags(histogram, values, sums, scorer.column),
        unlisted=unlisted,
    )


def category_rule(histogram: CategoricalHistogram, branch_of: np.ndarray, missing_branch: int, scorer: Scorer) -> Rule:
    rule = Rule.by_category(scorer.column, histogram.values, branch_of)
    return rule.with_missing_in(missing_branch) if histogram.has_missing else rule


def in_two_sets(
    feature: FeatureStatistics,
    histogram: CategoricalHistogram,
    cells: np.ndarray,
    places: np.ndarray,
    sums: BranchSums,
    scorer: Scorer,
) -> FeatureStatistics:
    """With the best two sets of `cells` (missing rows last), among which the histogram's values have these `places`."""
    sets = best_two_sets(cells, scorer.criterion, scorer.leaf_rows)
    split = None
    if sets.gain > 0:
        branch_of = two_branches(sets.left, histogram)
        rule = replace(category_rule(histogram, branch_of[places], int(branch_of[-1]), scorer), branches=2)
        branches = summed_by(branch_of, cells, 2)
        if split := scorer.split(rule, branches):
            split = replace(split, cells=branches)
    luck = scorer.two_set_luck(sums)
    return replace(feature, split=split, bound=max(sets.bound, 0.0), luck=luck)


def two_branches(is_left: np.ndarray, histogram: CategoricalHistogram) -> np.ndarray:
    """Each value's branch, and then that of any missing rows."""
    present = is_left[:-1] if histogram.has_missing else is_left
    return np.where(is_left, 0, 1) if _left_reads_better(present) else np.where(is_left, 1, 0)


def _left_reads_better(is_left: np.ndarray) -> bool:
    """As the first branch: the side with fewer values, or with the first one. Missing rows alone come last."""
    left, right = int(is_left.sum()), int((~is_left).sum())
    if not left or not right:
        return not right
    return left < right if left != right else bool(is_left[0])


def small_values_pooled(sizes: np.ndarray, leaf_rows: int) -> np.ndarray:
    """Each value's branch. Those under `min_leaf` share the last, with the next smallest if they are still too few."""
    is_pooled = sizes < leaf_rows
    if 0 < sizes[is_pooled].sum() < leaf_rows and not is_pooled.all():
        is_pooled[np.where(is_pooled, np.inf, sizes).argmin()] = True
    return np.where(is_pooled, np.count_nonzero(~is_pooled), np.cumsum(~is_pooled) - 1)
