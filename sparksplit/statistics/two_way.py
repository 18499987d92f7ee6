"""Arithmetic on many two-way tables at once. The last two axes are the levels of the first and the second feature."""

from __future__ import annotations

import numpy as np

from sparksplit.schema.cells import ratio

_RIDGE = 1e-10  # of the total weight: the effects have one constant too many


def additive_means(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The row effect plus column effect that is nearest each cell's sum / weight, by weighted least squares."""
    row_weights, column_weights = weights.sum(-1), weights.sum(-2)
    shares = ratio(weights, column_weights[..., None, :])  # of each column's weight
    # With the column effects eliminated, the row effects solve a small system.
    diagonal = row_weights + _RIDGE * row_weights.sum(-1, keepdims=True) + 1e-300
    system = diagonal[..., None] * np.eye(weights.shape[-2]) - shares @ weights.swapaxes(-1, -2)
    column_sums = sums.sum(-2)[..., None]
    rows = np.linalg.solve(system, sums.sum(-1)[..., None] - shares @ column_sums)
    column_means = ratio(column_sums[..., 0], column_weights) * (column_weights > 0)
    return rows + (column_means - (shares * rows).sum(-2))[..., None, :]


def beyond_margins(of_cells: np.ndarray, of_rows: np.ndarray, of_columns: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A sum over the cells, less what a model with both margins takes of it. Of 1 per cell, the degrees of freedom."""
    return of_cells.sum((-1, -2)) - of_rows.sum(-1) - of_columns.sum(-1) + whole


def margins(tables: np.ndarray) -> list[np.ndarray]:
    """The cells, and the sums of their rows, of their columns and of all."""
    return [tables, tables.sum(-1), tables.sum(-2), tables.sum((-1, -2))]
