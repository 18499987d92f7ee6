"""The best way to divide categories into two sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparksplit.limits import TIE
from sparksplit.schema.cells import rows_in
from sparksplit.splitting.criterion import Criterion

MOST_VALUES_FOR_SUBSETS = 17  # 16 and the missing group: 65,536 subsets
_BLOCK_CELLS = 2**18  # subsets are tried this many cells at a time, which bounds the memory


@dataclass(frozen=True, eq=False)
class TwoSets:
    gain: float
    bound: float
    left: np.ndarray  # a mask over the values


def best_two_sets(cells: np.ndarray, criterion: Criterion, leaf_rows: int) -> TwoSets:
    """`cells` is (layer, stratum, value), with the missing rows, if any, as one more value."""
    orderings = criterion.orderings(cells)
    is_few = cells.shape[-1] <= MOST_VALUES_FOR_SUBSETS
    if len(orderings) == 1:
        best = _best_prefix(cells, orderings[0], criterion, leaf_rows)
        min_leaf_binds = best.gain < best.bound - TIE
        if not (min_leaf_binds and is_few):
            return best
    if is_few:
        return _best_subset(cells, criterion, leaf_rows)
    best = best_ordered_sets(cells, criterion, leaf_rows, len(orderings))
    return TwoSets(best.gain, criterion.gain(cells), best.left)


def best_ordered_sets(cells: np.ndarray, criterion: Criterion, leaf_rows: int, orderings: int = 4) -> TwoSets:
    """A quicker search, of the first few orderings' prefixes alone."""
    tried = [_best_prefix(cells, keys, criterion, leaf_rows) for keys in criterion.orderings(cells)[:orderings]]
    return tried[_first_best(np.array([sets.gain for sets in tried]))]


def _first_best(gains: np.ndarray) -> int:
    return int((gains >= gains.max() - TIE).argmax())


def _gains(left: np.ndarray, totals: np.ndarray, criterion: Criterion, leaf_rows: int) -> tuple[np.ndarray, float]:
    """Gains with those that break `min_leaf` as 0, and the best gain regardless."""
    gains, rows = criterion.two_way_gains(left, totals), rows_in(left)
    is_legal = (rows >= leaf_rows) & (rows_in(totals) - rows >= leaf_rows)
    return np.where(is_legal, gains, 0.0), float(gains.max())


def _best_prefix(cells: np.ndarray, keys: np.ndarray, criterion: Criterion, leaf_rows: int) -> TwoSets:
    order = np.argsort(keys.round(12), kind="stable")  # rounded, so that the order of additions breaks no tie
    running = np.cumsum(cells.take(order, -1), -1)
    gains, bound = _gains(running, running[..., -1], criterion, leaf_rows)
    last = _first_best(gains)
    left = np.zeros(len(order), bool)
    left[order[: last + 1]] = True
    return TwoSets(float(gains[last]), bound, left)


def _best_subset(cells: np.ndarray, criterion: Criterion, leaf_rows: int) -> TwoSets:
    """Tries them all. The last value stays on the right, which halves the work."""
    totals, free = cells.sum(-1), cells[..., :-1]
    in_block = min(max((_BLOCK_CELLS // totals.size).bit_length() - 1, 8), 11)
    block, rest = _subset_sums(free[..., :in_block]), _subset_sums(free[..., in_block:])
    blocks = (block + rest[..., [index]] for index in range(rest.shape[-1]))
    gains = np.concatenate([_gains(left, totals, criterion, leaf_rows)[0] for left in blocks])
    best = _first_best(gains)
    is_left = (best >> np.arange(cells.shape[-1])) & 1 == 1
    return TwoSets(float(gains[best]), float(gains[best]), is_left)


def _subset_sums(cells: np.ndarray) -> np.ndarray:
    """(..., 2 ** values): the sum of each subset, whose number has a bit set for each member."""
    sums = np.zeros((*cells.shape[:-1], 1))
    for index in range(cells.shape[-1]):
        sums = np.concatenate([sums, sums + cells[..., [index]]], -1)
    return sums
