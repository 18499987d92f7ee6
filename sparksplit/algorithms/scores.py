"""Every feature's statistics in every group of rows: from a first pass, or from counts that were kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sparksplit.algorithms.first_pass import first_pass, has_same_rows
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import Group, Key, Request
from sparksplit.counting.tables import CountTables
from sparksplit.engines.datasets import Dataset
from sparksplit.options.table import Options
from sparksplit.schema.columns import Column
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.flags import CHANGED
from sparksplit.statistics.scoring import Scoring, score


@dataclass
class Scores:
    totals: dict[Group, Totals]
    features: dict[Group, dict[str, FeatureStatistics]]  # in the order of the columns; none for small segments

    def items(self) -> Iterator[tuple[Key, FeatureStatistics]]:
        return ((Key(group, name), one) for group, own in self.features.items() for name, one in own.items())

    def __setitem__(self, key: Key, feature: FeatureStatistics) -> None:
        self.features[key.group][key.feature] = feature


def score_rows(dataset: Dataset, request: Request, options: Options, for_tree: bool = False) -> Scores:
    scoring = Scoring({column.name: column for column in request.features}, options, for_tree)
    result = first_pass(dataset, request, options, scoring)
    scores = _empty_scores(result.totals, options)
    for key, _ in _keys(scores, request.features):
        if feature := result.features.get(key):
            is_unchanged = has_same_rows(feature.totals, result.totals[key.group])
            scores[key] = feature if is_unchanged else feature.flagged("input_changed", CHANGED)
    return scores


def score_tables(tables: CountTables, columns: Sequence[Column], options: Options) -> Scores:
    scores = _empty_scores(tables.totals, options)
    for key, column in _keys(scores, columns):
        if key in tables.histograms:
            scores[key] = score(tables.histograms[key], column, options)
    return scores


def _empty_scores(totals: Mapping[Group, Totals], options: Options) -> Scores:
    ranked = (group for group, own in totals.items() if not group.segment or own.rows >= options.min_rows)
    return Scores(dict(totals), {group: {} for group in ranked})


def _keys(scores: Scores, columns: Sequence[Column]) -> list[tuple[Key, Column]]:
    return [(Key(group, column.name), column) for group in scores.features for column in columns]
