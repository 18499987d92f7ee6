"""How large the best of many cuts gets by luck, on a table whose bins owe nothing to the label."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from sparksplit.statistics.tails import log_chi_square_tail


class BestOfCuts:
    """The distribution of the largest likelihood-ratio statistic over a table's cuts, under shuffled labels.

    The statistic is chi-square at each cut. Its maximum passes x if the first cut does, or if the sequence crosses x
    later, which it does at a rate that follows the cuts' spacing in logits (Siegmund 1988).
    """

    def __init__(self, sizes: np.ndarray, missing: float, degrees: int, leaf_rows: int) -> None:
        """`sizes` are the bins' rows. The cuts form one path with `missing` rows on the right, and one on the left."""
        self.rows, self._degrees = sizes.sum() + missing, degrees
        left = np.cumsum(sizes)
        paths = [left] if not missing else [left, np.append(0, left[:-1]) + missing]
        legal, spacings, twins = [], [], []
        for path, twin_offset in zip(paths, (missing, -missing), strict=False):
            path = path[(path >= leaf_rows) & (path <= self.rows - leaf_rows)]
            legal.append(path)
            logits = self._logit(path)
            spacings.append(np.diff(logits))
            twins.append(np.abs(self._logit(path + twin_offset) - logits)[1:] if missing else np.zeros(len(path))[1:])
        self.has_cuts = any(map(len, legal))
        self._has_twins = bool(missing)
        self._spacing, self._twin_spacing, self._length = _pooled(np.concatenate(spacings), np.concatenate(twins))

    def _logit(self, left_rows: np.ndarray) -> np.ndarray:
        left_rows = np.clip(left_rows, 0.5, self.rows - 0.5)
        return np.log(left_rows / (self.rows - left_rows))

    def _crossings(self, statistic: np.ndarray) -> np.ndarray:
        """The logit length of the cuts, discounted for their gaps, at each level."""
        half = np.sqrt(statistic[:, None] * self._spacing) / 2 + 1e-9
        below = _normal_below(half)
        overshoot = (below - 0.5) / half / (half * below + np.exp(-half * half / 2) / math.sqrt(2 * math.pi))
        if self._has_twins:
            # Missing on the left and on the right are two sequences, which count as one where they are alike.
            overshoot *= _normal_below(np.sqrt(statistic[:, None] * self._twin_spacing) / 2)
        return (overshoot * self._length).sum(1)

    def expected_maximum(self) -> float:
        levels, below_at_one_cut, hazard = _chi_square_grid(self._degrees)
        below = below_at_one_cut * np.exp(-hazard * self._crossings(levels))
        return float(levels[0] + (np.diff(levels) * (2 - below[1:] - below[:-1])).sum() / 2)

    def log_p(self, statistic: float) -> float:
        """That the maximum reaches it."""
        if statistic < 1e-6:
            return 0.0
        log_above = log_chi_square_tail(statistic, self._degrees)
        below = max(-math.expm1(log_above), 1e-300)
        crossings = max(float(self._crossings(np.array([statistic]))[0]), 1e-300)
        log_rate = _log_level_density(statistic, self._degrees) + math.log(crossings) - math.log(below)
        if max(log_above, log_rate) < -20:
            return float(np.logaddexp(log_above, log_rate))
        return math.log1p(-below * math.exp(-math.exp(min(log_rate, 50))))


def _pooled(spacing: np.ndarray, twin_spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thousands of spacings as a few dozen, by powers of two: mean spacing, mean twin spacing and total length."""
    pool = np.frexp(spacing)[1]
    pool -= pool.min(initial=0)
    length = np.bincount(pool, spacing)
    used = length > 0
    means = (np.bincount(pool, spacing * values)[used] / length[used] for values in (spacing, twin_spacing))
    return next(means), next(means), length[used]


def _normal_below(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))  # within 0.0002


def _log_level_density(level: float, degrees: int) -> float:
    """ln(x f(x)) for the chi-square density f."""
    return degrees / 2 * math.log(level / 2) - level / 2 - math.lgamma(degrees / 2)


@lru_cache
def _chi_square_grid(degrees: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Levels x across the distribution, with F(x) and x f(x) / F(x) at each."""
    levels = np.linspace(max(math.sqrt(degrees) - 4, 0.01), math.sqrt(degrees) + 6, 48) ** 2
    below = np.array([-math.expm1(log_chi_square_tail(level, degrees)) for level in levels])
    return levels, below, np.exp([_log_level_density(level, degrees) for level in levels]) / below
