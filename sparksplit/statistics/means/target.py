"""A numeric label: one stratum, whose bins hold its moments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparksplit.counting.statistic import Labels, Target, TargetStatistic
from sparksplit.errors import SparksplitError, counted
from sparksplit.limits import MAX_LABEL
from sparksplit.options.table import flag
from sparksplit.schema.arrays import decoded, doubles, prepared
from sparksplit.schema.cells import ROWS, WEIGHT, rows_in
from sparksplit.schema.values import Json, Value
from sparksplit.statistics.classes.target import ClassTarget
from sparksplit.statistics.means.statistic import Moments

_EXTREME_SHARE = 0.001  # of the rows
_LEAST_ROWS = 50  # of fewer, one may well hold half of the variance


@dataclass(frozen=True)
class MeanTarget(Target):
    @property
    def without_label(self) -> ClassTarget:
        return ClassTarget(None, self.weight, self.frequency)

    def read(self, chunk: pa.Table) -> Labels:
        assert self.label
        numbers = doubles(decoded(prepared(chunk[self.label.name], self.label)))
        self.check_values(numbers)
        return Labels(np.isnan(numbers).astype(np.intp), [None], numbers)

    def check_values(self, numbers: np.ndarray) -> None:
        if self.label and (too_large := np.abs(numbers) > MAX_LABEL).any():
            raise SparksplitError(
                f"The label {self.label.name!r} holds {numbers[too_large][0]:g}. To have a mean, its values must be "
                f"finite (at most {MAX_LABEL:g}): correct those rows, filter them out with where, or name the value "
                "in missing_values for that column."
            )

    def counted(
        self, names: Sequence[Value], bounds: np.ndarray, amounts: np.ndarray | None, numbers: np.ndarray | None
    ) -> tuple[Moments, np.ndarray]:
        assert numbers is not None
        if amounts is None:
            return Moments.of(numbers, None, None)
        return Moments.of(numbers, amounts[ROWS], amounts[WEIGHT] if self.weight else None)

    def statistic_from_plain(self, plain: Json) -> Moments:
        return Moments.from_plain(plain)

    def notes(self, statistic: TargetStatistic, totals: np.ndarray) -> list[str]:
        assert self.label and isinstance(statistic, Moments)
        all_rows = float(rows_in(totals))
        rows, share, furthest = statistic.extreme_rows(most=max(all_rows * _EXTREME_SHARE, 1))
        if not rows or all_rows < _LEAST_ROWS:
            return []
        return [
            f"{share:.0%} of the variance of {self.label.name!r} lies in just {counted(rows, 'row')}, whose values "
            f"reach {furthest:,.15g}, so gains hang on where those fall. If such a value is a mistake or a code, name "
            f"it in missing_values; otherwise try {flag('min_leaf', 0.01)}, or a capped or logarithmic label."
        ]

    def check_size(self, statistic: TargetStatistic) -> None:
        """Any number of values takes the same room."""

    def check_whole(self, statistic: TargetStatistic, groups: Sequence[TargetStatistic], rows: int) -> None:
        """Any numbers have a mean."""
