"""Few bins from many. Each function gives the last bin of every new bin but the last."""

from __future__ import annotations

import math

import numpy as np

DEFAULT_BINS = 10  # deciles, as in a scorecard
_MOST_REFINEMENT = 4  # times smaller than an equal share


def quantile_ends(sizes: np.ndarray, parts: int) -> np.ndarray:
    """About `parts` equal shares of the rows."""
    if len(sizes) <= parts:
        return np.arange(len(sizes) - 1)
    running = np.cumsum(sizes)
    targets = running[-1] * np.arange(1, parts) / parts
    ends = np.searchsorted(running, targets)
    lower_edge_is_nearer = running[ends] - targets > sizes[ends] / 2
    ends = np.where(lower_edge_is_nearer, np.maximum(ends - 1, 0), ends)
    return np.unique(np.minimum(ends, len(sizes) - 2))


def quantile_groups(sizes: np.ndarray, parts: int) -> np.ndarray:
    """For each bin, which of those shares it falls in."""
    return np.searchsorted(quantile_ends(sizes, parts), np.arange(len(sizes)))


def ends_beside_heavy(sizes: np.ndarray, parts: int) -> np.ndarray:
    """Like `quantile_ends`, but a value that fills several parts, such as 0, leaves some of them to the others."""
    share = sizes.sum() / parts
    capped = np.minimum(sizes, share)
    return quantile_ends(capped, min(parts, math.ceil(_MOST_REFINEMENT * capped.sum() / share)))


def ends_keeping(cuts: np.ndarray, sizes: np.ndarray, most: int, ends: np.ndarray | None = None) -> np.ndarray:
    """At most `most` bins, by default of like size. Where they fit, the `cuts` take the place of the nearest edges."""
    ends = quantile_ends(sizes, most) if ends is None else ends
    if not 0 < len(cuts) < most or len(sizes) <= most:
        return ends
    running = np.cumsum(sizes)
    distance_to_a_cut = np.abs(running[ends, None] - running[cuts]).min(1)
    kept = np.argsort(-distance_to_a_cut, kind="stable")[: most - 1 - len(cuts)]
    return np.union1d(ends[kept], cuts)
