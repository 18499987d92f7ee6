"""Rows per class, as a target statistic."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from sparksplit.counting.statistic import TargetStatistic
from sparksplit.errors import SparksplitError, nearest
from sparksplit.schema.cells import ROWS, WEIGHT, in_blocks, ratio, rows_in, weight_in
from sparksplit.schema.values import Json, Value, to_plain, value_text
from sparksplit.splitting.criterion import Criterion
from sparksplit.statistics.classes.additive import LogLinearFit
from sparksplit.statistics.classes.category_luck import multiway_luck
from sparksplit.statistics.classes.criteria import INFORMATION, ClassCriterion
from sparksplit.statistics.classes.evidence import information_value_terms, weights_of_evidence
from sparksplit.statistics.classes.impurity import ENTROPY, IMPURITIES
from sparksplit.statistics.classes.independence import log_p_of_table
from sparksplit.statistics.classes.leaks import one_sided_leak
from sparksplit.statistics.classes.margins import Margins
from sparksplit.statistics.classes.null import ShuffledLabels
from sparksplit.statistics.classes.sums import ClassSums
from sparksplit.statistics.codes import jumps_like_codes
from sparksplit.statistics.folds import rows_dealt


@dataclass(frozen=True, eq=False)
class ClassCounts(TargetStatistic):
    classes: tuple[Value, ...]  # sorted
    moments: np.ndarray | None = None  # (rows, weights, squared weights; class) of the rows counted, if weighted

    @property
    def shape(self) -> tuple[int, int]:
        return 1 if self.moments is None else 2, len(self.classes)

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def strata(self) -> Sequence[Value]:
        return self.classes

    @property
    def dispersion(self) -> np.ndarray | None:
        """Per class, the mean squared weight over the squared mean weight: 1 where its weights are equal."""
        if self.moments is None:
            return None
        rows, weights, squares = self.moments
        return np.maximum(ratio(rows * squares, weights**2), 1.0)

    @property
    def squared_weights(self) -> np.ndarray | None:
        return None if self.moments is None else self.moments[2]

    @property
    def is_indicator(self) -> bool:
        """0 and 1, or false and true, in any type."""
        names = tuple(str(name).lower() for name in self.classes)
        return self.classes == (0, 1) or names in (("0", "1"), ("false", "true"))

    def combined(self, others: Sequence[ClassCounts]) -> ClassCounts:
        parts = [self, *others]
        whole = self
        if any(other.classes != self.classes for other in others):
            whole = ClassCounts(tuple(sorted(set().union(*(part.classes for part in parts)))))
        moments = [part.aligned(part.moments, whole) for part in parts if part.moments is not None]
        return ClassCounts(whole.classes, np.sum(moments, 0)) if moments else whole

    def aligned(self, cells: np.ndarray, wanted: ClassCounts) -> np.ndarray:
        """Classes that are not wanted are dropped."""
        if wanted.classes == self.classes:
            return cells
        place_of = {name: place for place, name in enumerate(wanted.classes)}
        kept = [place for place, name in enumerate(self.classes) if name in place_of]
        moved = np.zeros((len(cells), len(wanted.classes), *cells.shape[2:]), cells.dtype)
        moved[:, [place_of[self.classes[place]] for place in kept]] = (
            cells if len(kept) == cells.shape[1] else cells[:, kept]
        )
        return moved

    def renamed(self, rename: Callable[[Value], Value]) -> tuple[ClassCounts, ClassCounts]:
        """With each class renamed in its place, and the same in sorted order to align it to."""
        in_place = ClassCounts(tuple(map(rename, self.classes)), self.moments)
        in_order = ClassCounts(tuple(sorted(in_place.classes)))
        return in_place, in_order.combined([in_place])

    def to_plain(self, totals: np.ndarray) -> Json:
        squares = totals[ROWS] if self.moments is None else self.moments[2]
        return {
            "classes": list(map(to_plain, self.classes)),
            "totals": totals.tolist(),
            "squared_weights": squares.tolist(),
        }

    def varies(self, totals: np.ndarray) -> bool:
        return bool(np.count_nonzero(totals[ROWS]) > 1)

    def criterion(self, name: str) -> Criterion:
        return ClassCriterion(name)

    @property
    def information(self) -> Criterion:
        return INFORMATION

    def information_of_bits(self, bits: float) -> float:
        return bits

    def null(self, totals: np.ndarray) -> ShuffledLabels:
        return ShuffledLabels(totals, self.dispersion)

    def additive_fit(self, tables: np.ndarray) -> LogLinearFit:
        return LogLinearFit(tables, self.moments)

    def sums(self, branches: np.ndarray, criterion: Criterion) -> ClassSums:
        dispersion = 1.0 if self.dispersion is None else self.dispersion
        return reduce(add, (ClassSums.of(block, criterion.name, dispersion) for block in in_blocks(branches)))

    def positive(self, totals: np.ndarray, wanted: Value) -> Value:
        """The class asked for, the 1 of a 0/1 label, or the rarest (the last, on a tie)."""
        if wanted is None:
            if self.is_indicator:
                return self.classes[-1]
            shares = (totals[WEIGHT] / weight_in(totals)).round(9)  # balanced weights tie, and rows decide
            last_first = reversed(range(len(shares)))
            return self.classes[min(last_first, key=lambda place: (shares[place], totals[ROWS, place]))]
        return class_named(self.classes, wanted, "positive")

    def rates(self, cells: np.ndarray, positive: Value) -> np.ndarray:
        if positive not in self.classes:
            return np.zeros(cells.shape[2:])
        return ratio(cells[WEIGHT, self.classes.index(positive)], weight_in(cells))

    def bin_columns(self, bins: np.ndarray, positive: Value) -> dict[str, np.ndarray]:
        names = [value_text(name) for name in self.classes]
        columns = {"rows": rows_in(bins).astype(np.int64)}
        columns |= {f"rows_{name}": rows.astype(np.int64) for name, rows in zip(names, bins[ROWS], strict=True)}
        if self.moments is not None:
            columns["weight"] = weight_in(bins)
            columns |= {f"weight_{name}": weights for name, weights in zip(names, bins[WEIGHT], strict=True)}
        rates, place = self.rates(bins, positive), self.classes.index(positive)
        evidence, terms = weights_of_evidence(bins)
        lift = ratio(rates, self.rates(bins.sum(-1), positive))
        return columns | {"rate": rates, "lift": lift, "woe": evidence[place], "iv": terms[place]}

    def bin_worth(self, bins: np.ndarray, totals: np.ndarray) -> np.ndarray:
        if len(self.classes) == 2:
            return information_value_terms(bins, totals)
        return -INFORMATION.weighted_impurity(np.maximum(bins, 0)) / weight_in(totals)

    def mix_keys(self, cells: np.ndarray) -> np.ndarray:
        """By the largest class, and then its share."""
        return 2 * cells[WEIGHT].argmax(0) + cells[WEIGHT].max(0) / weight_in(cells)

    def deviances(self, cells: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Each bin's G statistic."""
        counts = cells[ROWS]
        log_shares = np.log2(np.maximum(totals[ROWS] / rows_in(totals), 1e-300))
        bits_within = np.concatenate([ENTROPY.weighted(block) for block in in_blocks(counts)])
        return 2 * math.log(2) * (-log_shares @ counts - bits_within)

    def outcome_sums(self, cells: np.ndarray) -> np.ndarray:
        return cells[WEIGHT]

    def dealt(self, cells: np.ndarray, folds: int) -> np.ndarray:
        generator = np.random.default_rng(0)
        rows = rows_dealt(generator, cells[ROWS], folds)
        if self.dispersion is None:
            return rows[None]
        shares = generator.gamma(rows / np.maximum(self.dispersion - 1, 1e-9)[:, None, None]) + 1e-12 * rows
        return np.stack([rows, ratio(shares, shares.sum(1, keepdims=True)) * cells[WEIGHT, :, None]])

    def holdout_savings(
        self, trained: np.ndarray, overall: np.ndarray, held_out: np.ndarray, criterion: Criterion
    ) -> np.ndarray:
        loss = IMPURITIES[criterion.name].loss
        rates, usual = (ratio(cells[WEIGHT], weight_in(cells)) for cells in (trained, overall))
        if criterion == INFORMATION:
            # A class that a branch never had would cost infinitely much. At this rate it costs more than noise gains.
            rates = np.where(rates > 0, rates, usual / (rows_in(trained) + 2))
        return (held_out[WEIGHT] * (loss(usual) - loss(rates))).sum(0)

    def change(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """The most that any class's share moved."""
        moved = ratio(after[WEIGHT], weight_in(after)) - ratio(before[WEIGHT], weight_in(before))
        return float(np.abs(moved).max()), log_p_of_table(np.stack([before[ROWS], after[ROWS]]))

    def leak_reason(
        self, cells: np.ndarray, missing: np.ndarray, totals: np.ndarray, single_valued: np.ndarray | None
    ) -> str | None:
        return one_sided_leak(self.classes, cells, missing, totals, single_valued)

    def order_means_nothing(self, cells: np.ndarray) -> bool:
        counts = cells[ROWS]
        if (log_p := log_p_of_table(counts)) > math.log(0.05):
            return False  # which spares most columns the sums of their luck
        bits = ENTROPY.weighted(counts)
        lost_by_joining = ENTROPY.weighted(counts[:, 1:] + counts[:, :-1]) - bits[1:] - bits[:-1]
        beyond_luck = counts.sum() * (ENTROPY.gain(counts) - multiway_luck(Margins.of(counts), INFORMATION))
        return jumps_like_codes(ratio(counts, counts.sum(0)), lost_by_joining, beyond_luck, log_p, len(counts) - 1)


def class_named(classes: Sequence[Value], wanted: Value, option: str) -> Value:
    """By its value or by its text."""
    for name in classes:
        if name == wanted or value_text(name) == value_text(wanted):
            return name
    known = nearest(wanted, map(value_text, classes))
    raise SparksplitError(f"{option} is {wanted!r}, which is not a class of the label. {known}")


def class_counts(statistic: TargetStatistic) -> ClassCounts:
    """For what only a label of classes has."""
    if not isinstance(statistic, ClassCounts):
        raise SparksplitError("This needs a label of classes.")
    return statistic
