"""What a later pass does with the finer bins that it counts. On Spark this runs inside pandas UDFs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from sparksplit.counting.bins import Windows
from sparksplit.counting.histograms import Histogram, NumericHistogram
from sparksplit.counting.request import Key, Result
from sparksplit.options.table import Options
from sparksplit.statistics.features import FeatureStatistics, Scorer
from sparksplit.statistics.flags import CHANGED
from sparksplit.statistics.numeric import refined
from sparksplit.statistics.scoring import score


@dataclass(frozen=True, eq=False)
class Pass(ABC, Generic[Result]):
    """Over some bins of one histogram."""

    windows: Windows

    @property
    def by_fold(self) -> bool:
        """Whether it needs an entity's folds."""
        return False

    @abstractmethod
    def finish(self, finer: NumericHistogram | None) -> Result:
        """`finer` is None if the pass met no rows."""

    def _spliced(self, histogram: NumericHistogram, finer: NumericHistogram | None) -> NumericHistogram | None:
        """None if the rows are no longer those that were first counted."""
        opened = np.searchsorted(histogram.low, self.windows.low)
        return None if finer is None else histogram.spliced(opened, finer)


@dataclass(frozen=True, eq=False)
class HistogramPass(Pass[NumericHistogram | None]):
    histogram: NumericHistogram

    def finish(self, finer: NumericHistogram | None) -> NumericHistogram | None:
        return self._spliced(self.histogram, finer)


@dataclass(frozen=True, eq=False)
class FeaturePass(Pass[FeatureStatistics]):
    """Over a feature's bins that need a recount or, if there are none, those that could hide a better cut."""

    feature: FeatureStatistics
    options: Options
    slack: float = 0.0  # a hidden cut matters only if it beats the best by more
    kept_bins: int = 0  # of those that may still hide one, for the next pass

    @property
    def by_fold(self) -> bool:
        return bool(self.feature.recount and self.feature.recount.histogram.by_fold)

    def finish(self, finer: NumericHistogram | None) -> FeatureStatistics:
        if finer is not None and not self.by_fold:
            finer = finer.pooled()
        feature = self.feature
        assert feature.search
        spliced = self._spliced(feature.recount.histogram if feature.recount else feature.numeric_histogram(), finer)
        if spliced is None or finer is None:
            return replace(feature, search=replace(feature.search, recount=None)).flagged("input_changed", CHANGED)
        if feature.recount:
            return score(spliced, feature.column, self.options)
        scorer = Scorer(feature.column, self.options, feature.statistic, feature.totals)
        return refined(feature, spliced, finer, scorer, self.slack, self.kept_bins)


def finish_pass(passes: Mapping[Key, Pass[Result]], key: Key, finer: Histogram) -> Result:
    assert isinstance(finer, NumericHistogram)
    return passes[key].finish(finer)
