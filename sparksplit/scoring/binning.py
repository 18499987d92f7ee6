"""Few bins from many: for outlines, bin tables, drift and selection."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparksplit.model.tables import MASS, Bins


def quantile_ends(sizes: np.ndarray, parts: int) -> np.ndarray:
    """The last bin of each of about `parts` equal shares of the rows, but for the last."""
    if len(sizes) <= parts:
        return np.arange(len(sizes) - 1)
    running = np.cumsum(sizes)
    targets = running[-1] * np.arange(1, parts) / parts
    ends = np.searchsorted(running, targets)
    ends -= (ends > 0) & (running[ends] - targets > sizes[ends] / 2)  # whichever edge is nearer
    return np.unique(np.minimum(ends, len(sizes) - 2))


def quantile_groups(sizes: np.ndarray, parts: int) -> np.ndarray:
    """For each bin, which of those shares it falls in."""
    return np.searchsorted(quantile_ends(sizes, parts), np.arange(len(sizes)))


def table_ends(table: Bins, most: int, cuts: Sequence[int] | np.ndarray) -> np.ndarray:
    """At most `most` bins of like size. Where they fit, the `cuts` take the place of the nearest edges."""
    ends, cuts = quantile_ends(table.sizes, most), np.asarray(cuts, np.intp)
    if not 0 < len(cuts) < most or len(table) <= most:
        return ends
    running = np.cumsum(table.sizes)
    distance = np.abs(running[ends, None] - running[cuts]).min(1)
    return np.union1d(ends[np.argsort(-distance, kind="stable")[: most - 1 - len(cuts)]], cuts)


def monotonic_ends(table: Bins, positive: int) -> np.ndarray:
    """Pool neighbours until the positive rate only rises or only falls, whichever fits the rates better."""
    own, size = table.cells[MASS, positive], table.cells[MASS].sum(0)

    def pooled(direction: int) -> tuple[float, list[int]]:
        pools: list[tuple[float, float, int]] = []
        for last, (hits, rows) in enumerate(zip(own, size, strict=True)):
            while pools and direction * (hits / rows - pools[-1][0] / pools[-1][1]) <= 0:
                earlier_hits, earlier_rows, _ = pools.pop()
                hits, rows = hits + earlier_hits, rows + earlier_rows
            pools.append((hits, rows, last))
        return sum(hits**2 / rows for hits, rows, _ in pools), [last for *_, last in pools[:-1]]

    return np.array(max(pooled(1), pooled(-1))[1], np.intp)
