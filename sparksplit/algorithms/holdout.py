"""Splits that are already chosen, scored on rows that had no say in choosing them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sparksplit.algorithms.first_pass import check_totals
from sparksplit.algorithms.plans import Plan
from sparksplit.counting.bins import Windows
from sparksplit.counting.histograms import Totals
from sparksplit.counting.keeping import as_counted
from sparksplit.counting.request import ALL_ROWS, Key, Request
from sparksplit.errors import SparksplitError
from sparksplit.schema.cells import rows_in, weight_in
from sparksplit.splitting.conversions import rule_on
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.classes.statistic import class_counts
from sparksplit.statistics.features import FeatureStatistics


def holdout_gains(
    plan: Plan, trained: Mapping[str, FeatureStatistics], trained_totals: Totals, intervals: Rule | None, criterion: str
) -> tuple[dict[str, float], int]:
    """Each split's gain, and the rows, from one scan. A category with too many values to count whole is left out."""
    rules = {}
    for column in plan.columns:
        split = trained[column.name].split
        assert split
        # Values that the split never saw get a branch of their own, in which it gains nothing.
        rules[column.name] = replace(rule_on(split.rule, column), fallback=split.rule.branches)
    windows = {Key(ALL_ROWS, name): Windows.of_rule(rule) for name, rule in rules.items() if rule.column.ordered}
    label = plan.target.label
    target = replace(plan.target, intervals=rule_on(intervals, label) if intervals and label else None)
    request = Request(target, tuple(rule.column for rule in rules.values()), windows=windows)
    result = plan.dataset.scan("Counting the held-out rows", request, as_counted)
    check_totals(result.totals, request, plan.options)
    _check_same_label(result.totals[ALL_ROWS], trained_totals)

    gains = {}
    for key, histogram in result.features.items():
        feature = trained[key.feature]
        statistic, cells = feature.statistic, histogram.by_branch(rules[key.feature])
        held_out = histogram.statistic.aligned(cells[..., :-1], statistic)
        measure = statistic.criterion(criterion)
        savings = statistic.holdout_savings(feature.branch_cells(), feature.totals[..., None], held_out, measure)
        gains[key.feature] = float(savings.sum()) * measure.unit / weight_in(cells).sum()
    return gains, result.totals[ALL_ROWS].rows


def _check_same_label(held_out: Totals, trained: Totals) -> None:
    if not rows_in(held_out.statistic.aligned(held_out.cells, trained.statistic)):
        here, there = (class_counts(totals.statistic).classes[0] for totals in (held_out, trained))
        raise SparksplitError(
            f"The holdout's label has none of the ranking's classes: it holds {here!r}, where the ranking has "
            f"{there!r}. Give it the same values and type."
        )
