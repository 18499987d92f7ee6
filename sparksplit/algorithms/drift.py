"""What changed between two periods, each change told apart from sampling noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sparksplit.counting.histograms import Histogram, Totals
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.tables import CountTables
from sparksplit.limits import TIE
from sparksplit.schema.values import Value
from sparksplit.statistics.changes import FeatureChange, ScoreChange
from sparksplit.statistics.classes.independence import log_p_of_table
from sparksplit.statistics.drift import drift, rate_change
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
    today: CountTables, baseline: CountTables, ids: Collection[str], days_of: Callable[[str], Sequence[Histogram]]
) -> dict[str, FeatureChange]:
    """Of the features that both have, which are harmonised. `days_of` gives the baseline's last days."""
    changes = {}
    for column in today.columns:
        now, before = today.distribution(column.name), baseline.distribution(column.name)
        if now is not None and before is not None:
            own, names_rows = drift(now, before, column), column.name in ids
            moves = own.log_p < _WORTH_A_LOOK and (
                names_rows or moves_with_time(column, now, before, days_of(column.name))
            )
            changes[column.name] = FeatureChange(column, own, moves_with_time=moves, withheld=names_rows)
    return changes


def add_label_changes(changes: Mapping[str, FeatureChange], today: Side, baseline: Side, positive: Value) -> None:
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
        changes[name].rates = rate_change(now, before, columns[name], positive)
        changes[name].scores = ScoreChange(scores, log_chi_square_tail(z**2, 1), ranks, bool(has_moved[place]))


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
    # A rank moves whenever another feature's does, so alone it is no evidence about this one.
    for change in changes:
        if change.scores and change.scores.rank_has_moved and "score" in change.beyond_noise:
            change.beyond_noise.add("rank")


def label_has_changed(today: Totals, baseline: Totals) -> bool:
    both = today.statistic.combined([baseline.statistic])
    _, log_p = both.change(*(totals.statistic.aligned(totals.cells, both) for totals in (baseline, today)))
    return log_p < math.log(_LABEL_LEVEL)


def labels_are_fewer(today: CountTables, baseline: CountTables) -> bool:
    """Whether a larger share of the rows lacks one."""
    rows = np.array([[own.labelled_rows, own.rows - own.labelled_rows] for own in (today, baseline)], float)
    return rows[0, 1] / today.rows > rows[1, 1] / baseline.rows and log_p_of_table(rows) < math.log(_LABEL_LEVEL)
