"""Splits that are already chosen, scored on rows that had no say in choosing them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sparksplit.algorithms.branches import count_branches
from sparksplit.algorithms.plans import Plan
from sparksplit.counting.histograms import Totals
from sparksplit.errors import SparksplitError
from sparksplit.schema.cells import rows_in, weight_in
from sparksplit.splitting.conversions import rule_on
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.classes.statistic import class_counts
from sparksplit.statistics.features import FeatureStatistics


def holdout_gains(
    plan: Plan, trained: Mapping[str, FeatureStatistics], trained_totals: Totals, intervals: Rule | None, criterion: str
) -> tuple[dict[str, float], int]:
    """Each split's gain, and the rows, from one scan."""
    splits = {column: trained[column.name].split for column in plan.columns}
    rules = {column.name: rule_on(split.rule, column) for column, split in splits.items() if split}
    label = plan.target.label
    target = replace(plan.target, intervals=rule_on(intervals, label) if intervals and label else None)
    by_branch, totals = count_branches(plan.dataset, target, rules, plan.options)
    _check_same_label(totals, trained_totals)

    gains = {}
    for name, cells in by_branch.items():
        feature = trained[name]
        statistic, measure = feature.statistic, feature.statistic.criterion(criterion)
        held_out = totals.statistic.aligned(cells[..., :-1], statistic)  # values that it never saw gain nothing
        savings = statistic.holdout_savings(feature.branch_cells(), feature.totals[..., None], held_out, measure)
        gains[name] = float(savings.sum()) * measure.unit / weight_in(cells).sum()
    return gains, totals.rows


def _check_same_label(held_out: Totals, trained: Totals) -> None:
    if not rows_in(held_out.statistic.aligned(held_out.cells, trained.statistic)):
        here, there = (class_counts(totals.statistic).classes[0] for totals in (held_out, trained))
        raise SparksplitError(
            f"The holdout's label has none of the ranking's classes: it holds {here!r}, where the ranking has "
            f"{there!r}. Give it the same values and type."
        )
