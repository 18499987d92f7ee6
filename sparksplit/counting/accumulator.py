"""Adds up the parts of a scan, and knows how many bytes it holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sparksplit.counting.bins import Windows
from sparksplit.counting.categorical import bytes_per_value, is_too_large
from sparksplit.counting.histograms import CategoricalHistogram, Histogram, Totals
from sparksplit.counting.packing import Mergeable, Packed
from sparksplit.counting.request import Group, Key, Request, ScanResult

Partial = Mergeable | Packed

_MOST_WAITING = 8  # merging several at once is faster than merging each as it comes
_MOST_WAITING_BYTES = 4 * 2**20
_PACKED_FROM_BYTES = 2**19  # smaller parts wait as they are, since packing takes time too


class Accumulator:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._totals: defaultdict[Group, list[Totals]] = defaultdict(list)
        self._waiting: defaultdict[Key, list[Partial]] = defaultdict(list)
        self.too_large: dict[Key, float] = {}
        self.nbytes = 0

    def add(self, part: ScanResult[Partial]) -> None:
        for group, totals in part.totals.items():
            self._totals[group].append(totals)
            if len(self._totals[group]) > _MOST_WAITING:
                self._totals[group] = [Totals.merged(self._totals[group])]
        for key, value_bytes in part.too_large.items():
            self._give_up(key, value_bytes)
        for key, partial in part.features.items():
            if key not in self.too_large:
                self._add(key, packed(partial) if partial.nbytes >= _PACKED_FROM_BYTES else partial)

    def _add(self, key: Key, partial: Partial) -> None:
        waiting = self._waiting[key]
        waiting.append(partial)
        self.nbytes += partial.nbytes
        added_bytes = sum(one.nbytes for one in waiting[1:])
        is_long = len(waiting) > _MOST_WAITING or added_bytes > _MOST_WAITING_BYTES
        # Waiting until the additions rival the sum keeps merging linear where values never repeat.
        if is_long and 2 * added_bytes >= waiting[0].nbytes:
            self._compact(key)

    def compact(self) -> None:
        for key in list(self._waiting):
            self._compact(key)

    def drain(self) -> Iterator[ScanResult[Partial]]:
        """Everything, merged, a histogram at a time. The accumulator is then empty."""
        for key in list(self._waiting):
            if (total := self._take_sum(key)) is not None:
                yield ScanResult(features={key: total})
                del total  # before the next is added up
        totals = {group: Totals.merged(parts) for group, parts in self._totals.items()}
        self._totals.clear()
        yield ScanResult(totals=totals, too_large=dict(self.too_large))

    def _compact(self, key: Key) -> None:
        if (total := self._take_sum(key)) is not None:
            self._waiting[key] = [total := packed(total)]
            self.nbytes += total.nbytes

    def _take_sum(self, key: Key) -> Partial | None:
        """None if the sum is a category too large to keep."""
        waiting = self._take(key)
        if len(waiting) == 1:
            return waiting[0]
        total = _sum_of(waiting, self._request.windows.get(key))
        if self._request.buckets or not isinstance(total, CategoricalHistogram):
            return total
        if is_too_large(total.values, self._request.width(total.statistic)):
            self._give_up(key, bytes_per_value(total.values))
            return None
        return total

    def _take(self, key: Key) -> list[Partial]:
        waiting = self._waiting.pop(key, [])
        self.nbytes -= sum(one.nbytes for one in waiting)
        return waiting

    def _give_up(self, key: Key, value_bytes: float) -> None:
        self._take(key)
        self.too_large[key] = max(value_bytes, self.too_large.get(key, 0.0))


def _sum_of(partials: Sequence[Partial], windows: Windows | None) -> Mergeable:
    parts: list[Any] = [one.bins if isinstance(one, Packed) else one for one in partials]
    if not isinstance(parts[0], Histogram):
        return type(parts[0]).merged(parts, windows)
    # Packed, a histogram of many classes and folds may be a thirtieth of its size.
    cells = (
        (one.unpacked(dtype=None) if isinstance(one, Packed) else part).cells
        for one, part in zip(partials, parts, strict=True)
    )
    return type(parts[0]).merged(parts, windows, cells)


def packed(partial: Partial) -> Partial:
    return Packed.of(partial) if isinstance(partial, Histogram) else partial


def unpacked(partial: Partial) -> Mergeable:
    return partial.unpacked() if isinstance(partial, Packed) else partial
