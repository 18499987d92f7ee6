"""A feature's score and p-value for new entities: each fold is predicted from the others."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from sparksplit.counting.histograms import Histogram, NumericHistogram
from sparksplit.schema.cells import bin_sizes, ratio, remainder, rows_in, weight_in
from sparksplit.splitting.binning import quantile_ends
from sparksplit.statistics.features import FeatureStatistics, Recount, Scorer, cut_ends
from sparksplit.statistics.folds import LEAST_FOLDS, HeldOut, covariances, fold_products, log_p_across
from sparksplit.statistics.ids import PURE_VALUES

# A bin's rate is shrunk towards the overall one by so many rows of that. The number that predicts best is taken.
_PRIOR_ROWS = 0.5 * 4.0 ** np.arange(9)
_BLOCK_CELLS = 2**16
_BEYOND_DOUBT = math.log(1e-4)
_CUTS = 64
_TAIL_SHARES = 2.0 ** -np.arange(7, 13)  # further cuts, since rare extremes often matter most


@dataclass(frozen=True, eq=False)
class FoldSums:
    """Over a feature's bins. They add up, so a huge category is summed in parts."""

    savings: np.ndarray  # (prior, fold)
    products: np.ndarray  # (fold, fold)
    weights: np.ndarray  # (fold,): of all the feature's rows

    @classmethod
    def of_values(cls, cells: np.ndarray, totals: np.ndarray, scorer: Scorer) -> FoldSums:
        """`cells` is (layer, stratum, fold, bin), and `totals` (layer, stratum, fold)."""
        residuals = _covariances(cells, totals, scorer) / np.sqrt(weight_in(cells).sum(0) + 1e-300)
        others = remainder(cells.sum(2, keepdims=True), cells)
        return cls(_savings(others, cells, totals, scorer), fold_products(residuals), weight_in(totals))

    def __add__(self, other: FoldSums) -> FoldSums:
        return replace(self, savings=self.savings + other.savings, products=self.products + other.products)

    def applied_to(self, feature: FeatureStatistics) -> FeatureStatistics:
        """Entities are never better evidence than independent rows would be."""
        held_out = HeldOut.of(self.savings[self.savings.sum(1).argmax()], self.weights)
        if np.count_nonzero(self.weights) < LEAST_FOLDS:
            held_out = replace(held_out, score=min(held_out.score, 0.0))
        log_p, flags = max(feature.log_p, log_p_across(self.products)), dict(feature.flags)
        if log_p < _BEYOND_DOUBT and held_out.score > 0 and flags.get("id_like", "").endswith(PURE_VALUES):
            del flags["id_like"]  # its values hold for new entities, so they do not name the old ones
        return replace(feature, held_out=held_out, log_p=log_p, flags=flags)


def category_for_new_entities(feature: FeatureStatistics, folded: Histogram, scorer: Scorer) -> FeatureStatistics:
    return FoldSums.of_values(folded.with_missing(), folded.totals, scorer).applied_to(feature)


def number_for_new_entities(feature: FeatureStatistics, folded: NumericHistogram, scorer: Scorer) -> FeatureStatistics:
    if not feature.search:
        return feature
    if recount := feature.recount:  # which must see the folds too
        joined = folded.joined(folded.high.searchsorted(recount.histogram.high))
        feature = replace(feature, search=replace(feature.search, recount=Recount(joined, recount.bins)))

    sizes, totals = folded.sizes, folded.totals
    tails = np.cumsum(sizes).searchsorted(np.append(_TAIL_SHARES, 1 - _TAIL_SHARES) * sizes.sum())
    ends = np.concatenate([quantile_ends(sizes, _CUTS), tails, np.maximum(tails - 1, 0)])
    own_cut = cut_ends(folded, None if scorer.options.split == "multiway" else feature.split)
    coarse = folded.joined(np.append(ends, own_cut))
    left = _left_branches(coarse)
    if scorer.options.split == "multiway":
        savings = FoldSums.of_values(coarse.with_missing(), totals, scorer).savings
    else:
        savings = _savings_of_cuts(left, totals, scorer)
    shares = weight_in(left).sum(0) / weight_in(totals).sum()
    is_cut = bin_sizes(left) < feature.rows
    residuals = ratio(_covariances(left, totals, scorer) * is_cut, np.sqrt(np.maximum(shares * (1 - shares), 1e-12)))
    return FoldSums(savings, fold_products(residuals), weight_in(totals)).applied_to(feature)


def _left_branches(histogram: NumericHistogram) -> np.ndarray:
    """Of every cut, with the missing rows on either side."""
    left = np.cumsum(histogram.cells, -1)
    return np.concatenate([left, left + histogram.missing[..., None]], -1) if histogram.has_missing else left


def _covariances(cells: np.ndarray, totals: np.ndarray, scorer: Scorer) -> np.ndarray:
    sums = scorer.statistic.outcome_sums
    return covariances(sums(cells), weight_in(cells), sums(totals), weight_in(totals))


def _savings_of_cuts(left: np.ndarray, totals: np.ndarray, scorer: Scorer) -> np.ndarray:
    """Each fold is divided at the cut that is best for the others."""
    other_left = remainder(left.sum(2, keepdims=True), left)
    other_right = remainder(remainder(totals.sum(2, keepdims=True), totals)[..., None], other_left)
    sides = np.stack([other_left, other_right], -1)  # (layer, stratum, fold, cut, side)
    impurity = scorer.criterion.weighted_impurity(sides.reshape(*sides.shape[:2], -1)).reshape(sides.shape[2:])
    is_legal = np.minimum(rows_in(other_left), rows_in(other_right)) >= scorer.leaf_rows
    best = np.where(is_legal, impurity[..., 0] + impurity[..., 1], np.inf).argmin(1)
    folds = np.arange(len(best))
    own_left = left[:, :, folds, best]
    held_out = np.stack([own_left, remainder(totals, own_left)], -1) * is_legal.any(1)[:, None]
    return _savings(sides[:, :, folds, best], held_out, totals, scorer)


def _savings(trained: np.ndarray, held_out: np.ndarray, totals: np.ndarray, scorer: Scorer) -> np.ndarray:
    """(prior, fold), from two arrays of (layer, stratum, fold, branch)."""
    others = remainder(totals.sum(2, keepdims=True), totals)
    one_row = ratio(others, rows_in(others))
    all_folds, all_branches = np.nonzero((rows_in(trained) > 0) & (rows_in(held_out) > 0))
    savings = np.zeros((len(_PRIOR_ROWS), totals.shape[2]))
    step = max(_BLOCK_CELLS // (len(_PRIOR_ROWS) * scorer.statistic.width), 1)
    for start in range(0, len(all_folds), step):
        folds, branches = all_folds[start : start + step], all_branches[start : start + step]
        overall = one_row[:, :, None, folds]
        shrunk = trained[:, :, None, folds, branches] + _PRIOR_ROWS[:, None] * overall
        saved = scorer.statistic.holdout_savings(
            shrunk, overall, held_out[:, :, None, folds, branches], scorer.criterion
        )
        savings += [np.bincount(folds, own, totals.shape[2]) for own in saved]
    return savings
