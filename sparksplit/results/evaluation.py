"""A ranking's splits, scored on rows that had no say in choosing them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from sparksplit.model.options import FOR_COUNT
from sparksplit.model.tables import MASS
from sparksplit.scoring.impurity import CRITERIA
from sparksplit.search.holdout import count_branches
from sparksplit.search.plans import make_plan, options_for_other_data

if TYPE_CHECKING:
    from sparksplit.results.rankings import Ranking


def evaluate(ranking: Ranking, holdout: Any, spark: Any, reading: Mapping[str, Any]) -> pd.DataFrame:
    splits = {feature.name: feature.split for feature in ranking if feature.split}
    forks = {name: split.fork for name, split in splits.items() if not split.truncated}
    gains, rows = {}, 0
    if forks:
        given = options_for_other_data(ranking.options, list(forks)) | dict(reading)
        totals, counts = count_branches(make_plan(holdout, given, FOR_COUNT, spark), forks, ranking.target.intervals)
        gains = {name: CRITERIA[ranking.options.criterion].gain(cells[MASS]) for name, cells in counts.items()}
        rows = totals.rows
    table = pd.DataFrame(
        [(name, split.text, split.score, split.gain, gains.get(name), rows) for name, split in splits.items()],
        columns=["feature", "split", "score", "gain", "holdout_gain", "holdout_rows"],
    )
    return table.astype({"holdout_gain": float})
