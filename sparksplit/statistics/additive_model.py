"""Least squares on the levels of several features at once, from the tables of their pairs alone.

Those tables are the blocks of the model's normal equations. So they show what a feature adds to all the picks together,
and not only to each.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparksplit.counting.histograms import Totals
from sparksplit.schema.cells import ratio, weight_in
from sparksplit.statistics.levels import Levels

_RIDGE_ROWS = 1e-3


class AdditiveModel:
    """Arrays are (feature, level, ...), padded to the most levels. All is net of the features added so far."""

    def __init__(self, features: Sequence[Levels], totals: Totals) -> None:
        statistic, size = totals.statistic, max(map(len, features))
        cells = np.zeros((*statistic.shape, len(features), size))
        for place, own in enumerate(features):
            cells[:, :, place, : len(own)] = own.feature.statistic.aligned(own.cells, statistic)
        cells /= weight_in(totals.cells)
        self._shares, sums = weight_in(cells), np.moveaxis(statistic.outcome_sums(cells), 0, -1)
        self._residuals = sums - self._shares[..., None] * sums.sum(1, keepdims=True)
        self._covariances = self._shares[..., None] * (np.eye(size) - self._shares[:, None])
        self._factors = np.zeros((len(features), size, 0))  # Cholesky's, a block per feature added
        self._ridge = _RIDGE_ROWS / totals.rows * np.eye(size)
        self._ranks = np.cumsum(self._shares, 1) - self._shares / 2
        self._is_ordered = np.array([own.feature.is_ordered for own in features])
        self._at_first = self._explained(), self._degrees(), self._variation()

    def add(self, place: int, tables: Sequence[np.ndarray]) -> None:
        """`tables` has each feature's weights against this one: (its level, this one's level)."""
        crossed = np.zeros_like(self._covariances)
        for own, table in zip(crossed, tables, strict=True):
            own[: table.shape[0], : table.shape[1]] = table / table.sum()
        crossed -= self._shares[..., None] * self._shares[place] + self._factors @ self._factors[place].T
        sizes, directions = np.linalg.eigh(self._covariances[place])
        whitening = directions / np.sqrt(np.maximum(sizes, 0) + self._ridge[0, 0])
        factor = crossed @ whitening
        self._residuals -= factor @ (whitening.T @ self._residuals[place])
        self._covariances -= factor @ factor.swapaxes(1, 2)
        self._factors = np.concatenate([self._factors, factor], -1)

    def shares_left(self) -> list[np.ndarray]:
        """Per feature, as shares of what they were alone: its gain, its degrees of freedom, and its own variation."""
        now = self._explained(), self._degrees(), self._variation()
        return [ratio(np.maximum(left, 0), first + 1e-15) for left, first in zip(now, self._at_first, strict=True)]

    def _explained(self) -> np.ndarray:
        return (self._residuals * np.linalg.solve(self._covariances + self._ridge, self._residuals)).sum((1, 2))

    def _degrees(self) -> np.ndarray:
        return np.trace(np.linalg.solve(self._covariances + self._ridge, self._covariances), axis1=1, axis2=2)

    def _variation(self) -> np.ndarray:
        """Of a number's ranks, or of being in each of a category's levels."""
        of_ranks = np.einsum("fa,fab,fb->f", self._ranks, self._covariances, self._ranks)
        return np.where(self._is_ordered, of_ranks, np.trace(self._covariances, axis1=1, axis2=2))
