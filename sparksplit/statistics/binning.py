"""The steps that the scans of `fit_bins` end with. On Spark they run inside pandas UDFs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram, Totals
from sparksplit.counting.request import Group, Key
from sparksplit.statistics.crowding import crowded_bins
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.fitted_bins import Bins, Constraints, fitted_bins, straddling_bins
from sparksplit.statistics.flags import CHANGED
from sparksplit.statistics.ids import bins_to_sample
from sparksplit.statistics.large_categories import Summary
from sparksplit.statistics.passes import Pass
from sparksplit.statistics.scoring import Scoring

PASS_CELLS = 2**17  # of one feature; a table that fits is counted value by value
_COARSE_SHARE = 0.003  # of the rows: an edge inside a larger bin may be noticeably better


@dataclass(frozen=True, eq=False)
class Fit:
    """One feature's bins, and what scoring says of it."""

    feature: FeatureStatistics
    bins: Bins | None  # none while a fixed cut or a special value lies inside a bin of its histogram
    unsettled: NumericHistogram | None = None  # its whole histogram, if some bins must be counted again...
    opened: np.ndarray | None = None  # ...which are these


@dataclass(frozen=True)
class Fitting:
    scoring: Scoring
    constraints: Mapping[str, Constraints]

    def whole(self, key: Key, histogram: Histogram) -> Fit:
        feature = self.scoring.whole(key, histogram)
        column, constraints = feature.column, self.constraints[key.feature]
        if isinstance(histogram, CategoricalHistogram) and column.levels:
            histogram = histogram.in_declared_order(column)
        if not isinstance(histogram, NumericHistogram):
            return Fit(feature, self._bins(feature, feature.histogram))
        straddling = straddling_bins(histogram, column, constraints)
        fits_whole = feature.rows * feature.statistic.width <= PASS_CELLS
        coarse = crowded_bins(histogram, 0 if fits_whole else _COARSE_SHARE) if constraints.cuts is None else straddling
        opened = np.union1d(straddling, np.append(coarse, bins_to_sample(histogram, column)))
        bins = None if len(straddling) else self._bins(feature, histogram)
        return Fit(feature, bins, histogram, opened) if len(opened) else Fit(feature, bins)

    def bucket(
        self, totals: Mapping[Group, Totals], buckets: int, key: Key, histogram: CategoricalHistogram
    ) -> Summary:
        return self.scoring.bucket(totals, buckets, key, histogram)

    def buckets(self, key: Key, summary: Summary) -> Fit:
        feature = self.scoring.buckets(key, summary)
        return Fit(feature, self._bins(feature, feature.histogram))

    def _bins(self, feature: FeatureStatistics, histogram: Histogram) -> Bins:
        options, constraints = self.scoring.options, self.constraints[feature.column.name]
        # Among many classes no one rate is the one that must run one way, unless it was named.
        if len(feature.statistic.strata) > 2 and options.positive is None and len(constraints.directions) > 1:
            constraints = replace(constraints, directions=(0,))
        positive = feature.statistic.positive_or_default(feature.totals, options.positive)
        return fitted_bins(histogram, feature.column, constraints, positive, feature.unlisted)


@dataclass(frozen=True, eq=False)
class FitPass(Pass[Fit]):
    key: Key
    fit: Fit
    fitting: Fitting

    def finish(self, finer: NumericHistogram | None) -> Fit:
        assert self.fit.unsettled is not None
        if (spliced := self._spliced(self.fit.unsettled, finer)) is None:
            return Fit(self.fit.feature.flagged("input_changed", CHANGED), self.fit.bins)
        return self.fitting.whole(self.key, spliced)
