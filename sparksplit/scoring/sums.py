"""Sums over a split's branches, from which every measure follows. They add, so a huge split is summed in parts."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sparksplit.model.findings import Division, Measures
from sparksplit.model.limits import TIE
from sparksplit.model.tables import MASS, ROWS, summed_by
from sparksplit.scoring.category_luck import Margins, log_p_of_categories, pearson
from sparksplit.scoring.impurity import ENTROPY, Criterion, ratio, xlog2x


@dataclass(frozen=True, eq=False)
class Sums:
    totals: np.ndarray  # (layer, class)
    squares: np.ndarray  # (layer, class): count² / branch size
    losses: np.ndarray  # (power 1 and 2, class): each row's loss in its branch
    entropy_spread: float
    size_terms: float  # size x log2(size)
    pure_rows: float  # in branches of one class
    sizes: np.ndarray
    repeats: np.ndarray

    @classmethod
    def of(cls, branches: np.ndarray, criterion: Criterion) -> Sums:
        shares = ratio(branches, branches.sum(1, keepdims=True))
        mass, loss = branches[MASS], criterion.loss(shares[MASS])
        return cls(
            branches.sum(-1),
            (branches * shares).sum(-1),
            np.array([(mass * loss).sum(-1), (mass * loss * loss).sum(-1)]),
            float(ENTROPY.spread(mass).sum()),
            float(xlog2x(mass.sum(0)).sum()),
            float(branches[ROWS][shares[ROWS] == 1].sum()),
            *np.unique(branches[ROWS].sum(0), return_counts=True),
        )

    def __add__(self, other: Sums) -> Sums:
        sizes, slots = np.unique(np.append(self.sizes, other.sizes), return_inverse=True)
        return Sums(
            self.totals + other.totals,
            self.squares + other.squares,
            self.losses + other.losses,
            self.entropy_spread + other.entropy_spread,
            self.size_terms + other.size_terms,
            self.pure_rows + other.pure_rows,
            sizes,
            np.bincount(slots, np.append(self.repeats, other.repeats)).astype(np.int64),
        )

    @property
    def margins(self) -> Margins:
        return Margins(self.sizes, self.repeats, self.totals[ROWS, self.totals[ROWS] > 0])

    def gain(self, criterion: Criterion) -> float:
        gain = criterion.impurity(self.totals[MASS]) - self.losses[0].sum() / self.totals[MASS].sum()
        return float(gain) if gain > TIE else 0.0

    def entropy_gain(self) -> float:
        gain = ENTROPY.impurity(self.totals[MASS]) - self.entropy_spread / self.totals[MASS].sum()
        return float(gain) if gain > TIE else 0.0

    def log_p(self) -> float:
        margins = self.margins
        return log_p_of_categories(margins.rows * pearson(self.squares[ROWS], self.totals[ROWS]), margins)

    def measures(self, criterion: Criterion) -> Measures:
        mass, margins = self.totals[MASS], self.margins
        size, gain, entropy_gain = mass.sum(), self.gain(criterion), self.entropy_gain()
        split_entropy = math.log2(size) - self.size_terms / size
        association = pearson(self.squares[MASS], mass)
        # Gain is the mean, over rows, of the loss without the split less the loss with it; its variance follows.
        before = criterion.loss(mass[:, None] / size)[:, 0]
        second_moment = (mass * before**2 - 2 * before * self.losses[0] + self.losses[1]).sum() / size
        return Measures(
            gain_ratio=float(entropy_gain / split_entropy) if entropy_gain else 0.0,
            symmetrical_uncertainty=float(ratio(2 * entropy_gain, split_entropy + ENTROPY.impurity(mass))),
            chi_square=margins.rows * association,
            cramers_v=math.sqrt(min(1.0, association / max(min(margins.values, len(mass)) - 1, 1))),
            standard_error=math.sqrt(max(second_moment - gain**2, 0.0) / margins.rows),
        )


def divided(
    cells: np.ndarray, missing: np.ndarray, branch_of: np.ndarray, missing_branch: int | None, criterion: Criterion
) -> Division | None:
    """The split that sends values to these branches, or None if it gains nothing."""
    branches = summed_by(branch_of, cells, max(int(branch_of.max(initial=0)), missing_branch or 0) + 1)
    if missing_branch is not None:
        branches[..., missing_branch] += missing
    sums = Sums.of(branches, criterion)
    gain = sums.gain(criterion)
    return Division(branch_of, missing_branch, branches, gain, sums.measures(criterion)) if gain else None


def own_and_rest(bins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per class and bin: its weight, all other classes' weight, and the log of their ratio.

    Inside the logarithm an empty side counts as half a row, which keeps pure bins finite.
    """
    own, size = bins[MASS], bins[MASS].sum(0)
    rows = bins[ROWS].sum(0)
    rest = np.where(bins[ROWS] < rows, size - own, 0.0)
    half_row = ratio(size, rows) / 2
    return own, rest, np.log(np.where(own > 0, own, half_row) / np.where(rest > 0, rest, half_row))


def evidence_sums(bins: np.ndarray) -> np.ndarray:
    """The two additive sums per class behind information value."""
    own, rest, log_odds = own_and_rest(bins)
    return np.array([(own * log_odds).sum(-1), (rest * log_odds).sum(-1)])


def information_values(evidence: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Per class, against all the others."""
    if len(mass) < 2:
        return np.zeros(len(mass))
    return ratio(evidence[0], mass) - ratio(evidence[1], mass.sum() - mass)
