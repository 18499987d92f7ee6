"""Picks features one by one. Each pick costs one scan, which counts every candidate within each value of the pick."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sparksplit.counting.merge import merged_bins, merged_categories
from sparksplit.engines.stages import unchanged
from sparksplit.model.columns import Column
from sparksplit.model.findings import Finding
from sparksplit.model.requests import EVERYONE, ByNode, Key, Request, Windows
from sparksplit.model.rules import Fork
from sparksplit.model.tables import MASS, ROWS, Bins, CountTable
from sparksplit.scoring.binning import quantile_groups, table_ends
from sparksplit.scoring.category_luck import Margins, multiway_luck
from sparksplit.scoring.forks import branch_counts, category_fork, fork_windows, interval_fork, with_missing_in
from sparksplit.scoring.impurity import ENTROPY
from sparksplit.scoring.numbers import cut_ends
from sparksplit.search.looks import first_look, look_closer
from sparksplit.search.plans import Plan

_MOST_GROUPS = 32
_MOST_INTERVALS = 16
_REDUNDANT_BELOW = 0.25  # of a feature's own information
_SIGNIFICANT = math.log(0.01)


@dataclass
class Candidate:
    """All in bits, less luck."""

    name: str
    alone: float
    significant: bool
    given: dict[str, float] = field(default_factory=dict)  # what it says of the label once each pick is known
    shared: dict[str, float] = field(default_factory=dict)  # what it says of each pick

    @property
    def adds(self) -> float:
        return min(self.given.values(), default=self.alone)

    @property
    def covered_by(self) -> str | None:
        return min(self.given, key=self.given.__getitem__, default=None)

    @property
    def redundant(self) -> bool:
        return self.significant and self.adds < _REDUNDANT_BELOW * self.alone

    def merit(self, method: str) -> float:
        if not self.given or method == "cmim":
            return min(self.alone, self.adds)
        if method == "mrmr":
            return self.alone - float(np.mean(list(self.shared.values())))
        return float(np.mean(list(self.given.values())))  # joint information, less the picks' own, which is constant


def pick(plan: Plan) -> tuple[list[Candidate], list[Candidate], dict[str, str]]:
    """The picks in order, the other candidates, and the features that were never candidates, with the reason."""
    request = Request(plan.target, plan.features)
    looks = first_look(plan.dataset, request, plan.options)
    look_closer(plan.dataset, request, plan.options, looks, exact_leader=False)
    totals, findings = looks.totals[EVERYONE], looks.findings[EVERYONE]
    left_out = {column.name: column.skipped or _objection(findings[column.name]) for column in plan.columns}
    forks = {c.name: _coarse_fork(c, findings[c.name], totals.rows) for c in plan.features if not left_out[c.name]}
    windows = {name: fork_windows(fork) for name, fork in forks.items() if fork.column.ordered}
    effect = totals.design_effect

    waiting = {}
    for name, fork in forks.items():
        table = findings[name].table
        cells = branch_counts(table, fork) if isinstance(table, Bins) else table.with_missing(table.cells)
        waiting[name] = Candidate(name, _information(cells, effect), findings[name].log_p < _SIGNIFICANT)
    picks: list[Candidate] = []
    while waiting and len(picks) < plan.options.k:
        # Joint information alone would come back to a copy of one pick for what it adds to the others.
        best = max(waiting.values(), key=lambda one: (not one.redundant, round(one.merit(plan.options.method), 12)))
        picks.append(waiting.pop(best.name))
        # After the last pick, all that is left to learn is why strong features were passed over.
        weighed = {name: one for name, one in waiting.items() if len(picks) < plan.options.k or one.significant}
        if weighed:
            _weigh_against(best.name, weighed, forks, windows, plan, effect)
    return picks, list(waiting.values()), {name: reason for name, reason in left_out.items() if reason}


def _objection(finding: Finding) -> str:
    if finding.values + finding.table.has_missing < 2:
        return "it has only one value"
    return finding.flags.get("id_like") or finding.flags.get("truncated") or ""


def _coarse_fork(column: Column, finding: Finding, rows: int) -> Fork:
    """A feature in few groups: numbers in quantiles that keep the best cut, many categories by their class mix."""
    table = finding.table
    if isinstance(table, Bins):
        intervals = int(np.clip(math.sqrt(rows) / 4, 3, _MOST_INTERVALS))
        fork = interval_fork(column, table, table_ends(table, intervals, cut_ends(finding.division)))
    else:
        branch_of = np.arange(len(table))
        if len(table) > _MOST_GROUPS:
            mass = table.cells[MASS]
            order = np.lexsort((mass.max(0) / mass.sum(0), mass.argmax(0)))
            branch_of[order] = quantile_groups(table.sizes[order], _MOST_GROUPS)
        fork = category_fork(column, table, branch_of, int(branch_of.max()) + 1)
    return with_missing_in(fork, len(fork.rules), column)


def _weigh_against(
    picked: str,
    waiting: Mapping[str, Candidate],
    forks: Mapping[str, Fork],
    windows: Mapping[str, Windows],
    plan: Plan,
    effect: float,
) -> None:
    groups = [(branch,) for branch in range(len(forks[picked].rules))]
    each: dict[Key, Windows] = {(group, name): windows[name] for name in waiting if name in windows for group in groups}
    features = tuple(forks[name].column for name in waiting)
    request = Request(plan.target, features, ByNode({EVERYONE: forks[picked]}), windows=each)
    results = plan.dataset.scan(f"Weighing {len(waiting):,} features against {picked}", request, unchanged)
    for name, candidate in waiting.items():
        tables = [table for group in groups if isinstance(table := results.get((group, name)), CountTable)]
        shares = [table.totals[MASS].sum() for table in tables]
        within = [_information(table.with_missing(table.cells), effect) for table in tables]
        candidate.given[picked] = float(np.average(within, weights=shares))
        if plan.options.method == "mrmr":
            candidate.shared[picked] = _information(_against_groups(tables, windows.get(name)), effect)


def _against_groups(tables: Sequence, windows: Windows | None) -> np.ndarray:
    """A feature's counts with the groups in the place of the classes."""
    relabelled = [
        replace(
            table, classes=(at,), cells=table.cells.sum(1, keepdims=True), missing=table.missing.sum(1, keepdims=True)
        )
        for at, table in enumerate(tables)
    ]
    whole = merged_bins(relabelled, windows) if windows else merged_categories(relabelled)
    return whole.with_missing(whole.cells)


def _information(cells: np.ndarray, design_effect: float) -> float:
    cells = cells[..., cells[ROWS].any(0)]
    luck = multiway_luck(Margins.of(cells[ROWS]), ENTROPY)
    if design_effect > 1:
        luck = min(luck * design_effect, ENTROPY.impurity(cells[MASS].sum(-1)))
    return ENTROPY.gain(cells[MASS]) - luck
