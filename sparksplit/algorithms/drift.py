"""What changed between two periods, each change told apart from sampling noise."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from statistics import NormalDist, median_low

import numpy as np

from sparksplit.counting.histograms import Histogram, Totals
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.tables import CountTables
from sparksplit.limits import TIE
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.statistics.changes import FeatureChange, ScoreChange
from sparksplit.statistics.classes.independence import log_p_of_table
from sparksplit.statistics.daily_noise import WORTH_A_LOOK, tempered, usual_scale
from sparksplit.statistics.drift import RateChange, drift, rate_change
from sparksplit.statistics.metrics import Metrics
from sparksplit.statistics.tails import log_chi_square_tail, log_q_values
from sparksplit.statistics.time_bound import moves_with_time

# With those of the label and of the row count, a stable night alarms under once in a hundred.
FALSE_DISCOVERY_RATE, _LABEL_LEVEL = 0.005, 0.001
_LUCK_NOISE = 4  # over the root of the rows: the most that luck adds to a score's noise
_FEATURES_FOR_SCALE = 9
_MOST_SHARED_SCALE = 10  # past this the features are more likely to move with time than the rows to repeat


@dataclass(frozen=True)
class Side:
    """The labelled rows of today, or of the baseline."""

    tables: CountTables
    metrics: Mapping[str, Metrics]  # of the features that both periods have, best first

    @property
    def totals(self) -> Totals:
        return self.tables.totals[ALL_ROWS]

    def noise(self, feature: str) -> float:
        """A score's standard error. Near zero, where the usual one vanishes, luck sets the scale."""
        metrics = self.metrics[feature]
        from_luck = min(metrics.luck, _LUCK_NOISE * metrics.unit / math.sqrt(self.totals.rows))
        return math.hypot(metrics.standard_error, from_luck) + TIE * metrics.unit

    def rank_range(self, features: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The best and the worst rank that noise allows each feature."""
        scores = np.array([self.metrics[name].score for name in features])
        reach = NormalDist().inv_cdf(1 - FALSE_DISCOVERY_RATE) * np.array([self.noise(name) for name in features])
        lows, highs = scores - reach, scores + reach
        surely_above = len(scores) - np.searchsorted(np.sort(lows), highs, "right")
        surely_below = np.searchsorted(np.sort(highs), lows)
        return 1 + surely_above, len(scores) - surely_below


@dataclass(frozen=True)
class RecentDays:
    """The last days of a baseline, one by one."""

    tables: Sequence[CountTables]

    def distributions(self, feature: str) -> list[Histogram]:
        return [own for day in self.tables if (own := day.distribution(feature)) is not None]

    @cached_property
    def shared_scale(self) -> float:
        """Repeated customers add noise to every feature, and several features show that better than one can."""
        columns = [column for day in self.tables[-1:] for column in day.columns if not column.skipped]
        some = columns[:: len(columns) // _FEATURES_FOR_SCALE or 1][:_FEATURES_FOR_SCALE]
        scales = [usual_scale(partial(_log_p, column), self.distributions(column.name)) for column in some]
        return min(median_low(scales), _MOST_SHARED_SCALE) if len(scales) > 2 else 1.0


def _log_p(column: Column, later: Histogram, earlier: Histogram) -> float:
    return drift(later, earlier, column).log_p


def distribution_changes(
    today: CountTables,
    baseline: CountTables,
    days: RecentDays,
    ids: Collection[str],
    elapsed: tuple[int, int],
) -> dict[str, FeatureChange]:
    """Of the features that both have, and of any segments. All are harmonised."""
    changes = {}
    for column in (*today.columns, *filter(None, [today.segment])):
        now, before = today.distribution(column.name), baseline.distribution(column.name)
        if now is not None and before is not None:
            changes[column.name] = _distribution_change(column, now, before, days, column.name in ids, elapsed)
    return changes


def _distribution_change(
    column: Column,
    now: Histogram,
    before: Histogram,
    recent: RecentDays,
    names_rows: bool,
    elapsed: tuple[int, int],
) -> FeatureChange:
    own, days, scale = drift(now, before, column), recent.distributions(column.name), recent.shared_scale
    moves = own.log_p < WORTH_A_LOOK and (names_rows or moves_with_time(column, now, before, days, elapsed))
    between = cache(partial(drift, column=column))
    is_time = column.kind in ("date", "timestamp")  # its days all differ, and the calendar has judged it
    if not (moves or is_time):
        own = replace(own, log_p=tempered(own.log_p, lambda a, b: between(a, b).log_p, now, days, scale))
    missing_log_p = tempered(own.missing_log_p, lambda a, b: between(a, b).missing_log_p, now, days, scale)
    own = replace(own, missing_log_p=missing_log_p)
    return FeatureChange(column, own, moves_with_time=moves, withheld=names_rows)


def add_label_changes(
    changes: Mapping[str, FeatureChange], today: Side, baseline: Side, days: RecentDays, positive: Value
) -> None:
    features = [name for name in today.metrics if name in changes]
    (best, worst), (best_before, worst_before) = today.rank_range(features), baseline.rank_range(features)
    has_moved = (best > worst_before) | (best_before > worst)
    ranks_before = {name: rank for rank, name in enumerate((name for name in baseline.metrics if name in changes), 1)}
    columns = {column.name: column for column in today.tables.columns}
    for place, name in enumerate(features):
        now, before = today.tables.overall(name), baseline.tables.overall(name)
        assert now is not None and before is not None
        scores = baseline.metrics[name].score, today.metrics[name].score
        z = (scores[1] - scores[0]) / math.hypot(today.noise(name), baseline.noise(name))
        ranks = ranks_before[name], place + 1
        changes[name].rates = _rate_change(columns[name], now, before, days, positive)
        changes[name].scores = ScoreChange(scores, log_chi_square_tail(z**2, 1), ranks, bool(has_moved[place]))


def _rate_change(column: Column, now: Histogram, before: Histogram, recent: RecentDays, positive: Value) -> RateChange:
    own = rate_change(now, before, column, positive)
    days = [histogram for day in recent.tables if (histogram := day.overall(column.name)) is not None]
    log_p = tempered(own.log_p, lambda a, b: rate_change(a, b, column, positive).log_p, now, days, recent.shared_scale)
    return own._replace(log_p=log_p)


def mark_beyond_noise(changes: Collection[FeatureChange]) -> None:
    """Over all their tests together. Those of columns that move with time are judged apart, as they always pass."""
    for moving in (False, True):
        tests = [
            (change, kind, log_p)
            for change in changes
            for kind, log_p in change.log_ps.items()
            if (change.moves_with_time and kind != "missing") == moving
        ]
        log_qs = log_q_values(np.array([log_p for _, _, log_p in tests]))
        for (change, kind, _), log_q in zip(tests, log_qs, strict=True):
            if log_q < math.log(FALSE_DISCOVERY_RATE):
                change.beyond_noise.add(kind)
    # A score follows from the distribution and the rates, and a rank from the scores, so neither is evidence alone.
    for change in changes:
        if change.beyond_noise == {"score"}:
            change.beyond_noise.clear()
        if change.scores and change.scores.rank_has_moved and "score" in change.beyond_noise:
            change.beyond_noise.add("rank")


def label_has_changed(today: Totals, baseline: Totals, days: RecentDays) -> bool:
    def log_p(later: Totals, earlier: Totals) -> float:
        both = later.statistic.combined([earlier.statistic])
        return both.change(*(totals.statistic.aligned(totals.cells, both) for totals in (earlier, later)))[1]

    daily = [day.totals[ALL_ROWS] for day in days.tables]
    return tempered(log_p(today, baseline), log_p, today, daily, days.shared_scale) < math.log(_LABEL_LEVEL)


def labels_are_fewer(today: CountTables, baseline: CountTables, days: RecentDays) -> bool:
    """Whether a larger share of the rows lacks one."""

    def log_p(*periods: CountTables) -> float:
        return log_p_of_table(np.array([[own.labelled_rows, own.rows - own.labelled_rows] for own in periods], float))

    if today.labelled_rows / today.rows >= baseline.labelled_rows / baseline.rows:
        return False
    return tempered(log_p(today, baseline), log_p, today, days.tables, days.shared_scale) < math.log(_LABEL_LEVEL)
