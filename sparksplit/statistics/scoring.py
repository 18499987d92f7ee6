"""From a merged histogram to a feature's statistics. On Spark this runs inside pandas UDFs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram, Totals
from sparksplit.counting.request import Group, Key
from sparksplit.limits import MAX_LISTED_VALUES
from sparksplit.options.table import Options
from sparksplit.schema.columns import Column
from sparksplit.statistics.categorical import score_categories
from sparksplit.statistics.entities import category_for_new_entities, number_for_new_entities
from sparksplit.statistics.features import FeatureStatistics, Scorer
from sparksplit.statistics.ids import category_id_reason, number_id_reason
from sparksplit.statistics.large_categories import Summary, score_summary, summarise
from sparksplit.statistics.numeric import score_numbers
from sparksplit.statistics.small_categories import with_guarded_split


def score(histogram: Histogram, column: Column, options: Options, for_tree: bool = False) -> FeatureStatistics:
    pooled = histogram.pooled()
    scorer = Scorer(column, options, histogram.statistic, pooled.totals)
    if isinstance(histogram, CategoricalHistogram):
        if len(histogram) > MAX_LISTED_VALUES:
            return score_summary(summarise(histogram, scorer, histogram.totals), scorer)
        if not column.levels:
            return _category(histogram.sorted(), scorer, for_tree)
        histogram = histogram.in_declared_order(column)
        pooled = histogram.pooled()
    assert isinstance(histogram, NumericHistogram) and isinstance(pooled, NumericHistogram)
    feature = score_numbers(pooled, scorer)
    return number_for_new_entities(feature, histogram, scorer) if histogram.by_fold else feature


def _category(histogram: CategoricalHistogram, scorer: Scorer, for_tree: bool) -> FeatureStatistics:
    feature = score_categories(histogram.pooled(), scorer)
    if histogram.by_fold:
        feature = category_for_new_entities(feature, histogram, scorer)
    return with_guarded_split(feature, histogram, scorer) if for_tree else feature


@dataclass(frozen=True)
class Scoring:
    """The steps that a scan ends with."""

    columns: Mapping[str, Column]
    options: Options
    for_tree: bool = False  # that must hold on new rows

    def whole(self, key: Key, histogram: Histogram) -> FeatureStatistics:
        return score(histogram, self.columns[key.feature], self.options, self.for_tree)

    def bucket(
        self, totals: Mapping[Group, Totals], buckets: int, key: Key, histogram: CategoricalHistogram
    ) -> Summary:
        whole = totals[key.group]
        histogram = histogram.under(whole.statistic)
        histogram = histogram.taken(np.flatnonzero(histogram.sizes))  # only a changed input has rows of other strata
        scorer = Scorer(self.columns[key.feature], self.options, whole.statistic, whole.cells)
        return summarise(histogram, scorer, whole.by_fold)

    def buckets(self, key: Key, summary: Summary) -> FeatureStatistics:
        statistic, totals = summary.largest.statistic, summary.every_value.totals
        return score_summary(summary, Scorer(self.columns[key.feature], self.options, statistic, totals))


def is_id_like(histogram: Histogram, column: Column) -> bool:
    """The flag alone, without scoring every feature."""
    statistic = histogram.statistic
    if isinstance(histogram, CategoricalHistogram):
        sums = statistic.sums(histogram.with_missing(), statistic.information)
        return not column.levels and bool(category_id_reason(histogram, len(histogram), sums, column))
    assert isinstance(histogram, NumericHistogram)
    if not len(histogram) or not number_id_reason(histogram, column, log_p=0.0):
        return False
    options = Options(criterion=statistic.information.name)
    return not statistic.varies(histogram.totals) or "id_like" in score(histogram, column, options).flags
