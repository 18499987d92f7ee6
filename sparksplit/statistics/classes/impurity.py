"""Entropy, Gini impurity and classification error, on arrays whose last two axes are (class, branch)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparksplit.schema.cells import ratio

_TINY = 1e-300  # stands in for 0 inside a logarithm


def xlog2x(counts: np.ndarray) -> np.ndarray:
    logs = np.log2(np.maximum(counts, _TINY))
    logs *= counts
    return logs


@dataclass(frozen=True)
class Impurity:
    """Size x impurity as `finish(size, combined terms of the classes)`, which lets a bound swap one class's term."""

    term: Callable[[np.ndarray], np.ndarray]
    combine: np.ufunc
    finish: Callable[[np.ndarray, np.ndarray], np.ndarray]
    loss: Callable[[np.ndarray], np.ndarray]  # of one row of each class, given class shares; its mean is the impurity

    def weighted(self, counts: np.ndarray) -> np.ndarray:
        """Size x impurity, per branch."""
        return self.finish(counts.sum(-2), self.combine.reduce(self.term(counts), -2))

    def weighted_with_extra(self, counts: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """(class, branch): the same, if `extra` more rows were all of that class."""
        terms = self.term(counts)
        others = self.combine.reduce(terms, -2)
        if self.combine is np.add:  # a maximum need not lose the class's own term, which only grows
            others = others - terms
        return self.finish(counts.sum(-2) + extra, self.combine(others, self.term(counts + extra)))

    def of(self, totals: np.ndarray) -> float:
        """The impurity of one node, from its (class,) counts."""
        return max(0.0, float(ratio(self.weighted(totals[:, None])[0], totals.sum())))

    def gain(self, branches: np.ndarray) -> float:
        totals = branches.sum(-1, keepdims=True)
        return max(0.0, float(ratio(self.weighted(totals)[0] - self.weighted(branches).sum(), totals.sum())))


def _misclassified(shares: np.ndarray) -> np.ndarray:
    return np.not_equal.outer(np.arange(len(shares)), shares.argmax(0)).astype(np.float64)


ENTROPY = Impurity(
    term=xlog2x,
    combine=np.add,
    finish=lambda size, terms: xlog2x(size) - terms,
    loss=lambda shares: -np.log2(shares + _TINY),
)
GINI = Impurity(
    term=np.square,
    combine=np.add,
    finish=lambda size, terms: size - ratio(terms, size),
    loss=lambda shares: 1 - 2 * shares + (shares * shares).sum(0),
)
ERROR = Impurity(term=np.asarray, combine=np.maximum, finish=lambda size, largest: size - largest, loss=_misclassified)
IMPURITIES = {"entropy": ENTROPY, "gini": GINI, "error": ERROR}
