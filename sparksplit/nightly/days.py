"""Which days a nightly run counts, with labels or without, and how each is saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa

from sparksplit.algorithms.counts import count_tables
from sparksplit.algorithms.plans import Plan, make_plan
from sparksplit.algorithms.targets import with_target
from sparksplit.counting.tables import CountTables
from sparksplit.engines.opening import Data
from sparksplit.errors import NoRows, SparksplitError, listing
from sparksplit.nightly.schedule import Schedule
from sparksplit.options.table import FOR_COUNT, Given, read_options
from sparksplit.results.counts import Counts
from sparksplit.schema.columns import INSTANT
from sparksplit.schema.sql import identifier
from sparksplit.sources.spark.sessions import Spark
from sparksplit.storage.store import SET_ASIDE, Store


@dataclass
class DayCounter:
    data: Data | None  # none where the options name a table
    given: Given  # for counting
    schedule: Schedule
    store: Store
    earlier: CountTables | None  # how the store was counted
    spark: Spark
    notes: list[str] = field(default_factory=list)
    caught_up: list[date] = field(default_factory=list)  # whose labels a missed run would have checked

    def count_and_save(self) -> list[date]:
        """Gives the run dates that have rows. A day is one partition, which a recount replaces whole."""
        with_labels, without_labels = self._due()
        counted = self._count(with_labels, has_labels=True) | self._count(without_labels, has_labels=False)
        days, saved = self.schedule.days, set(self.store.partitions())
        for day, counts in sorted(counted.items()):
            tables = replace(counts.tables, time_zone=str(self.schedule.zone), has_ended=day < self.schedule.today)
            self.store.save(tables.without_ids(counts.ids), str(day), counts.inputs)
        if not (with_rows := [day for day in days if day in counted]):
            span = str(days[0]) if len(days) == 1 else f"{days[0]} to {days[-1]}"
            raise NoRows(f"The data has no rows where {self.schedule.date_column} is {span}, in {self.schedule.zone}.")
        self.notes += counted[with_rows[-1]].notes
        if again := sorted(str(day) for day in counted if day not in days and str(day) in saved):
            self.notes.append(f"These days were counted again, with their labels or in full: {listing(again, 10)}.")
        self._set_aside([str(day) for day in days if day not in counted], saved)
        return with_rows

    def _due(self) -> tuple[list[date], list[date]]:
        """The run dates, the days that mature on them, and any within reach that an earlier run left unfinished."""
        schedule, has_label = self.schedule, bool(self.given.get("label"))
        last_matured, saved = schedule.matured(schedule.days[-1]), set(self.store.partitions())
        due = {*schedule.days, *map(schedule.matured, schedule.days)}
        labelled = {day for day in due if day <= last_matured}
        first = schedule.matured(schedule.days[0]) - timedelta(schedule.window)
        for day in (first + timedelta(ahead) for ahead in range((schedule.days[-1] - first).days + 1)):
            if str(day) in saved and day not in labelled:
                outline = self.store.outline(str(day))
                awaits_labels = has_label and day <= last_matured and outline.target.label is None
                self.caught_up += [day] if awaits_labels else []
                if awaits_labels or not outline.has_ended:
                    due.add(day)
                if day <= last_matured or outline.target.label:  # a rerun must not lose labels that have come since
                    labelled.add(day)
        return sorted(due & labelled), sorted(due - labelled)

    def _count(self, days: Sequence[date], has_labels: bool) -> dict[date, Counts]:
        """Of each that has rows, from one scan."""
        with suppress(NoRows):
            if days:
                plan = self._plan(days, has_labels, str)
                if plan.day and plan.day.type == INSTANT and plan.dataset.zone != self.schedule.zone:
                    plan = self._plan(days, has_labels, self._first_instant)
                _check_dates(plan)
                plan = replace(plan, dataset=replace(plan.dataset, zone=self.schedule.zone))
                like = self.earlier.target if self.earlier and self.earlier.target.label else None
                by_day = count_tables(with_target(plan, like))
                return {
                    day: Counts(own, plan.notes, plan.dataset.inputs)
                    for day, own in by_day.items()
                    if day in days and day
                }
        return {}

    def _plan(self, days: Sequence[date], has_labels: bool, start_of: Callable[[date], str]) -> Plan:
        name, wanted = identifier(self.schedule.date_column.split(".")), set(days)
        firsts = [day for day in days if day - timedelta(1) not in wanted]
        stops = [day + timedelta(1) for day in days if day + timedelta(1) not in wanted]
        ranges = [f"{name} >= '{start_of(a)}' AND {name} < '{start_of(b)}'" for a, b in zip(firsts, stops, strict=True)]
        where = ranges[0] if len(ranges) == 1 else f"({' OR '.join(f'({one})' for one in ranges)})"
        options, _ = read_options(self.given, FOR_COUNT)
        given = {**self.given, "where": f"({options.where}) AND {where}" if options.where else where}
        # A store's first run refuses an unknown name as a typo. Later ones report the column as gone, and go on.
        marked = options.missing_values if isinstance(options.missing_values, dict) else ()
        named = [*(options.features or ()), *options.exclude, *options.categorical, *options.numeric, *marked]
        may_be_gone = named if self.earlier else []
        if options.label and not has_labels:
            given |= {"label": None, "exclude": (*options.exclude, options.label)}
            may_be_gone.append(options.label)
        like = self.earlier.typed_columns if self.earlier else ()
        return make_plan(self.data, given, FOR_COUNT, self.spark, self.schedule.date_column, None, like, may_be_gone)

    def _first_instant(self, day: date) -> str:
        return f"{datetime.combine(day, time(), self.schedule.zone).astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"

    def _set_aside(self, empty: list[str], saved: set[str]) -> None:
        if emptied := sorted(saved.intersection(empty)):
            for name in emptied:
                self.store.set_aside(name)
            self.notes.append(
                f"These days were saved before and now have no rows, so their counts were set aside as {SET_ASIDE}: "
                f"{listing(emptied, 10)}."
            )
        if empty:
            self.notes.append(
                f"These days have no rows, so nothing was saved or written for them: {listing(empty, 10)}."
            )


def _check_dates(plan: Plan) -> None:
    """A text file's dates stay text only if some are not dates, and those rows would silently belong to no day."""
    if plan.day and plan.day.reading and plan.day.stored == pa.string():
        causes = [note for name, note in plan.notes if name == plan.day.name]
        raise SparksplitError(
            " ".join([f"Some cells of {plan.day.name!r} are not dates in one form. Correct them.", *causes])
        )
