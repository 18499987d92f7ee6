"""What pairs of features say together, beyond their separate effects. Many pairs of one shape are scored at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sparksplit.counting.statistic import AdditiveFit, TargetStatistic
from sparksplit.schema.cells import ROWS, ratio, weight_in
from sparksplit.statistics.classes.impurity import xlog2x
from sparksplit.statistics.folds import fold_products, log_p_across, share_of_luck
from sparksplit.statistics.levels import COARSE_LEVELS, Levels
from sparksplit.statistics.tails import log_gamma_tails
from sparksplit.statistics.two_way import additive_means, beyond_margins, margins

# Even effects that add up leave a table a little bent, which enough rows would call significant. So much is allowed:
_BY_BINNING = 0.1  # of the pair's gain, between features that depend wholly on each other
_BY_OTHER_CAUSES = 0.05  # of the product of their shares of the label's impurity
_WORTH_CHECKING = math.log(0.1)  # against the folds, which can only raise a p-value

Merge = Callable[[np.ndarray], np.ndarray]


class PairScore(NamedTuple):
    """In bits, or in shares of a numeric label's variance."""

    gain: float  # beyond the additive model
    luck: float
    log_p: float
    additive: float  # the gain of that model
    shared: float  # what the two say of each other, in bits less luck

    @property
    def score(self) -> float:
        return self.gain - self.luck


def pair_scores(
    tables: np.ndarray, firsts: Sequence[Levels], seconds: Sequence[Levels], statistic: TargetStatistic
) -> list[PairScore]:
    """`tables` is (layer, stratum, any fold, pair, first, second).

    Each is tested in its own levels and in coarse ones, where a broad interaction shows far sooner.
    """
    pooled = tables.sum(2) if tables.ndim > 5 else tables
    fit, cells = statistic.additive_fit(pooled), pooled[: statistic.shape[0]]
    in_rows, in_columns = (np.array([own.coarse for own in side]) for side in (firsts, seconds))
    merges: list[Merge] = [lambda fine: fine]
    if max(tables.shape[-2:]) > COARSE_LEVELS:
        merges.append(lambda fine: in_rows @ fine @ in_columns.swapaxes(1, 2))
    misfits = [fit.misfit(merged) for merged in merges]

    impurity = statistic.information.impurity(cells[:, :, 0].sum((-1, -2)))
    within = statistic.information.weighted_impurity(cells.reshape(*cells.shape[:2], -1)).reshape(len(firsts), -1)
    additive = impurity - within.sum(1) / weight_in(cells).sum((-1, -2)) - misfits[0].gain
    shared = _shared_bits(cells[ROWS].sum(0))
    allowance = _allowance(firsts, seconds, additive, shared, impurity)

    tried = []  # (resolution; gain, luck and p; pair)
    for misfit, merged in zip(misfits, merges, strict=True):
        # Roots add, as they would for two vectors of residuals.
        excess = np.maximum(misfit.gain - misfit.luck, 0)
        kept = np.maximum(1 - np.sqrt(ratio(allowance, np.maximum(excess, allowance))), 0) ** 2
        statistics = np.minimum(misfit.statistic, misfit.shape + (misfit.statistic - misfit.shape) * kept)
        luck, log_p = misfit.luck + np.minimum(allowance, excess), log_gamma_tails(misfit.shape, statistics)
        if tables.ndim > 5 and len(suspects := np.flatnonzero(log_p < _WORTH_CHECKING)):
            products = _fold_products(tables[: statistic.shape[0]], fit, merged, statistic)
            for pair in suspects:
                log_p[pair] = max(log_p[pair], log_p_across(products[pair]))
                luck[pair] = max(luck[pair], misfit.gain[pair] * share_of_luck(products[pair]))
        tried.append([misfit.gain, luck, log_p])

    gain, luck, log_p = np.array(tried).swapaxes(0, 1)
    is_sure = log_p < _WORTH_CHECKING + log_p.min(0) / 2
    best = np.where(is_sure.any(0), np.where(is_sure, gain - luck, -np.inf).argmax(0), len(merges) - 1)
    pairs, log_p = np.arange(len(firsts)), np.minimum(log_p.min(0) + math.log(len(merges)), 0)
    columns = np.array([gain[best, pairs], luck[best, pairs], log_p, additive, shared])
    return list(map(PairScore._make, columns.T.tolist()))


def _shared_bits(rows: np.ndarray) -> np.ndarray:
    parts = margins(rows)
    degrees = np.maximum(beyond_margins(*(part > 0 for part in parts)), 0)
    return (beyond_margins(*map(xlog2x, parts)) - degrees / (2 * math.log(2))) / parts[-1]


def _allowance(
    firsts: Sequence[Levels], seconds: Sequence[Levels], additive: np.ndarray, shared: np.ndarray, impurity: float
) -> np.ndarray:
    """Within a level of one feature, a related feature tells where the value lies; and unseen causes bend odds."""
    alone, lost, is_binned = np.array(
        [[(own.information, own.lost, own.merges_values) for own in side] for side in (firsts, seconds)]
    ).transpose(2, 0, 1)
    dependence = 1 - 4 ** -np.maximum(shared, 0)
    by_binning = dependence * is_binned.max(0) * (lost.sum(0) + _BY_BINNING * np.maximum(additive, 0))
    return by_binning + _BY_OTHER_CAUSES * ratio(np.maximum(alone, 0).prod(0), impurity)


def _fold_products(tables: np.ndarray, fit: AdditiveFit, merged: Merge, statistic: TargetStatistic) -> np.ndarray:
    """(pair, fold, fold), of each fold's residuals without its own main effects."""
    weights, variances = weight_in(tables), fit.variances[:, None]
    residuals = statistic.outcome_sums(tables) - fit.expected[:, None] * ratio(weights, weights.sum(0))
    residuals = np.where(variances > 0, residuals, 0.0)
    residuals -= variances * additive_means(residuals, variances)
    residuals = ratio(merged(residuals), np.sqrt(merged(variances)) + 1e-150)
    return fold_products(np.moveaxis(residuals.reshape(*residuals.shape[:3], -1), 2, 0))
