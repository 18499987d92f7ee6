"""Whether a column moves with time by its nature, as event times and sequence numbers do."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sparksplit.counting.histograms import Histogram, NumericHistogram
from sparksplit.schema.columns import Column, is_number
from sparksplit.statistics.drift import overlap

_APART = 0.2  # two days that overlap less have hardly a value in common
_LEAST_DAYS = 3  # of two, one may simply have been bad
_SLACK_DAYS = 31  # for a column of months
_CLOCKS = [(1e9 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(19_900_101, 21_000_101)]  # epochs, and yyyymmdd


def moves_with_time(
    column: Column, today: Histogram, baseline: Histogram, days: Sequence[Histogram], elapsed: tuple[int, int]
) -> bool:
    """`days` are the last few of the baseline, one by one. All are distributions.

    `elapsed` is the fewest and the most days from one of the baseline's to today.
    """
    if not (len(today) and len(baseline)):
        return False
    if isinstance(today, NumericHistogram) and isinstance(baseline, NumericHistogram):
        if column.kind in ("date", "timestamp"):  # times that fall back, or outrun the calendar, are a fault
            keys_per_day = 1 if column.kind == "date" else 86_400 * 10**6
            moved = (int(_outline(today)[1]) - int(_outline(baseline)[1])) / keys_per_day
            return 2 * min(elapsed[0], 0) - _SLACK_DAYS <= moved <= 2 * elapsed[1] + _SLACK_DAYS
        if is_number(column.type) and _carries_on(column, today, baseline):
            return True
    days = [day for day in days if len(day)]
    if len(days) < _LEAST_DAYS:
        return False
    if all(len(day) == 1 for day in (*days, today)):  # it describes the day, as a weekend's flag does
        return sum(overlap(*pair) < _APART for pair in pairwise([*days, today])) > 1
    # After a bad day a column comes back to its values, and one that turns over never does.
    return all(overlap(*pair) < _APART for pair in (*pairwise(days), *zip(days, days[2:], strict=False)))


def _outline(histogram: NumericHistogram) -> np.ndarray:
    """The keys of its 1st percentile, its median and its 99th."""
    running = np.cumsum(histogram.sizes)
    return histogram.high[running.searchsorted(np.array([0.01, 0.5, 0.99]) * running[-1])]


def _carries_on(column: Column, today: NumericHistogram, baseline: NumericHistogram) -> bool:
    """Today's numbers start about where the baseline's stop: as a clock, or as a counter with as dense a range."""
    (low, median, high), (first, median_before, last) = (
        [float(column.value_at(key)) for key in _outline(own)] for own in (today, baseline)
    )
    if any(start <= first and high <= stop for start, stop in _CLOCKS):
        return median_before < median < 1.1 * median_before
    if not all(number.is_integer() for number in (low, median, high, first, last)):
        return False
    step, step_before = (high - low) / today.sizes.sum(), (last - first) / baseline.sizes.sum()
    is_as_dense = 0.05 < step_before / 3 < step < 3 * step_before
    return bool(is_as_dense and median > last and low - last < (high - low) + (last - first))
