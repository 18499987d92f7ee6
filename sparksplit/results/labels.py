"""The label of a result: what some of its rows hold, and what the features of one ranking share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparksplit.counting.histograms import Totals
from sparksplit.counting.statistic import TargetStatistic
from sparksplit.options.table import Options
from sparksplit.reports.summaries import LabelSummary
from sparksplit.schema.cells import ROWS, WEIGHT, rows_in, weight_in
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.statistics.classes.statistic import ClassCounts
from sparksplit.statistics.means.statistic import Moments, deviations_of, means_of

_MOST_ORDERED = 30  # a legend of more would hide its chart


@dataclass(frozen=True)
class Branch:
    """Some rows: in words, as a null-safe Spark SQL `condition`, and counted by class or with the label's `mean`."""

    text: str
    condition: str | None  # None in a truncated split
    rows: int
    weight: float  # the rows again, unless they are weighted
    counts: dict[Value, int]  # empty for a numeric label
    weights: dict[Value, float]
    mean: float | None = None  # None for classes
    std: float | None = None

    @property
    def shares(self) -> dict[Value, float]:
        """Each class's share of the weight."""
        return {name: weight / self.weight for name, weight in self.weights.items()}

    @property
    def prediction(self) -> Value:
        """The mean, or the class with the most weight (the first, on a tie)."""
        return max(self.weights, key=self.weights.__getitem__) if self.mean is None else self.mean

    def __repr__(self) -> str:
        label = f"counts={self.counts}" if self.mean is None else f"mean={self.mean!r}"
        return f"Branch({self.text!r}, rows={self.rows}, {label})"


@dataclass(frozen=True)
class Outcomes:
    """All that it takes to read a statistic's totals: their classes, or the centre of their moments."""

    classes: tuple[Value, ...] = ()
    centre: float | None = None

    @classmethod
    def of(cls, statistic: TargetStatistic) -> Outcomes:
        return cls(centre=statistic.centre) if isinstance(statistic, Moments) else cls(tuple(statistic.strata))

    def branch(self, totals: np.ndarray, text: str = "", condition: str | None = None) -> Branch:
        rows, weight = int(rows_in(totals)), float(weight_in(totals))
        if self.centre is not None:
            mean, std = float(means_of(totals, self.centre)), float(deviations_of(totals))
            return Branch(text, condition, rows, weight, counts={}, weights={}, mean=mean, std=std)
        counts = dict(zip(self.classes, map(int, totals[ROWS]), strict=True))
        weights = dict(zip(self.classes, totals[WEIGHT].tolist(), strict=True))
        return Branch(text, condition, rows, weight, counts=counts, weights=weights)


def _order(label: Column, classes: Sequence[Value]) -> tuple[Value, ...]:
    if not 2 < len(classes) <= _MOST_ORDERED:
        return ()
    if label.levels:
        return tuple(level for level in label.levels if level in classes)
    are_quantiles = all(isinstance(name, str) and re.match(r"Q\d+ [<>(]", name) for name in classes)
    return tuple(classes) if label.ordered or are_quantiles else ()


def label_summary(
    label: Column, whole: Branch, unlabelled: int, positive: Value, is_rarest: bool = False
) -> LabelSummary:
    return LabelSummary(
        name=label.name,
        is_weighted=whole.weight != whole.rows or whole.weights != whole.counts,
        order=_order(label, list(whole.counts)),
        rows=whole.rows,
        class_rows=whole.counts,
        class_weights=whole.weights,
        mean=whole.mean,
        std=whole.std or 0.0,
        unlabelled_rows=unlabelled,
        positive=positive,
        positive_is_rarest=is_rarest,
    )


@dataclass(frozen=True, eq=False)
class Context:
    label_column: Column
    totals: Totals
    options: Options
    positive: Value
    withheld: frozenset[str] = frozenset()  # columns that name rows, whose values no report shows

    @property
    def label(self) -> str:
        return self.label_column.name

    @property
    def statistic(self) -> TargetStatistic:
        return self.totals.statistic

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.statistic)

    @cached_property
    def label_summary(self) -> LabelSummary:
        statistic, whole = self.statistic, self.outcomes.branch(self.totals.cells)
        is_rarest = self.options.positive is None and isinstance(statistic, ClassCounts) and not statistic.is_indicator
        return label_summary(self.label_column, whole, self.totals.unlabelled, self.positive, is_rarest)
