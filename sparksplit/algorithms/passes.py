"""The loop of later passes, each of which counts some bins of numbers again in finer parts. It always ends."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from sparksplit.counting.bins import Windows
from sparksplit.counting.histograms import NumericHistogram
from sparksplit.counting.request import Key, Request, Result
from sparksplit.engines.datasets import Dataset
from sparksplit.errors import counted
from sparksplit.limits import MAX_BINS
from sparksplit.statistics.passes import Pass, finish_pass

MOST_PASSES = 12  # a pass resolves about 12 bits of a key, and the widest keys have 128
_LEAST_PARTS = 16  # of any opened bin, so that even a small one narrows quickly
_VALUES_PER_PART = 16  # where not every value fits, a coarser pass is far cheaper and leaves as little open
_PROMISING_SHARE = 0.5  # of the room


class Refinement(Protocol[Result]):
    def next_passes(self) -> Mapping[Key, Pass[Result]]:
        """None once everything is settled."""

    def accept(self, key: Key, result: Result) -> None: ...


def run_passes(dataset: Dataset, request: Request, refinement: Refinement[Result]) -> None:
    for _ in range(MOST_PASSES):
        if not (passes := refinement.next_passes()):
            return
        windows = {key: one.windows for key, one in passes.items()}
        again = replace(request.narrowed_to(passes), windows=windows, inside_only=True)
        if not any(one.by_fold for one in passes.values()):
            again = replace(again, entity=None)
        purpose = f"Looking closer at {counted(len(again.features), 'column')}"
        results = dataset.for_narrow(again).scan(purpose, again, partial(finish_pass, passes)).features
        for key, one in passes.items():
            refinement.accept(key, results[key] if key in results else one.finish(None))


def windows_over(
    histogram: NumericHistogram, opened: np.ndarray, cells: int = 0, promise: np.ndarray | None = None
) -> Windows:
    """Every value on its own if that fits in `cells`; otherwise each bin in parts, in proportion to its values.

    The opened bins with the most `promise` still get every value on its own, which often spares a further pass.
    """
    low, high, values = histogram.low[opened], histogram.high[opened], histogram.most_values[opened]
    room = cells // histogram.statistic.width
    shifts = np.zeros(len(opened), np.int64)
    if values.sum() > max(room, MAX_BINS):
        all_parts = max(room // _VALUES_PER_PART, MAX_BINS)
        parts = np.maximum(values / values.sum() * all_parts, _LEAST_PARTS)
        for place in np.flatnonzero(values > parts):
            keys_per_part = (int(high[place]) - int(low[place])) // int(parts[place])
            shifts[place] = keys_per_part.bit_length()
        if promise is not None:
            best_first = np.argsort(-promise, kind="stable")
            shifts[best_first[np.cumsum(values[best_first]) <= room * _PROMISING_SHARE]] = 0
    return Windows(low, high, shifts)
