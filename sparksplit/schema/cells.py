"""The array that all counts live in.

Cells have the shape (layer, stratum, bin). The target statistic divides rows into strata, such as classes, and says
what each row adds to each layer. Layer `ROWS` counts rows and layer `WEIGHT` adds up their weights; without weights
there is one layer, which is both. Bins come last, so that running sums and sums over strata are contiguous. Without
that last axis, the array holds the totals of some rows. Under `entity`, a scan's cells have an axis of folds after the
strata, until they are scored.
"""

from __future__ import annotations

import numpy as np

ROWS, WEIGHT = 0, -1

_TINY = 1e-300
_BLOCK_CELLS = 2**18  # 2 MB


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """Division where 0 / 0 is 0."""
    return above / np.maximum(below, _TINY)


def rows_in(cells: np.ndarray) -> np.ndarray:
    """Per bin; or, of totals, one number."""
    return cells[ROWS].sum(0)


def weight_in(cells: np.ndarray) -> np.ndarray:
    return cells[WEIGHT].sum(0)


def bin_sizes(cells: np.ndarray) -> np.ndarray:
    """Rows per bin, over any folds too."""
    return cells[ROWS].sum(tuple(range(cells.ndim - 2)))


def remainder(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The cells of the other rows, whose weight rounding must not take below 0."""
    rest = whole - part
    np.maximum(rest[WEIGHT], 0, out=rest[WEIGHT])
    return rest


def in_blocks(cells: np.ndarray) -> list[np.ndarray]:
    """Views of a few bins each, so that temporary arrays stay small under a thousand classes."""
    return [cells] if cells.size <= _BLOCK_CELLS else np.array_split(cells, cells.size // _BLOCK_CELLS + 1, -1)


def summed_by(slots: np.ndarray, cells: np.ndarray, length: int) -> np.ndarray:
    """(..., length): each bin's cells added into its slot."""
    total = np.empty((*cells.shape[:-1], length))
    for index in np.ndindex(cells.shape[:-1]):
        total[index] = np.bincount(slots, cells[index], length)
    return total


def starts_after(last_bins: np.ndarray, length: int) -> np.ndarray:
    """The first bin of each run, where runs end at `last_bins` and at the end."""
    begins = np.zeros(length + 1, bool)
    begins[0] = begins[np.asarray(last_bins, np.intp) + 1] = True
    return np.flatnonzero(begins[:length])
