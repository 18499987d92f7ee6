"""The kernel for categories: one column of one chunk in, one histogram out, or one per hash bucket."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sparksplit.counting.groups import sorted_places
from sparksplit.counting.histograms import CategoricalHistogram
from sparksplit.counting.rows import Rows
from sparksplit.limits import MAX_LISTED_BYTES, MAX_LISTED_VALUES
from sparksplit.schema.arrays import hashes_of

_WHOLE_CELLS = 2**19  # 4 MB: up to here, one histogram of many values is cheaper than a second scan
_WHOLE_BYTES = 4 * 2**20  # the same, of their text


def is_too_large(values: pa.Array, width: int) -> bool:
    """To be counted in one piece. What is true of some rows stays true of more, so partitions change nothing."""
    if len(values) <= MAX_LISTED_VALUES:
        return text_bytes(values) > MAX_LISTED_BYTES
    return len(values) * width > _WHOLE_CELLS or text_bytes(values) > _WHOLE_BYTES


def text_bytes(values: pa.Array) -> int:
    if not len(values) or not (pa.types.is_string(values.type) or pa.types.is_binary(values.type)):
        return 0
    offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
    return int(offsets[-1] - offsets[0])


def bytes_per_value(values: pa.Array) -> float:
    return values.nbytes / len(values)


class CategoricalKernel:
    """For one group's rows of a column whose `dictionary_codes` are known."""

    def __init__(self, codes: np.ndarray, values: pa.Array, rows: Rows) -> None:
        self._codes, self.values, self._rows = codes.take(rows.order), values, rows
        has_idle_values = len(values) > len(self._codes)
        if has_idle_values or len(values) > MAX_LISTED_VALUES or text_bytes(values) > MAX_LISTED_BYTES:
            self._codes, self.values = _renumbered(self._codes, values)

    def count(self) -> CategoricalHistogram:
        return _histogram(self._codes, self.values, self._rows)

    def count_in_buckets(self, buckets: int) -> Iterator[tuple[int, CategoricalHistogram]]:
        """Missing rows go to the first."""
        hashes = hashes_of(self.values)
        bucket_of_code = np.append(hashes % np.uint64(buckets), np.uint64(0))
        order, bounds = sorted_places(bucket_of_code.take(self._codes), buckets)
        for bucket, places in enumerate(np.split(order, bounds[1:-1])):
            if len(places):
                yield bucket, _histogram(*_renumbered(self._codes.take(places), self.values), self._rows.at(places))


def _renumbered(codes: np.ndarray, values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The same rows under a dictionary of only the values that they use."""
    used, codes = np.unique(codes, return_inverse=True)
    return codes, values.take(used[used < len(values)])


def _histogram(codes: np.ndarray, values: pa.Array, rows: Rows) -> CategoricalHistogram:
    cells = rows.tally(codes, len(values) + 1)  # the last code is missing
    histogram = CategoricalHistogram(rows.statistic, cells[..., :-1], cells[..., -1].copy(), values)
    return histogram.taken(np.flatnonzero(histogram.sizes))
