"""The G-test of a category against the label, with a tail that holds where values are small or a class is rare.

G splits exactly into a term per class: that class against the classes after it, among the rows that the earlier classes
leave. Each term is a table of two classes, whose cells are hypergeometric under shuffled labels, so the first three
cumulants of G can be summed. The p-value is the tail of the shifted gamma distribution that has them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from sparksplit.counting.statistic import AdditiveTest
from sparksplit.schema.cells import in_blocks
from sparksplit.statistics.classes.cumulants import TermMargins
from sparksplit.statistics.classes.impurity import ENTROPY
from sparksplit.statistics.classes.margins import LARGE_MEAN
from sparksplit.statistics.tails import log_chi_square_tail, log_shifted_gamma_tail

_G_PER_BIT = 2 * math.log(2)
_CHI_SQUARE_SCALE = 2.0  # no cell's G has a thinner tail for long, whatever the third cumulant says
_ONE_OFFS_SHARE = 0.1  # of the false alarms, which the two tests divide between them (Bonferroni)
_MOST_PLAIN_DEGREES = 100  # past this, the slight bias of each cell adds up to more than chi-square allows for


@dataclass(frozen=True, eq=False)
class GTest(AdditiveTest):
    """What the test needs of a table. Tests of disjoint sets of values add up, so a huge table is summed in parts.

    Values of one row are set aside, since they would only add noise. Whether together they differ from the other
    values is a second test.
    """

    totals: np.ndarray  # (class,), largest class first, in the values of several rows
    one_offs: np.ndarray  # (class,): rows in values of one row
    residual_bits: float  # rows x entropy within the values
    margins: TermMargins

    @classmethod
    def of(cls, counts: np.ndarray, class_rows: np.ndarray | None = None, fewest_rows: int = 2) -> GTest:
        """`counts` is (class, value). A part of a table gives the `class_rows` of the whole."""
        class_rows = counts.sum(1) if class_rows is None else class_rows
        counts = counts[np.argsort(-class_rows, kind="stable")[: np.count_nonzero(class_rows)]]
        is_kept = counts.sum(0) >= fewest_rows
        kept = counts[:, is_kept]
        margins = TermMargins.of(kept)
        return cls(kept.sum(1), counts[:, ~is_kept].sum(1), float(ENTROPY.weighted(kept).sum()), margins)

    def __add__(self, other: GTest) -> GTest:
        return GTest(
            self.totals + other.totals,
            self.one_offs + other.one_offs,
            self.residual_bits + other.residual_bits,
            self.margins + other.margins,
        )

    def log_p(self) -> float:
        log_p = _log_p(self.terms())
        if not self.one_offs.any():
            return log_p
        together = log_p_of_table(np.stack([self.totals, self.one_offs], -1))
        return min(log_p - math.log(1 - _ONE_OFFS_SHARE), together - math.log(_ONE_OFFS_SHARE), 0.0)

    def terms(self) -> np.ndarray:
        """G, its three cumulants, and a bound on ln(how many tables there are)."""
        statistic = _G_PER_BIT * (ENTROPY.weighted(self.totals[:, None])[0] - self.residual_bits)
        return np.array([statistic, *self.margins.null_terms(self.totals)])


def log_p_of_table(counts: np.ndarray) -> float:
    """The test on a plain (class, value) table of rows."""
    has_class, has_value = counts.any(1), counts.any(0)
    if not (has_class.all() and has_value.all()):
        counts = counts[np.ix_(has_class, has_value)]
    if min(counts.shape) < 2:
        return 0.0
    rows, degrees = counts.sum(), (len(counts) - 1) * (counts.shape[1] - 1)
    if counts.sum(1).min() * counts.sum(0).min() / rows > LARGE_MEAN and degrees < _MOST_PLAIN_DEGREES:
        return log_chi_square_tail(_G_PER_BIT * rows * ENTROPY.gain(counts), degrees)
    if counts.shape[1] > 2:
        class_rows = counts.sum(1)
        return reduce(add, (GTest.of(block, class_rows) for block in in_blocks(counts))).log_p()
    # With two values a few tables hold all the chance, and no smooth tail may promise less than the table's own.
    return max(GTest.of(counts, fewest_rows=1).log_p(), _log_chance(counts))


def _log_p(terms: np.ndarray) -> float:
    statistic, mean, variance, third_cumulant, log_tables = terms.tolist()
    if variance <= 1e-9:
        return 0.0
    log_tail = log_shifted_gamma_tail(statistic - mean, variance, third_cumulant, _CHI_SQUARE_SCALE)
    # No one table is likelier than exp(-G / 2), which bounds the tail where a feature is far beyond luck.
    return min(log_tail, log_tables - statistic / 2)


def _log_chance(counts: np.ndarray) -> float:
    """ln of the chance that a shuffle gives exactly this table."""

    def log_factorials(numbers: np.ndarray) -> float:
        return sum(math.lgamma(number + 1) for number in numbers.ravel().tolist())

    margins = log_factorials(counts.sum(0)) + log_factorials(counts.sum(1)) - math.lgamma(counts.sum() + 1)
    return min(0.0, margins - log_factorials(counts)) if counts.sum() < 1e10 else -math.inf  # doubles run out
