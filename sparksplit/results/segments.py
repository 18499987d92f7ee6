"""Where the rankings of segments disagree."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from sparksplit.counting.histograms import CategoricalHistogram
from sparksplit.results.features import Feature
from sparksplit.schema.cells import ratio
from sparksplit.schema.values import Value, python_values, value_text

_FALSE_ALARMS = 0.05  # over all comparisons
_LEADING, _SURE, _OPPOSED = 10, 0.001, -0.25
_COLUMNS = [
    "feature",
    "score",
    "strongest_in",
    "highest_score",
    "best_rank",
    "weakest_in",
    "lowest_score",
    "worst_rank",
    "disagree",
]


def disagreements(overall: Sequence[Feature], segments: Mapping[Value, Mapping[str, Feature]]) -> pd.DataFrame:
    comparisons = len(overall) * (len(segments) + 1) ** 2
    z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / comparisons)
    rows = []
    for feature in overall:
        within = {value: own[feature.name] for value, own in segments.items() if feature.name in own}
        if not (feature.statistics and within):
            continue
        scores, ranks = {value: one.score for value, one in within.items()}, [one.rank for one in within.values()]
        strongest, weakest = max(scores, key=scores.__getitem__), min(scores, key=scores.__getitem__)
        # An effect that runs opposite ways in two segments is strong in each and cancels overall.
        cancels = _is_clearly_above(within[weakest], feature, z)
        rows.append(
            {
                "feature": feature.name,
                "score": feature.score,
                "strongest_in": strongest,
                "highest_score": scores[strongest],
                "best_rank": min(ranks),
                "weakest_in": weakest,
                "lowest_score": scores[weakest],
                "worst_rank": max(ranks),
                "disagree": cancels or _is_clearly_above(within[strongest], within[weakest], z),
            }
        )
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.sort_values(["disagree", "highest_score"], ascending=False, kind="stable", ignore_index=True)


def flips(segments: Mapping[Value, Mapping[str, Feature]]) -> list[str]:
    """A sentence for each feature whose effect runs one way in one segment and the other way in another."""
    telling: defaultdict[str, dict[Value, Feature]] = defaultdict(dict)
    for value, features in segments.items():
        for feature in list(features.values())[:_LEADING]:
            if feature.q_value < _SURE and feature.split and feature.name not in feature.context.withheld:
                telling[feature.name][value] = feature
    lines = []
    for name, own in telling.items():
        strongest, *others = sorted(own, key=lambda value: -own[value].score)
        effect = _effect(own[strongest])
        if opposite := [value for value in others if _are_opposed(effect, _effect(own[value]))]:
            said = {value: split.sentence for value in (strongest, opposite[0]) if (split := own[value].split)}
            both = (f"In {value_text(value)}: {text}" for value, text in said.items())
            lines.append(" ".join([f"The effect of {name} flips between segments.", *both]))
    return lines


def _effect(feature: Feature) -> dict[Value, float]:
    """Each value's pull on the rate or the mean, as a unit vector; or a number's correlation with it."""
    own = feature.statistics
    assert own
    histogram, statistic, order = own.histogram, own.statistic, feature.context.label_summary.order
    if len(statistic.strata) > 2 and not order:
        return {}
    cells, sizes = histogram.cells, histogram.sizes
    rates = statistic.rates(cells, feature.context.positive)
    if order:
        rates = np.sum([place * statistic.rates(cells, name) for place, name in enumerate(order)], 0)
    excess = np.sqrt(sizes) * (rates - np.average(rates, weights=sizes))
    excess = ratio(excess, float(np.linalg.norm(excess)))
    if isinstance(histogram, CategoricalHistogram):
        return dict(zip(python_values(histogram.values), excess.tolist(), strict=True))
    ranks = np.sqrt(sizes) * (np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2)
    return {None: float(ratio(excess @ ranks, float(np.linalg.norm(ranks))))}


def _are_opposed(first: Mapping[Value, float], second: Mapping[Value, float]) -> bool:
    return sum(effect * second.get(value, 0.0) for value, effect in first.items()) < _OPPOSED


def _is_clearly_above(first: Feature, second: Feature, z: float) -> bool:
    noise = math.hypot(first.standard_error, second.standard_error)
    return first.score - second.score > z * noise + 1e-9 * first.unit
