"""The three criteria, on counts whose last two axes are (class, branch).

"Spread" is size x impurity. It adds up over branches, so a split's gain is a difference of spreads over the total size.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparksplit.model.errors import SparksplitError, nearest

_TINY = 1e-300


def xlog2x(counts: Any) -> np.ndarray:
    logs = np.log2(np.maximum(counts, _TINY))
    logs *= counts
    return logs


def ratio(above: Any, below: Any) -> np.ndarray:
    """Division where 0 / 0 is 0."""
    return above / np.maximum(below, _TINY)


@dataclass(frozen=True)
class Criterion:
    """Spread as `finish(size, combined terms of the classes)`, which lets a bound swap one class's term."""

    name: str
    unit: str
    term: Callable[[np.ndarray], np.ndarray]
    combine: np.ufunc
    finish: Callable[[np.ndarray, np.ndarray], np.ndarray]
    loss: Callable[[np.ndarray], np.ndarray]  # of one row of each class, given class shares; its mean is the impurity

    def spread(self, counts: np.ndarray) -> np.ndarray:
        return self.finish(counts.sum(-2), self.combine.reduce(self.term(counts), -2))

    def spread_with_extra(self, counts: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """Per class: the spread if `extra` more rows were all of that class."""
        terms, grown = self.term(counts), self.term(counts + extra)
        others = self.combine.reduce(terms, -2) - (terms if self.combine is np.add else 0)
        return self.finish(counts.sum(-2) + extra, self.combine(others, grown))

    def impurity(self, totals: np.ndarray) -> float:
        return max(0.0, float(ratio(self.spread(totals[:, None])[0], totals.sum())))

    def gain(self, branches: np.ndarray) -> float:
        totals = branches.sum(-1, keepdims=True)
        return max(0.0, float(ratio(self.spread(totals)[0] - self.spread(branches).sum(), totals.sum())))

    def two_way_gains(self, left: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The gain of each candidate for the left branch, with all other rows on the right."""
        totals = totals[:, None]
        return (self.spread(totals) - self.spread(left) - self.spread(totals - left)) / totals.sum()


def _misclassified(shares: np.ndarray) -> np.ndarray:
    return (np.arange(len(shares))[:, None] != shares.argmax(0)).astype(np.float64)


ENTROPY = Criterion(
    "entropy", "bits", xlog2x, np.add, lambda size, terms: xlog2x(size) - terms, lambda p: -np.log2(p + _TINY)
)
GINI = Criterion(
    "gini", "", np.square, np.add, lambda size, terms: size - ratio(terms, size), lambda p: 1 - 2 * p + (p * p).sum(0)
)
ERROR = Criterion("error", "", np.asarray, np.maximum, lambda size, largest: size - largest, _misclassified)
CRITERIA = {criterion.name: criterion for criterion in (ENTROPY, GINI, ERROR)}


def entropy(counts: Any) -> float:
    """Entropy in bits of one node, from its rows per class."""
    return ENTROPY.impurity(_checked(counts, 1))


def gini(counts: Any) -> float:
    """Gini impurity of one node, from its rows per class."""
    return GINI.impurity(_checked(counts, 1))


def classification_error(counts: Any) -> float:
    """The share of a node's rows outside its largest class."""
    return ERROR.impurity(_checked(counts, 1))


def information_gain(branches: Any, criterion: str = "entropy") -> float:
    """The impurity that a split removes. Rows are branches and columns are classes."""
    if criterion not in CRITERIA:
        raise SparksplitError(f"There is no criterion {criterion!r}. {nearest(criterion, CRITERIA)}")
    return CRITERIA[criterion].gain(_checked(branches, 2).T)


def _checked(counts: Any, dimensions: int) -> np.ndarray:
    example = "[200, 800]" if dimensions == 1 else "[[2, 3], [4, 0]]"
    problem = SparksplitError(f"Counts must be finite numbers of 0 or more, not all 0, shaped like {example}.")
    try:
        array = np.asarray(counts, np.float64)
    except (TypeError, ValueError):
        raise problem from None
    if array.ndim != dimensions or not np.isfinite(array).all() or (array < 0).any() or not array.any():
        raise problem
    return array
