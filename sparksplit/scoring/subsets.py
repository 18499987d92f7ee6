"""The best way to divide categories into two sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparksplit.model.limits import TIE
from sparksplit.model.tables import MASS, ROWS
from sparksplit.scoring.impurity import Criterion, ratio

MOST_VALUES_FOR_SUBSETS = 17  # 16 and the missing group
_MOST_ORDERINGS = 32
_BLOCK_VALUES = 11


@dataclass(frozen=True, eq=False)
class TwoSets:
    gain: float
    bound: float
    left: np.ndarray  # a mask over the values


def best_two_sets(cells: np.ndarray, criterion: Criterion, leaf_rows: int) -> TwoSets:
    """`cells` holds the missing rows, if any, as one more value."""
    classes, values = cells.shape[1:]
    if classes <= 2:
        # Sorted by class rate, the best two sets are a prefix and the rest, unless `min_leaf` forbids that prefix.
        best = _best_prefix(cells, 0, criterion, leaf_rows)
        if best.gain >= best.bound - TIE or values > MOST_VALUES_FOR_SUBSETS:
            return best
    if values <= MOST_VALUES_FOR_SUBSETS:
        return _best_subset(cells, criterion, leaf_rows)
    largest = np.argsort(-cells[MASS].sum(1), kind="stable")[:_MOST_ORDERINGS]
    tried = [_best_prefix(cells, int(one), criterion, leaf_rows) for one in largest]
    best = tried[first_best(np.array([sets.gain for sets in tried]))]
    return TwoSets(best.gain, criterion.gain(cells[MASS]), best.left)


def first_best(gains: np.ndarray) -> int:
    return int((gains >= gains.max() - TIE).argmax())


def _gains(left: np.ndarray, totals: np.ndarray, criterion: Criterion, leaf_rows: int) -> tuple[np.ndarray, float]:
    """Gains with those that break `min_leaf` as 0, and the best gain regardless."""
    gains = criterion.two_way_gains(left[MASS], totals[MASS])
    rows = left[ROWS].sum(0)
    return np.where((rows >= leaf_rows) & (totals[ROWS].sum() - rows >= leaf_rows), gains, 0.0), float(gains.max())


def _best_prefix(cells: np.ndarray, by_class: int, criterion: Criterion, leaf_rows: int) -> TwoSets:
    order = np.argsort(np.round(ratio(cells[MASS, by_class], cells[MASS].sum(0)), 12), kind="stable")
    running = np.cumsum(cells.take(order, -1), -1)
    gains, bound = _gains(running, running[..., -1], criterion, leaf_rows)
    last = first_best(gains)
    left = np.zeros(len(order), bool)
    left[order[: last + 1]] = True
    return TwoSets(float(gains[last]), bound, left)


def _best_subset(cells: np.ndarray, criterion: Criterion, leaf_rows: int) -> TwoSets:
    """Tries them all, a block at a time. The last value stays on the right, which halves the work."""
    totals, free = cells.sum(-1), cells[..., :-1]
    block, rest = _subset_sums(free[..., :_BLOCK_VALUES]), _subset_sums(free[..., _BLOCK_VALUES:])
    gains = np.concatenate(
        [_gains(block + rest[..., [index]], totals, criterion, leaf_rows)[0] for index in range(rest.shape[-1])]
    )
    best = first_best(gains)
    return TwoSets(float(gains[best]), float(gains[best]), (best >> np.arange(cells.shape[-1])) & 1 == 1)


def _subset_sums(cells: np.ndarray) -> np.ndarray:
    sums = np.zeros((*cells.shape[:-1], 1))
    for index in range(cells.shape[-1]):
        sums = np.concatenate([sums, sums + cells[..., [index]]], -1)
    return sums
