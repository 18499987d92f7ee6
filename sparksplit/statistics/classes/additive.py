"""Whether two features' effects on classes add up: the log-linear model without its three-way term, and G."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from sparksplit.counting.statistic import AdditiveFit, Misfit
from sparksplit.schema.cells import ROWS, ratio
from sparksplit.statistics.two_way import additive_means, margins

_LEAST_CELL_ROWS = 4  # the moments of smaller cells are not Poisson's
_MOST_SWEEPS = 1000  # near copies converge slowly
_CONVERGED = 1e-3  # a chi-square, of the margins
_REWEIGHTINGS = 4
_SCALES = (2.0, 8.0)  # of G's gamma distribution: from chi-square's, to that of a few rare jumps
_WORTH_A_SECOND_MODEL = 1.5  # standard deviations of noise


class LogLinearFit(AdditiveFit):
    def __init__(self, tables: np.ndarray, moments: np.ndarray | None) -> None:
        """Arrays here are (class, pair, first, second). `moments` are those of the classes' weights."""
        is_judged = tables[ROWS].sum(0) >= _LEAST_CELL_ROWS
        weights = tables[ROWS] if moments is None else tables[1]
        self._whole = weights.sum((0, -1, -2))
        self._weights = self._counts = weights * is_judged
        if moments is not None:
            self._counts = _effective_rows(self._weights, tables[2], moments)
        self._fitted_counts = _fitted(self._counts)
        self._fitted = self._fitted_counts
        if moments is not None:
            row_weight = moments[1].sum() / moments[0].sum()
            self._fitted = _fitted(self._weights / row_weight) * row_weight
        self.expected = np.where(is_judged, self._fitted, weights)
        self.variances = self._fitted * np.maximum(1 - ratio(self._fitted, self._weights.sum(0)), 0)

    def misfit(self, merged: Callable[[np.ndarray], np.ndarray]) -> Misfit:
        counts, fitted = merged(self._counts), merged(self._fitted_counts)
        statistic, (mean, variance) = _deviance(counts, fitted), _null_moments(fitted)
        gain = statistic if self._weights is self._counts else _deviance(merged(self._weights), merged(self._fitted))
        row_weight = ratio(self._whole, counts.sum((0, -1, -2)) + 1)
        luck = mean * np.where(statistic > 1e-6, gain / np.maximum(statistic, 1e-6), row_weight)

        # Effects may add up in the rates rather than in the odds, which is no interaction either.
        if (suspects := statistic > mean + _WORTH_A_SECOND_MODEL * np.sqrt(variance)).any():
            by_rates = self._fitted_counts.copy()
            by_rates[:, suspects] = _fitted_by_rates(self._counts[:, suspects])
            statistic = np.minimum(statistic, _deviance(counts, merged(by_rates)))
        scale = np.clip(ratio(variance, mean), *_SCALES)
        shape, bits = variance / scale**2, 2 * math.log(2) * self._whole
        return Misfit(gain / bits, luck / bits, statistic=shape + (statistic - mean) / scale, shape=shape)


def _effective_rows(weights: np.ndarray, squares: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Each class is scaled to its own rows, which changes no odds ratio, and then each cell to Kish's size."""
    per_row = ratio(moments[0], moments[1])[:, None, None, None]
    scaled = weights * per_row
    return scaled * ratio(scaled.sum(0), (squares * per_row**2).sum(0))


def _deviance(counts: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(counts, 1e-300)) - np.log(np.maximum(fitted, 1e-300))
    return np.maximum(2 * (counts * logs).sum((0, -1, -2)), 0)


def _fitted(counts: np.ndarray) -> np.ndarray:
    """By iterative proportional fitting. Each pair stops when its own margins agree."""
    sizes, rows, columns = counts.sum(0), counts.sum(-1), counts.sum(-2)
    fitted = sizes * ratio(rows, rows.sum(0))[..., None]
    result, active = np.empty_like(fitted), np.arange(counts.shape[1])
    for sweep in range(_MOST_SWEEPS):
        fitted *= ratio(rows, fitted.sum(-1))[..., None]
        fitted *= ratio(columns, fitted.sum(-2))[..., None, :]
        fitted *= ratio(sizes, fitted.sum(0))
        errors = [ratio((fitted.sum(axis) - own) ** 2, own + 1) for axis, own in ((-1, rows), (-2, columns))]
        is_done = (errors[0].sum((0, 2)) + errors[1].sum((0, 2)) < _CONVERGED) | (sweep == _MOST_SWEEPS - 1)
        if is_done.any():
            result[:, active[is_done]] = fitted[:, is_done]
            active, sizes = active[~is_done], sizes[~is_done]
            fitted, rows, columns = fitted[:, ~is_done], rows[:, ~is_done], columns[:, ~is_done]
        if not len(active):
            break
    return result


def _fitted_by_rates(counts: np.ndarray) -> np.ndarray:
    """By reweighted least squares, which comes close to the most likely such model."""
    sizes = counts.sum(0)
    least = 0.1 / (sizes + 1)
    rates = np.clip(ratio(counts.sum((-1, -2), keepdims=True), sizes.sum((-1, -2), keepdims=True)), least, 1 - least)
    for _ in range(_REWEIGHTINGS):
        precisions = 1 / (rates * (1 - rates))
        rates = np.clip(additive_means(counts * precisions, sizes * precisions), least, 1 - least)
    return sizes * rates / rates.sum(0)


def _null_moments(fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """G's mean and variance. Each class's count is a Poisson variable, and each cell's total is given."""
    mean, variance = _given_margins(fitted).sum(1) - _given_margins(fitted.sum(0))
    return np.maximum(mean, 0), np.maximum(variance, np.maximum(mean, 0))


def _given_margins(means: np.ndarray) -> np.ndarray:
    """(mean and variance, ...) of a table's Poisson deviance. The fitted margins take a cell's leverage of it."""
    _, rows, columns, whole = margins(means)
    leverage = (
        ratio(means, rows[..., None]) + ratio(means, columns[..., None, :]) - ratio(means, whole[..., None, None])
    )
    log_means, *moments = _poisson_deviance_moments()
    logs = np.log(np.maximum(means, 1e-300))
    mean, variance, curvature = (np.interp(logs, log_means, moment, left=0) for moment in moments)
    return np.array([mean - curvature * leverage, variance * (1 - leverage)]).sum((-1, -2))


@cache
def _poisson_deviance_moments() -> list[np.ndarray]:
    """By the log of the expected count: the deviance's mean, its variance beyond a line, and its curvature."""
    means, counts = np.geomspace(1e-5, 300, 120)[:, None], np.arange(500)
    log_factorials = np.cumsum(np.log(np.maximum(counts, 1)))
    chances = np.exp(counts * np.log(means) - means - log_factorials)
    deviances = 2 * (counts * np.log(np.maximum(counts, 1) / means) - counts + means)
    mean = (chances * deviances).sum(1, keepdims=True)
    linear = (chances * deviances * (counts - means)).sum(1) ** 2 / means[:, 0]
    curvature = (means * chances[:, :-2] * np.diff(deviances, 2)).sum(1) / 2
    return [np.log(means[:, 0]), mean[:, 0], (chances * (deviances - mean) ** 2).sum(1) - linear, curvature]
