"""The target statistic: what a bin holds about the label, and all that can be concluded from that.

This is the seam for a new kind of label. Counting, the search for splits, refinement, trees and selection know labels
only through these interfaces; `statistics/classes` and `statistics/means` implement them. `schema/cells.py` describes
the arrays.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from sparksplit.errors import SparksplitError
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Json, Value
from sparksplit.splitting.criterion import Criterion
from sparksplit.splitting.rule import Rule

ValueSizes = tuple[np.ndarray, np.ndarray]  # each distinct number of rows that a value has, and how many values have it


def merged_sizes(first: ValueSizes, second: ValueSizes) -> ValueSizes:
    """Of two disjoint sets of values together."""
    sizes, slots = np.unique(np.append(first[0], second[0]), return_inverse=True)
    return sizes, np.bincount(slots, np.append(first[1], second[1]), len(sizes)).astype(np.int64)


class Labels(NamedTuple):
    """Those of a chunk's rows."""

    strata: np.ndarray  # (row,): a row without a label gets the code after the last
    names: list[Value]  # of the strata
    numbers: np.ndarray | None = None  # (row,), where a label says more than its stratum does


@dataclass(frozen=True)
class Target(ABC):
    """The label's columns, and how their rows become a statistic."""

    label: Column | None  # none counts rows alone
    weight: Column | None = None
    frequency: Column | None = None
    intervals: Rule | None = None  # that a numeric label is cut into

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.label, self.weight, self.frequency) if column]

    @property
    @abstractmethod
    def without_label(self) -> Target:
        """That counts the same rows alone."""

    @abstractmethod
    def read(self, chunk: pa.Table) -> Labels: ...

    @abstractmethod
    def counted(
        self, names: Sequence[Value], bounds: np.ndarray, amounts: np.ndarray | None, numbers: np.ndarray | None
    ) -> tuple[TargetStatistic, np.ndarray | None]:
        """The statistic of some rows, and what each adds to its cells, per (layer, row); None where that is 1.

        The rows lie stratum after stratum between `bounds`. Their `amounts` are frequencies, then any weights.
        """

    @abstractmethod
    def statistic_from_plain(self, plain: Json) -> TargetStatistic: ...

    @abstractmethod
    def notes(self, statistic: TargetStatistic, totals: np.ndarray) -> list[str]:
        """What to know about this label before trusting any result."""

    @abstractmethod
    def check_size(self, statistic: TargetStatistic) -> None:
        """Refuse a label past the limits, on the evidence of some of its rows."""

    @abstractmethod
    def check_whole(self, statistic: TargetStatistic, groups: Sequence[TargetStatistic], rows: int) -> None:
        """Refuse a label that turns out not to suit this statistic, over all rows or in some of their `groups`."""


class TargetStatistic(ABC):
    """What the first two axes of some cells mean. Cells under one statistic add up."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(layers, strata)."""

    @property
    @abstractmethod
    def width(self) -> int:
        """What a bin counts as in limits and budgets: its classes, or its moments."""

    @property
    def repeats_rows(self) -> bool:
        """Whether its last layer is a copy of its first."""
        return False

    @property
    @abstractmethod
    def strata(self) -> Sequence[Value]:
        """Their names, if they have any."""

    @property
    @abstractmethod
    def squared_weights(self) -> np.ndarray | None:
        """(stratum,): their sum; None without weights, or where the cells hold them."""

    @abstractmethod
    def combined(self, others: Sequence[Self]) -> Self:
        """The statistic of these rows and the others' together."""

    @abstractmethod
    def aligned(self, cells: np.ndarray, wanted: Self) -> np.ndarray:
        """Cells or totals under this statistic, as they are under another."""

    def same_labels(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Whether two counts of the same bins agree, as far as rounding allows."""
        return np.array_equal(first[ROWS], second[ROWS]) and np.allclose(first[WEIGHT], second[WEIGHT], 1e-6, atol=0)

    @abstractmethod
    def to_plain(self, totals: np.ndarray) -> Json: ...

    @abstractmethod
    def varies(self, totals: np.ndarray) -> bool:
        """Whether there is anything to explain in these rows."""

    @abstractmethod
    def criterion(self, name: str) -> Criterion: ...

    @property
    @abstractmethod
    def information(self) -> Criterion:
        """The criterion that evidence is measured by, whichever one chooses the splits."""

    @abstractmethod
    def information_of_bits(self, bits: float) -> float:
        """What two features share, on the scale of `information`."""

    @abstractmethod
    def null(self, totals: np.ndarray) -> NullDistribution:
        """Of rows with these totals."""

    @abstractmethod
    def additive_fit(self, tables: np.ndarray) -> AdditiveFit:
        """Of (layer, stratum, pair, level of the first, level of the second), as the scan of pairs counts them."""

    @abstractmethod
    def sums(self, branches: np.ndarray, criterion: Criterion) -> BranchSums: ...

    @abstractmethod
    def positive(self, totals: np.ndarray, wanted: Value) -> Value:
        """What rates refer to: the `wanted` one, which these rows must have, or else the usual choice."""

    def positive_or_default(self, totals: np.ndarray, wanted: Value) -> Value:
        """For some of the rows, which may lack it."""
        try:
            return self.positive(totals, wanted)
        except SparksplitError:
            return self.positive(totals, None)

    @abstractmethod
    def rates(self, cells: np.ndarray, positive: Value) -> np.ndarray:
        """Per bin: that class's share, or the label's mean."""

    @abstractmethod
    def bin_columns(self, bins: np.ndarray, positive: Value) -> dict[str, np.ndarray]:
        """The columns of a bin table."""

    @abstractmethod
    def bin_worth(self, bins: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Per bin, its term of what optimal bins maximise; -inf for one that must not stand alone."""

    @abstractmethod
    def mix_keys(self, cells: np.ndarray) -> np.ndarray:
        """Per bin, a number that is close for bins whose labels are alike."""

    @property
    def degrees(self) -> int:
        """Of freedom, in one bin's labels."""
        return max(self.shape[1] - 1, 1)

    @abstractmethod
    def deviances(self, cells: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Per bin, how far its labels lie from those of all rows. For noise, each is about a chi-square."""

    @abstractmethod
    def outcome_sums(self, cells: np.ndarray) -> np.ndarray:
        """(outcome, ...): the weight of each class, or the weighted sum of the label in standard deviations."""

    @abstractmethod
    def dealt(self, cells: np.ndarray, folds: int) -> np.ndarray:
        """(layer, stratum, fold, bin): as if each row had been put in a fold at random. The seed is fixed."""

    @abstractmethod
    def holdout_savings(
        self, trained: np.ndarray, overall: np.ndarray, held_out: np.ndarray, criterion: Criterion
    ) -> np.ndarray:
        """Per bin, the loss that the `trained` cells' prediction saves on held-out rows, over that of `overall`."""

    @abstractmethod
    def change(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """How much the label differs between two totals, and ln of the chance of that if nothing changed."""

    @abstractmethod
    def leak_reason(
        self, cells: np.ndarray, missing: np.ndarray, totals: np.ndarray, single_valued: np.ndarray | None
    ) -> str | None:
        """How part of the feature gives part of the label away, if it does. Numbers say which bins are one value."""

    @abstractmethod
    def order_means_nothing(self, cells: np.ndarray) -> bool:
        """Whether neighbouring values of a number differ about as much as strangers do."""


class NullDistribution(ABC):
    """What features that are unrelated to the label give. Luck is the mean gain; p-values come as logarithms."""

    @abstractmethod
    def multiway_luck(self, sizes: ValueSizes, criterion: Criterion) -> float: ...

    @abstractmethod
    def two_set_luck(self, sizes: ValueSizes, criterion: Criterion, leaf_rows: int) -> float: ...

    @abstractmethod
    def best_cut(
        self,
        cells: np.ndarray,
        missing: np.ndarray,
        leaf_rows: int,
        criterion: Criterion | None,
        sides: np.ndarray | None,
    ) -> tuple[float, float]:
        """The luck (0 without a criterion) and p-value of the best cut of some bins, whose `sides` were found by it."""

    @abstractmethod
    def log_p(self, cells: np.ndarray) -> float:
        """Of a category with these values."""

    @abstractmethod
    def test(self, cells: np.ndarray) -> AdditiveTest:
        """The same test on some of a category's values."""


class AdditiveTest(ABC):
    @abstractmethod
    def __add__(self, other: Self) -> Self:
        """With other values of the same rows."""

    @abstractmethod
    def log_p(self) -> float: ...


class Misfit(NamedTuple):
    """Per pair, what its table says beyond a model."""

    gain: np.ndarray
    luck: np.ndarray
    statistic: np.ndarray  # under the model, a gamma variable of unit scale...
    shape: np.ndarray  # ...and of this shape


class AdditiveFit(ABC):
    """For each of some pairs of features, the best model in which their effects only add up."""

    expected: np.ndarray  # (outcome, pair, first, second): its `outcome_sums`
    variances: np.ndarray  # in proportion to those of the same

    @abstractmethod
    def misfit(self, merged: Callable[[np.ndarray], np.ndarray]) -> Misfit:
        """In the cells that `merged` makes of (..., pair, first, second)."""


@dataclass(frozen=True)
class Measures:
    """Of one split. docs/measures.md defines each. All but the first need classes."""

    standard_error: float = 0.0
    gain_ratio: float = 0.0
    symmetrical_uncertainty: float = 0.0
    chi_square: float = 0.0
    cramers_v: float = 0.0


class BranchSums(ABC):
    """Sums over a split's branches, from which every measure follows. They add, so a huge split is summed in parts."""

    totals: np.ndarray
    sizes: ValueSizes
    luck_as_dealt: float | None = None  # see `Criterion`

    @abstractmethod
    def __add__(self, other: Self) -> Self: ...

    @property
    @abstractmethod
    def gain(self) -> float: ...

    @property
    @abstractmethod
    def information(self) -> float: ...

    @abstractmethod
    def measures(self) -> Measures: ...

    @abstractmethod
    def purity(self, missing: np.ndarray) -> tuple[float, float]:
        """Of the values that are present: the share of the label's variation that they explain beyond luck, and the
        rows that it varies in."""
