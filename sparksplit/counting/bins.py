"""Which bin a number's key falls in: `key >> shift` in a first pass, and by windows in later ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparksplit.limits import MAX_BINS

_MOST_SPANS = 3  # each costs two comparisons a row
_LEAST_GAP = 1 / 8  # of the whole range, to be worth a span of its own


@dataclass(frozen=True, eq=False)
class Windows:
    """Ascending ranges of keys to count inside, each cut into bins by a shift of its own."""

    low: np.ndarray
    high: np.ndarray
    shifts: np.ndarray

    @classmethod
    def of_every_value(cls, low: np.ndarray, high: np.ndarray) -> Windows:
        """One window over all these bins, under which a merge joins only those that overlap."""
        return cls(low.min(keepdims=True), high.max(keepdims=True), np.zeros(1, np.int64))

    def spans(self) -> list[tuple[int, int]]:
        """A few ranges that cover all the windows, leaving out the widest gaps."""
        gaps = self.low[1:].astype(np.float64) - self.high[:-1].astype(np.float64)
        reach = float(self.high[-1]) - float(self.low[0])
        widest = np.argsort(-gaps)[: _MOST_SPANS - 1]
        breaks = sorted(int(gap) for gap in widest if gaps[gap] > _LEAST_GAP * reach)
        firsts, lasts = [0, *(gap + 1 for gap in breaks)], [*breaks, -1]
        return [(int(self.low[first]), int(self.high[last])) for first, last in zip(firsts, lasts, strict=True)]

    def bin_floors(self, keys: np.ndarray, window: np.ndarray) -> np.ndarray:
        """The lowest key of the bin that each key falls in, given the window that holds it."""
        keys = keys.astype(np.result_type(keys, self.low), copy=False)
        shifts = self.shifts.take(window).astype(keys.dtype, copy=False)
        return np.maximum(keys >> shifts << shifts, self.low.take(window))


def fitting_shift(sorted_keys: np.ndarray, most: int = MAX_BINS) -> int:
    """The smallest shift that leaves at `most` so many distinct keys."""
    # Neighbours stay apart until the shift passes their highest differing bit; across zero, for ever.
    differing = sorted_keys[1:] ^ sorted_keys[:-1]
    crosses_zero = len(sorted_keys) > 0 and sorted_keys[0] < 0 <= sorted_keys[-1]
    allowed_edges = most - (2 if crosses_zero else 1)
    if len(differing) <= allowed_edges:
        return 0
    place = len(differing) - allowed_edges - 1
    largest_to_close = int(np.partition(differing, place)[place])
    return max(largest_to_close, 0).bit_length()


def gathered_bins(
    low: np.ndarray, high: np.ndarray, shift: int, windows: Windows | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Bring together pieces of bins: each piece's slot, then the slots' lows and highs, and their shift."""
    if not len(low):
        return np.zeros(0, np.intp), low, high, shift
    order = np.argsort(low, kind="stable")  # sorted stretches merge in linear time
    low = low.take(order)
    if windows:
        floors = windows.bin_floors(low, np.searchsorted(windows.high, low))
    else:
        shift = max(shift, fitting_shift(low))
        floors = low >> shift
    # Pieces that were cut on different grids may overlap, and then become one bin.
    reach, is_first = np.maximum.accumulate(high.take(order)), np.ones(len(low), bool)
    is_first[1:] = (floors[1:] != floors[:-1]) & (low[1:] > reach[:-1])
    slots = np.empty(len(low), np.intp)
    slots[order] = np.cumsum(is_first) - 1
    firsts = np.flatnonzero(is_first)
    lasts = np.append(firsts[1:], len(low)) - 1
    return slots, low.take(firsts), reach.take(lasts), shift
