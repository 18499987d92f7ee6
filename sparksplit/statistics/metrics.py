"""Features' statistics as the numbers that users see, and the order that they give."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from sparksplit.counting.histograms import Totals
from sparksplit.counting.statistic import Measures
from sparksplit.limits import TIE
from sparksplit.options.table import Options
from sparksplit.schema.values import Value
from sparksplit.splitting.criterion import Criterion
from sparksplit.statistics.bin_tables import information_value
from sparksplit.statistics.crowding import crowded_bins
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.flags import general_flags
from sparksplit.statistics.folds import HeldOut
from sparksplit.statistics.tails import log_q_values, probability

SIGNIFICANT = 0.05  # of a q-value
_Z_95, _T_95 = 1.96, 2.13  # the second for the spread of sixteen folds


@dataclass(frozen=True, eq=False, kw_only=True)
class Metrics:
    """Of one feature. docs/measures.md defines each. Those that are only displayed are worked out when asked for."""

    score: float = 0.0
    gain: float = 0.0
    gain_bound: float | None = None
    exact: bool = False
    p_value: float = 1.0
    q_value: float = 1.0
    log10_p_value: float = 0.0
    luck: float = 0.0
    _information: float = 0.0
    impurity_removed: float = 0.0
    coverage: float = 0.0
    statistics: FeatureStatistics | None = None  # none for a skipped column
    _criterion: str = "entropy"
    _positive: Value = None

    def as_fields(self) -> dict[str, Any]:
        """To build a subclass from."""
        return {field.name: getattr(self, field.name) for field in fields(Metrics)}

    @property
    def unit(self) -> float:
        """The scale of its gains: the variance of a numeric label, or else 1."""
        return self.statistics.unit if self.statistics else 1.0

    def _of_classes(self, measure: float) -> float | None:
        return None if self._criterion == "variance" else measure

    @property
    def information(self) -> float | None:
        return self._of_classes(self._information)

    @cached_property
    def _measures(self) -> Measures:
        feature = self.statistics
        if not (feature and feature.split):
            return Measures()
        criterion = feature.statistic.criterion(self._criterion)
        return feature.split.measures or feature.statistic.sums(feature.branch_cells(), criterion).measures()

    @property
    def gain_ratio(self) -> float | None:
        return self._of_classes(self._measures.gain_ratio)

    @property
    def symmetrical_uncertainty(self) -> float | None:
        return self._of_classes(self._measures.symmetrical_uncertainty)

    @property
    def chi_square(self) -> float | None:
        return self._of_classes(self._measures.chi_square)

    @property
    def cramers_v(self) -> float | None:
        return self._of_classes(self._measures.cramers_v)

    @property
    def _held_out(self) -> HeldOut | None:
        return self.statistics.held_out if self.statistics else None

    @property
    def standard_error(self) -> float:
        return (self._held_out or self._measures).standard_error * self.unit

    @property
    def gain_low(self) -> float:
        return max(self.gain - self.luck - (_T_95 if self._held_out else _Z_95) * self.standard_error, 0.0)

    @property
    def gain_high(self) -> float:
        impurity = self.gain / self.impurity_removed if self.gain else 0.0
        if self._held_out:
            return max(min(self.score + _T_95 * self.standard_error, impurity), 0.0)
        return max(min(self.gain + _Z_95 * self.standard_error, impurity), self.gain)

    @cached_property
    def information_value(self) -> float | None:
        return self._of_classes(information_value(self.statistics, self._positive) if self.statistics else 0.0)


_LEADING = ["score", "gain", "gain_bound", "exact", "gain_ratio", "p_value"]
_FURTHER = [
    "q_value",
    "log10_p_value",
    "luck",
    "gain_low",
    "gain_high",
    "standard_error",
    "information",
    "symmetrical_uncertainty",
    "impurity_removed",
    "chi_square",
    "cramers_v",
    "information_value",
    "coverage",
]
METRICS = [*_LEADING, *_FURTHER]
RANKING_COLUMNS = ["rank", "feature", "kind", *_LEADING, "split", "missing", "flags", *_FURTHER]


def ranked_metrics(
    features: Mapping[str, FeatureStatistics], totals: Totals, options: Options, positive: Value
) -> dict[str, Metrics]:
    """Best first. `features` come in the order of the columns, which settles ties."""
    log_qs = log_q_values(np.array([feature.log_p for feature in features.values()]))
    impurities = _Impurities()
    metrics = [
        _metrics(feature, float(log_q), totals, options, positive, impurities)
        for feature, log_q in zip(features.values(), log_qs, strict=True)
    ]
    by_evidence = options.rank_by in ("p_value", "q_value")
    unit = totals.statistic.information.unit if options.rank_by in ("score", "gain") else 1.0
    values = _with_ties([-m.log10_p_value if by_evidence else getattr(m, options.rank_by) / unit for m in metrics])
    names, statistics = list(features), list(features.values())

    def order(place: int) -> tuple[bool, bool, float]:
        return is_passed_over(statistics[place], options), statistics[place].split is None, -values[place]

    places = sorted(range(len(names)), key=order)
    if options.criterion == "variance" and options.rank_by == "score" and places:
        # A few huge labels can lift noise above a feature whose effect is beyond doubt.
        is_sure = [one.q_value < SIGNIFICANT for one in metrics]
        if not is_sure[places[0]]:
            places.sort(key=lambda place: (*order(place)[:2], not is_sure[place]))
    return {names[place]: metrics[place] for place in places}


def _with_ties(values: Sequence[float]) -> list[float]:
    """Values within `TIE` of a larger one, made equal to it."""
    tied, level = list(values), math.inf
    for place in sorted(range(len(values)), key=lambda place: -values[place]):
        if values[place] < level - TIE:
            level = values[place]
        tied[place] = level
    return tied


def passes_over_ids(options: Options) -> bool:
    return options.rank_by in ("score", "information")


def is_passed_over(feature: FeatureStatistics, options: Options) -> bool:
    return passes_over_ids(options) and "id_like" in feature.flags


class _Impurities:
    """Of the label, before any split. Nearly all features share it."""

    def __init__(self) -> None:
        self._known: dict[tuple[Criterion, bytes], float] = {}

    def of(self, totals: np.ndarray, criterion: Criterion) -> float:
        key = criterion, totals.tobytes()
        if key not in self._known:
            self._known[key] = criterion.impurity(totals)
        return self._known[key]


def _metrics(
    feature: FeatureStatistics, log_q: float, totals: Totals, options: Options, positive: Value, impurities: _Impurities
) -> Metrics:
    criterion, information = feature.statistic.criterion(options.criterion), feature.statistic.information
    gain, impurity, unit = feature.gain, impurities.of(feature.totals, criterion), criterion.unit
    entropy = impurities.of(feature.totals, information)
    luck = min(gain - feature.score, impurity)
    is_mdl = options.split == "multiway" and feature.is_ordered
    return Metrics(
        score=_snapped(gain - luck) * unit,
        gain=gain * unit,
        gain_bound=None if is_mdl else (gain + _snapped(max(feature.bound - gain, 0.0))) * unit,
        exact=feature.every_value_seen if is_mdl else feature.bound <= gain + TIE,
        p_value=probability(feature.log_p),
        q_value=probability(log_q),
        log10_p_value=float(feature.log_p / math.log(10)),
        luck=luck * unit,
        _information=_snapped(feature.information - min(feature.information_luck, entropy)),
        impurity_removed=min(gain / impurity, 1.0) if gain else 0.0,
        coverage=feature.rows / totals.rows,
        statistics=feature,
        _criterion=options.criterion,
        _positive=positive,
    )


def _snapped(value: float) -> float:
    return 0.0 if abs(value) <= TIE else float(value)


def allowed_shortfall(feature: FeatureStatistics, options: Options) -> float:
    """How far the gain may lie below its bound."""
    return options.tolerance * min(1.0, feature.statistic.criterion(options.criterion).impurity(feature.totals))


def flags_with_reasons(feature: FeatureStatistics, metrics: Metrics, options: Options) -> dict[str, str]:
    flags = general_flags(feature) | feature.flags
    if "approximate" not in flags and (reason := _lacks_refinement(feature, options)):
        flags["approximate"] = reason
    if metrics.coverage < 1 and "input_changed" not in flags:
        flags["partial"] = f"it is scored on the {metrics.coverage:.1%} of rows that were counted with it"
    return flags


def _lacks_refinement(feature: FeatureStatistics, options: Options) -> str | None:
    if feature.recount and len(crowded_bins(feature.recount.histogram)):
        return (
            "many of its rows share one bin, which was not refined: a cut inside could gain up to "
            f"{feature.bound * feature.unit:.4g}, and its p-value and bins would miss that. Rank the rows, or "
            "give refine"
        )
    if feature.search and feature.bound > feature.search.gain + allowed_shortfall(feature, options):
        return f"a cut inside one of its bins could gain up to {feature.bound * feature.unit:.4g}; it was not refined"
    return None
