"""Scores over time, from the counts of each day."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd

from sparksplit.algorithms.scores import score_tables
from sparksplit.algorithms.targets import suited_to
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.tables import CountTables
from sparksplit.options.table import Options
from sparksplit.statistics.metrics import ranked_metrics


def history_table(days: Iterable[CountTables], options: Options) -> pd.DataFrame:
    rows = []
    for day in (own for own in days if own.labelled_rows):
        day = suited_to(day.without_segments(), options)
        totals = day.totals[ALL_ROWS]
        features = score_tables(day, day.columns, options).features[ALL_ROWS]
        ranked = ranked_metrics(
            features, totals, options, totals.statistic.positive_or_default(totals.cells, options.positive)
        )
        for rank, (name, metrics) in enumerate(ranked.items(), 1):
            rows.append((day.origin, name, rank, metrics.score, metrics.gain, totals.rows))
    return pd.DataFrame(rows, columns=["partition", "feature", "rank", "score", "gain", "rows"])
