"""Evidence from folds of entities. Rows of one entity may be alike, but different folds owe nothing to each other."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sparksplit.schema.cells import ratio
from sparksplit.statistics.tails import log_f_tail

LEAST_FOLDS = 9  # with rows; fewer cannot show how much they vary
# So few folds give the skew only roughly. With these, the far tail matches simulations.
_SKEW_FACTOR, _SKEW_MARGIN = 1.25, 0.08


@dataclass(frozen=True)
class HeldOut:
    """What a feature gains on rows that had no say in its split or its rates."""

    score: float
    standard_error: float

    @classmethod
    def of(cls, savings: np.ndarray, weights: np.ndarray) -> HeldOut:
        """From each fold's saved loss and its weight."""
        score, folds = savings.sum() / weights.sum(), np.count_nonzero(weights)
        spread = np.square(savings - score * weights).sum() * folds / max(folds - 1, 1)
        return cls(float(score), math.sqrt(spread) / float(weights.sum()))


def rows_dealt(generator: np.random.Generator, rows: np.ndarray, folds: int) -> np.ndarray:
    """(stratum, fold, bin) from (stratum, bin)."""
    return generator.multinomial(rows.astype(np.int64), [1 / folds] * folds).swapaxes(1, 2).astype(np.float64)


def covariances(sums: np.ndarray, weights: np.ndarray, fold_sums: np.ndarray, fold_weights: np.ndarray) -> np.ndarray:
    """(outcome, fold, bin): over each fold's rows, the sum of (outcome - its mean) x (being in the bin - its share).

    `sums` is (outcome, fold, bin) and `weights` (fold, bin). The other two are those of all bins, which may be more.
    """
    whole = fold_weights.sum()
    means, shares = ratio(fold_sums.sum(1), whole), ratio(weights.sum(0), whole)
    fold_excess = fold_sums - means[:, None] * fold_weights
    return sums - means[:, None, None] * weights - fold_excess[..., None] * shares


def fold_products(residuals: np.ndarray) -> np.ndarray:
    """(..., fold, fold) from (..., outcome, fold, bin). Those of disjoint bins add up."""
    return (residuals @ residuals.swapaxes(-1, -2)).sum(-3)


def share_of_luck(products: np.ndarray) -> float:
    """How much of the residuals' summed squares the differences between folds would give alone."""
    folds, total = np.count_nonzero(products.diagonal()), products.sum()
    return float(ratio(products.trace() * folds - total, total * (folds - 1))) if folds >= LEAST_FOLDS else 1.0


def log_p_across(products: np.ndarray) -> float:
    """That the residuals of different folds agree as much as this by chance (Chen and Qin 2010).

    No fold is multiplied by itself, so whatever one entity does alone counts for nothing.
    """
    used = np.flatnonzero(products.diagonal())
    folds = len(used)
    if folds < LEAST_FOLDS:
        return 0.0
    apart = products[np.ix_(used, used)] / products.diagonal().max()
    np.fill_diagonal(apart, 0)
    pairs, row_sums = folds * (folds - 1), apart.sum(1)
    agreement = row_sums.sum() / pairs
    # Centred, the products hold noise alone. Their moments give its variance, and its degrees of freedom by its skew.
    noise = apart - (row_sums[:, None] + row_sums) / (folds - 2) + row_sums.sum() / ((folds - 1) * (folds - 2))
    np.fill_diagonal(noise, 0)
    second = max(np.square(noise).sum() / (folds * (folds - 3)), 1e-24)
    third = (noise @ noise * noise).sum() / (folds * (folds - 3) * (folds - 4))
    degrees = min(max(third / second**1.5, 0.0) * _SKEW_FACTOR + _SKEW_MARGIN, 1.0) ** -2
    z = agreement / math.sqrt(2 * second / pairs)
    return log_f_tail(1 + z * math.sqrt(2 * folds / (degrees * (folds - 1))), degrees, degrees * (folds - 1))
