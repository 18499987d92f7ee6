"""Tests of one feature's change between two periods."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram
from sparksplit.schema.cells import ROWS, WEIGHT, summed_by
from sparksplit.splitting.binning import DEFAULT_BINS, quantile_groups
from sparksplit.statistics.classes.evidence import weights_of_evidence
from sparksplit.statistics.classes.independence import log_p_of_table
from sparksplit.statistics.tails import log_chi_square_tail

_MOST_CATEGORIES = 1000  # each costs a test
_LEAST_BIN_ROWS = 20  # for a rate or a share to mean anything


@dataclass(frozen=True)
class Drift:
    psi: float
    distribution_log_p: float
    missing_share: float
    baseline_missing_share: float
    missing_log_p: float
    rate_change: float  # in the bin that moved most surely
    rate_log_p: float


def drift(today: Histogram, baseline: Histogram) -> Drift:
    whole = type(today).merged([today, baseline])
    now, before = _in_common_bins(today.under(whole.statistic), baseline.under(whole.statistic), whole)
    sizes = np.stack([now.sum(1), before.sum(1)], 1)  # (layer, period, bin), with the periods in the place of classes
    _, psi_terms = weights_of_evidence(sizes[..., sizes[ROWS].any(0)])  # PSI is the information value for the period
    missing_rows, present_rows = sizes[ROWS, :, -1], sizes[ROWS, :, :-1].sum(-1)
    missing_shares = sizes[WEIGHT, :, -1] / sizes[WEIGHT].sum(-1)
    testable = np.flatnonzero(sizes[ROWS].min(0) >= _LEAST_BIN_ROWS)
    changes = [whole.statistic.change(before[..., place], now[..., place]) for place in testable]
    rate_change, _ = min(changes, key=lambda change: change[1], default=(0.0, 0.0))
    return Drift(
        psi=max(float(psi_terms[0].sum()), 0.0),
        distribution_log_p=log_p_of_table(sizes[ROWS]),
        missing_share=missing_shares[0],
        baseline_missing_share=missing_shares[1],
        missing_log_p=log_p_of_table(np.stack([missing_rows, present_rows])),
        rate_change=rate_change,
        rate_log_p=_combined([log_p for _, log_p in changes]),
    )


def stability_terms(later: np.ndarray, earlier: np.ndarray) -> tuple[np.ndarray, float]:
    """From (layer, bin) twice: each bin's term of PSI, and ln of the chance of such a change if there was none."""
    sizes = np.stack([later, earlier], 1)  # PSI is the information value, with the periods in the place of classes
    is_used, terms = sizes[ROWS].any(0), np.zeros(sizes.shape[-1])
    terms[is_used] = np.maximum(weights_of_evidence(sizes[..., is_used])[1][0], 0)
    return terms, log_p_of_table(sizes[ROWS])


def _in_common_bins(today: Histogram, baseline: Histogram, whole: Histogram) -> list[np.ndarray]:
    """Both periods' cells, missing last: in the baseline's deciles, or in the categories that are not rare."""
    periods = (today, baseline)
    if isinstance(whole, NumericHistogram):
        places = [np.searchsorted(whole.high, one.low) for one in periods if isinstance(one, NumericHistogram)]
        sizes = np.bincount(places[1], baseline.sizes, len(whole)) if len(baseline) else whole.sizes
        bin_of = quantile_groups(sizes, DEFAULT_BINS)
    else:
        assert isinstance(whole, CategoricalHistogram)
        whole = whole.sorted()
        places = [
            pc.index_in(one.values, whole.values).to_numpy() for one in periods if isinstance(one, CategoricalHistogram)
        ]
        place_by_size = np.argsort(np.argsort(-whole.sizes, kind="stable"))
        own_bins = min(_MOST_CATEGORIES, int((whole.sizes >= _LEAST_BIN_ROWS).sum()))
        bin_of = np.minimum(place_by_size, own_bins)
    bins = int(bin_of.max(initial=-1)) + 1
    return [
        np.concatenate([summed_by(bin_of[own], period.cells, bins), period.missing[..., None]], -1)
        for own, period in zip(places, periods, strict=True)
    ]


def _combined(log_ps: list[float]) -> float:
    """Catches both one bin that moved far (Bonferroni) and many that moved a little (Fisher)."""
    if not log_ps:
        return 0.0
    one, many = min(log_ps) + math.log(len(log_ps)), log_chi_square_tail(-2 * sum(log_ps), 2 * len(log_ps))
    return min(0.0, min(one, many) + math.log(2))
