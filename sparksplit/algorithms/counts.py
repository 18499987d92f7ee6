"""A first pass whose histograms are kept whole: of all the rows, or of each day's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from sparksplit.algorithms.first_pass import first_pass, has_same_rows
from sparksplit.algorithms.passes import windows_over
from sparksplit.algorithms.plans import Plan
from sparksplit.counting.distributions import merged_finely, rows_alone
from sparksplit.counting.histograms import NumericHistogram, Totals
from sparksplit.counting.keeping import Keeping, as_counted
from sparksplit.counting.request import ALL_ROWS, DETAIL, UNLABELLED, BySegment, Group, Key, Request
from sparksplit.counting.tables import CountTables
from sparksplit.errors import SparksplitError, counted
from sparksplit.limits import MAX_KEPT_HISTOGRAM_CLASSES
from sparksplit.statistics.crowding import crowded_bins

_MOST_DETAIL_PASSES = 3


def count_tables(plan: Plan) -> dict[date | None, CountTables]:
    """By day, of the days that have rows; or under None, if the plan has no column of days."""
    request = replace(plan.request(), most_histogram_classes=MAX_KEPT_HISTOGRAM_CLASSES, with_unlabelled=True)
    result = first_pass(plan.dataset, request, plan.options, Keeping())
    for key in (*result.features, *result.too_large):
        histogram, totals = result.features.get(key), result.totals.get(key.group)
        if histogram is None or totals is None or not has_same_rows(histogram.totals, totals):
            raise changed_while_counting(key.feature, "count")

    def kept(group: Group) -> Group:
        return group._replace(day=None, part=group.part if plan.target.label else "unlabelled")

    with_rows = {group: totals for group, totals in result.totals.items() if totals.rows}
    tables = {
        day: CountTables(target=plan.target, segment=plan.segment, columns=plan.columns, totals={}, histograms={})
        for day in sorted({group.day for group in with_rows}, key=str)
    }
    for group, totals in with_rows.items():
        tables[group.day].totals[kept(group)] = replace(totals, unlabelled=0)
    for key, histogram in result.features.items():
        tables[key.group.day].histograms[Key(kept(key.group), key.feature)] = histogram
    _add_detail(plan, request, tables)
    return tables


def _add_detail(plan: Plan, request: Request, tables: Mapping[date | None, CountTables]) -> None:
    """Crowded bands are counted again, or no change inside one could be seen."""
    by_day = BySegment(None, plan.day, plan.dataset.zone) if plan.day else None
    waiting = [(day, column.name) for day in tables for column in plan.features if column.ordered]
    for _ in range(_MOST_DETAIL_PASSES):
        crowded = {}
        for day, name in waiting:
            histogram = tables[day].distribution(name)
            if isinstance(histogram, NumericHistogram) and len(bins := crowded_bins(histogram)):
                crowded[day, name] = histogram, bins
        if not crowded:
            return
        windows = {key: windows_over(*own) for (day, name), own in crowded.items() for key in _keys(day, name)}
        again = replace(request.narrowed_to(windows), grouping=by_day, windows=windows, inside_only=True)
        purpose = f"Looking closer at {counted(len(again.features), 'column')}"
        found = plan.dataset.for_narrow(again).scan(purpose, again, as_counted).features

        waiting = []
        for (day, name), (histogram, bins) in crowded.items():
            parts = [rows_alone(found[key], plan.target) for key in _keys(day, name) if key in found]
            finer = merged_finely(parts) if parts else None
            if not isinstance(finer, NumericHistogram) or (detail := histogram.spliced(bins, finer)) is None:
                raise changed_while_counting(name, "count")
            tables[day].histograms[Key(DETAIL, name)] = detail
            tables[day].totals[DETAIL] = Totals(detail.statistic, detail.totals, 0)
            waiting.append((day, name))


def _keys(day: date | None, feature: str) -> list[Key]:
    return [Key(group._replace(day=day), feature) for group in (ALL_ROWS, UNLABELLED)]


def changed_while_counting(feature: str, verb: str) -> SparksplitError:
    return SparksplitError(f"The data changed while {feature!r} was counted. Save it first, and {verb} the copy.")
