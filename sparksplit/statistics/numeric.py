"""Score an ordered feature from its bins, and improve the result with the finer bins of a later pass."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from sparksplit.counting.histograms import NumericHistogram
from sparksplit.limits import MAX_BINS, TIE
from sparksplit.schema.cells import rows_in, starts_after
from sparksplit.splitting.binning import quantile_ends
from sparksplit.splitting.mdl import mdl_cuts
from sparksplit.splitting.rule import Rule
from sparksplit.splitting.thresholds import Cut, Cuts
from sparksplit.statistics.crowding import needed_recount
from sparksplit.statistics.features import (
    BestSplit,
    CutSearch,
    FeatureStatistics,
    Scorer,
    kept_form,
    value_sizes,
)
from sparksplit.statistics.flags import number_flags

# A feature goes back to the driver with a compacted histogram: enough for charts, bin tables and the next pass.
_UNCOMPACTED_CELLS = 512
_KEPT_QUANTILES = 100
_MANY_STRATA, _KEPT_QUANTILES_OF_MANY = 20, 20
_KEPT_OPEN_EDGES = 48  # round the bins with the highest upper bounds


def score_numbers(histogram: NumericHistogram, scorer: Scorer) -> FeatureStatistics:
    feature = FeatureStatistics(
        scorer.column, histogram, scorer.totals, len(histogram), every_value_seen=bool(histogram.single_valued.all())
    )
    if not len(histogram) or not scorer.statistic.varies(scorer.totals):
        return replace(feature, kept=histogram.joined(quantile_ends(histogram.sizes, _KEPT_QUANTILES)))
    unknown = np.full(len(histogram), np.inf)
    feature, search, cut = _searched(feature, histogram, ~histogram.single_valued, unknown, scorer)
    is_mdl = scorer.options.split == "multiway"
    luck, log_p = scorer.null.best_cut(
        histogram.cells,
        histogram.missing,
        scorer.leaf_rows,
        None if is_mdl else scorer.criterion,
        cut.sides if cut else None,
    )
    return replace(
        feature,
        luck=feature.luck if is_mdl else luck,
        log_p=log_p,
        flags=number_flags(histogram, scorer.column, log_p),
        search=replace(search, recount=needed_recount(histogram, scorer.column)),
    )


def refined(
    feature: FeatureStatistics,
    spliced: NumericHistogram,
    finer: NumericHistogram,
    scorer: Scorer,
    slack: float,
    kept_bins: int,
) -> FeatureStatistics:
    """With the `finer` bins that were spliced into its histogram.

    Up to `kept_bins` bins stay apart for the next pass, of those that could beat the best cut by more than `slack`.
    """
    assert feature.search
    divisible = np.zeros(len(spliced), bool)
    divisible[np.searchsorted(spliced.low, finer.low[~finer.single_valued])] = True
    known = feature.search.upper_bounds[np.searchsorted(feature.numeric_histogram().high, spliced.low)]
    better, _, cut = _searched(feature, spliced, divisible, known, scorer, slack, kept_bins)
    if cut and not feature.held_out:
        # A bin may hide what no edge of the first histogram shows. Bonferroni's bound allows for every possible cut.
        log_p = scorer.null.log_p(cut.sides) + math.log(2 * feature.rows)
        better = replace(better, log_p=min(better.log_p, log_p))
    return _with_best_information(better, feature, scorer)


def without_open_bins(feature: FeatureStatistics, scorer: Scorer) -> FeatureStatistics:
    """Without the detail that was kept for a further pass."""
    if not feature.search or len(feature.search.upper_bounds) <= _UNCOMPACTED_CELLS:
        return feature
    histogram = feature.numeric_histogram()
    compact, _, _ = _searched(feature, histogram, np.zeros(len(histogram), bool), feature.search.upper_bounds, scorer)
    return _with_best_information(compact, feature, scorer)


def _with_best_information(later: FeatureStatistics, earlier: FeatureStatistics, scorer: Scorer) -> FeatureStatistics:
    """A compacted histogram has fewer cuts to offer than the first, so its intervals stand only if they are better."""
    if later.information > earlier.information or scorer.options.split == "multiway":
        return later
    return replace(
        later, information=earlier.information, information_luck=earlier.information_luck, intervals=earlier.intervals
    )


def _searched(
    feature: FeatureStatistics,
    histogram: NumericHistogram,
    divisible: np.ndarray,
    known: np.ndarray,
    scorer: Scorer,
    slack: float = math.inf,
    kept_bins: int = 1,
) -> tuple[FeatureStatistics, CutSearch, Cut | None]:
    """`known` bounds the gain inside each bin. Those that are `divisible` get a bound of their own, if it is lower."""
    cuts = Cuts(histogram.cells, histogram.missing, scorer.criterion, scorer.leaf_rows)
    cut = cuts.best()
    cut_gain = cut.gain if cut else 0.0
    upper_bounds = np.where(divisible, np.minimum(cuts.upper_bounds(divisible), known), known)
    upper_bounds[histogram.single_valued | (upper_bounds <= cut_gain + TIE)] = 0.0
    del cuts  # its running sums are as large as the histogram

    interval_ends = _interval_ends(histogram, cut, scorer)
    open_ends = _open_ends(upper_bounds > cut_gain + slack, kept_bins)
    ends = np.concatenate(
        [_kept_ends(histogram, upper_bounds), open_ends, interval_ends, [cut.last_left if cut else 0]]
    )
    compacted = histogram.joined(ends)
    search = CutSearch(cut_gain, np.maximum.reduceat(upper_bounds, starts_after(ends, len(histogram))))

    luck, information = feature.luck, scorer.statistic.information
    if scorer.options.split == "multiway":
        split = _in_intervals(compacted, histogram.rule_after(interval_ends, scorer.column), scorer)
        luck = (
            scorer.null.multiway_luck(value_sizes(compacted.by_branch(split.rule)), scorer.criterion) if split else 0.0
        )
    else:
        split = _at_cut(histogram, cut, scorer) if cut else None
    intervals = histogram.joined(interval_ends).with_missing()
    searched = replace(
        feature,
        kept=kept_form(compacted),
        split=split,
        search=search,
        bound=max(cut_gain, float(upper_bounds.max())),
        luck=luck,
        information=information.gain(intervals),
        intervals=intervals.shape[-1],
        information_luck=scorer.null.multiway_luck(value_sizes(intervals), information),
    )
    return searched, search, cut


def _interval_ends(histogram: NumericHistogram, cut: Cut | None, scorer: Scorer) -> np.ndarray:
    """Of the MDL intervals."""
    information = scorer.statistic.information
    if len(histogram) > MAX_BINS:  # a later pass's detail would only slow the search
        ends = np.union1d(quantile_ends(histogram.sizes, MAX_BINS), [cut.last_left if cut else 0])
        coarser = histogram.joined(ends)
        return ends[mdl_cuts(coarser.cells, coarser.most_values, information, scorer.leaf_rows)]
    values = histogram.most_values
    is_first_cut = scorer.criterion == information and not histogram.has_missing
    if is_first_cut and not (cut and information.cut_pays(cut.sides, values.sum() - 1)):
        return np.zeros(0, np.intp)  # which spares most features a second search
    return mdl_cuts(histogram.cells, values, information, scorer.leaf_rows)


def _kept_ends(histogram: NumericHistogram, upper_bounds: np.ndarray) -> np.ndarray:
    """Percentiles for display, and the edges round the most promising bins."""
    strata = histogram.statistic.shape[1]
    if len(histogram) * max(strata, 2) <= _UNCOMPACTED_CELLS:
        return np.arange(len(histogram))
    is_open = upper_bounds > 0
    edges = np.flatnonzero(is_open[1:] != is_open[:-1])
    promise = np.maximum(upper_bounds[edges], upper_bounds[edges + 1])
    kept_edges = edges[np.argsort(-promise, kind="stable")[:_KEPT_OPEN_EDGES]]
    quantiles = _KEPT_QUANTILES if strata <= _MANY_STRATA else _KEPT_QUANTILES_OF_MANY
    return np.append(quantile_ends(histogram.sizes, quantiles), kept_edges)


def _open_ends(is_open: np.ndarray, most: int) -> np.ndarray:
    """Edges that keep the open bins apart; past `most` of them, in groups of neighbours."""
    opened = np.flatnonzero(is_open)
    if not len(opened):
        return opened
    together = math.ceil(len(opened) / most)
    firsts, lasts = opened[::together], opened[together - 1 :: together]
    return np.concatenate([np.maximum(firsts - 1, 0), lasts, opened[-1:]])


def _at_cut(histogram: NumericHistogram, cut: Cut, scorer: Scorer) -> BestSplit | None:
    is_present_against_missing = cut.last_left == len(histogram) - 1
    rule = histogram.rule_after([] if is_present_against_missing else [cut.last_left], scorer.column)
    if histogram.has_missing:
        rule = rule.with_missing_in(0 if cut.missing_left else 1)
    return scorer.split(rule, cut.sides)


def _in_intervals(histogram: NumericHistogram, rule: Rule, scorer: Scorer) -> BestSplit | None:
    """Missing rows are a branch of their own or, if too few for `min_leaf`, join the interval that suits them."""
    if not histogram.has_missing:
        rules = [rule]
    elif min(rows_in(histogram.missing), histogram.sizes.sum()) >= scorer.leaf_rows:
        rules = [rule.with_missing_in(rule.branches)]
    else:
        rules = [rule.with_missing_in(branch) for branch in range(rule.branches)]
    splits = (scorer.split(one, histogram.by_branch(one)) for one in rules)
    return max(filter(None, splits), key=lambda split: split.gain, default=None)
