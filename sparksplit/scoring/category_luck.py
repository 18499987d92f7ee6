"""Luck and p-values for categories, from the sizes of their values and the label's totals."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sparksplit.scoring.impurity import ENTROPY, GINI, Criterion, ratio
from sparksplit.scoring.shuffles import MOST_SHUFFLED_VALUES, Search, expected_table_gain, mean_shuffled_gain
from sparksplit.scoring.subsets import MOST_VALUES_FOR_SUBSETS, best_two_sets
from sparksplit.scoring.tails import log_gamma_tail

_LARGEST_SUMMED_MEAN = 30
_SUMMED_TERMS = 80


@dataclass(frozen=True, eq=False)
class Margins:
    """All that a shuffle of the labels leaves unchanged."""

    sizes: np.ndarray  # each distinct size of a value, ascending
    repeats: np.ndarray  # how many values have it
    totals: np.ndarray  # rows per class

    @classmethod
    def of(cls, counts: np.ndarray) -> Margins:
        totals = counts.sum(1)
        sizes, repeats = np.unique(counts.sum(0), return_counts=True)
        return cls(sizes, repeats, totals[totals > 0])

    @property
    def values(self) -> int:
        return int(self.repeats.sum())

    @property
    def rows(self) -> float:
        return float(self.totals.sum())


def multiway_luck(margins: Margins, criterion: Criterion) -> float:
    if margins.values < 2 or len(margins.totals) < 2:
        return 0.0
    if margins.values == margins.rows:
        return criterion.impurity(margins.totals)
    if criterion is ENTROPY:
        return _expected_information(margins)
    if criterion is GINI:
        return GINI.impurity(margins.totals) * (margins.values - 1) / (margins.rows - 1)
    return _searched_luck(margins, criterion, lambda cells: criterion.gain(cells[0]))


def two_set_luck(margins: Margins, criterion: Criterion, leaf_rows: int) -> float:
    if margins.values <= 2 or len(margins.totals) < 2:
        return multiway_luck(margins, criterion)
    tries_all = margins.values <= MOST_VALUES_FOR_SUBSETS and (len(margins.totals) > 2 or leaf_rows > 1)
    candidates = 2 ** (margins.values - 4) if tries_all else 0
    return _searched_luck(margins, criterion, lambda cells: best_two_sets(cells, criterion, leaf_rows).gain, candidates)


def _searched_luck(margins: Margins, criterion: Criterion, search: Search, candidates: float = 0) -> float:
    if margins.values > MOST_SHUFFLED_VALUES:
        return expected_table_gain(margins.sizes, margins.repeats, margins.totals, criterion, search)
    return mean_shuffled_gain(np.repeat(margins.sizes, margins.repeats), margins.totals, search, int(candidates))


def _expected_information(margins: Margins) -> float:
    """Each cell is hypergeometric; the mean of x ln(x / mean) over all cells is rows x the expected gain."""
    rows, sizes, nats = margins.rows, margins.sizes, 0.0
    if sizes[0] * margins.totals.min() / rows > _LARGEST_SUMMED_MEAN:  # the sum below, when every mean is large
        return (margins.values - 1) * (len(margins.totals) - 1) / (2 * (rows - 1) * math.log(2))
    for total, classes in zip(*np.unique(margins.totals, return_counts=True), strict=True):
        means = sizes * total / rows
        per_size = (1 - total / rows) * (rows - sizes) / (rows - 1) / 2  # variance / (2 x mean), for large means
        if (small := means <= _LARGEST_SUMMED_MEAN).any():
            per_size[small] = _summed_expectation(sizes[small, None], total, rows)
        nats += classes * (per_size * margins.repeats).sum()
    return float(nats / rows / math.log(2))


def _summed_expectation(sizes: np.ndarray, total: float, rows: float) -> np.ndarray:
    counts = np.maximum(sizes + total - rows, 0) + np.arange(_SUMMED_TERMS)
    steps = np.maximum(total - counts, 0) * (sizes - counts) / ((counts + 1) * (rows - total - sizes + counts + 1))
    chances = np.concatenate([np.ones_like(sizes), np.cumprod(np.maximum(steps[:, :-1], 0), 1)], 1)
    terms = counts * np.log(np.maximum(counts, 1) * rows / (sizes * total))
    return (chances * terms).sum(1) / chances.sum(1)


def pearson(squares: np.ndarray, totals: np.ndarray) -> float:
    """Pearson's X² over the size of the table, from each class's sum of count² / branch size."""
    return max(0.0, float(ratio(squares, totals).sum()) - 1)


def log_p_of_categories(statistic: float, margins: Margins) -> float:
    """A gamma tail with the exact mean and variance of X² under shuffling (Haldane 1940, Dawson 1954)."""
    rows, values, classes = margins.rows, margins.values, len(margins.totals)
    if min(values, classes) < 2 or rows < 4 or rows in (values, classes):
        return 0.0

    def evenness(count: int, reciprocals: float) -> tuple[float, float]:
        uneven = (rows * reciprocals - count**2) / (rows - 2)
        return (count - 1) * (rows - count) / (rows - 1) - uneven, uneven

    values_even, values_uneven = evenness(values, (margins.repeats / margins.sizes).sum())
    classes_even, classes_uneven = evenness(classes, (1 / margins.totals).sum())
    mean = (values - 1) * (classes - 1) * rows / (rows - 1)
    variance = (
        2 * rows / (rows - 3) * values_even * classes_even + rows**2 / (rows - 1) * values_uneven * classes_uneven
    )
    if variance <= 1e-9:
        return 0.0
    shape = mean**2 / variance
    if shape <= 1e8:
        return log_gamma_tail(shape, statistic * mean / variance)
    # By now the gamma is a normal, so any large shape gives the same tail at the same standard score.
    return log_gamma_tail(1e8, 1e8 + 1e4 * (statistic - mean) / math.sqrt(variance))


def log_p_of_table(counts: np.ndarray) -> float:
    """The same test on a plain (class, value) table."""
    counts = counts[:, counts.any(0)]
    margins = Margins.of(counts)
    return log_p_of_categories(margins.rows * pearson((counts**2 / counts.sum(0)).sum(1), counts.sum(1)), margins)
