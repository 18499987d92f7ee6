"""Which bins of a number must be counted again before anything is concluded from it, whatever the label says."""

from __future__ import annotations

import numpy as np

from sparksplit.counting.histograms import NumericHistogram
from sparksplit.schema.columns import Column
from sparksplit.splitting.binning import quantile_ends
from sparksplit.statistics.features import Recount
from sparksplit.statistics.ids import bins_to_sample

_CROWDED_SHARE = 0.02  # a fifth of a decile; the bins of smooth distributions hold under 1%
_KEPT_QUANTILES = 256  # finer than any bin table or chart


def crowded_bins(histogram: NumericHistogram, share: float = _CROWDED_SHARE) -> np.ndarray:
    return np.flatnonzero((histogram.sizes > share * histogram.sizes.sum()) & ~histogram.single_valued)


def needed_recount(histogram: NumericHistogram, column: Column) -> Recount | None:
    """With the other bins joined, since thousands of these may wait on the driver."""
    opened = np.union1d(crowded_bins(histogram), bins_to_sample(histogram, column))
    if not len(opened):
        return None
    others = histogram.sizes
    others[opened] = 0
    tails = 2 ** np.arange(len(histogram).bit_length() - 1)  # rare extremes keep bins of their own
    edges = [
        quantile_ends(others, _KEPT_QUANTILES),
        tails - 1,
        len(histogram) - 1 - tails,
        np.maximum(opened - 1, 0),
        opened,
    ]
    joined = histogram.joined(np.concatenate(edges))
    return Recount(joined, np.searchsorted(joined.low, histogram.low[opened]))
