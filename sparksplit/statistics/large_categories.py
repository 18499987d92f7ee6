"""Score a category with too many values to list, from summaries of disjoint parts of its values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.counting.bins import Windows
from sparksplit.counting.histograms import CategoricalHistogram
from sparksplit.counting.statistic import AdditiveTest, BranchSums
from sparksplit.limits import MAX_LISTED_BYTES, MAX_LISTED_VALUES
from sparksplit.schema.cells import ROWS, remainder, rows_in, summed_by
from sparksplit.statistics.categorical import category_rule, in_two_sets, whole_feature
from sparksplit.statistics.entities import FoldSums
from sparksplit.statistics.features import FeatureStatistics, Scorer

_LISTED = 100
_POOL_CELLS = 2**15  # for two sets: enough pools that pooling costs almost no gain


@dataclass(frozen=True, eq=False)
class Summary:
    """Its size does not grow with the number of values."""

    largest: CategoricalHistogram  # with the missing rows
    values: int
    every_value: BranchSums
    large_values: BranchSums  # those that meet `min_leaf`
    test: AdditiveTest
    pool_ids: np.ndarray  # for two-set splits: values whose labels are nearly alike count as one
    pools: np.ndarray  # (layer, stratum, pool)
    folds: FoldSums | None  # under an entity

    @property
    def nbytes(self) -> int:
        return self.largest.nbytes + self.pools.nbytes

    @classmethod
    def merged(cls, parts: Sequence[Summary], windows: Windows | None = None) -> Summary:
        largest = CategoricalHistogram.merged([part.largest for part in parts])
        pool_ids, pools = _pooled(
            np.concatenate([part.pool_ids for part in parts]), np.concatenate([part.pools for part in parts], -1)
        )
        folds = [part.folds for part in parts if part.folds]
        return cls(
            largest=_largest(largest),
            values=sum(part.values for part in parts),
            every_value=reduce(add, (part.every_value for part in parts)),
            large_values=reduce(add, (part.large_values for part in parts)),
            test=reduce(add, (part.test for part in parts)),
            pool_ids=pool_ids,
            pools=pools,
            folds=reduce(add, folds) if folds else None,
        )


def summarise(histogram: CategoricalHistogram, scorer: Scorer, fold_totals: np.ndarray | None) -> Summary:
    """Some of the values of the feature whose totals the scorer has."""
    folds = None
    if histogram.by_fold and fold_totals is not None:
        folds, histogram = FoldSums.of_values(histogram.with_missing(), fold_totals, scorer), histogram.pooled()
    cells = histogram.with_missing()
    every_value = scorer.sums(cells)
    large_values = every_value if scorer.leaf_rows == 1 else scorer.sums(cells[..., rows_in(cells) >= scorer.leaf_rows])
    to_pool = histogram.cells if scorer.options.split == "binary" else histogram.cells[..., :0]
    pool_ids, pools = _pooled(_pool_ids(to_pool, scorer), to_pool)
    return Summary(
        _largest(histogram), len(histogram), every_value, large_values, scorer.null.test(cells), pool_ids, pools, folds
    )


def score_summary(summary: Summary, scorer: Scorer) -> FeatureStatistics:
    sums, histogram = summary.every_value, summary.largest.sorted()
    feature = whole_feature(histogram, summary.values, sums, summary.test.log_p(), scorer)
    if summary.folds:
        feature = summary.folds.applied_to(feature)
    limit = f"{MAX_LISTED_VALUES:,}" if summary.values > MAX_LISTED_VALUES else f"{MAX_LISTED_BYTES >> 20} MB"
    feature = feature.flagged(
        "truncated", f"it has {summary.values:,} values, past the {limit} that are listed with conditions"
    )
    if scorer.options.split == "binary":
        places = np.searchsorted(summary.pool_ids, _pool_ids(histogram.cells, scorer))
        feature = in_two_sets(feature, histogram, histogram.with_missing(summary.pools), places, sums, scorer)
        return replace(feature, bound=sums.gain)

    branches = summary.large_values
    small_values = remainder(sums.totals, branches.totals)
    if small_values[ROWS].any():
        branches += scorer.sums(small_values[..., None])
    rule = category_rule(histogram, np.arange(len(histogram)), len(histogram), scorer)
    split = scorer.split(rule, histogram.with_missing(), branches)
    return replace(feature, split=split, bound=sums.gain, luck=scorer.multiway_luck(branches))


def _largest(histogram: CategoricalHistogram) -> CategoricalHistogram:
    if len(histogram) <= _LISTED:
        return histogram
    ranked = pa.table({"rows": histogram.sizes, "value": histogram.values})
    places = pc.select_k_unstable(ranked, _LISTED, [("rows", "descending"), ("value", "ascending")])
    return histogram.taken(places.to_numpy().astype(np.intp))


def _pool_ids(cells: np.ndarray, scorer: Scorer) -> np.ndarray:
    steps = max(_POOL_CELLS // cells.shape[1] ** 2, 2)
    return np.rint(scorer.statistic.mix_keys(cells) * steps).astype(np.int64)


def _pooled(ids: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, slots = np.unique(ids, return_inverse=True)
    return distinct, summed_by(slots, cells, len(distinct))
