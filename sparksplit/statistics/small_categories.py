"""A category's split for a tree, whose leaves must hold on new rows: values that are too small to judge stay together.

How much evidence a value needs to stand alone is chosen by cross-validation, on folds of entities or else of rows.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram
from sparksplit.limits import TOY_ROWS
from sparksplit.schema.cells import remainder, rows_in, summed_by, weight_in
from sparksplit.splitting.subsets import best_ordered_sets
from sparksplit.statistics.categorical import category_rule, small_values_pooled, two_branches
from sparksplit.statistics.features import FeatureStatistics, Scorer
from sparksplit.statistics.folds import HeldOut
from sparksplit.statistics.metrics import SIGNIFICANT

_FOLDS = 8
_FEW_VALUES = 3  # which leave a search little to overfit
_HARMLESS_LUCK = 0.03  # as a share of the gain
_EVIDENCE = (0, 2, 5, 10, 20, 50, 150)  # as a chi-square of one degree; at 0 every value stands alone


def with_guarded_split(feature: FeatureStatistics, counted: CategoricalHistogram, scorer: Scorer) -> FeatureStatistics:
    """`counted` has any folds still. A column that would gain nothing on new rows loses its split."""
    histogram = counted.pooled()
    cells = histogram.with_missing()
    if not feature.split or cells.shape[-1] <= _FEW_VALUES:
        return feature
    without_split = replace(feature, split=None, luck=0.0, held_out=None)
    if feature.log_p > math.log(SIGNIFICANT):
        return feature if feature.rows <= TOY_ROWS else without_split
    if feature.score >= (1 - _HARMLESS_LUCK) * feature.gain:
        return feature

    if counted.by_fold:
        folds = counted.with_missing().reshape(*cells.shape[:2], _FOLDS, -1, cells.shape[-1]).sum(3)
    else:
        folds = scorer.statistic.dealt(cells, _FOLDS)
    savings = np.array([_savings(remainder(cells, own), own, scorer) for own in np.moveaxis(folds, 2, 0)])
    tried = [HeldOut.of(own, weight_in(folds).sum(-1)) for own in savings.T]
    # The best of several looks a little better than it is.
    sure_scores = [one.score - one.standard_error for one in tried]
    best = int(np.argmax(sure_scores))
    if sure_scores[best] <= 0:
        return without_split

    branch_of = _branches(cells, scorer.statistic.deviances(cells, feature.totals), _EVIDENCE[best], scorer)
    if scorer.options.split == "binary":
        branch_of = two_branches(branch_of == 0, histogram)
    branches = summed_by(branch_of, cells, int(branch_of.max()) + 1)
    split = scorer.split(category_rule(histogram, branch_of[: len(histogram)], int(branch_of[-1]), scorer), branches)
    return replace(feature, split=split, held_out=replace(tried[best], score=sure_scores[best]))


def _savings(trained: np.ndarray, held_out: np.ndarray, scorer: Scorer) -> list[float]:
    """At each level of evidence, with the leaves' rates as the tree would have them."""
    is_seen = rows_in(trained) > 0
    if not is_seen.any():
        return [0.0] * len(_EVIDENCE)
    unseen, trained, held_out = held_out[..., ~is_seen].sum(-1), trained[..., is_seen], held_out[..., is_seen]
    totals = trained.sum(-1)
    deviances, savings = scorer.statistic.deviances(trained, totals), []
    for evidence in _EVIDENCE:
        branch_of = _branches(trained, deviances, evidence, scorer)
        branches, tested = (summed_by(branch_of, cells, int(branch_of.max()) + 1) for cells in (trained, held_out))
        tested[..., weight_in(branches).argmax()] += unseen
        saved = scorer.statistic.holdout_savings(branches, totals[..., None], tested, scorer.criterion)
        savings.append(float(saved.sum()))
    return savings


def _branches(cells: np.ndarray, deviances: np.ndarray, evidence: float, scorer: Scorer) -> np.ndarray:
    """Each value's."""
    degrees = scorer.statistic.degrees
    stands_alone = deviances >= (degrees - 1 + evidence * math.sqrt(degrees) if evidence else -math.inf)
    pool_of = np.where(stands_alone, np.cumsum(stands_alone) - 1, np.count_nonzero(stands_alone))
    pools = summed_by(pool_of, cells, int(pool_of.max()) + 1)
    if scorer.options.split != "binary":
        return small_values_pooled(rows_in(pools), scorer.leaf_rows)[pool_of]
    sets = best_ordered_sets(pools, scorer.criterion, scorer.leaf_rows)
    return np.where(sets.left[pool_of] | (sets.gain <= 0), 0, 1)
