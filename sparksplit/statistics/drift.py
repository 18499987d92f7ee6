"""Tests of one feature's change between two periods. Arrays of both have the baseline first."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from sparksplit.counting.distributions import merged_finely
from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram
from sparksplit.schema.cells import ROWS, WEIGHT, ratio, summed_by
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value, python_values, value_text
from sparksplit.splitting.binning import DEFAULT_BINS, ends_beside_heavy, quantile_ends
from sparksplit.statistics.bin_tables import MISSING, interval_names
from sparksplit.statistics.classes.evidence import weights_of_evidence
from sparksplit.statistics.classes.impurity import ENTROPY
from sparksplit.statistics.classes.independence import log_p_of_table
from sparksplit.statistics.tails import log_chi_square_tail

_MOST_CATEGORIES = 1000
_LEAST_BIN_ROWS = 20  # for a rate or a share to mean anything
RARE, NEW = "(rare values)", "(values seen nowhere else)"


class Shift(NamedTuple):
    """Where a number moved most surely."""

    level: float  # of a quantile
    values: tuple[Value, Value]  # at that level
    cut: Value
    shares_above: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Drift:
    """Of a distribution."""

    names: list[str]  # of the bins, with that of missing rows last
    shares: np.ndarray  # (period, bin)
    psi_terms: np.ndarray
    log_p: float  # of the values that are present
    missing_log_p: float
    kolmogorov_smirnov: float | None = None
    shift: Shift | None = None

    @property
    def psi(self) -> float:
        return float(self.psi_terms.sum())

    @property
    def jensen_shannon(self) -> float:
        return math.sqrt(ENTROPY.gain(self.shares))


class RateChange(NamedTuple):
    """Of the label's rate or mean, in the bin where it moved most surely."""

    size: float
    log_p: float
    bin: str = ""
    of_class: Value = None
    levels: tuple[float, float] = (0.0, 0.0)


def stability_terms(later: np.ndarray, earlier: np.ndarray) -> tuple[np.ndarray, float]:
    """From (layer, bin) twice: each bin's term of PSI, and ln of the chance of such a change if there was none."""
    sizes = np.stack([later, earlier], 1)  # PSI is the information value, with the periods in the place of classes
    is_used, terms = sizes[ROWS].any(0), np.zeros(sizes.shape[-1])
    terms[is_used] = np.maximum(weights_of_evidence(sizes[..., is_used])[1][0], 0)
    rows = np.rint(ratio(sizes[WEIGHT], sizes[WEIGHT].sum(1, keepdims=True)) * sizes[ROWS].sum(1, keepdims=True))
    return terms, log_p_of_table(rows)


def drift(today: Histogram, baseline: Histogram, column: Column) -> Drift:
    """Of two distributions."""
    whole, cells = _side_by_side(today, baseline)
    sizes, missing = cells[:, 0], np.stack([baseline.missing[:, 0], today.missing[:, 0]], 1)
    names, binned = _in_bins(whole, sizes, column)
    with_missing = np.concatenate([binned, missing[..., None]], -1)
    terms, _ = stability_terms(with_missing[:, 1], with_missing[:, 0])
    log_ps, distance, shift = [log_p_of_table(binned[ROWS])], None, None
    if isinstance(whole, CategoricalHistogram):
        log_ps.append(log_p_of_table(sizes[ROWS]))
    elif isinstance(whole, NumericHistogram) and sizes[ROWS].any(1).all():
        ends = _with_tails(whole)
        log_ps.append(log_p_of_table(summed_by(ends.searchsorted(np.arange(len(whole))), sizes[ROWS], len(ends) + 1)))
        running = np.cumsum(sizes[WEIGHT], 1) / sizes[WEIGHT].sum(1, keepdims=True)
        distance, shift = float(np.abs(running[1] - running[0]).max()), _shift(whole, sizes[ROWS], running, column)
    return Drift(
        names=[*names, MISSING],
        shares=with_missing[WEIGHT] / with_missing[WEIGHT].sum(1, keepdims=True),
        psi_terms=terms,
        log_p=min(min(log_ps) + math.log(len(log_ps)), 0.0),
        missing_log_p=log_p_of_table(np.stack([missing[ROWS], sizes[ROWS].sum(1)])),
        kolmogorov_smirnov=distance,
        shift=shift,
    )


def rate_change(today: Histogram, baseline: Histogram, column: Column, positive: Value) -> RateChange:
    """Of two histograms of labelled rows. Each bin's label is tested against the period."""
    whole, cells = _side_by_side(today, baseline)
    names, bin_of = _bins(whole, cells[ROWS].sum(0), column)
    missing = np.stack([own.statistic.aligned(own.missing, whole.statistic) for own in (baseline, today)], -1)
    binned = np.concatenate([summed_by(bin_of, cells, len(names)), missing[..., None]], -1)
    testable = np.flatnonzero(binned[ROWS].sum(0).min(0) >= _LEAST_BIN_ROWS)
    changes = [whole.statistic.change(binned[:, :, 0, place], binned[:, :, 1, place]) for place in testable]
    if not changes:
        return RateChange(0.0, 0.0)
    surest = min(range(len(changes)), key=lambda at: changes[at][1])
    place, log_p = testable[surest], _combined([log_p for _, log_p in changes])
    if len(classes := whole.statistic.strata) > 2 or (classes and positive not in classes):
        positive = max(classes, key=lambda name: np.ptp(whole.statistic.rates(binned[..., place], name)))
    before, now = whole.statistic.rates(binned[..., place], positive).tolist()
    return RateChange(changes[surest][0], log_p, [*names, MISSING][place], positive, (before, now))


def overlap(first: Histogram, second: Histogram) -> float:
    """How much of two distributions' values is common to both: from 0 for apart, to 1 for alike."""
    whole, cells = _side_by_side(first, second)
    shares = ratio(cells[ROWS, 0], cells[ROWS, 0].sum(1, keepdims=True))
    if isinstance(whole, NumericHistogram):
        return 1 - float(np.abs(np.cumsum(shares[1] - shares[0])).max(initial=0))
    return float(shares.min(0).sum())


def _side_by_side(today: Histogram, baseline: Histogram) -> tuple[Histogram, np.ndarray]:
    """Their sum, and (layer, stratum, period, bin) in its bins."""
    whole, periods = merged_finely([baseline, today]).sorted(), []
    for own in (baseline, today):
        if isinstance(whole, NumericHistogram) and isinstance(own, NumericHistogram):
            places = whole.high.searchsorted(own.low)
        else:
            assert isinstance(whole, CategoricalHistogram) and isinstance(own, CategoricalHistogram)
            places = pc.index_in(own.values, whole.values).to_numpy()
        periods.append(summed_by(places, own.statistic.aligned(own.cells, whole.statistic), len(whole)))
    return whole, np.stack(periods, 2)


def _bins(whole: Histogram, rows: np.ndarray, column: Column) -> tuple[list[str], np.ndarray]:
    """Names, and the bin of each of the `whole`'s: the baseline's deciles, or common categories and then the rare."""
    if not len(whole):
        return [], np.zeros(0, np.intp)
    if isinstance(whole, NumericHistogram):
        ends = ends_beside_heavy(rows[0] if rows[0].any() else rows[1], DEFAULT_BINS)
        if not len(ends):  # a constant's bin must not hide other values
            ends = quantile_ends(rows.sum(0), DEFAULT_BINS)
        return interval_names(column, whole.joined(ends)), ends.searchsorted(np.arange(len(whole)))
    assert isinstance(whole, CategoricalHistogram)
    expected = whole.sizes * (rows.sum(1).min() or rows.sum()) / rows.sum()  # in the smaller period
    has_bin = (
        (expected >= _LEAST_BIN_ROWS) | (len(whole) <= DEFAULT_BINS) | (ratio(rows, rows.sum(1)[:, None]).max(0) >= 0.1)
    )
    own = np.argsort(-whole.sizes * has_bin, kind="stable")[: min(int(has_bin.sum()), _MOST_CATEGORIES)]
    bin_of = np.full(len(whole), len(own))
    bin_of[own] = np.arange(len(own))
    return [*(value_text(value, column.type) for value in python_values(whole.values.take(own))), RARE], bin_of


def _in_bins(whole: Histogram, sizes: np.ndarray, column: Column) -> tuple[list[str], np.ndarray]:
    """(layer, period, bin). A row's rare value is new if no other row of the baseline has it (Good 1953)."""
    names, bin_of = _bins(whole, sizes[ROWS], column)
    if isinstance(whole, NumericHistogram) or not names:
        return names, summed_by(bin_of, sizes, len(names))
    is_rare = bin_of == len(names) - 1
    periods = [
        summed_by(bin_of + (is_rare & (sizes[ROWS, 0] <= own_rows)), sizes[:, period], len(names) + 1)
        for period, own_rows in enumerate((1, 0))
    ]
    return [*names, NEW], np.stack(periods, 1)


def _with_tails(whole: NumericHistogram) -> np.ndarray:
    """Ends that see past a heavy value, such as 0, and into both tails."""
    sizes = whole.sizes
    is_heavy = sizes > sizes.sum() / DEFAULT_BINS
    tails = _LEAST_BIN_ROWS * 8.0 ** np.arange(12)
    tails = tails[tails < sizes.sum() / DEFAULT_BINS]
    heavy = np.flatnonzero(is_heavy)
    ends = [
        quantile_ends(sizes * ~is_heavy, DEFAULT_BINS),
        np.cumsum(sizes).searchsorted(np.append(tails, sizes.sum() - tails)),
        heavy,
        heavy - 1,
    ]
    return np.unique(np.clip(np.concatenate(ends), 0, max(len(sizes) - 2, 0)))


def _shift(whole: NumericHistogram, rows: np.ndarray, running: np.ndarray, column: Column) -> Shift | None:
    if len(whole) < 2:
        return None
    left = np.cumsum(rows, 1)[:, :-1]
    cut = int((ENTROPY.weighted(left) + ENTROPY.weighted(rows.sum(1, keepdims=True) - left)).argmin())
    lower, upper = sorted(running[:, cut])
    # The roundest level at which the two quantiles lie on different sides of the cut.
    level = next((at for at in (0.5, 0.25, 0.75, 0.1, 0.9, 0.05, 0.95, 0.01, 0.99) if lower < at <= upper), None)
    level = level or float(lower + upper) / 2
    before, now = (column.value_at(whole.high[min(own.searchsorted(level), len(whole) - 1)]) for own in running)
    (threshold,) = whole.rule_after([cut], column).shown
    return Shift(level, (before, now), threshold, (float(1 - running[0, cut]), float(1 - running[1, cut])))


def _combined(log_ps: list[float]) -> float:
    """Catches both one bin that moved far (Bonferroni) and many that moved a little (Fisher)."""
    one, many = min(log_ps) + math.log(len(log_ps)), log_chi_square_tail(-2 * sum(log_ps), 2 * len(log_ps))
    return min(0.0, min(one, many) + math.log(2))
