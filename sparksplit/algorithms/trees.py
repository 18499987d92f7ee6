"""Grows a tree level by level. The nodes of a level share their scans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sparksplit.algorithms.plans import Plan
from sparksplit.algorithms.refinement import refine
from sparksplit.algorithms.scores import Scores, score_rows
from sparksplit.counting.counter import histograms_per_scan
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import ALL_ROWS, ByNode, Group, Key, Request
from sparksplit.limits import TOY_ROWS
from sparksplit.schema.cells import rows_in
from sparksplit.splitting.tree import ROOT, Node, NodePath
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.flags import entity_notes, leak_notes, why_unusable
from sparksplit.statistics.metrics import SIGNIFICANT, Metrics, passes_over_ids, ranked_metrics

_SUBSTANTIAL = 0.05  # in a textbook's table, this share of the impurity will do
_FLAG_NOTES = {
    "input_changed": "The input changed between scans, so some nodes were not split, or not exactly.",
    "approximate": "Some nodes' splits are not proven best: further passes could not rule out a slightly better cut.",
}


@dataclass(frozen=True)
class GrownTree:
    totals: Totals
    nodes: dict[NodePath, Node]  # whose totals are laid out as the root's
    left_out: dict[str, str]  # with the reason
    notes: list[str]


def grow(plan: Plan) -> GrownTree:
    # Only each node's winner matters, and that is always made exact, so other features need no second pass.
    if plan.options.split != "multiway":
        plan = replace(plan, options=replace(plan.options, tolerance=math.inf))
    scores = _scores(plan, plan.request())
    totals, at_root = scores.totals[ALL_ROWS], scores.features[ALL_ROWS]
    every_feature = dict(at_root)
    unusable = _refine_usable(plan, plan.request(), scores)
    grower = _Grower(plan, totals, list(at_root))
    frontier = grower.split(ROOT, scores)
    while frontier:
        frontier = grower.split_level(frontier)

    used = (node.rule.column.name for node in grower.nodes.values() if node.rule)
    notes = plan.target.notes(totals.statistic, totals.cells) + leak_notes({name: at_root[name] for name in used})
    notes += entity_notes(plan.entity, totals, every_feature)
    notes += [note for flag, note in _FLAG_NOTES.items() if flag in grower.flags]
    reasons = {column.name: column.skipped or unusable.get(Key(ALL_ROWS, column.name)) for column in plan.columns}
    return GrownTree(totals, grower.nodes, {name: reason for name, reason in reasons.items() if reason}, notes)


class _Grower:
    def __init__(self, plan: Plan, totals: Totals, features: Sequence[str]) -> None:
        # A share of rows means a share of the whole table, at every node.
        self._plan = replace(plan, options=replace(plan.options, min_leaf=plan.options.leaf_rows(totals.rows)))
        self._totals, self._features = totals, features
        self._positive = totals.statistic.positive(totals.cells, plan.options.positive)
        self.nodes = {ROOT: Node(totals.cells)}
        self.flags: set[str] = set()  # of any feature at any node

    def split_level(self, frontier: Sequence[NodePath]) -> list[NodePath]:
        """The next level's frontier. A very wide level takes several scans, rather than pass a scan's limits."""
        grouping = ByNode({path: node.rule for path, node in self.nodes.items() if node.rule})
        nodes_per_scan = max(
            histograms_per_scan(self._plan.request(), self._totals.statistic) // len(self._features), 1
        )
        children = []
        for start in range(0, len(frontier), nodes_per_scan):
            paths = frontier[start : start + nodes_per_scan]
            keys = [Key(Group(node=path), name) for path in paths for name in self._features]
            request = replace(self._plan.request().narrowed_to(keys), grouping=grouping)
            scores = _scores(self._plan, request)
            _refine_usable(self._plan, request, scores)
            children += [child for path in paths for child in self.split(path, scores)]
        return children

    def split(self, path: NodePath, scores: Scores) -> list[NodePath]:
        """Give the node its best split, if that is worth it. Returns the children that may be split in turn."""
        group, node = Group(node=path), self.nodes[path]
        totals, features = scores.totals.get(group), scores.features.get(group)
        if totals is None or totals.rows != rows_in(node.totals):
            self.flags.add("input_changed")
            return []
        if not features:
            return []
        self.flags.update(flag for feature in features.values() for flag in feature.flags)
        name, metrics = next(iter(ranked_metrics(features, totals, self._plan.options, self._positive).items()))
        best = features[name]
        if not (best.split and self._is_worth_splitting(best, metrics)):
            return []

        self.nodes[path] = Node(node.totals, best.split.rule, metrics.gain, metrics.score)
        cells = best.statistic.aligned(best.branch_cells(), self._totals.statistic)
        children = {(*path, branch): Node(cells[..., branch]) for branch in range(best.split.rule.branches)}
        self.nodes |= children
        return [child for child in children if self._may_split(child)]

    def _is_worth_splitting(self, feature: FeatureStatistics, metrics: Metrics) -> bool:
        options = self._plan.options
        if metrics.gain < options.min_gain:
            return False
        if options.rank_by != "score":
            return True
        # The best of many useless features beats its own luck a little, so a small score must also be significant.
        impurity = feature.statistic.criterion(options.criterion).impurity(feature.totals) * feature.unit
        is_substantial = self._totals.rows <= TOY_ROWS and metrics.score >= _SUBSTANTIAL * impurity
        return metrics.score > 0 and (metrics.q_value < SIGNIFICANT or is_substantial)

    def _may_split(self, path: NodePath) -> bool:
        totals, options = self.nodes[path].totals, self._plan.options
        has_rows_for_two = float(rows_in(totals)) >= 2 * options.leaf_rows(self._totals.rows)
        return len(path) < options.max_depth and has_rows_for_two and self._totals.statistic.varies(totals)


def _scores(plan: Plan, request: Request) -> Scores:
    return score_rows(plan.dataset, request, plan.options, for_tree=plan.options.rank_by == "score")


def _refine_usable(plan: Plan, request: Request, scores: Scores) -> dict[Key, str]:
    """Keeps only each node's usable features, and says why the others are not."""
    with_ids = not passes_over_ids(plan.options)
    unusable = _set_aside(scores, with_ids)
    refine(plan.dataset, request, plan.options, scores)
    return unusable | _set_aside(scores, with_ids)  # only a recount shows whether some numbers repeat


def _set_aside(scores: Scores, with_ids: bool) -> dict[Key, str]:
    reasons = {key: why_unusable(feature, with_ids) for key, feature in scores.items() if not feature.recount}
    unusable = {key: reason for key, reason in reasons.items() if reason}
    for key in unusable:
        del scores.features[key.group][key.feature]
    return unusable
