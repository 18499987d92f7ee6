"""Counts other rows by the branches of splits that are already chosen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparksplit.engines.stages import unchanged
from sparksplit.model.requests import EVERYONE, Key, Request, Windows
from sparksplit.model.rules import Fork
from sparksplit.model.tables import Overflow, Totals
from sparksplit.scoring.forks import branch_counts, fork_windows
from sparksplit.search.looks import checked_totals
from sparksplit.search.plans import Plan


def count_branches(
    plan: Plan, forks: Mapping[str, Fork], intervals: Fork | None
) -> tuple[Totals, dict[str, np.ndarray]]:
    """In one scan. A category with too many values here to count whole is left out."""
    forks = {column.name: forks[column.name].on(column) for column in plan.columns}
    windows: dict[Key, Windows] = {
        (EVERYONE, n): fork_windows(fork) for n, fork in forks.items() if fork.column.ordered
    }
    label = plan.target.label
    target = replace(plan.target, intervals=intervals.on(label) if intervals and label else None)
    request = Request(target, tuple(fork.column for fork in forks.values()), windows=windows)
    tables = plan.dataset.scan("Counting the held-out rows", request, unchanged)
    totals = checked_totals(tables, request, plan.options)[EVERYONE]
    counted = {name: table for name in forks if not isinstance(table := tables[EVERYONE, name], Overflow)}
    return totals, {name: branch_counts(table, forks[name]) for name, table in counted.items()}
