"""The kernel for numbers: one column of one chunk in, one histogram out.

There are two ways to the same histogram: add each row to its bin where it stands, or sort the rows and measure the
runs. A later pass has nearly as many bins as rows, and sorts. A first pass sorts where this machine does that faster.
"""

from __future__ import annotations

import timeit
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from sparksplit.counting.bins import Windows, fitting_shift, gathered_bins
from sparksplit.counting.histograms import NumericHistogram
from sparksplit.counting.rows import Rows
from sparksplit.counting.slots import extremes, slots_of
from sparksplit.limits import MAX_BINS
from sparksplit.schema.arrays import keys_of, raw_numbers
from sparksplit.schema.cells import bin_sizes
from sparksplit.schema.values import from_key

_SAMPLED_KEYS = 2 * MAX_BINS  # enough that the sample's shift is close to the whole chunk's
_TRIAL_ROWS = 2**14
_WHOLE_KEY = 63  # a shift that leaves only the sign


class NumericKernel:
    def __init__(self, array: pa.Array) -> None:
        self._numbers, self._present = raw_numbers(array)

    def count(self, rows: Rows, windows: Windows | None = None, inside_only: bool = False) -> NumericHistogram:
        missing = np.zeros(rows.shape)
        if windows and inside_only:
            rows = rows.where(self.near(windows))
        elif self._present is not None:
            is_present = self._present.take(rows.order)
            missing = rows.at(np.flatnonzero(~is_present)).totals()
            rows = rows.at(np.flatnonzero(is_present))
        numbers = self._numbers.take(rows.order)
        if not len(numbers):
            no_keys = keys_of(numbers)
            return NumericHistogram(rows.statistic, np.zeros((*missing.shape, 0)), missing, no_keys, no_keys)
        if windows is None:
            return _first_pass(numbers, rows, missing)
        return _inside_windows(*_sorted_within_strata(numbers, rows), missing, windows)

    def near(self, windows: Windows) -> np.ndarray:
        """A cheap pre-filter over the chunk's rows, so that only those near the windows are sorted."""
        near = np.zeros(len(self._numbers), bool)
        is_float = self._numbers.dtype.kind == "f"
        for span in windows.spans():
            low, high = (from_key(key, pa.float64()) if is_float else key for key in span)
            near |= (self._numbers >= low) & (self._numbers <= high)
        return near if self._present is None else near & self._present


def _first_pass(numbers: np.ndarray, rows: Rows, missing: np.ndarray) -> NumericHistogram:
    if numbers.dtype.kind == "i":
        lowest, highest = int(numbers.min()), int(numbers.max())
        if highest - lowest < MAX_BINS:  # each is its own bin
            numbers -= lowest
            cells = rows.tally(numbers, highest - lowest + 1)
            seen = np.flatnonzero(bin_sizes(cells))
            return NumericHistogram(rows.statistic, cells.take(seen, -1), missing, seen + lowest, seen + lowest)
    shift = 0
    if len(numbers) > MAX_BINS:
        # Any sample of the keys needs no larger a shift than all of them, so this is a safe start.
        shift = fitting_shift(np.sort(keys_of(numbers[:: max(len(numbers) // _SAMPLED_KEYS, 1)])))
    if rows.amounts is None and not rows.by_fold and len(numbers) >= _TRIAL_ROWS and _sorts_fast():
        numbers, rows = _sorted_within_strata(numbers, rows)
        starts, stops = _runs(_prefixes(numbers, shift), rows.bounds)
        return _by_run(numbers, starts, stops, rows, missing, shift)
    return _by_bin(numbers, _prefixes(numbers, shift), rows, missing, shift)


@cache
def _sorts_fast() -> bool:
    """numpy's sort is many times faster where it has the processor's widest vector instructions."""
    numbers = np.random.default_rng(0).random(_TRIAL_ROWS)
    slots = (numbers * MAX_BINS).astype(np.intp)
    sorting, scattering = (
        min(timeit.repeat(work, number=1, repeat=3))
        for work in (lambda: np.sort(numbers), lambda: extremes(numbers, *slots_of(slots.copy())))
    )
    return sorting < scattering


def _by_bin(
    numbers: np.ndarray,
    bin_ids: np.ndarray,
    rows: Rows,
    missing: np.ndarray,
    shift: int,
) -> NumericHistogram:
    """Rows with equal `bin_ids` share a bin. If that leaves too many bins, the shift grows."""
    slots, count = slots_of(bin_ids)
    slot_lows, slot_highs = extremes(numbers, slots, count)
    bin_of_slot, low, high, shift = gathered_bins(keys_of(slot_lows), keys_of(slot_highs), shift, None)
    return NumericHistogram(rows.statistic, rows.tally(bin_of_slot.take(slots), len(low)), missing, low, high, shift)


def _sorted_within_strata(numbers: np.ndarray, rows: Rows) -> tuple[np.ndarray, Rows]:
    if rows.amounts is None:
        for stratum in rows.slices():
            numbers[stratum].sort()
        return numbers, rows
    moves = np.concatenate([numbers[stratum].argsort() + stratum.start for stratum in rows.slices()])
    return numbers.take(moves), replace(rows, amounts=rows.amounts.take(moves, 1))


def _inside_windows(numbers: np.ndarray, rows: Rows, missing: np.ndarray, windows: Windows) -> NumericHistogram:
    """Of numbers that are sorted within each stratum, where each window is then one stretch of rows."""
    keys = keys_of(numbers)
    ends = [
        np.column_stack([keys[own].searchsorted(windows.low), keys[own].searchsorted(windows.high, "right")])
        + own.start
        for own in rows.slices()
    ]
    # Stretches outside and inside the windows take turns, from one outside to one outside.
    edges = np.concatenate([[0], np.ravel(ends), [len(keys)]])
    shifts = np.full(len(edges) - 1, _WHOLE_KEY, np.uint8)
    shifts[1::2] = np.tile(windows.shifts, len(ends))
    starts, stops = _runs(keys >> np.repeat(shifts, np.diff(edges)), np.append(edges, rows.bounds))
    is_inside = edges.searchsorted(starts, "right") % 2 == 0
    return _by_run(numbers, starts, stops, rows, missing, windows=windows, is_wanted=is_inside)


def _runs(bin_ids: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal ids starts and stops. No run crosses one of the `breaks`, which include both ends."""
    is_edge = np.empty(len(bin_ids) + 1, bool)
    np.not_equal(bin_ids[1:], bin_ids[:-1], out=is_edge[1:-1])
    is_edge[breaks] = True
    edges = np.flatnonzero(is_edge)
    return edges[:-1], edges[1:]


def _by_run(
    numbers: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    rows: Rows,
    missing: np.ndarray,
    shift: int = 0,
    windows: Windows | None = None,
    is_wanted: np.ndarray | None = None,
) -> NumericHistogram:
    """A run is the rows of one stratum in one bin. The runs cover all the rows."""
    run_amounts = (stops - starts)[None] if rows.amounts is None else np.add.reduceat(rows.amounts, starts, 1)
    if is_wanted is not None:
        starts, stops, run_amounts = starts[is_wanted], stops[is_wanted], run_amounts.compress(is_wanted, 1)
    lows, highs = keys_of(numbers.take(starts)), keys_of(numbers.take(stops - 1))
    run_bins, low, high, shift = gathered_bins(lows, highs, shift, windows)
    strata, bins = len(rows.bounds) - 1, len(low)
    run_cells = np.repeat(np.arange(strata) * bins, np.diff(np.searchsorted(starts, rows.bounds))) + run_bins
    layers = [np.bincount(run_cells, amounts, strata * bins) for amounts in run_amounts]
    cells = np.stack(layers).reshape(*missing.shape, bins).astype(np.float64, copy=False)
    return NumericHistogram(rows.statistic, cells, missing, low, high, shift)


def _prefixes(numbers: np.ndarray, shift: int) -> np.ndarray:
    """Equal where `key >> shift` is. Folding a float's sign changes no such equality, so it is skipped."""
    if numbers.dtype.kind != "f":
        return keys_of(numbers) >> shift
    bits = np.add(numbers, 0.0, dtype=np.float64).view(np.int64)
    bits >>= shift
    return bits
