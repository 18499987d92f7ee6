"""Whether two features' effects on a numeric label add up. Each cell is judged by its own spread."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sparksplit.counting.statistic import AdditiveFit, Misfit
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.statistics.means.moments import SUM, by_squared_weight, per
from sparksplit.statistics.two_way import additive_means, beyond_margins, margins

_ROUNDING = 1e-10  # of the label's variance


class LeastSquaresFit(AdditiveFit):
    def __init__(self, tables: np.ndarray, unit: float) -> None:
        self._rows, self._weights, deviation = tables[ROWS, 0], tables[WEIGHT, 0], math.sqrt(unit)
        means = additive_means(tables[SUM, 0], self._weights)
        size, first, second = by_squared_weight(tables)
        self._sums = (tables[SUM, 0] - means * self._weights) / deviation
        self._squares = np.maximum(second - means * (2 * first - means * size), 0) / unit
        self.expected, self.variances = (means * self._weights / deviation)[None], self._weights[None]

    def misfit(self, merged: Callable[[np.ndarray], np.ndarray]) -> Misfit:
        rows, weights, sums, squares = map(merged, (self._rows, self._weights, self._sums, self._squares))
        whole, cells = weights.sum((-1, -2)), (rows > 0).sum((-1, -2))
        degrees = np.maximum(beyond_margins(*(sizes > 0 for sizes in margins(rows))), 0)
        saved = per(sums**2, weights).sum((-1, -2)) * (degrees > 0)

        # By luck a cell saves about its rows' mean square, but for the share that the model's effects have taken.
        lucks, free = per(squares, weights) + _ROUNDING * weights, degrees / np.maximum(cells, 1)
        mean = lucks.sum((-1, -2)) * free
        variance = 2 * (lucks**2).sum((-1, -2)) * free
        scale = per(variance, mean)
        return Misfit(gain=saved / whole, luck=mean / whole, statistic=per(saved, scale), shape=per(mean, scale))
