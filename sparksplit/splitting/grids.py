"""A pair's table in few enough cells to read."""

from __future__ import annotations

from itertools import combinations, pairwise

import numpy as np

from sparksplit.schema.cells import weight_in
from sparksplit.splitting.criterion import Criterion
from sparksplit.splitting.rule import Rule

_MOST_LEVELS = 5  # of values, on each side


def coarsened(
    cells: np.ndarray, rules: list[Rule], criterion: Criterion, slight: float, layers: int
) -> tuple[np.ndarray, list[Rule]]:
    """Of (layer, stratum, first, second), whose first `layers` count.

    Levels are merged while there are too many, or while the loss is `slight`.
    """
    rules = list(rules)
    while True:
        sides = [side for side, rule in enumerate(rules) if _values(rule) > 2]
        merges = [(*_cheapest(cells[:layers], rules[side], side, criterion), side) for side in sides]
        due = [merge for merge in merges if merge[0] <= slight or _values(rules[merge[-1]]) > _MOST_LEVELS]
        if not due:
            return cells, rules
        _, kept, gone, side = min(due)
        by_level = np.moveaxis(cells, 2 + side, 0).copy()
        by_level[kept] += by_level[gone]
        cells, rules[side] = np.moveaxis(np.delete(by_level, gone, 0), 0, 2 + side), rules[side].merged(kept, gone)


def _values(rule: Rule) -> int:
    """The levels but for that of missing rows, which stays apart."""
    return rule.branches - (rule.missing_branch is not None)


def _cheapest(cells: np.ndarray, rule: Rule, side: int, criterion: Criterion) -> tuple[float, int, int]:
    """The least gain that a merge loses, and its two levels."""
    by_level, levels = np.moveaxis(cells, 2 + side, 0), range(_values(rule))
    apart = [criterion.weighted_impurity(own).sum() for own in by_level]
    weight = weight_in(cells).sum()
    return min(
        (float(criterion.weighted_impurity(by_level[a] + by_level[b]).sum() - apart[a] - apart[b]) / weight, a, b)
        for a, b in (pairwise(levels) if rule.thresholds else combinations(levels, 2))
    )
