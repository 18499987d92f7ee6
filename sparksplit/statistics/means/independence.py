"""Whether a category's values differ in their means, by a test that holds for skewed labels and small values.

The sum of squares between values has a term for each row alone, which only says how large a value the big labels fell
in. The test leaves those out, and keeps the products of two rows that share a value. Under shuffled labels that sum's
mean and variance are exact (Mantel 1967), and its next two cumulants nearly so.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from sparksplit.counting.statistic import AdditiveTest
from sparksplit.statistics.means.shape import Shape
from sparksplit.statistics.tails import log_shifted_gamma_tail

_FEWEST_ROWS = 4  # that the variance is defined for
_CHI_SQUARE_SCALE = 2.0
_JUMP = 0.15  # less than for counts, since labels of many sizes make jumps of many sizes


@dataclass(frozen=True, eq=False)
class MeansTest(AdditiveTest):
    shape: Shape
    sums: np.ndarray  # see `_sums`
    one_offs: np.ndarray  # (power 0 to 2,): values of one row, which together count as one more value

    @classmethod
    def of(cls, residuals: np.ndarray, shape: Shape) -> MeansTest:
        """`residuals` is (power 0 to 2, value), in standard deviations."""
        is_one_off = residuals[0] < 2
        return cls(shape, _sums(residuals[:, ~is_one_off]), residuals[:, is_one_off].sum(1))

    def __add__(self, other: MeansTest) -> MeansTest:
        return replace(self, sums=self.sums + other.sums, one_offs=self.one_offs + other.one_offs)

    def log_p(self) -> float:
        excess, variance, third_cumulant, fourth_cumulant = self._terms()
        if variance <= 1e-9:
            return 0.0
        # Where huge labels lie on both sides, the tail is heavier than the third cumulant shows.
        least_scale = max(math.sqrt(fourth_cumulant / (6 * variance)), min(math.sqrt(variance), _CHI_SQUARE_SCALE))
        return log_shifted_gamma_tail(excess, variance, third_cumulant, least_scale, _JUMP)

    def _terms(self) -> tuple[float, ...]:
        """The statistic less its mean, and its second to fourth cumulants."""
        sums = self.sums + (_sums(self.one_offs[:, None]) if self.one_offs[0] else 0)
        statistic, rows, links, squared_row_links, pairs_2, pairs_3, pairs_4, triangles, wedges = sums.tolist()
        whole, (*_, third, fourth, _, sixth, _, eighth) = self.shape.rows, self.shape.moments.tolist()
        if min(rows, whole) < _FEWEST_ROWS:
            return 0.0, 0.0, 0.0, 0.0
        # Means over distinct rows, so that one huge label is never multiplied by itself.
        of_pair_2 = whole * (1 + 1 / ((whole - 1) * (whole - 2)) - fourth / (whole - 2)) / (whole - 3)
        of_pair_3, of_pair_4 = third**2 - sixth / whole, fourth**2 - eighth / whole - 9
        of_triangle = 1 - 3 * fourth / whole + 2 * sixth / whole**2
        of_wedge = fourth - (2 * sixth + fourth**2) / whole + 2 * eighth / whole**2 - 3

        centred_pairs = pairs_2 - 2 * squared_row_links / (rows - 2) + links**2 / ((rows - 1) * (rows - 2))
        uneven_rows = (squared_row_links - links**2 / rows) * rows / ((rows - 2) ** 2 * (rows - 1))
        cycles = max(triangles - 1, 0.0) * max(of_triangle, 0.0)
        return (
            statistic + links / (rows - 1),
            max(2 * centred_pairs * of_pair_2 + 4 * uneven_rows * (fourth - 1), 0.0),
            8 * cycles + 4 * pairs_3 * max(of_pair_3, 0.0),
            48 * cycles + 8 * pairs_4 * max(of_pair_4, 0.0) + 48 * wedges * max(of_wedge, 0.0),
        )


def _sums(residuals: np.ndarray) -> np.ndarray:
    """The statistic, the rows, and sums over the links: two rows of a value of n rows are linked by 1 / n."""
    sizes, sums, squares = residuals
    others = sizes - 1
    pairs = [others / sizes, others / sizes**2, others / sizes**3]  # of the links' powers 2 to 4
    triples = [others * (sizes - 2) / sizes**2, others * (sizes - 2) / sizes**3]  # all linked, or two to the third
    terms = [(sums**2 - squares) / sizes, sizes, others, others**2 / sizes, *pairs, *triples]
    return np.sum(terms, 1)
