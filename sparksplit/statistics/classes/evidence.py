"""Weight of evidence and information value, for each class against all the others."""

from __future__ import annotations

import numpy as np

from sparksplit.schema.cells import ROWS, WEIGHT, ratio

_SURELY_ABSENT = 10  # rows of a class that a bin would hold by chance


def information_value_terms(bins: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Per bin of two classes. One that lacks a class is -inf, unless that is beyond chance: it then gets half a row."""
    rows, class_rows = bins[ROWS], totals[ROWS, :, None]
    shares = np.where(
        rows > 0, np.maximum(ratio(bins[WEIGHT], totals[WEIGHT, :, None]), 1e-300), 0.5 / (class_rows + 1)
    )
    is_allowed = (rows > 0) | (rows.sum(0) * class_rows / class_rows.sum() >= _SURELY_ABSENT)
    return np.where(is_allowed.all(0), (shares[0] - shares[1]) * np.log(shares[0] / shares[1]), -np.inf)


def weights_of_evidence(bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (layer, class, bin) counts: ln(p / q) and its term of the information value, each (class, bin)."""
    own = bins
    rest = np.maximum(bins.sum(1, keepdims=True) - bins, 0)
    has_own, has_rest = own[ROWS] > 0, rest[ROWS] > 0
    p, q = (ratio(side[WEIGHT], side[WEIGHT].sum(-1, keepdims=True)) for side in (own, rest * has_rest))
    mixed = has_own & has_rest
    evidence = np.log(np.maximum(p, 1e-300)) - np.log(np.maximum(q, 1e-300))
    evidence = np.where(mixed, evidence, 0.0)
    highest = _pure_evidence(evidence, p * ~has_rest, rest[ROWS])
    lowest = -_pure_evidence(-evidence, q * ~has_own, own[ROWS])
    evidence = np.where(mixed, evidence, np.where(has_own, highest, lowest))
    evidence *= (has_own.any(-1) & has_rest.any(-1))[:, None]
    return evidence, (p - q) * evidence


def _pure_evidence(mixed_evidence: np.ndarray, pure_shares: np.ndarray, absent_rows: np.ndarray) -> np.ndarray:
    """One finite value, (class, 1), for the bins that lack one side: they have one rate, so they share it.

    Together they get the odds of half a row of the absent side, added to the highest odds of any other bin or of all
    rows. So they lie beyond every other bin, as their rate does.
    """
    half_row_odds = 2 * pure_shares.sum(-1) * absent_rows.sum(-1)
    return np.logaddexp(np.log(np.maximum(half_row_odds, 1e-300)), mixed_evidence.max(-1, initial=0.0))[:, None]
