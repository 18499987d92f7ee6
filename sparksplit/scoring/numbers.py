"""Score an ordered feature from its bins, and improve the result with a second look's finer bins."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sparksplit.model.columns import Column
from sparksplit.model.findings import Division, Finding
from sparksplit.model.limits import MAX_BINS, TIE
from sparksplit.model.options import Options
from sparksplit.model.requests import Windows
from sparksplit.model.tables import MASS, ROWS, Bins, starts_after, summed_by
from sparksplit.scoring.binning import quantile_ends, table_ends
from sparksplit.scoring.category_luck import Margins, multiway_luck
from sparksplit.scoring.flags import CHANGED, number_flags
from sparksplit.scoring.impurity import CRITERIA, ENTROPY, Criterion
from sparksplit.scoring.intervals import mdl_cuts, pays
from sparksplit.scoring.sums import divided, evidence_sums, information_values
from sparksplit.scoring.threshold_luck import BestOfCuts, shuffled_threshold_luck
from sparksplit.scoring.thresholds import Cut, Cuts

DEFAULT_BINS = 10
_WHOLE_OUTLINE_CELLS = 512
_OUTLINE_QUANTILES = 100
_OUTLINE_OPEN_EDGES = 48


def score_numbers(table: Bins, column: Column, options: Options) -> Finding:
    totals = table.totals
    finding = Finding(table, totals, len(table), every_value_seen=bool(table.single_valued.all()))
    if not len(table) or len(table.classes) < 2:
        return replace(finding, table=table.joined(quantile_ends(table.sizes, _OUTLINE_QUANTILES)))
    criterion, leaf_rows = CRITERIA[options.criterion], options.leaf_rows(totals[ROWS].sum())
    finding = _searched(finding, table, ~table.single_valued, np.zeros(len(table)), options)

    # Significance is judged on rows under entropy, whatever the criterion and the weights.
    null = BestOfCuts(table, leaf_rows)
    row_gain = finding.cut_gain
    if criterion is not ENTROPY or len(totals) > 1:
        row_gain = float(Cuts(table.cells[:1], table.missing[:1], ENTROPY, leaf_rows).gains.max())
    luck = finding.luck
    if options.split != "multiway" and null.has_cuts:
        luck = null.luck() if criterion is ENTROPY else shuffled_threshold_luck(table, criterion, leaf_rows)
    log_p = null.log_p(row_gain)
    return replace(finding, luck=luck, log_p=log_p, flags=number_flags(table, column, row_gain, log_p))


def refine_numbers(finding: Finding, finer: Bins | None, windows: Windows, options: Options) -> Finding:
    """Splice in what a second look counted inside the windows, if it adds up to the first count."""
    outline = finding.table
    assert isinstance(outline, Bins) and finding.ceilings is not None
    opened = np.searchsorted(outline.low, windows.low)
    if finer is None or not adds_up(outline, opened, finer):
        return replace(finding, flags=finding.flags | CHANGED)
    spliced = outline.spliced(opened, finer)
    divisible = np.zeros(len(spliced), bool)
    divisible[np.searchsorted(spliced.low, finer.low[~finer.single_valued])] = True
    known = np.zeros(len(spliced))
    known[np.searchsorted(spliced.low, np.delete(outline.low, opened))] = np.delete(finding.ceilings, opened)
    return _with_first_information(_searched(finding, spliced, divisible, known, options), finding, options)


def adds_up(table: Bins, opened: np.ndarray, finer: Bins) -> bool:
    """Whether finer bins hold just the rows that were first counted in the opened ones."""
    if not set(finer.classes) <= set(table.classes):
        return False
    first = table.cells.take(opened, -1)
    again = summed_by(np.searchsorted(table.high[opened], finer.low), finer.over(table.classes).cells, len(opened))
    return np.array_equal(again[ROWS], first[ROWS]) and np.allclose(again, first, rtol=1e-6, atol=0)


def _with_first_information(refined: Finding, first: Finding, options: Options) -> Finding:
    """An outline has fewer cuts to offer than the first table, so its intervals stand only if they are better."""
    if refined.information > first.information or options.split == "multiway":
        return refined
    return replace(refined, information=first.information, information_luck=first.information_luck)


def _searched(finding: Finding, table: Bins, divisible: np.ndarray, known: np.ndarray, options: Options) -> Finding:
    """`divisible` bins get a ceiling here; the others keep their `known` one."""
    criterion, leaf_rows = CRITERIA[options.criterion], options.leaf_rows(finding.totals[ROWS].sum())
    cuts = Cuts.of(table, criterion, leaf_rows)
    cut = cuts.best()
    cut_gain = cut.gain if cut else 0.0
    ceilings = np.maximum(cuts.ceilings(divisible), known)
    ceilings[ceilings <= cut_gain + TIE] = 0.0

    interval_ends = _interval_ends(table, cut, criterion, leaf_rows)
    ends = np.union1d(_outline_ends(table, ceilings), np.append(interval_ends, cut.last_left if cut else 0))
    starts = starts_after(ends, len(table))
    outline = table.joined(ends)

    intervals = table.with_missing(table.joined(interval_ends).cells)
    if options.split == "multiway":
        division = _in_intervals(outline, np.searchsorted(interval_ends, starts), criterion, leaf_rows)
        luck = multiway_luck(Margins.of(division.branches[ROWS]), criterion) if division else 0.0
        finding = replace(finding, luck=luck)
    else:
        division = _at_cut(outline, starts > cut.last_left, cut, criterion) if cut else None
    bins = outline.joined(table_ends(outline, DEFAULT_BINS, cut_ends(division)))
    return replace(
        finding,
        table=outline,
        division=division,
        cut_gain=cut_gain,
        ceilings=np.maximum.reduceat(ceilings, starts),
        bound=max(cut_gain, float(ceilings.max())),
        information=ENTROPY.gain(intervals[MASS]),
        information_luck=multiway_luck(Margins.of(intervals[ROWS]), ENTROPY),
        information_values=information_values(evidence_sums(bins.with_missing(bins.cells)), finding.totals[MASS]),
    )


def _interval_ends(table: Bins, cut: Cut | None, criterion: Criterion, leaf_rows: int) -> np.ndarray:
    if len(table) <= MAX_BINS:
        first_cut_fails = criterion is ENTROPY and not table.has_missing and not (cut and pays(table, cut))
        return np.zeros(0, np.intp) if first_cut_fails else mdl_cuts(table, leaf_rows)
    # A second look's detail would only slow the search for intervals, so it sees no more bins than a first scan's.
    ends = np.union1d(quantile_ends(table.sizes, MAX_BINS), [cut.last_left if cut else 0])
    return ends[mdl_cuts(table.joined(ends), leaf_rows)]


def cut_ends(division: Division | None) -> np.ndarray:
    return np.flatnonzero(np.diff(division.branch_of)) if division else np.zeros(0, np.intp)


def _outline_ends(table: Bins, ceilings: np.ndarray) -> np.ndarray:
    """Percentiles for display, and edges that fence in the most promising bins for a second look."""
    classes = len(table.classes)
    if len(table) * classes <= _WHOLE_OUTLINE_CELLS:
        return np.arange(len(table))
    is_open = ceilings > 0
    fences = np.flatnonzero(is_open[1:] != is_open[:-1])
    promise = np.maximum(ceilings[fences], ceilings[fences + 1])
    fences = fences[np.argsort(-promise, kind="stable")[:_OUTLINE_OPEN_EDGES]]
    return np.append(quantile_ends(table.sizes, _OUTLINE_QUANTILES if classes <= 20 else 20), fences)


def _at_cut(table: Bins, goes_right: np.ndarray, cut: Cut, criterion: Criterion) -> Division | None:
    missing_branch = int(not cut.missing_left) if table.has_missing else None
    return divided(table.cells, table.missing, goes_right.astype(np.intp), missing_branch, criterion)


def _in_intervals(table: Bins, interval_of: np.ndarray, criterion: Criterion, leaf_rows: int) -> Division | None:
    """Missing rows are a branch of their own or, if too few for `min_leaf`, join the interval that suits them."""
    count, missing_rows = int(interval_of[-1]) + 1, table.missing[ROWS].sum()
    homes: list[int | None] = [count]
    if min(missing_rows, table.sizes.sum()) < leaf_rows:
        homes = list(range(count)) if missing_rows else [None]
    tried = [divided(table.cells, table.missing, interval_of, home, criterion) for home in homes]
    return max(filter(None, tried), key=lambda division: division.gain, default=None)
