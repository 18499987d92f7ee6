"""The two scans behind `interactions` and `select`: one that finds each feature's levels, and one for their pairs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sparksplit.algorithms.counts import changed_while_counting
from sparksplit.algorithms.plans import Plan
from sparksplit.algorithms.refinement import refine
from sparksplit.algorithms.scores import score_rows
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import ALL_ROWS, Key, Pairs
from sparksplit.errors import counted
from sparksplit.limits import FOLDS, MAX_PAIR_FEATURES
from sparksplit.schema.cells import ROWS
from sparksplit.statistics.flags import entity_notes, why_unusable
from sparksplit.statistics.interactions import PairScore, pair_scores
from sparksplit.statistics.levels import COARSE_LEVELS, MOST_LEVELS, Levels

_SCAN_CELLS = 2**23  # 64 MB of tables come back from one scan
_BATCH_CELLS = 2**18  # are scored at a time
_LEAST_CELL_ROWS = 4  # on average, in the table of two numbers

Pair = tuple[str, str]


@dataclass(frozen=True)
class Survey:
    """What the first scan found."""

    totals: Totals
    levels: dict[str, Levels]  # of the usable features, in the order of the columns
    room: int  # how many of them can have all their pairs counted
    left_out: dict[str, str]  # with the reason
    notes: list[str]

    def strongest(self) -> list[str]:
        """As many as there is room for: those that say most alone, in the order of the columns."""
        by_evidence = sorted(self.levels, key=lambda name: self.levels[name].feature.log_p)
        return self.in_order(by_evidence[: self.room])

    def screening_notes(self) -> list[str]:
        if self.room >= len(self.levels):
            return []
        return [
            f"Of {len(self.levels):,} features, only the {self.room} with the strongest evidence alone were paired, "
            "which is the limit for this label. So a pair that says nothing except together may have been missed: to "
            "test others, list them in features."
        ]

    def in_order(self, names: Sequence[str]) -> list[str]:
        wanted = set(names)
        return [name for name in self.levels if name in wanted]


def survey(plan: Plan) -> Survey:
    # Levels need no exact cut, so only crowded bins are counted again.
    options = replace(plan.options, tolerance=math.inf)
    scores = score_rows(plan.dataset, plan.request(), options)
    refine(plan.dataset, plan.request(), options, scores, exact_leader=False)
    totals, features = scores.totals[ALL_ROWS], scores.features[ALL_ROWS]
    reasons = {c.name: c.skipped or why_unusable(features[c.name], with_ids=False) for c in plan.columns}
    usable = [column for column in plan.features if not reasons[column.name]]

    # Fewer levels are better than fewer features.
    most = MOST_LEVELS
    while True:
        if most == COARSE_LEVELS or _LEAST_CELL_ROWS * most**2 <= totals.rows:
            levels = {column.name: Levels.of(features[column.name], most) for column in usable}
            room = _room(list(levels.values()), _cells_per_level(plan, totals))
            if most == COARSE_LEVELS or room == min(len(levels), MAX_PAIR_FEATURES):
                break
        most //= 2
    notes = plan.target.notes(totals.statistic, totals.cells) + entity_notes(plan.entity, totals, features)
    return Survey(totals, levels, room, {name: reason for name, reason in reasons.items() if reason}, notes)


def _cells_per_level(plan: Plan, totals: Totals) -> int:
    layers, strata = totals.statistic.shape
    return (layers + (totals.statistic.squared_weights is not None)) * strata * (FOLDS if plan.entity else 1)


def _room(levels: Sequence[Levels], cells_per_level: int) -> int:
    sizes = np.sort([len(own) for own in levels])[::-1][:MAX_PAIR_FEATURES]
    cells = np.cumsum(sizes * (np.cumsum(sizes) - sizes)) * cells_per_level
    return int(np.count_nonzero(cells <= _SCAN_CELLS))


@dataclass
class PairTables:
    """Each pair lies one way round."""

    scores: dict[Pair, PairScore] = field(default_factory=dict)
    cells: dict[Pair, np.ndarray] = field(default_factory=dict)  # (layer, stratum, first, second), as counted

    def score(self, first: str, second: str) -> PairScore:
        return self.scores.get((first, second)) or self.scores[second, first]

    def table(self, first: str, second: str) -> np.ndarray:
        found = self.cells.get((first, second))
        return self.cells[second, first].swapaxes(-1, -2) if found is None else found


def all_pairs(plan: Plan, found: Survey, names: Sequence[str]) -> PairTables:
    """In one scan."""
    return _scanned(plan, found, names, names[1:]) if names[1:] else PairTables()


def pairs_between(plan: Plan, found: Survey, firsts: Sequence[str], seconds: Sequence[str]) -> PairTables:
    """In one scan, unless the tables are too large for it."""
    per_level = sum(len(found.levels[name]) for name in firsts) * _cells_per_level(plan, found.totals)
    step, tables = max(_SCAN_CELLS // (per_level * max(map(len, found.levels.values()))), 1), PairTables()
    for start in range(0, len(seconds), step):
        part = _scanned(plan, found, firsts, seconds[start : start + step])
        tables.scores |= part.scores
        tables.cells |= part.cells
    return tables


def _scanned(plan: Plan, found: Survey, firsts: Sequence[str], seconds: Sequence[str]) -> PairTables:
    levels, statistic = found.levels, found.totals.statistic
    pairs = Pairs(tuple(levels[name].rule for name in firsts), {name: levels[name].rule for name in seconds})
    request = replace(plan.request(), features=tuple(rule.column for rule in pairs.seconds.values()), pairs=pairs)
    purpose = f"Counting pairs of {counted(len({*firsts, *seconds}), 'feature')}"
    histograms = plan.dataset.scan_pairs(purpose, request).features

    by_shape: defaultdict[tuple[int, ...], dict[Pair, np.ndarray]] = defaultdict(dict)
    for second in seconds:
        if (histogram := histograms.pop(Key(ALL_ROWS, second), None)) is None:
            raise changed_while_counting(second, "use")
        own_firsts = pairs.firsts_for(second)
        tables = replace(histogram, cells=histogram.statistic.aligned(histogram.cells, statistic)).tables(own_firsts)
        if tables[0][ROWS].sum() != found.totals.rows:
            raise changed_while_counting(second, "use")
        for rule, table in zip(own_firsts, tables, strict=True):
            by_shape[table.shape][rule.column.name, second] = table

    result = PairTables()
    for shape, tables_of_shape in by_shape.items():
        names, step = list(tables_of_shape), max(_BATCH_CELLS // math.prod(shape), 1)
        for start in range(0, len(names), step):
            _score_batch(result, {pair: tables_of_shape[pair] for pair in names[start : start + step]}, found)
    return result


def _score_batch(result: PairTables, tables: Mapping[Pair, np.ndarray], found: Survey) -> None:
    firsts, seconds = ([found.levels[pair[side]] for pair in tables] for side in (0, 1))
    scores = pair_scores(np.stack(list(tables.values()), -3), firsts, seconds, found.totals.statistic)
    result.scores.update(zip(tables, scores, strict=True))
    result.cells.update((pair, table.sum(2) if table.ndim > 4 else table) for pair, table in tables.items())
