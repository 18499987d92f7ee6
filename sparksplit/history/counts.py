"""`count`: the one scan of `rank`, kept so that it can be added to others, saved, and ranked later."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pandas as pd

from sparksplit.counting.merge import merged_totals
from sparksplit.engines.stages import unchanged
from sparksplit.history.states import State, merged_states, merged_table
from sparksplit.history.store import save_partition
from sparksplit.model.errors import SparksplitError, listing, raise_together
from sparksplit.model.limits import MAX_KEPT_TABLE_CLASSES
from sparksplit.model.options import FOR_COUNT, FOR_SCORING, READING, Options, names_in, read_options
from sparksplit.model.requests import EVERYONE, BySegment, Group, Key, Request
from sparksplit.model.tables import Overflow, Totals
from sparksplit.results.rankings import Ranking
from sparksplit.scoring.scorer import KeepUnlessHuge, Score
from sparksplit.search.looks import Looks, by_group, checked_totals, in_buckets, look_closer, same_rows
from sparksplit.search.plans import Plan, Resolver, make_plan, options_for_other_data


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Rows per (feature, value, class). `a + b` equals one scan of the rows of both."""

    state: State
    notes: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()  # that it was loaded from
    missing_days: tuple[str, ...] = ()  # of the window that was asked for
    score_history: Callable[[Options], pd.DataFrame] | None = None

    @property
    def label(self) -> str:
        return str(self.state.roles["label"])

    @property
    def rows(self) -> int:
        return self.state.totals[EVERYONE].rows

    @property
    def classes(self) -> list[Any]:
        return list(self.state.totals[EVERYONE].classes)

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.state.columns]

    def __add__(self, other: Counts) -> Counts:
        if not isinstance(other, Counts):
            return NotImplemented
        states = [
            replace(one.state, origin=one.state.origin or f"the {side} counts")
            for one, side in ((self, "first"), (other, "second"))
        ]
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        return Counts(
            replace(merged_states(states), origin=""),
            notes,
            self.partitions + other.partitions,
            self.missing_days + other.missing_days,
        )

    def __radd__(self, other: int) -> Counts:
        return self if other == 0 else NotImplemented  # so that `sum` works

    def save(self, store: Any, partition: str | date) -> None:
        """Write these counts as one partition of the store, replacing it whole. They include category values."""
        save_partition(self.state, store, partition)

    def rank(self, refine: Any = None, *, spark: Any = None, **options: Any) -> Ranking:
        """Rank from the counts alone or, given the same rows as `refine`, with a second look at them.

        Takes `features`, `exclude` and the scoring options of `rank`, and the options that read `refine`.
        """
        state = self.state
        chosen = {name: options.pop(name) for name in ("features", "exclude") if name in options}
        reading = {name: options.pop(name) for name in names_in(READING) if name in options}
        scoring, problems = read_options(options, FOR_SCORING)
        settings = replace(read_options(chosen | state.roles, FOR_COUNT)[0], **scoring.changed(FOR_SCORING))
        columns = Resolver(state.columns, settings, problems).features(set())
        raise_together(problems)
        settings = replace(
            settings,
            categorical=tuple(column.name for column in state.columns if column.categorical),
            numeric=tuple(column.name for column in state.columns if column.from_text),
            missing_values={
                c.name: c.missing_values for c in (*state.columns, *state.target.columns) if c.missing_values
            }
            or None,
        )
        request = Request(state.target, tuple(column for column in columns if not column.skipped))
        score = Score({column.name: column for column in request.features}, settings)
        looks = Looks(state.totals, by_group(state.tables, request, state.totals)).without_small_segments(
            settings.min_rows
        )
        for group, tables in looks.findings.items():
            looks.findings[group] = {name: score((group, name), table) for name, table in tables.items()}
        reader = f"saved counts of {state.origin}" if self.partitions and state.origin else "counts"
        if refine is not None or reading.get("table"):
            given = options_for_other_data(settings, [column.name for column in request.features]) | reading
            plan = make_plan(refine, given | {"by": settings.by}, FOR_COUNT, spark)
            types = {column.name: column.type for column in request.features}
            if changed := [
                column.name for column in plan.features if column.ordered and column.type != types[column.name]
            ]:
                raise SparksplitError(f"In refine, {listing(changed)} must have the type that the counts have.")
            look_closer(plan.dataset, plan.request(), settings, looks)
            reader += f", with a second look ({plan.dataset.reader})"
        ranking = Ranking.of(looks, state.target, columns, settings, reader, self.notes)
        if self.score_history:
            history, leading = self.score_history, tuple(ranking.top(6))
            ranking.history_source = lambda: history(replace(settings, features=leading, exclude=()))
        return ranking

    def __repr__(self) -> str:
        return (
            f"Counts({self.label!r}: {self.rows:,} rows, {len(self.classes)} classes, {len(self.features):,} features)"
        )


def count(data: Any = None, label: str | None = None, *, spark: Any = None, **options: Any) -> Counts:
    """Count rows per (feature, value, class) in one scan. Takes the options of `rank` that choose and read columns."""
    plan = make_plan(data, options | {"label": label}, FOR_COUNT, spark)
    totals, tables = _whole_tables(plan, BySegment(plan.segment) if plan.segment else None)
    return _counts(plan, totals, tables)


def count_days(data: Any, date_column: str, first: date, last: date, spark: Any, **options: Any) -> dict[date, Counts]:
    """The counts of each day that has rows, from one scan of the whole range."""
    name = ".".join(f"`{part}`" for part in date_column.split("."))
    within = f"{name} >= '{first}' AND {name} < '{date.fromordinal(last.toordinal() + 1)}'"
    where = f"({options['where']}) AND {within}" if options.get("where") else within
    plan = make_plan(data, options | {"where": where}, FOR_COUNT, spark, day=date_column)
    totals, tables = _whole_tables(plan, BySegment(plan.segment, plan.day, plan.dataset.engine.time_zone))
    days = sorted({group[0] for group, total in totals.items() if total.rows})
    return {
        day: _counts(
            plan,
            {group[1:]: total for group, total in totals.items() if group[0] == day},
            {(group[1:], name): table for (group, name), table in tables.items() if group[0] == day},
        )
        for day in days
    }


def _whole_tables(plan: Plan, grouping: BySegment | None) -> tuple[dict[Group, Totals], dict[Key, Any]]:
    request = Request(plan.target, plan.features, grouping, most_table_classes=MAX_KEPT_TABLE_CLASSES)
    results = plan.dataset.scan(f"Counting {len(request.features):,} features", request, unchanged)
    totals = checked_totals(results, request, plan.options)
    if large := frozenset(key for key, result in results.items() if isinstance(result, Overflow)):
        again = in_buckets(request, large, totals)
        results |= plan.dataset.scan("Counting large categories", again, KeepUnlessHuge(again.buckets), unchanged)
    tables = {key: table for key, table in results.items() if key[1] is not None}
    for (group, name), table in tables.items():
        if isinstance(table, Overflow) or group not in totals or not same_rows(table.totals, totals[group]):
            raise SparksplitError(f"The data changed while {name!r} was counted. Save it first, and count the copy.")
    return totals, tables


def _counts(plan: Plan, totals: dict[Group, Totals], tables: dict[Key, Any]) -> Counts:
    if plan.segment:
        whole = {
            (EVERYONE, column.name): merged_table(
                [tables[key] for group in totals if (key := (group, column.name)) in tables]
            )
            for column in plan.features
        }
        totals, tables = {EVERYONE: merged_totals(list(totals.values()))} | totals, whole | tables
    return Counts(State(plan.target, plan.segment, plan.columns, totals, tables), plan.notes)
