"""The kernel for pairs of features, each coded as a few levels: one chunk in, every wanted pair's table out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from sparksplit.counting.bins import Windows
from sparksplit.counting.request import Pairs
from sparksplit.counting.rows import Rows
from sparksplit.counting.statistic import TargetStatistic
from sparksplit.schema.arrays import prepared
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.splitting.rule import Rule

_MOST_JOINT_LEVELS = 17 * 17  # two numbers with their missing rows; a table of more would leave the fastest cache
_LEAST_ROWS_PER_CELL = 4  # below this, summing a joint table costs more than counting it saved


@dataclass(frozen=True, eq=False)
class PairHistogram:
    """One feature against some first features, whose levels lie end to end."""

    statistic: TargetStatistic
    cells: np.ndarray  # (layer, stratum, any fold, own level, level of a first); any `squared_weights` are a last layer

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes

    @classmethod
    def merged(cls, parts: Sequence[Self], windows: Windows | None = None) -> Self:
        statistic = parts[0].statistic.combined([part.statistic for part in parts[1:]])
        cells = np.zeros((len(parts[0].cells), statistic.shape[1], *parts[0].cells.shape[2:]))
        for part in parts:
            cells += part.statistic.aligned(part.cells, statistic)
        return cls(statistic, cells)

    def tables(self, firsts: Sequence[Rule]) -> list[np.ndarray]:
        """For each of the first features that it was counted against: (..., its level, own level)."""
        starts = np.cumsum([rule.branches for rule in firsts[:-1]], dtype=np.intp)
        return np.split(self.cells.swapaxes(-1, -2), starts, -2)


@dataclass(frozen=True, eq=False)
class _Joint:
    """One first feature, or two as one, so that a single pass over the rows counts both."""

    levels: tuple[int, ...]
    codes: np.ndarray  # (row,)

    def parted(self, cells: np.ndarray) -> list[np.ndarray]:
        """From cells whose last axis is the joint code, those of each feature."""
        if len(self.levels) == 1:
            return [cells[..., : self.levels[0]]]
        both = cells[..., : self.levels[0] * self.levels[1]].reshape(*cells.shape[:-1], *self.levels)
        return [np.einsum("...ab->...a", both), np.einsum("...ab->...b", both)]


class PairKernel:
    def __init__(self, chunk: pa.Table, rows: Rows, pairs: Pairs) -> None:
        self._chunk, self._rows, self._pairs = chunk, rows, pairs
        self._first_codes = {rule: self._codes(rule) for rule in pairs.firsts}
        self._strata = np.repeat(np.arange(len(rows.bounds) - 1), np.diff(rows.bounds))
        self._amounts: list[np.ndarray | None] = [None] if rows.amounts is None else list(rows.amounts)
        if rows.statistic.repeats_rows:
            self._amounts.pop()
        if rows.amounts is not None and rows.statistic.squared_weights is not None:
            self._amounts.append(rows.amounts[WEIGHT] ** 2 / rows.amounts[ROWS])

    def count(self, feature: str) -> PairHistogram:
        rule, wanted = self._pairs.seconds[feature], len(self._pairs.firsts_for(feature))
        strata = len(self._rows.bounds) - 1
        has_rows_for_joints = len(self._strata) >= _LEAST_ROWS_PER_CELL * strata * rule.branches * _MOST_JOINT_LEVELS
        joints = self._in_twos if has_rows_for_joints else self._singly
        stride = max(int(np.prod(joint.levels)) for joint in joints)

        codes = self._first_codes[rule] if rule in self._first_codes else self._codes(rule)
        offsets = (self._strata * rule.branches + codes) * stride
        places, size = np.empty_like(offsets), strata * rule.branches * stride
        tables: list[np.ndarray] = []
        for joint in joints:
            if len(tables) >= wanted:
                break
            np.add(offsets, joint.codes, out=places)
            cells = np.array([np.bincount(places, layer, size) for layer in self._amounts])
            tables += joint.parted(cells.reshape(len(cells), *self._rows.shape[1:], rule.branches, stride))
        cells = np.concatenate(tables[:wanted], -1, dtype=np.float64)
        statistic = self._rows.statistic
        return PairHistogram(statistic, np.concatenate([cells, cells[[ROWS]]]) if statistic.repeats_rows else cells)

    def _codes(self, rule: Rule) -> np.ndarray:
        branches = rule.route(prepared(self._chunk[rule.column.name], rule.column))
        return branches.astype(np.uint16).take(self._rows.order)

    @cached_property
    def _singly(self) -> list[_Joint]:
        return [_Joint((rule.branches,), codes) for rule, codes in self._first_codes.items()]

    @cached_property
    def _in_twos(self) -> list[_Joint]:
        return list(_neighbours_joined(self._singly))


def _neighbours_joined(singles: Sequence[_Joint]) -> Iterator[_Joint]:
    waiting = list(reversed(singles))
    while waiting:
        one = waiting.pop()
        if waiting and one.levels[0] * waiting[-1].levels[0] <= _MOST_JOINT_LEVELS:
            other = waiting.pop()
            one = _Joint(one.levels + other.levels, one.codes * np.uint16(other.levels[0]) + other.codes)
        yield one
