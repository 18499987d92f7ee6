"""The result of `compare`."""

from __future__ import annotations

import json
import posixpath
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd

from sparksplit.algorithms import drift
from sparksplit.algorithms.plans import scoring_options
from sparksplit.algorithms.resolver import Resolver
from sparksplit.algorithms.scores import score_tables
from sparksplit.algorithms.targets import settled_criterion, suited_to
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.tables import CountTables
from sparksplit.errors import SparksplitError, counted, listing, raise_together
from sparksplit.options.table import Given
from sparksplit.reports import changes as sentences
from sparksplit.reports import pages, terminal, words
from sparksplit.reports.summaries import ComparisonSummary, LabelSummary, Provenance
from sparksplit.results.counts import Counts
from sparksplit.results.labels import Context
from sparksplit.results.provenance import provenance
from sparksplit.schema.columns import Column
from sparksplit.sources.locations import PathLike
from sparksplit.statistics.changes import DRIFT_COLUMNS, NOT_MEASURES, FeatureChange
from sparksplit.statistics.ids import would_repeat
from sparksplit.statistics.metrics import ranked_metrics
from sparksplit.statistics.volumes import usual_range
from sparksplit.storage.documents import REPORT
from sparksplit.storage.merging import described, without_changed_types
from sparksplit.storage.records import Record

_RECENT_DAYS = 8  # of a baseline, that show how days usually differ
_UNKNOWN_DAYS = 183
_LIKE_AN_ID = "values that hardly repeat, like an ID's"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """What changed between two sets of counts."""

    label: str | None
    changes: list[FeatureChange]  # drifted ones first
    alerts: list[str]  # on the rows as a whole: their number, the label's rate, and labels that are missing
    periods: list[str]
    label_summary: LabelSummary | None
    notes: list[str]
    about: Provenance  # of today's side
    inputs: tuple[str, ...]  # the paths that were counted

    @property
    def drifted(self) -> list[str]:
        """The features that changed beyond noise, but for those that only move with time."""
        return [change.column.name for change in self.changes if change.drifted]

    def to_pandas(self) -> pd.DataFrame:
        """A row per feature, drifted ones first. `changes` lists what is beyond noise; docs/nightly.md has the rest."""
        return self._table.copy()

    def records(self) -> list[Record]:
        """The rows of `to_pandas()`, as dictionaries."""
        return [dict.fromkeys(DRIFT_COLUMNS) | record for record in self._records]

    def to_json(self) -> str:
        """What `--format json` prints."""
        plain = {"label": self.label, "alerts": self.alerts, "features": self.records(), "notes": self.notes}
        return json.dumps(plain, indent=2)

    def to_text(self, top: int = terminal.TOP) -> str:
        """What `print` shows, with this many features."""
        return terminal.comparison_text(self.for_reports(), top)

    def to_html(self, path: PathLike | None = None, failures: Sequence[str] = ()) -> str:
        """One offline page, also written to `path` if given. It opens with any `failures` of checks."""
        return REPORT.saved(pages.comparison_html(self.for_reports(), True, failures), path, self.inputs)

    def for_reports(self) -> ComparisonSummary:
        """What its views are drawn from."""
        return ComparisonSummary(
            label=self.label,
            periods=self.periods,
            alerts=self.alerts,
            verdict=sentences.verdict(self.drifted),
            table=self._table,
            changes=self.changes,
            notes=self.notes,
            about=self.about,
        )

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return pages.comparison_html(self.for_reports(), whole_page=False)

    @cached_property
    def _records(self) -> list[Record]:
        return [own.record() | {"description": sentences.description(own, self.label_summary)} for own in self.changes]

    @cached_property
    def _table(self) -> pd.DataFrame:
        table = pd.DataFrame(self._records, columns=DRIFT_COLUMNS)
        with_gaps = [name for name in DRIFT_COLUMNS if name not in NOT_MEASURES and table[name].isna().any()]
        return table.astype(dict.fromkeys(with_gaps, float))


def comparison_of(
    today: Counts, baseline: Counts, given: Given, matured: Sequence[Counts] | None = None, counts_rows: bool = True
) -> Comparison:
    """Labels are compared between the same two, or else between the `matured` two, if there are any."""
    sides = _Sides.of(today, baseline)
    changes = _distributions(sides, given, today.ids | baseline.ids, _elapsed(today, baseline))
    for name in (today.label, baseline.label):  # the label of one side may be a feature of the other
        changes.pop(str(name), None)
    alerts = _row_alerts(today, baseline) if counts_rows else []
    labels: list[LabelSummary] = []
    with_labels = [today, baseline] if matured is None else matured
    if with_labels and (name := with_labels[0].label):
        sides = _Sides.of(*matured) if matured else sides
        if sides.now.labelled_rows and sides.before.labelled_rows:
            labels, has_changed = _add_labels(changes, sides, given)
            alerts += [sentences.label_sentence(*labels)] if has_changed else []
        if drift.labels_are_fewer(sides.now, sides.before, sides.days):
            share, share_before = (counts.unlabelled_rows / counts.tables.rows for counts in with_labels)
            alerts.append(f"The share of rows without {name} {sentences.moved(share_before, share)}.")
    drift.mark_beyond_noise(changes.values())

    own_labels: Sequence[LabelSummary | None] = labels if labels and matured is None else (None, None)
    periods = list(map(_period_line, ("Now", "Baseline"), (today, baseline), own_labels))
    if matured and labels:
        periods += map(_period_line, ("Labels now", "Labels before"), matured, labels)
    if baseline.where != today.where:
        periods.append(f"The baseline has {f'only rows where {baseline.where}' if baseline.where else 'no filter'}.")
    notes = today.notes_unsaved
    return Comparison(
        label=today.label or baseline.label,
        changes=sorted(changes.values(), key=lambda own: (not own.drifted, -own.drift.psi if own.drift else 0.0)),
        alerts=alerts,
        periods=periods,
        label_summary=labels[1] if labels else None,
        notes=[*notes, *(f"Baseline: {note}" for note in baseline.notes_unsaved if note not in notes)],
        about=provenance(today.as_counted(scoring_options(given)[0]), today.inputs, today.description),
        inputs=today.inputs + baseline.inputs,
    )


@dataclass(frozen=True)
class _Sides:
    """Harmonised."""

    now: CountTables
    before: CountTables
    days: drift.RecentDays  # of a baseline from a store, if today is one day too
    changed_types: dict[str, tuple[Column, Column]]  # of columns that the baseline had to give up

    @classmethod
    def of(cls, today: Counts, baseline: Counts) -> _Sides:
        named = [baseline.tables.called("the baseline"), today.tables.called("today's counts")]
        (before, now), changed = without_changed_types([tables.with_segment_totals_alone() for tables in named])
        days = []
        if baseline.period and len(today.partitions) <= 1:
            recent = deque(baseline.period.each_day(before.features), _RECENT_DAYS)
            *days, _ = without_changed_types([*recent, now])[0]
        return cls(now, before, drift.RecentDays(days), changed)


def _distributions(
    sides: _Sides, given: Given, ids: frozenset[str], elapsed: tuple[int, int]
) -> dict[str, FeatureChange]:
    options, problems = scoring_options(given)
    every_column = list({column.name: column for column in (*sides.before.columns, *sides.now.columns)}.values())
    options = options.spelled_as([column.name for column in every_column])
    wanted = [column for column in Resolver(every_column, options, problems).features(set()) if not column.skipped]
    raise_together(problems)
    now, before = (tables.only({column.name for column in wanted}) for tables in (sides.now, sides.before))

    changes = drift.distribution_changes(now, before, sides.days, ids, elapsed)
    for column in (column for column in wanted if column.name not in changes):
        name, earlier = column.name, before.distribution(column.name)
        if types := sides.changed_types.get(name):
            changes[name] = FeatureChange(
                column, beyond_noise={"type"}, types=(described(types[0]), described(types[1]))
            )
        elif name not in now.left_out | before.left_out:  # what a store left out is not known to be new or gone
            changes[name] = FeatureChange(column, beyond_noise={"new" if name in now.features else "gone"})
        elif name not in before.left_out and earlier is not None and would_repeat(earlier, column, now.rows):
            changes[name] = FeatureChange(column, beyond_noise={"type"}, types=(described(column), _LIKE_AN_ID))
    if not changes:
        raise SparksplitError("The two counts have no feature to compare.")
    return changes


def _add_labels(changes: dict[str, FeatureChange], sides: _Sides, given: Given) -> tuple[list[LabelSummary], bool]:
    """Gives today's label and the baseline's, and whether they differ beyond noise."""
    options = settled_criterion([sides.now, sides.before], scoring_options(given)[0])
    labelled = (own.without_segments() for own in (sides.now, sides.before, *sides.days.tables) if own.labelled_rows)
    now, before, *daily = (suited_to(tables, options) for tables in labelled)
    days = drift.RecentDays(daily)
    shared = {
        name for name, own in changes.items() if own.drift and None not in (now.overall(name), before.overall(name))
    }
    scored, labels = [], []
    for tables in (now, before):
        assert tables.target.label
        totals = tables.totals[ALL_ROWS]
        positive = totals.statistic.positive_or_default(totals.cells, options.positive)
        features = score_tables(tables, tables.only(shared).columns, options).features[ALL_ROWS]
        scored.append(drift.Side(tables, ranked_metrics(features, totals, options, positive)))
        labels.append(Context(tables.target.label, totals, options, positive).label_summary)
    if options.positive is not None:
        both = Totals.merged([side.totals for side in scored])
        both.statistic.positive(both.cells, options.positive)  # which refuses a class that neither has
    drift.add_label_changes(changes, scored[0], scored[1], days, labels[1].positive)
    return labels, drift.label_has_changed(scored[0].totals, scored[1].totals, days)


def _elapsed(today: Counts, baseline: Counts) -> tuple[int, int]:
    """The fewest and the most days from the baseline's to today's, as far as their partitions tell."""
    with suppress(ValueError):
        now, before = ([date.fromisoformat(name) for name in own.partitions] for own in (today, baseline))
        return (min(now) - max(before)).days, (max(now) - min(before)).days
    return 0, _UNKNOWN_DAYS


def _row_alerts(today: Counts, baseline: Counts) -> list[str]:
    """Only counts from a store are known to be of whole days."""
    if not (today.period and baseline.period):
        return []
    rows, daily_rows = today.tables.rows / len(today.partitions), list(baseline.period.daily_rows.values())
    fewest, most = usual_range(daily_rows)
    return [] if fewest <= rows <= most else [sentences.rows_sentence(rows, daily_rows)]


def _period_line(side: str, counts: Counts, label: LabelSummary | None) -> str:
    name = counts.period.span if counts.period else listing([posixpath.basename(path) for path in counts.inputs], 2)
    about_label = f"; {label.name} {words.label_outline(label)}" if label else ""
    return f"{side}{f' ({name})' if name else ''}: {counted(counts.tables.rows, 'row')}{about_label}."
