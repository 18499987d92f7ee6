"""Rows counted by the branches of rules that are already chosen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparksplit.algorithms.first_pass import check_totals
from sparksplit.counting.histograms import CategoricalHistogram, Totals
from sparksplit.counting.keeping import as_counted
from sparksplit.counting.request import ALL_ROWS, Request
from sparksplit.counting.statistic import Target
from sparksplit.engines.datasets import Dataset
from sparksplit.options.table import Options
from sparksplit.schema.cells import summed_by
from sparksplit.splitting.rule import Rule


def count_branches(
    dataset: Dataset, target: Target, rules: Mapping[str, Rule], options: Options
) -> tuple[dict[str, np.ndarray], Totals]:
    """In one scan. Each rule's cells have one more branch, for values that it never saw."""
    by_column = {rule.column.name: replace(rule, fallback=rule.branches) for rule in rules.values()}
    request = Request(target, tuple(rule.column for rule in rules.values()), rules=by_column)
    result = dataset.scan("Counting the new rows", request, as_counted)
    check_totals(result.totals, request, options)
    totals, histograms = result.totals[ALL_ROWS], {key.feature: own for key, own in result.features.items()}
    cells = {}
    for name, rule in rules.items():
        if isinstance(histogram := histograms.get(rule.column.name), CategoricalHistogram):
            aligned = histogram.statistic.aligned(histogram.cells, totals.statistic)
            cells[name] = summed_by(histogram.values.to_numpy(), aligned, rule.branches + 1)
    return cells, totals
