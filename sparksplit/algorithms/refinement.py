"""Which bins to count again: those that are crowded, and those whose upper bound leaves room for a better cut."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sparksplit.algorithms.passes import run_passes, windows_over
from sparksplit.algorithms.scores import Scores
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import Key, Request
from sparksplit.engines.datasets import Dataset
from sparksplit.limits import MAX_BINS, TIE
from sparksplit.options.table import Options
from sparksplit.statistics.features import CutSearch, FeatureStatistics, Scorer
from sparksplit.statistics.metrics import allowed_shortfall, is_passed_over, ranked_metrics
from sparksplit.statistics.numeric import without_open_bins
from sparksplit.statistics.passes import FeaturePass

# Most of a pass's detail goes to the features that must come out exact, to spare them a further scan.
_EXACT_CELLS = 2**20
_LEAST_EXACT_CELLS = 2**16
_KEPT_SHARE = 1 / 8  # of that detail comes back, for the next pass to start from
_PROGRESS = 0.75  # a pass must shrink what is open to this share by some measure, or it is the feature's last


class _Need(NamedTuple):
    """Why a feature gets another pass."""

    recount: bool = False  # of its crowded bins, which comes before any search
    slack: float = 0.0  # by how much a hidden cut must beat its best one to matter

    @property
    def is_exact(self) -> bool:
        return not self.recount and self.slack == 0


def refine(dataset: Dataset, request: Request, options: Options, scores: Scores, exact_leader: bool = True) -> None:
    """Improve the scores in place. A feature that the passes cannot settle is flagged `approximate`."""
    refinement = CutRefinement(options, scores, exact_leader)
    run_passes(dataset, request, refinement)
    refinement.close()


class CutRefinement:
    def __init__(self, options: Options, scores: Scores, exact_leader: bool) -> None:
        self._options, self._scores, self._exact_leader = options, scores, exact_leader
        self._passes: dict[Key, FeaturePass] = {}
        self._stalled: set[Key] = set()

    def next_passes(self) -> dict[Key, FeaturePass]:
        needs = {key: need for key, need in self._unsettled().items() if key not in self._stalled}
        exact = sum(need.is_exact for need in needs.values())
        exact_cells = max(_EXACT_CELLS // max(exact, 1), _LEAST_EXACT_CELLS)
        self._passes = {key: self._pass(key, need, exact_cells) for key, need in needs.items()}
        return self._passes

    def accept(self, key: Key, result: FeatureStatistics) -> None:
        self._scores[key] = result
        made = self._passes[key]
        if not made.feature.recount:
            before, after = _still_open(made.feature, made.slack), _still_open(result, made.slack)
            if not (after <= _PROGRESS * before).any():
                self._stalled.add(key)

    def close(self) -> None:
        unsettled = self._unsettled() if self._passes or self._stalled else {}
        for key, feature in list(self._scores.items()):
            if key in unsettled:
                feature = feature.flagged(
                    "approximate",
                    f"further passes could not rule out a cut that gains up to {feature.bound * feature.unit:.4g}",
                )
            scorer = Scorer(feature.column, self._options, feature.statistic, feature.totals)
            self._scores[key] = without_open_bins(feature, scorer)

    def _unsettled(self) -> dict[Key, _Need]:
        unsettled = {}
        for group, features in self._scores.features.items():
            slacks = _slacks(features, self._scores.totals[group], self._options, self._exact_leader)
            for name, feature in features.items():
                if feature.recount:
                    unsettled[Key(group, name)] = _Need(recount=True)
                elif name in slacks:
                    unsettled[Key(group, name)] = _Need(slack=slacks[name])
        return unsettled

    def _pass(self, key: Key, need: _Need, exact_cells: int) -> FeaturePass:
        feature = self._scores.features[key.group][key.feature]
        if need.recount:
            assert feature.recount
            return FeaturePass(windows_over(feature.recount.histogram, feature.recount.bins), feature, self._options)
        slack, cells = need.slack, exact_cells if need.is_exact else 0
        opened = np.flatnonzero(_is_open(_search(feature), slack))
        windows = windows_over(feature.numeric_histogram(), opened, cells, _search(feature).upper_bounds[opened])
        kept_bins = max(int(cells * _KEPT_SHARE) // feature.statistic.width, MAX_BINS)
        return FeaturePass(windows, feature, self._options, slack, kept_bins)


def _slacks(
    features: Mapping[str, FeatureStatistics], totals: Totals, options: Options, exact_leader: bool
) -> dict[str, float]:
    """For each feature with a bin that could matter: by how much a hidden cut must beat its best one to matter.

    It matters if it is past the tolerance, if it improves the leader at all, or if it would overtake the leader.
    """
    slacks = {
        name: allowed_shortfall(feature, options)
        for name, feature in features.items()
        if feature.search and feature.bound > feature.search.gain and "input_changed" not in feature.flags
    }
    if slacks and exact_leader and options.split != "multiway":
        metrics = ranked_metrics(
            features, totals, options, totals.statistic.positive_or_default(totals.cells, options.positive)
        )
        leader = next(iter(metrics))
        for name in slacks:
            if name == leader or features[leader].split is None:
                slacks[name] = 0.0
            elif options.rank_by in ("score", "gain") and not is_passed_over(features[name], options):
                behind = getattr(metrics[leader], options.rank_by) - getattr(metrics[name], options.rank_by)
                slacks[name] = min(slacks[name], max(behind / features[name].unit - 2 * TIE, 0.0))
    return {name: slack for name, slack in slacks.items() if _is_open(_search(features[name]), slack).any()}


def _search(feature: FeatureStatistics) -> CutSearch:
    assert feature.search
    return feature.search


def _is_open(search: CutSearch, slack: float) -> np.ndarray:
    return search.upper_bounds > search.gain + slack


def _still_open(feature: FeatureStatistics, slack: float) -> np.ndarray:
    """How much a hidden cut might gain, and the rows and the keys among which it might lie."""
    histogram, search = feature.numeric_histogram(), _search(feature)
    is_open = _is_open(search, slack)
    return np.array([feature.bound - search.gain, histogram.sizes[is_open].sum(), (histogram.spans[is_open] - 1).sum()])
