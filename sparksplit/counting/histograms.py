"""Histograms: the cells of one feature's bins. A sum of them depends only on the set of rows, never on their order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.counting.bins import Windows, gathered_bins
from sparksplit.counting.statistic import TargetStatistic
from sparksplit.schema.arrays import array_from_keys, keys_from_array
from sparksplit.schema.cells import ROWS, bin_sizes, rows_in, starts_after, summed_by
from sparksplit.schema.columns import Column
from sparksplit.schema.values import python_values
from sparksplit.splitting.rule import Rule

_BLOCK_CELLS = 2**20  # histograms are added this many cells at a time, so that a long pile needs no copy of itself

Cells = Iterator[np.ndarray]  # of each of some histograms in turn


@dataclass(frozen=True, eq=False)
class Totals:
    """The label alone."""

    statistic: TargetStatistic
    cells: np.ndarray  # (layer, stratum)
    unlabelled: int
    by_fold: np.ndarray | None = None  # (layer, stratum, fold), under an entity
    without_entity: int = 0  # rows
    records: int = 0  # that a scan read for these rows: fewer, under a frequency

    @property
    def rows(self) -> int:
        return int(rows_in(self.cells))

    @classmethod
    def merged(cls, parts: Sequence[Totals]) -> Totals:
        statistic = parts[0].statistic.combined([part.statistic for part in parts[1:]])
        cells = np.sum([part.statistic.aligned(part.cells, statistic) for part in parts], 0)
        folds = [part.statistic.aligned(part.by_fold, statistic) for part in parts if part.by_fold is not None]
        return cls(
            statistic,
            cells,
            unlabelled=sum(part.unlabelled for part in parts),
            by_fold=np.sum(folds, 0) if folds else None,
            without_entity=sum(part.without_entity for part in parts),
            records=sum(part.records for part in parts),
        )


@dataclass(frozen=True, eq=False)
class Histogram(ABC):
    statistic: TargetStatistic
    cells: np.ndarray  # (layer, stratum, bin)
    missing: np.ndarray  # (layer, stratum)

    def __len__(self) -> int:
        return self.cells.shape[-1]

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @classmethod
    @abstractmethod
    def merged(cls, parts: Sequence[Self], windows: Windows | None = None, cells: Cells | None = None) -> Self:
        """The histogram of all their rows. Those counted inside `windows` merge by them.

        `cells` stand in for the parts' own, so that large ones can be unpacked one at a time.
        """

    @abstractmethod
    def to_arrow(self, column: Column) -> dict[str, pa.Array]:
        """What each bin holds, as arrays of the column's type. `histogram_from_arrow` is the way back."""

    @abstractmethod
    def branches(self, rule: Rule) -> np.ndarray:
        """Each bin's branch. No bin may straddle a threshold."""

    def sorted(self) -> Self:
        """With its bins in the order of their values."""
        return self

    @property
    def totals(self) -> np.ndarray:
        return self.cells.sum(-1) + self.missing

    @property
    def sizes(self) -> np.ndarray:
        """Rows per bin."""
        return bin_sizes(self.cells)

    @property
    def by_fold(self) -> bool:
        return self.missing.ndim > 2

    def pooled(self) -> Self:
        """With any folds added up."""
        return replace(self, cells=self.cells.sum(2), missing=self.missing.sum(2)) if self.by_fold else self

    @property
    def has_missing(self) -> bool:
        return bool(self.missing[ROWS].any())

    def with_missing(self, cells: np.ndarray | None = None) -> np.ndarray:
        """These cells (by default its own), followed by the missing rows as one more bin if there are any."""
        cells = self.cells if cells is None else cells
        return np.concatenate([cells, self.missing[..., None]], -1) if self.has_missing else cells

    def by_branch(self, rule: Rule) -> np.ndarray:
        """(layer, stratum, branch), with one more branch if the rule falls back past its last."""
        cells = summed_by(self.branches(rule), self.cells, max(rule.branches, rule.fallback + 1))
        cells[..., rule.if_missing] += self.missing
        return cells

    def under(self, statistic: TargetStatistic) -> Self:
        """The same rows, laid out as that statistic says."""
        cells, missing = (self.statistic.aligned(part, statistic) for part in (self.cells, self.missing))
        return replace(self, statistic=statistic, cells=cells, missing=missing)


def _added(
    parts: Sequence[Histogram], own_cells: Cells | None, slots: np.ndarray, length: int
) -> tuple[TargetStatistic, np.ndarray, np.ndarray]:
    """The statistic, cells and missing rows of a sum, given the slot of every bin of every part in turn."""
    statistic = parts[0].statistic.combined([part.statistic for part in parts[1:]])
    missing = np.sum([part.statistic.aligned(part.missing, statistic) for part in parts], 0)
    cells, start = np.zeros((*missing.shape, length)), 0
    own_cells = own_cells or (part.cells for part in parts)
    block: list[np.ndarray] = []
    for number, part in enumerate(parts, 1):
        block.append(part.statistic.aligned(next(own_cells), statistic))
        if number == len(parts) or sum(one.size for one in block) >= _BLOCK_CELLS:
            joined = np.concatenate(block, -1) if len(block) > 1 else block[0]
            stop = start + joined.shape[-1]
            for index in np.ndindex(missing.shape):
                cells[index] += np.bincount(slots[start:stop], joined[index], length)
            block, start = [], stop
            del joined  # before the next part is unpacked
    return statistic, cells, missing


@dataclass(frozen=True, eq=False)
class NumericHistogram(Histogram):
    """Ascending bins that each know the lowest and highest key inside."""

    low: np.ndarray
    high: np.ndarray
    shift: int = 0  # in a first pass, a bin is `key >> shift`

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.low.nbytes + self.high.nbytes

    @classmethod
    def merged(cls, parts: Sequence[Self], windows: Windows | None = None, cells: Cells | None = None) -> Self:
        lows, highs = np.concatenate([part.low for part in parts]), np.concatenate([part.high for part in parts])
        slots, low, high, shift = gathered_bins(lows, highs, max(part.shift for part in parts), windows)
        return cls(*_added(parts, cells, slots, len(low)), low, high, shift)

    def to_arrow(self, column: Column) -> dict[str, pa.Array]:
        return {"low": array_from_keys(self.low, column.type), "high": array_from_keys(self.high, column.type)}

    def branches(self, rule: Rule) -> np.ndarray:
        return rule.route_keys(self.low).astype(np.intp)

    @property
    def single_valued(self) -> np.ndarray:
        return self.low == self.high

    @property
    def spans(self) -> np.ndarray:
        """How many keys each bin has room for."""
        return np.abs((self.high - self.low).astype(np.float64)) + 1

    @property
    def most_values(self) -> np.ndarray:
        """How many distinct values each bin can hold at most."""
        return np.minimum(self.sizes, self.spans)

    def rule_after(self, ends: Sequence[int] | np.ndarray, column: Column) -> Rule:
        """With a threshold after each of these bins."""
        places = np.asarray(ends, np.intp)
        return Rule.between(column, self.high[places], self.low[places + 1])

    def joined(self, last_bins: np.ndarray) -> Self:
        """Fewer bins: each ends at one of `last_bins`, or at the end."""
        if not len(self):
            return self
        starts = starts_after(last_bins, len(self))
        ends = np.append(starts[1:], len(self)) - 1
        return replace(self, cells=np.add.reduceat(self.cells, starts, -1), low=self.low[starts], high=self.high[ends])

    def spliced(self, opened: np.ndarray, finer: NumericHistogram) -> Self | None:
        """With `finer` bins in the place of the `opened` ones; None unless they hold just the same rows."""
        cells = finer.statistic.aligned(finer.cells, self.statistic)
        first = self.cells.take(opened, -1)
        again = summed_by(np.searchsorted(self.high[opened], finer.low), cells, len(opened))
        if finer.sizes.sum() != rows_in(first).sum() or not self.statistic.same_labels(again, first):
            return None
        kept = np.delete(np.arange(len(self)), opened)
        low, high = np.concatenate([self.low[kept], finer.low]), np.concatenate([self.high[kept], finer.high])
        order = np.argsort(low, kind="stable")
        cells = np.concatenate([self.cells.take(kept, -1), cells], -1).take(order, -1)
        return replace(self, cells=cells, low=low[order], high=high[order])


@dataclass(frozen=True, eq=False)
class CategoricalHistogram(Histogram):
    """A bin per value."""

    values: pa.Array

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.values.nbytes

    @classmethod
    def merged(cls, parts: Sequence[Self], windows: Windows | None = None, cells: Cells | None = None) -> Self:
        values = pc.dictionary_encode(pa.concat_arrays([part.values for part in parts]))
        return cls(*_added(parts, cells, values.indices.to_numpy(), len(values.dictionary)), values.dictionary)

    def to_arrow(self, column: Column) -> dict[str, pa.Array]:
        return {"value": self.values}

    def branches(self, rule: Rule) -> np.ndarray:
        return rule.route_categories(self.values)

    def taken(self, places: np.ndarray) -> Self:
        return replace(self, cells=self.cells.take(places, -1), values=self.values.take(places))

    def sorted(self) -> Self:
        order = pc.sort_indices(self.values).to_numpy().astype(np.intp)
        return self if (order[1:] > order[:-1]).all() else self.taken(order)

    def in_declared_order(self, column: Column) -> NumericHistogram:
        """With each value's place in the column's order as its key."""
        place_of = {level: place for place, level in enumerate(column.levels)}
        places = np.array([place_of[value] for value in python_values(self.values)], np.int64)
        order = np.argsort(places)
        return NumericHistogram(self.statistic, self.cells.take(order, -1), self.missing, places[order], places[order])


def histogram_from_arrow(
    statistic: TargetStatistic, cells: np.ndarray, missing: np.ndarray, arrays: dict[str, pa.Array], shift: int = 0
) -> Histogram:
    if "value" in arrays:
        return CategoricalHistogram(statistic, cells, missing, arrays["value"])
    return NumericHistogram(
        statistic, cells, missing, keys_from_array(arrays["low"]), keys_from_array(arrays["high"]), shift
    )
