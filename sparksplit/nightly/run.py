"""`scheduled`, and what it does for each run date once the days are saved."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, timedelta
from typing import Never

from sparksplit.engines.opening import Data
from sparksplit.errors import SparksplitError, raise_together
from sparksplit.nightly.days import DayCounter
from sparksplit.nightly.schedule import DEFAULT_WINDOW, Schedule, days_in, named_zone, run_dates, schedule_problems
from sparksplit.options.table import (
    FOR_COUNT,
    FOR_SCORING,
    Given,
    Markers,
    documented,
    names_in,
    options_among,
    read_options,
)
from sparksplit.progress import announce
from sparksplit.publishing import check_apart, checked_outputs, publish
from sparksplit.reports.progress import progress_in_notebook
from sparksplit.results.checks import Check, Failure, failures, read_checks
from sparksplit.results.comparisons import Comparison, comparison_of
from sparksplit.results.counts import Counts, counts_of, counts_ranking
from sparksplit.results.nights import Night
from sparksplit.results.rankings import Ranking
from sparksplit.schema.values import Value
from sparksplit.sources.locations import PathLike, locate
from sparksplit.sources.spark.sessions import Spark, is_data_frame, session_for
from sparksplit.sources.spark.settings import Settings
from sparksplit.storage.documents import REPORT
from sparksplit.storage.merging import check_zone
from sparksplit.storage.periods import EmptyPeriod, Period
from sparksplit.storage.store import Store


@documented
@progress_in_notebook()
def scheduled(
    data: Data | None = None,
    label: str | None = None,
    *,
    date_column: str,
    store: PathLike,
    run_date: str | date,
    window: int = DEFAULT_WINDOW,
    baseline: str | None = None,
    label_delay: int = 0,
    time_zone: str | None = None,
    fail_on: Sequence[str] = (),
    output: PathLike | None = None,
    output_table: str | None = None,
    report: PathLike | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    by: str | None = None,
    criterion: str = "auto",
    split: str = "auto",
    rank_by: str = "score",
    min_leaf: float = 1,
    tolerance: float = 1e-3,
    positive: Value = None,
    min_rows: int = 30,
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Night:
    """The nightly job: count the run date, save it, check it for drift, rank the window and write the results.

    Its settings are those of `sparksplit scheduled`, in docs/nightly.md. A failed check raises nothing until the
    result's `raise_if_failed()`. `data` and `spark` are as in `rank`.
    """
    given = options_among(locals(), unknown)
    options, problems = read_options(given, (*FOR_COUNT, *FOR_SCORING))
    checks, check_problems = read_checks(fail_on.split(",") if isinstance(fail_on, str) else fail_on, can_compare=True)
    problems += check_problems + schedule_problems(date_column, run_date, window, baseline, label_delay, time_zone)
    raise_together(problems)

    session = data.sparkSession if is_data_frame(data) else session_for(spark)
    items = data if isinstance(data, list | tuple) else [data]
    inputs = tuple(str(locate(item, session)) for item in items if isinstance(item, str | os.PathLike))
    check_apart({"store": store, "output": output, "report": report}, session)
    outputs = checked_outputs(output, output_table, label, inputs, session)
    if report:
        REPORT.check(report, inputs)

    saved = Store(store, session or False)
    newest = saved.newest()
    zone_name = time_zone or (newest and newest.time_zone)
    zone = named_zone(zone_name) if zone_name else Settings.zone_of(session) if session else UTC
    if newest:
        check_zone(str(zone), "this run", newest)
    fixed = None if baseline is None else days_in(baseline, "baseline")
    schedule = Schedule(date_column, run_dates(run_date, zone), window, fixed, label_delay if label else 0, zone)
    earlier = saved.prepare(options, inputs, replaced=[str(day) for day in schedule.days])
    counting, scoring = (
        {name: given[name] for name in names_in(own) if name in given} for own in (FOR_COUNT, FOR_SCORING)
    )
    counter = DayCounter(data, counting, schedule, saved, earlier, spark)
    with_rows = counter.count_and_save()

    failed = []
    for day in schedule.days:
        if day not in with_rows:
            no_rows = (Failure(check.text, None, "The day has no rows.") for check in checks if check.name == "drift")
            failed += [f"{day}: {failure}" for failure in no_rows]
            continue
        review = _Review(day, schedule, saved, options.exclude, options.where, scoring)
        ranking, comparison = review.ranking() if label else None, review.comparison()
        own = failures(checks, ranking, comparison)
        for late in counter.caught_up if day == with_rows[0] else ():
            own += review.label_failures(late, checks)
        matured = schedule.matured(day)
        publish(outputs, day, (matured - timedelta(window - 1), matured), ranking, comparison, own)
        failed += [f"{day}: {failure}" for failure in own]
    night = Night(
        first_date=schedule.days[0],
        run_date=with_rows[-1],
        ranking=ranking,
        comparison=comparison,
        failures=failed,
        checks=[check.text for check in checks],
        notes=[*review.notes, *(note for note in counter.notes if not (ranking and note in ranking.notes))],
        inputs=inputs,
    )
    if report:
        announce("Writing the report")
        night.to_html(report)
    return night


@dataclass
class _Review:
    """Of one run date."""

    day: date
    schedule: Schedule
    store: Store
    exclude: Sequence[str]
    where: str | None
    scoring: Given
    notes: list[str] = field(default_factory=list)

    def ranking(self) -> Ranking | None:
        matured = self.schedule.matured(self.day)
        if (window := self._days(self.schedule.window, matured)) and window.tables.labelled_rows:
            ranking = counts_ranking(window, self.scoring)
            ranking.about = replace(ranking.about, run_date=str(self.day))
            return ranking
        self.notes.append(f"No day of the window that ends on {matured} has labels yet, so nothing was ranked.")
        return None

    def comparison(self) -> Comparison | None:
        if not (pair := self._with_baseline(self.day)):
            if (fixed := self.schedule.baseline) and self.day not in fixed:
                raise SparksplitError(
                    f"No day of the baseline {fixed[0]}..{fixed[-1]} is saved, so {self.day} was saved "
                    "but not checked. Correct the baseline, or run its days first."
                )
            self.notes.append("No day of the baseline is saved yet, so drift was not checked.")
            return None
        announce(f"Comparing {self.day} with its baseline")
        matured = self._with_baseline(self.schedule.matured(self.day)) if self.schedule.label_delay else None
        # A day that is still running has only some of its rows.
        comparison = comparison_of(pair[0], pair[1], self.scoring, matured, counts_rows=self.day != self.schedule.today)
        return replace(comparison, about=replace(comparison.about, run_date=str(self.day)))

    def label_failures(self, late: date, checks: Sequence[Check]) -> list[Failure]:
        """Of a day whose labels matured on a night without a run."""
        if not (pair := self._with_baseline(late)):
            return []
        comparison = comparison_of(pair[0], pair[1], self.scoring, counts_rows=False)
        comparison = replace(comparison, changes=[own for own in comparison.changes if "rates" in own.beyond_noise])
        failed = failures([check for check in checks if check.needs_comparison], None, comparison)
        return [
            own._replace(finding=f"In {late}, whose labels came since the last run: {own.finding}") for own in failed
        ]

    def _with_baseline(self, day: date) -> list[Counts]:
        """The day and its baseline, or nothing."""
        fixed = self.schedule.baseline
        length, end = (len(fixed), fixed[-1]) if fixed else (self.schedule.window, day - timedelta(1))
        own, baseline = self._days(1, day), self._days(length, end, but_for=day)
        return [own, baseline] if own and baseline else []

    def _days(self, length: int, end: date, but_for: date | None = None) -> Counts | None:
        with suppress(EmptyPeriod):
            period = Period.of(self.store, length, end)
            counts = counts_of(period.without(but_for) if but_for else period, self.exclude, newest_types=True)
            return replace(counts, where=self.where)
        return None
