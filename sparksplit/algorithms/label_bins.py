"""`label_bins`: a numeric label's quantile classes, from a scan of the label alone."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparksplit.algorithms.first_pass import check_totals
from sparksplit.algorithms.passes import run_passes, windows_over
from sparksplit.algorithms.plans import Plan
from sparksplit.counting.histograms import NumericHistogram
from sparksplit.counting.keeping import as_counted
from sparksplit.counting.request import ALL_ROWS, Key, Request
from sparksplit.schema.cells import weight_in
from sparksplit.splitting.binning import quantile_ends
from sparksplit.statistics.classes.target import LabelledRows
from sparksplit.statistics.passes import HistogramPass

_HEAVY_SHARE = 1 / 4  # of a class: a larger bin would leave the classes visibly uneven


def label_request(plan: Plan) -> Request:
    target = plan.target
    assert target.label
    return Request(LabelledRows(target.label, target.weight, target.frequency), (target.label,))


def label_histogram(plan: Plan) -> NumericHistogram | None:
    """Of an ordered label, as if it were a feature. None if no row has one, which only counting can do without."""
    request = label_request(plan)
    result = plan.dataset.for_narrow(request).scan("Looking at the label", request, as_counted)
    if not result.features and not plan.options.label_bins:
        return None
    check_totals(result.totals, request, plan.options)
    (histogram,) = result.features.values()
    assert isinstance(histogram, NumericHistogram)
    return histogram


def with_label_classes(plan: Plan) -> Plan:
    label, classes = plan.target.label, plan.options.label_bins
    if not (label and classes):
        return plan
    first = label_histogram(plan)
    assert first is not None
    quantiles = _QuantileRefinement(Key(ALL_ROWS, label.name), first, classes)
    run_passes(plan.dataset, label_request(plan), quantiles)

    histogram = quantiles.histogram
    intervals = histogram.rule_after(quantile_ends(weight_in(histogram.cells), classes), label)
    intervals = replace(intervals, fallback=intervals.branches)  # a missing label has no class
    return replace(plan, target=replace(plan.target, intervals=intervals))


@dataclass
class _QuantileRefinement:
    """Only a label crowded into a narrow band has bins too heavy to place a quantile by."""

    key: Key
    histogram: NumericHistogram
    classes: int
    input_changed: bool = False

    def next_passes(self) -> dict[Key, HistogramPass]:
        sizes = self.histogram.sizes
        heavy = np.flatnonzero((sizes > _HEAVY_SHARE * sizes.sum() / self.classes) & ~self.histogram.single_valued)
        if self.input_changed or not len(heavy):
            return {}
        return {self.key: HistogramPass(windows_over(self.histogram, heavy), self.histogram)}

    def accept(self, key: Key, result: NumericHistogram | None) -> None:
        if result is None:
            self.input_changed = True
        else:
            self.histogram = result
