"""The best bins over some ordered cells, by a dynamic program whose state is the last bin and how many there are.

Edge i lies before cell i, so a bin goes from one edge to a later one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

_TIE = 1e-10  # running sums round more than a split's gain does


@dataclass(frozen=True)
class Objective:
    """Each function takes (layer, stratum, bin) and gives (bin,)."""

    worth: Callable[[np.ndarray], np.ndarray]  # adds up over bins; -inf where the bin is not allowed
    rate: Callable[[np.ndarray], np.ndarray]


def best_ends(
    cells: np.ndarray, objective: Objective, most: int, directions: Sequence[int]
) -> tuple[float, np.ndarray]:
    """The most worth in up to `most` bins, and the last cell of each but the last. Ties go to fewer bins.

    The rate must rise (1) or fall (-1) from bin to bin, in any one of the `directions`; 0 leaves it free.
    """
    edges = cells.shape[-1] + 1
    running = np.concatenate([np.zeros((*cells.shape[:-1], 1)), np.cumsum(cells, -1)], -1)
    starts, stops = np.triu_indices(edges, 1)
    bins = running.take(stops, -1) - running.take(starts, -1)
    worth, rates = np.full((edges, edges), -np.inf), np.full((edges, edges), np.nan)
    worth[starts, stops] = objective.worth(bins)
    if any(directions):
        rates[starts, stops] = objective.rate(bins)

    best = float(worth[0, -1]), np.zeros(0, np.intp)
    for direction in directions:
        found = _Program(worth, direction * rates if direction else None).best(most)
        if found[0] > best[0] + _TIE:
            best = found
    return best


class _Program:
    def __init__(self, worth: np.ndarray, rising: np.ndarray | None) -> None:
        """Both are (start, stop). A bin may follow only one whose `rising` is lower."""
        self._worth, self._rising = worth, rising
        if rising is not None:
            # For each edge, the bins that stop there from lowest to highest; and how many lie below each that starts.
            self._order = np.argsort(rising.T, 1)
            ascending = np.take_along_axis(rising.T, self._order, 1)
            self._below = np.array(
                [own.searchsorted(later - _TIE) for own, later in zip(ascending, rising, strict=True)]
            )

    def best(self, most: int) -> tuple[float, np.ndarray]:
        first = np.full_like(self._worth, -np.inf)
        first[0] = self._worth[0]
        by_count = [first]  # the most worth up to and including each (start, stop)
        while len(by_count) < min(most, len(first) - 1):
            by_count.append(self._worth + self._best_before(by_count[-1]))
        totals = np.array([table[:, -1].max() for table in by_count])
        count = int((totals >= totals.max() - _TIE).argmax())

        start, stop, inner_edges = int(by_count[count][:, -1].argmax()), -1, []
        for table in reversed(by_count[:count]):
            inner_edges.append(start)
            allowed = np.arange(start) if self._rising is None else self._order[start, : self._below[start, stop]]
            start, stop = int(allowed[table[allowed, start].argmax()]), start
        return float(totals[count]), np.array(inner_edges[::-1], np.intp) - 1

    def _best_before(self, table: np.ndarray) -> np.ndarray:
        if self._rising is None:
            return table.max(0)[:, None]
        best_so_far = np.full((len(table), len(table) + 1), -np.inf)
        np.maximum.accumulate(np.take_along_axis(table.T, self._order, 1), 1, out=best_so_far[:, 1:])
        return np.take_along_axis(best_so_far, self._below, 1)
