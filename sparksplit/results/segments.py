"""Where the rankings of segments disagree."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING

import pandas as pd

from sparksplit.model.errors import SparksplitError

if TYPE_CHECKING:
    from sparksplit.results.features import Feature
    from sparksplit.results.rankings import Ranking

_FALSE_ALARMS = 0.05
_COLUMNS = [
    "feature",
    "score",
    "strongest_in",
    "highest_score",
    "best_rank",
    "weakest_in",
    "lowest_score",
    "worst_rank",
]


def disagreements(ranking: Ranking) -> pd.DataFrame:
    if not ranking.options.by:
        raise SparksplitError("This ranking has no segments. Rank with by= (--by).")
    comparisons = len(ranking) * (len(ranking.segments) + 1) ** 2
    z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / comparisons)
    rows = []
    for overall in ranking:
        within = {name: segment[overall.name] for name, segment in ranking.segments.items() if overall.name in segment}
        if overall.finding and within:
            high, low = (pick(within, key=lambda name: within[name].score) for pick in (max, min))
            # An effect that runs opposite ways in two segments is strong in each and cancels overall.
            disagree = _clearly_above(within[high], within[low], z) or _clearly_above(within[low], overall, z)
            ranks = [feature.rank for feature in within.values()]
            rows.append(
                (
                    overall.name,
                    overall.score,
                    high,
                    within[high].score,
                    min(ranks),
                    low,
                    within[low].score,
                    max(ranks),
                    disagree,
                )
            )
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "disagree"])
    return table.sort_values(["disagree", "highest_score"], ascending=False, kind="stable", ignore_index=True)


def _clearly_above(first: Feature, second: Feature, z: float) -> bool:
    return first.score - second.score > z * math.hypot(first.standard_error, second.standard_error) + 1e-9
