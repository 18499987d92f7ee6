"""A feature's distribution: its rows and weights per bin, whatever their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparksplit.counting.bins import Windows
from sparksplit.counting.histograms import Histogram, NumericHistogram
from sparksplit.counting.statistic import Target
from sparksplit.schema.cells import ROWS, WEIGHT


def rows_alone(histogram: Histogram, target: Target) -> Histogram:
    """As if it had been counted without the label, and with equal weights within it."""
    layers = [ROWS, WEIGHT] if target.weight else [ROWS]
    cells, missing = (part[layers].sum(1, keepdims=True) for part in (histogram.cells, histogram.missing))
    totals = cells.sum(-1) + missing
    statistic, _ = target.without_label.counted([None], np.array([0, 1]), np.maximum(totals, 1e-100), None)
    return replace(histogram, statistic=statistic, cells=cells, missing=missing)


def merged_finely(parts: Sequence[Histogram]) -> Histogram:
    """Keeping all the detail that every part has."""
    numbers = [part for part in parts if isinstance(part, NumericHistogram) and len(part)]
    if not numbers:
        return type(parts[0]).merged(parts)
    ends = (np.concatenate([getattr(part, end) for part in numbers]) for end in ("low", "high"))
    return type(parts[0]).merged(parts, Windows.of_every_value(*ends))
