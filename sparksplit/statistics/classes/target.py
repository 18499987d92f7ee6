"""A label of classes: each class is a stratum, and a bin holds its rows and weights per class."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sparksplit.counting.groups import codes_and_values
from sparksplit.counting.statistic import Labels, Target, TargetStatistic
from sparksplit.errors import SparksplitError
from sparksplit.limits import MAX_CLASSES
from sparksplit.options.table import flag
from sparksplit.schema.arrays import prepared, raw_numbers
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.schema.columns import is_number
from sparksplit.schema.parsers import looks_like_number
from sparksplit.schema.values import Json, Value, from_plain, value_text
from sparksplit.statistics.classes.statistic import ClassCounts, class_counts

MOST_PLAIN_CLASSES = 20  # unless there are rows enough for more
_LEAST_CLASS_WEIGHT, _LEAST_CLASS_SHARE = 1e-100, 1e-15  # below these, squares and sums lose the class


def is_continuous(values: int, rows: float) -> bool:
    """Whether so many distinct numbers are amounts, rather than classes."""
    return values > min(max(MOST_PLAIN_CLASSES, math.sqrt(rows)), MAX_CLASSES)


def mostly_numbers(texts: Collection[str]) -> bool:
    return sum(map(looks_like_number, texts)) >= 0.9 * len(texts)


@dataclass(frozen=True)
class ClassTarget(Target):
    @property
    def without_label(self) -> ClassTarget:
        return ClassTarget(None, self.weight, self.frequency)

    def read(self, chunk: pa.Table) -> Labels:
        if self.label is None:
            return Labels(np.zeros(len(chunk), np.intp), [None])
        if rule := self.intervals:
            digits = len(str(rule.branches))  # numbered, so that they sort in order
            ranges = [predicate.text.removeprefix("in ") for predicate in rule.predicates()]
            names = [f"Q{number:0{digits}} {text}" for number, text in enumerate(ranges, 1)]
            return Labels(rule.route(prepared(chunk[rule.column.name], rule.column)), names)
        codes, classes = codes_and_values(prepared(chunk[self.label.name], self.label), self.label, MAX_CLASSES)
        self._check_classes(len(classes))
        return Labels(codes, classes)

    def counted(
        self, names: Sequence[Value], bounds: np.ndarray, amounts: np.ndarray | None, numbers: np.ndarray | None
    ) -> tuple[ClassCounts, np.ndarray | None]:
        if amounts is None or not self.weight:
            return ClassCounts(tuple(names)), amounts
        per_row = np.stack([amounts[ROWS], amounts[WEIGHT], amounts[WEIGHT] ** 2 / amounts[ROWS]])
        moments = np.array([per_row[:, start:stop].sum(1) for start, stop in pairwise(bounds.tolist())])
        return ClassCounts(tuple(names), moments.reshape(-1, 3).T), amounts

    def statistic_from_plain(self, plain: Json) -> ClassCounts:
        classes = tuple(from_plain(name, self.label.type) for name in plain["classes"]) if self.label else (None,)
        if not self.weight:
            return ClassCounts(classes)
        totals, squares = np.array(plain["totals"]), np.array(plain["squared_weights"])
        if not squares.ndim:  # format 1 has their sum alone, so weights are taken to vary alike within every class
            if_equal = totals[WEIGHT] ** 2 / totals[ROWS]
            squares = if_equal * squares / (if_equal.sum() or 1)
        return ClassCounts(classes, np.vstack([totals, squares]))

    def notes(self, statistic: TargetStatistic, totals: np.ndarray) -> list[str]:
        label, classes = self.label, statistic.strata
        if not label or label.categorical or len(classes) <= MOST_PLAIN_CLASSES:
            return []
        if not mostly_numbers([value_text(name) for name in classes]):
            return []
        fix = f"give {flag('criterion', 'variance')}" if is_number(label.type) else "list it in numeric"
        return [
            f"The {len(classes):,} numbers in {label.name!r} were taken as classes. If they are amounts, {fix}; if "
            "not, list it in categorical."
        ]

    def check_size(self, statistic: TargetStatistic) -> None:
        self._check_classes(statistic.shape[1])

    def _check_classes(self, classes: int) -> None:
        if self.label and classes > MAX_CLASSES:
            fix = "List it in numeric if it holds numbers, group its values"
            if self.label.ordered:
                fix = f"Rank against its quantiles with {flag('label_bins', 10)}"
            if is_number(self.label.type):
                fix = f"Rank it as a number with {flag('criterion', 'variance')}, cut it with {flag('label_bins', 10)}"
            raise SparksplitError(
                f"The label {self.label.name!r} has more than {MAX_CLASSES:,} distinct values, too many to be classes. "
                f"{fix}, or choose another label."
            )

    def check_whole(self, statistic: TargetStatistic, groups: Sequence[TargetStatistic], rows: int) -> None:
        for group in map(class_counts, groups):
            if self.weight and group.moments is not None:
                _check_weights(self.weight.name, group.moments[1])
        counts = class_counts(statistic)
        has_fractions = any(isinstance(name, float | Decimal) and math.modf(name)[0] for name in counts.classes)
        if self.label and self.label.ordered and has_fractions and is_continuous(len(counts.classes), rows):
            raise SparksplitError(
                f"The label {self.label.name!r} looks continuous: {len(counts.classes):,} distinct numbers in {rows:,} "
                f"rows. Leave criterion out to rank by its variance, rank against its quantiles with "
                f"{flag('label_bins', 10)}, or list it in categorical if they are classes."
            )


@dataclass(frozen=True)
class LabelledRows(ClassTarget):
    """One class, of the rows whose ordered label is present: for a look at the label itself."""

    def read(self, chunk: pa.Table) -> Labels:
        assert self.label
        _, present = raw_numbers(prepared(chunk[self.label.name], self.label))
        return Labels(np.zeros(len(chunk), np.uint8) if present is None else (~present).view(np.uint8), [None])


def _check_weights(column: str, class_weights: np.ndarray) -> None:
    least, total = class_weights.min(), class_weights.sum()
    if least < max(_LEAST_CLASS_WEIGHT, _LEAST_CLASS_SHARE * total):
        raise SparksplitError(
            f"The weights in {column!r} are too extreme to compute with: one class has {least:.3g} of a total of "
            f"{total:.3g}. Scale them towards 1, and cap the largest."
        )
