"""Grouping rows without sorting them: a small slot number for each distinct integer, and each slot's extremes."""

from __future__ import annotations

import numpy as np
import pandas as pd

_MOST_RANGE_PER_ROW = 32  # up to here, a table over the whole range is faster than hashing
_HAS_FAST_AT = np.lib.NumpyVersion(np.__version__) >= "1.25.0"  # before that, `ufunc.at` is far slower than pandas


def slots_of(integers: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's slot, and how many slots there are. `integers` is overwritten."""
    lowest, highest = int(integers.min()), int(integers.max())
    if integers.dtype == object or highest - lowest > _MOST_RANGE_PER_ROW * len(integers):
        slots, distinct = pd.factorize(integers)
        return slots, len(distinct)
    integers -= lowest
    is_used = np.zeros(highest - lowest + 1, bool)
    is_used[integers] = True
    used = np.flatnonzero(is_used)
    slot_of = np.empty(len(is_used), np.intp)
    slot_of[used] = np.arange(len(used))
    return slot_of.take(integers), len(used)


def extremes(numbers: np.ndarray, slots: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest number in each slot. No slot may be empty."""
    if not _HAS_FAST_AT and numbers.dtype != object:
        by_slot = pd.Series(numbers).groupby(pd.Categorical.from_codes(slots, range(count)), observed=False)
        return by_slot.min().to_numpy(), by_slot.max().to_numpy()
    low, high = np.full(count, numbers.max(), numbers.dtype), np.full(count, numbers.min(), numbers.dtype)
    np.minimum.at(low, slots, numbers)
    np.maximum.at(high, slots, numbers)
    return low, high
