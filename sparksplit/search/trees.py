"""Grows a tree level by level. All the nodes of a level share the same scans."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from sparksplit.model.findings import Finding
from sparksplit.model.nodes import Node
from sparksplit.model.options import Options
from sparksplit.model.requests import EVERYONE, ByNode, Group, Request
from sparksplit.model.tables import MASS, ROWS, Totals, aligned
from sparksplit.scoring.forks import fork_of
from sparksplit.scoring.impurity import CRITERIA
from sparksplit.scoring.standings import Standing, is_passed_over, positive_class, standings
from sparksplit.search.looks import Looks, first_look, look_closer
from sparksplit.search.plans import Plan

_SIGNIFICANT = 0.05
_SUBSTANTIAL = 0.05


@dataclass(frozen=True)
class Grown:
    totals: Totals
    nodes: dict[Group, Node]  # by the branches taken from the root
    changed: bool  # the input differed between scans


def grow(plan: Plan) -> Grown:
    # Only each node's winner matters, and that is always made exact, so other features need no second look.
    options = plan.options if plan.options.split == "multiway" else replace(plan.options, tolerance=math.inf)
    request = Request(plan.target, plan.features)
    looks = _candidates(plan, request, options)
    totals = looks.totals[EVERYONE]
    options = replace(options, min_leaf=options.leaf_rows(totals.rows))
    columns = {column.name: column for column in plan.features if column.name in looks.findings[EVERYONE]}
    nodes, frontier, changed = {EVERYONE: Node(totals.cells)}, [EVERYONE], False
    while True:
        children = []
        for place in frontier:
            findings, counted = looks.findings.get(place), looks.totals.get(place)
            if not findings or counted is None or counted.rows != nodes[place].counts[ROWS].sum():
                changed |= bool(columns)
                continue
            changed |= any("input_changed" in finding.flags for finding in findings.values())
            name, standing = next(iter(standings(findings, counted, options, positive_class(counted, None)).items()))
            finding = findings[name]
            if finding.division and _worth_splitting(finding, standing, options):
                fork = fork_of(columns[name], finding.table, finding.division)
                nodes[place] = Node(nodes[place].counts, fork, standing.gain, standing.score)
                branches = aligned(finding.division.branches, finding.table.classes, totals.classes)
                for branch in range(len(fork.rules)):
                    nodes[(*place, branch)] = Node(branches[..., branch])
                    children.append((*place, branch))
        frontier = [place for place in children if len(place) < options.max_depth and _divisible(nodes[place], options)]
        if not frontier:
            return Grown(totals, nodes, changed)
        grouping = ByNode({place: node.fork for place, node in nodes.items() if node.fork})
        keys = frozenset((place, name) for place in frontier for name in columns)
        looks = _candidates(plan, request.narrowed(keys, grouping=grouping), options)


def _candidates(plan: Plan, request: Request, options: Options) -> Looks:
    looks = first_look(plan.dataset, request, options)
    for place, findings in looks.findings.items():
        looks.findings[place] = {
            name: finding
            for name, finding in findings.items()
            if "truncated" not in finding.flags and not is_passed_over(finding, options)
        }
    look_closer(plan.dataset, request, options, looks)
    return looks


def _worth_splitting(finding: Finding, standing: Standing, options: Options) -> bool:
    if standing.gain < options.min_gain:
        return False
    if options.rank_by != "score":
        return True
    # The best of many useless features beats its own luck a little, so a small score must also be significant.
    impurity = CRITERIA[options.criterion].impurity(finding.totals[MASS])
    return standing.score > 0 and (standing.q_value < _SIGNIFICANT or standing.score >= _SUBSTANTIAL * impurity)


def _divisible(node: Node, options: Options) -> bool:
    return (node.counts[ROWS] > 0).sum() > 1 and node.counts[ROWS].sum() >= 2 * options.min_leaf
