"""The rows of a chunk that count, arranged by group and stratum once for all of its features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sparksplit.counting.entities import entity_folds
from sparksplit.counting.groups import group_codes, sorted_places
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import ALL_ROWS, ByNode, BySegment, Group
from sparksplit.counting.statistic import Target, TargetStatistic
from sparksplit.errors import SparksplitError
from sparksplit.limits import FOLDS
from sparksplit.schema.arrays import doubles, prepared
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.schema.columns import Column

_LARGEST_AMOUNT = 1e100  # sums of their squares must fit a double
_FEW_STRATA = 8  # up to here, a tally per stratum is faster than one of all
_MOST_JOINT_CELLS = 2**20  # and past this, one of all would take too much room beside its copy


@dataclass(frozen=True, eq=False)
class Rows:
    statistic: TargetStatistic
    order: np.ndarray  # (row,): places in the chunk, stratum after stratum
    bounds: np.ndarray  # (stratum + 1,): where each stratum starts in `order`, then its length
    amounts: np.ndarray | None  # (layer, row) in the same order; None where every row counts 1
    by_fold: bool = False  # each stratum's rows lie fold after fold, and `bounds` has every fold's start

    @property
    def shape(self) -> tuple[int, ...]:
        """Of their totals."""
        return (*self.statistic.shape, FOLDS) if self.by_fold else self.statistic.shape

    def slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    def totals(self) -> np.ndarray:
        if self.amounts is None:
            return np.diff(self.bounds).reshape(self.shape).astype(np.float64)
        per_stratum = np.array([self.amounts[:, stratum].sum(1) for stratum in self.slices()])
        return per_stratum.reshape(-1, len(self.amounts)).T.reshape(self.shape)

    def tally(self, codes: np.ndarray, length: int) -> np.ndarray:
        """Cells of `length` bins, from a code per row in this order."""
        strata = len(self.bounds) - 1
        amounts = [None] if self.amounts is None else list(self.amounts)
        if self.statistic.repeats_rows:
            amounts.pop()
        cells = np.empty((self.shape[0], strata, length))
        if strata > _FEW_STRATA and cells[0].size <= _MOST_JOINT_CELLS:
            codes = codes + np.repeat(np.arange(strata) * length, np.diff(self.bounds))
            for own, layer in zip(cells, amounts, strict=False):
                own[:] = np.bincount(codes, layer, strata * length).reshape(strata, length)
        else:
            for place, stratum in enumerate(self.slices()):
                for own, layer in zip(cells, amounts, strict=False):
                    own[place] = np.bincount(codes[stratum], None if layer is None else layer[stratum], length)
        if self.statistic.repeats_rows:
            cells[-1] = cells[ROWS]
        return cells.reshape(*self.shape, length)

    def at(self, places: np.ndarray) -> Rows:
        """The rows at these ascending places in `order`."""
        amounts = None if self.amounts is None else self.amounts.take(places, 1)
        return Rows(self.statistic, self.order.take(places), places.searchsorted(self.bounds), amounts, self.by_fold)

    def where(self, chunk_mask: np.ndarray) -> Rows:
        return self.at(np.flatnonzero(chunk_mask.take(self.order)))


class LabelledChunk:
    """A chunk's strata and weights, checked."""

    def __init__(self, chunk: pa.Table, target: Target, entity: Column | None = None) -> None:
        self._chunk, self._target = chunk, target
        self._folds, self._without_entity = None, np.zeros(0, bool)
        if entity:
            self._folds, self._without_entity = entity_folds(prepared(chunk[entity.name], entity))
        self._strata, self._names, self._numbers = target.read(chunk)
        self._amounts = None
        if target.weight or target.frequency:
            rows = self._column_of("frequency", target.frequency) if target.frequency else np.ones(len(chunk))
            layers = [rows, rows * self._column_of("weight", target.weight)] if target.weight else [rows]
            self._amounts = np.stack(layers)

    def grouped(
        self, grouping: BySegment | ByNode | None, with_unlabelled: bool = False
    ) -> dict[Group, tuple[Rows, Totals]]:
        width = len(self._names) + 1  # each group's last slot is for rows without a label
        groups, slots = [ALL_ROWS], self._strata
        if grouping:
            codes, groups = group_codes(self._chunk, grouping)
            slots = codes * width + slots
        if self._folds is not None:
            slots, width = slots.astype(np.intp) * FOLDS + self._folds, width * FOLDS
        end = len(groups) * width
        if self._amounts is not None:
            slots = np.where(self._amounts[WEIGHT] > 0, slots, np.intp(end))
        order, bounds = sorted_places(slots, end)
        arranged = {}
        for place, group in enumerate(groups):
            own_bounds = bounds[place * width : (place + 1) * width + 1]
            if own_bounds[0] < own_bounds[-1]:
                arranged[group] = self._arranged(order, own_bounds)
            if with_unlabelled and own_bounds[-2] < own_bounds[-1]:
                arranged[group._replace(part="unlabelled")] = self._unlabelled(order[own_bounds[-2] : own_bounds[-1]])
        return arranged

    def _arranged(self, order: np.ndarray, slot_bounds: np.ndarray) -> tuple[Rows, Totals]:
        folds = 1 if self._folds is None else FOLDS
        bounds = slot_bounds[::folds]
        start, first_unlabelled, stop = bounds[0], bounds[-2], bounds[-1]
        labelled, unlabelled = order[start:first_unlabelled], order[first_unlabelled:stop]
        numbers = None if self._numbers is None else self._numbers.take(labelled)
        seen = np.flatnonzero(np.diff(bounds[:-1])) if numbers is None else np.arange(len(self._names))
        seen_bounds = np.append(slot_bounds[:-1].reshape(-1, folds)[seen], first_unlabelled) - start
        amounts = None if self._amounts is None else self._amounts.take(labelled, 1)
        names = [self._names[at] for at in seen]
        statistic, amounts = self._target.counted(names, seen_bounds[::folds], amounts, numbers)
        rows = Rows(statistic, labelled, seen_bounds, amounts, by_fold=folds > 1)
        totals = Totals(statistic, rows.totals(), self._rows_at(unlabelled), records=len(labelled))
        if not rows.by_fold:
            return rows, totals
        nameless = self._rows_at(labelled[self._without_entity.take(labelled)])
        return rows, replace(totals, cells=totals.cells.sum(-1), by_fold=totals.cells, without_entity=nameless)

    def _unlabelled(self, places: np.ndarray) -> tuple[Rows, Totals]:
        amounts, bounds = None if self._amounts is None else self._amounts.take(places, 1), np.array([0, len(places)])
        statistic, amounts = self._target.without_label.counted([None], bounds, amounts, None)
        rows = Rows(statistic, places, bounds, amounts)
        return rows, Totals(statistic, rows.totals(), 0, records=len(places))

    def _rows_at(self, places: np.ndarray) -> int:
        return len(places) if self._amounts is None else int(self._amounts[ROWS].take(places).sum())

    def _column_of(self, role: str, column: Column) -> np.ndarray:
        amounts = doubles(prepared(self._chunk[column.name], column))
        if (is_missing := np.isnan(amounts)).any():  # a row that is left out needs no weight
            amounts = np.where(is_missing & (self._strata == len(self._names)), 1.0, amounts)
        is_valid = (amounts >= 0) & (amounts <= _LARGEST_AMOUNT)
        if role == "frequency":
            is_valid &= amounts == np.floor(amounts)
        if is_valid.all():
            return amounts
        wrong = amounts[~is_valid][0]
        wanted = "whole numbers of 0 or more (use weight for fractions)" if role == "frequency" else "0 or more"
        raise SparksplitError(
            f"The {role} column {column.name!r} holds {'a missing value' if np.isnan(wrong) else f'{wrong:g}'}. "
            f"Its values must be finite (at most {_LARGEST_AMOUNT:g}) and {wanted}: correct those rows, or filter "
            "them out with where."
        )
