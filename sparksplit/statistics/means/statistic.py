"""The moments of a numeric label, as a target statistic. `moments.py` describes its cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sparksplit.counting.statistic import TargetStatistic
from sparksplit.errors import SparksplitError
from sparksplit.schema.cells import ROWS, WEIGHT, rows_in, weight_in
from sparksplit.schema.values import Json, Value
from sparksplit.splitting.criterion import Criterion
from sparksplit.statistics.codes import jumps_like_codes
from sparksplit.statistics.folds import rows_dealt
from sparksplit.statistics.means.additive import LeastSquaresFit
from sparksplit.statistics.means.criterion import Variance
from sparksplit.statistics.means.leaks import marks_the_usual_value, orders_the_label
from sparksplit.statistics.means.moments import (
    PLAIN_LAYERS,
    SQUARES,
    SUM,
    by_squared_weight,
    layers_of,
    moved,
    offsets,
    per,
    squared_deviations,
    variances,
)
from sparksplit.statistics.means.null import ShuffledNumbers
from sparksplit.statistics.means.shape import Shape
from sparksplit.statistics.means.sketch import Sketch
from sparksplit.statistics.means.sums import MeanSums

# What adding many rows may leave: of a mean's distance from the centre, and of a variance against that squared.
_MEAN_ROUNDING, _ROUNDING = 1e-13, 1e-11
_MIX_SCALE = 16  # brings a few standard deviations into the range of a share
_REMEMBERED_SUMS = 256


@dataclass(frozen=True, eq=False)
class Moments(TargetStatistic):
    centre: float
    low: float  # of the label; infinite without rows
    high: float
    sketch: Sketch

    @classmethod
    def of(cls, labels: np.ndarray, rows: np.ndarray | None, weights: np.ndarray | None) -> tuple[Moments, np.ndarray]:
        """With the (layer, row) amounts of those labels."""
        low, high, centre = labels.min(initial=np.inf), labels.max(initial=-np.inf), 0.0
        if len(labels):
            sizes = rows if weights is None else weights
            mean = low + np.average(labels - low, weights=sizes)
            centre = _round_centre(mean, np.average((labels - mean) ** 2, weights=sizes))
        layers = layers_of(labels - centre, rows, weights)
        return cls(centre, float(low), float(high), Sketch.of(labels, layers)), layers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sketch.cells), 1

    @property
    def width(self) -> int:
        return self.shape[0]

    @property
    def repeats_rows(self) -> bool:
        return self.shape[0] == PLAIN_LAYERS

    @property
    def strata(self) -> Sequence[Value]:
        return ()

    @property
    def squared_weights(self) -> None:
        """Its cells hold them."""

    def combined(self, others: Sequence[Moments]) -> Moments:
        return _combined((self, *others)) if others else self

    def aligned(self, cells: np.ndarray, wanted: Moments) -> np.ndarray:
        return moved(cells, wanted.centre - self.centre)

    def same_labels(self, first: np.ndarray, second: np.ndarray) -> bool:
        allowed = 1e-6 * (np.abs(first[SUM]) + first[WEIGHT] * math.sqrt(self._variance.unit))
        return super().same_labels(first, second) and bool((np.abs(first[SUM] - second[SUM]) <= allowed).all())

    def to_plain(self, totals: np.ndarray) -> Json:
        extremes = [self.low, self.high] if self.low <= self.high else []
        return {"centre": self.centre, "range": extremes, "sketch": self.sketch.to_plain(), "totals": totals.tolist()}

    @classmethod
    def from_plain(cls, plain: Json) -> Moments:
        low, high = plain["range"] or (math.inf, -math.inf)
        return cls(plain["centre"], low, high, Sketch.from_plain(plain["sketch"]))

    def varies(self, totals: np.ndarray) -> bool:
        """Far from the centre, rounding could hide the spread of some of its rows; so only their own count can tell."""
        return bool(self.low < self.high and rows_in(totals) > 1)

    @cached_property
    def _shape(self) -> Shape:
        return Shape.of(self.sketch.cells)

    @cached_property
    def _variance(self) -> Variance:
        return Variance(self._shape, float(variances(self.sketch.cells.sum(-1))) or 1.0)

    def criterion(self, name: str) -> Variance:
        return self._variance

    @property
    def information(self) -> Variance:
        return self._variance

    def information_of_bits(self, bits: float) -> float:
        """The R² of two normal variables that share as many (Linfoot 1957)."""
        return 1 - 4**-bits

    def null(self, totals: np.ndarray) -> ShuffledNumbers:
        return ShuffledNumbers(totals, self._shape)

    def additive_fit(self, tables: np.ndarray) -> LeastSquaresFit:
        return LeastSquaresFit(tables, self._variance.unit)

    def sums(self, branches: np.ndarray, criterion: Criterion) -> MeanSums:
        return MeanSums.of(branches, self._variance)

    def positive(self, totals: np.ndarray, wanted: Value) -> None:
        if wanted is not None:
            raise SparksplitError(
                "positive names a class, and this label is taken as a number, which has a mean. Leave positive out, "
                "or list the label in categorical."
            )

    def rates(self, cells: np.ndarray, positive: Value) -> np.ndarray:
        return means_of(cells, self.centre)

    def bin_columns(self, bins: np.ndarray, positive: Value) -> dict[str, np.ndarray]:
        columns = {"rows": rows_in(bins).astype(np.int64)}
        if self.shape[0] > PLAIN_LAYERS:
            columns["weight"] = weight_in(bins)
        return columns | {"mean": self.rates(bins, None), "std": deviations_of(bins)}

    def bin_worth(self, bins: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return (offsets(bins) - offsets(totals)) ** 2 * weight_in(bins) / (weight_in(totals) * self._variance.unit)

    def mix_keys(self, cells: np.ndarray) -> np.ndarray:
        return np.arcsinh(offsets(cells) / _power_of_two(self._variance.unit)) / _MIX_SCALE

    def deviances(self, cells: np.ndarray, totals: np.ndarray) -> np.ndarray:
        about_totals = moved(cells, float(offsets(totals)) - self._shape.offset)
        return 2 * math.log(2) * self._shape.bits(about_totals)

    def outcome_sums(self, cells: np.ndarray) -> np.ndarray:
        return cells[SUM] / math.sqrt(self._variance.unit)

    def dealt(self, cells: np.ndarray, folds: int) -> np.ndarray:
        """Each fold's sum is drawn from a normal distribution with the bin's own spread."""
        generator, sizes = np.random.default_rng(0), cells[ROWS, 0]
        rows = rows_dealt(generator, cells[ROWS], folds)[0]
        shares = per(rows, sizes)
        row_variance = per(squared_deviations(cells), sizes - 1) * per(by_squared_weight(cells)[0], cells[WEIGHT, 0])
        noise = generator.normal(0, np.sqrt(rows * row_variance))
        by_fold = cells[:, :, None] * shares
        by_fold[ROWS, 0] = rows
        by_fold[SUM, 0] += noise - shares * noise.sum(0)
        return by_fold

    def holdout_savings(
        self, trained: np.ndarray, overall: np.ndarray, held_out: np.ndarray, criterion: Criterion
    ) -> np.ndarray:
        usual, weights = offsets(overall), held_out[WEIGHT, 0]
        means, sums = offsets(trained) - usual, held_out[SUM, 0] - usual * weights
        return means * (2 * sums - means * weights) / self._variance.unit

    def change(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """How far the mean moved."""
        both = np.stack([before, after], -1)
        has_spread = squared_deviations(before + after) > _ROUNDING * self._variance.unit * weight_in(before + after)
        log_p = self.null(before + after).log_p_apart(both) if has_spread else 0.0
        return float(abs(offsets(after) - offsets(before))), log_p

    def leak_reason(
        self, cells: np.ndarray, missing: np.ndarray, totals: np.ndarray, single_valued: np.ndarray | None
    ) -> str | None:
        is_mostly_present = missing[ROWS, 0] < totals[ROWS, 0] / 2
        if single_valued is not None and is_mostly_present and orders_the_label(cells):
            return "it puts the rows in nearly the same order as the label does"
        bins = np.concatenate([cells, missing[..., None]], -1)
        if (usual := marks_the_usual_value(bins, self.sketch.cells, self._variance.unit)) is None:
            return None
        return f"it tells the rows whose label is {float(_label_at(usual, self.centre)):g} from the others"

    def extreme_rows(self, most: float) -> tuple[int, float, float]:
        """Up to `most` rows that hold over half of the variance: how many, their share, and the furthest label."""
        cells = moved(self.sketch.cells, self._shape.offset)
        squares, sizes = cells[SQUARES, 0], rows_in(cells)
        order = np.argsort(-squares / sizes)
        shares, rows = per(np.cumsum(squares[order]), squares.sum()), np.cumsum(sizes[order])
        last, mean = int((shares > 0.5).argmax()), self.centre + self._shape.offset
        furthest = self.high if self.high - mean > mean - self.low else self.low
        return int(rows[last]) if shares[last] > 0.5 and rows[last] <= most else 0, float(shares[last]), furthest

    def order_means_nothing(self, cells: np.ndarray) -> bool:
        bits = self._shape.bits
        beyond_luck = bits(cells).sum() - bits(cells.sum(-1)) - (cells.shape[-1] - 1) / (2 * math.log(2))
        lost_by_joining = bits(cells[..., 1:]) + bits(cells[..., :-1]) - bits(cells[..., 1:] + cells[..., :-1])
        log_p = self.null(cells.sum(-1)).log_p(cells)
        return jumps_like_codes(offsets(cells)[None], lost_by_joining, beyond_luck, log_p, degrees=1)


def means_of(cells: np.ndarray, centre: float) -> np.ndarray:
    """Per bin."""
    return _label_at(offsets(cells), centre)


def deviations_of(cells: np.ndarray) -> np.ndarray:
    """Per bin: the standard deviation of its rows, not that of a sample."""
    spread = variances(cells)
    return np.sqrt(np.where(spread > _ROUNDING * offsets(cells) ** 2, spread, 0.0))


def _label_at(offset: np.ndarray | float, centre: float) -> np.ndarray:
    """Rows that are all 0 have a mean of just that."""
    return np.where(np.abs(centre + offset) > _MEAN_ROUNDING * abs(centre), centre + offset, 0.0)


def _power_of_two(variance: float) -> float:
    """Near the standard deviation."""
    return math.ldexp(0.5, math.frexp(math.sqrt(variance))[1])


def _round_centre(mean: float, variance: float) -> float:
    """Near the mean, in few digits: most parts of a table then share it, and whole numbers add up exactly."""
    return float(mean - math.remainder(mean, _power_of_two(variance)) if variance else mean)


@lru_cache(_REMEMBERED_SUMS)
def _combined(parts: tuple[Moments, ...]) -> Moments:
    """Remembered, since every feature of a scan adds up the same parts."""
    first = next((part for part in parts if part.low <= part.high), parts[0])
    low, high, centre = min(part.low for part in parts), max(part.high for part in parts), first.centre
    if any(part.centre != centre for part in parts):
        totals = np.sum([part.aligned(part.sketch.cells.sum(-1), first) for part in parts], 0)
        centre = _round_centre(centre + float(offsets(totals)), float(variances(totals)))
    return Moments(centre, low, high, Sketch.merged([part.sketch.moved(centre - part.centre) for part in parts]))
