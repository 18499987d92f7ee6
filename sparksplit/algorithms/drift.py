"""What changed between two periods, each change told apart from sampling noise."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import NormalDist

import numpy as np

from sparksplit.counting.histograms import Histogram, Totals
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.tables import CountTables
from sparksplit.limits import TIE
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.statistics.changes import FeatureChange, ScoreChange
from sparksplit.statistics.classes.independence import log_p_of_table
from sparksplit.statistics.daily_noise import tempered
from sparksplit.statistics.drift import RateChange, drift, rate_change
from sparksplit.statistics.metrics import Metrics
from sparksplit.statistics.tails import log_chi_square_tail, log_q_values
from sparksplit.statistics.time_bound import moves_with_time

# With those of the label and of the row count, a stable night alarms under once in a hundred.
FALSE_DISCOVERY_RATE, _LABEL_LEVEL = 0.005, 0.001
_LUCK_NOISE = 4  # over the root of the rows: the most that luck adds to a score's noise
_WORTH_A_LOOK = math.log(0.05)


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


def distribution_changes(
    today: CountTables,
    baseline: CountTables,
    days: Sequence[CountTables],
    ids: Collection[str],
    elapsed: tuple[int, int],
) -> dict[str, FeatureChange]:
    """Of the features that both have, and of any segments. `days` are the baseline's last; all are harmonised."""
    changes = {}
    for column in (*today.columns, *filter(None, [today.segment])):
        now, before = today.distribution(column.name), baseline.distribution(column.name)
        if now is not None and before is not None:
            daily = [own for day in days if (own := day.distribution(column.name)) is not None]
            changes[column.name] = _distribution_change(column, now, before, daily, column.name in ids, elapsed)
    return changes


def _distribution_change(
    column: Column,
    now: Histogram,
    before: Histogram,
    days: Sequence[Histogram],
    names_rows: bool,
    elapsed: tuple[int, int],
) -> FeatureChange:
    own = drift(now, before, column)
    moves = own.log_p < _WORTH_A_LOOK and (names_rows or moves_with_time(column, now, before, days, elapsed))
    between = cache(partial(drift, column=column))
    is_time = column.kind in ("date", "timestamp")  # its days all differ, and the calendar has judged it
    own = replace(
        own,
        log_p=own.log_p if moves or is_time else tempered(own.log_p, lambda a, b: between(a, b).log_p, now, days),
        missing_log_p=tempered(own.missing_log_p, lambda a, b: between(a, b).missing_log_p, now, days),
    )
    return FeatureChange(column, own, moves_with_time=moves, withheld=names_rows)


def add_label_changes(
    changes: Mapping[str, FeatureChange], today: Side, baseline: Side, days: Sequence[CountTables], positive: Value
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
        daily = [own for day in days if (own := day.overall(name)) is not None]
        changes[name].rates = _rate_change(columns[name], now, before, daily, positive)
        changes[name].scores = ScoreChange(scores, log_chi_square_tail(z**2, 1), ranks, bool(has_moved[place]))


def _rate_change(
    column: Column, now: Histogram, before: Histogram, days: Sequence[Histogram], positive: Value
) -> RateChange:
    own = rate_change(now, before, column, positive)
    return own._replace(log_p=tempered(own.log_p, lambda a, b: rate_change(a, b, column, positive).log_p, now, days))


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


def label_has_changed(today: Totals, baseline: Totals, days: Sequence[CountTables]) -> bool:
    def log_p(later: Totals, earlier: Totals) -> float:
        both = later.statistic.combined([earlier.statistic])
        return both.change(*(totals.statistic.aligned(totals.cells, both) for totals in (earlier, later)))[1]

    daily = [day.totals[ALL_ROWS] for day in days]
    return tempered(log_p(today, baseline), log_p, today, daily) < math.log(_LABEL_LEVEL)


def labels_are_fewer(today: CountTables, baseline: CountTables, days: Sequence[CountTables]) -> bool:
    """Whether a larger share of the rows lacks one."""

    def log_p(*periods: CountTables) -> float:
        return log_p_of_table(np.array([[own.labelled_rows, own.rows - own.labelled_rows] for own in periods], float))

    is_fewer = today.labelled_rows / today.rows < baseline.labelled_rows / baseline.rows
    return is_fewer and tempered(log_p(today, baseline), log_p, today, days) < math.log(_LABEL_LEVEL)
