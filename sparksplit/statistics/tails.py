"""Tail probabilities as logarithms. On large tables they lie far below the smallest float."""

from __future__ import annotations

import math

import numpy as np

_NORMAL_SHAPE = 1e8  # a gamma is a normal by now, and a larger shape would only slow its series
_MOST_APPROXIMATE_Z = 2.0
_TABLES_PER_FALSE_SURPRISE = 100


def log_gamma_tail(shape: float, x: float) -> float:
    """ln P(X > x) for a gamma variable of unit scale."""
    if x <= 0:
        return 0.0
    front = shape * math.log(x) - x - math.lgamma(shape)
    steps = 60 + int(10 * math.sqrt(shape))
    if x < shape + 1:
        series = (1 + np.cumprod(x / (shape + np.arange(1, steps))).sum()) / shape
        return math.log1p(-min(math.exp(front) * series, 1 - 1e-16))
    fraction = 0.0
    for step in range(steps, 0, -1):  # Legendre's continued fraction, from its far end
        fraction = step * (shape - step) / (x + 2 * step + 1 - shape + fraction)
    return min(0.0, float(front) - math.log(x + 1 - shape + fraction))


def log_gamma_tails(shapes: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """Of many at once: by Wilson and Hilferty's cube root where that is close enough, and otherwise exactly."""
    is_tested = (shapes > 1e-6) & (xs > 0)
    shapes = np.maximum(shapes, 1e-6)
    z = (np.cbrt(np.maximum(xs, 0) / shapes) - 1 + 1 / (9 * shapes)) * np.sqrt(9 * shapes)
    log_ps = np.log([math.erfc(one) / 2 for one in (np.minimum(z, _MOST_APPROXIMATE_Z) / math.sqrt(2)).tolist()])
    for place in np.flatnonzero(is_tested & ((z >= _MOST_APPROXIMATE_Z) | ((shapes < 2) & (z > 1)))):
        log_ps[place] = log_gamma_tail(float(shapes[place]), float(xs[place]))
    return np.where(is_tested, log_ps, 0.0)


def log_chi_square_tail(statistic: float, degrees: float) -> float:
    return log_gamma_tail(degrees / 2, statistic / 2) if degrees > 0 else 0.0


def log_f_tail(ratio_of_variances: float, above: float, below: float) -> float:
    """Of Fisher's F with these degrees of freedom."""
    if ratio_of_variances <= 0:
        return 0.0
    a, b, x = below / 2, above / 2, below / (below + above * ratio_of_variances)
    if x < (a + 1) / (a + b + 2):
        return _log_beta_below(a, b, x)
    return math.log1p(-min(math.exp(_log_beta_below(b, a, max(1 - x, 1e-300))), 1 - 1e-16))


def _log_beta_below(a: float, b: float, x: float) -> float:
    """By the hypergeometric series, for an x below the mean."""
    steps = np.arange(200 + int(40 * math.sqrt(a + b)))
    series = 1 + np.cumprod(x * (a + b + steps) / (a + 1 + steps)).sum()
    front = a * math.log(x) + b * math.log1p(-x) + math.lgamma(a + b) - math.lgamma(a + 1) - math.lgamma(b)
    return min(front + math.log(series), 0.0)


def log_shifted_gamma_tail(
    excess: float, variance: float, third_cumulant: float, least_scale: float, jump: float = 1.0
) -> float:
    """That a statistic with these cumulants lies so far above its mean."""
    scale = max(least_scale, third_cumulant / (2 * variance), math.sqrt(variance / _NORMAL_SHAPE))
    shape = variance / scale**2
    # Below the shape of one degree of freedom it moves in a few rare jumps: allow for half of one, as Yates does.
    half_jump = jump * max(1 - 2 * shape, 0.0)
    return log_gamma_tail(shape, shape + excess / scale - half_jump)


def beyond_chi_squares(statistics: np.ndarray, degrees: int) -> np.ndarray:
    """Those that pass Laurent and Massart's bound on the largest of so many chi-squares, and 0 for the others."""
    nats = math.log(_TABLES_PER_FALSE_SURPRISE * len(statistics))
    bound = degrees + 2 * math.sqrt(degrees * nats) + 2 * nats
    return np.where(statistics > bound, statistics.round(6), 0.0)


def log_q_values(log_p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's false discovery rates."""
    order = np.argsort(log_p, kind="stable")
    adjusted = log_p[order] + np.log(len(log_p) / np.arange(1, len(log_p) + 1))
    log_q = np.empty(len(log_p))
    log_q[order] = np.minimum(np.minimum.accumulate(adjusted[::-1])[::-1], 0.0)
    return log_q


def probability(log_p: float) -> float:
    """Never 0: below 1e-300, only the logarithm tells values apart."""
    return max(math.exp(log_p), 1e-300)
