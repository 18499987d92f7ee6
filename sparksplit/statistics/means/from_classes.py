"""Counts of a label whose classes are numbers, as the moments of those numbers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sparksplit.counting.histograms import Totals
from sparksplit.counting.tables import CountTables
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.statistics.classes.statistic import class_counts
from sparksplit.statistics.means.moments import layers_of, with_dispersion
from sparksplit.statistics.means.sketch import Sketch
from sparksplit.statistics.means.statistic import Moments
from sparksplit.statistics.means.target import MeanTarget


def as_moments(tables: CountTables) -> CountTables:
    """Means and variances are exact. For standard errors, a class's weights are taken to vary alike in every bin."""
    if isinstance(tables.target, MeanTarget):
        return tables
    target = MeanTarget(tables.target.label, tables.target.weight, tables.target.frequency)
    groups = {group: _Classes(totals, target) for group, totals in tables.totals.items() if group.part == "labelled"}
    totals = tables.totals | {
        group: Totals(groups[group].moments, groups[group].added(own.cells), own.unlabelled)
        for group, own in tables.totals.items()
        if group in groups
    }
    histograms = dict(tables.histograms)
    for key, histogram in tables.histograms.items():
        if key.group not in groups:
            continue
        classes, histogram = groups[key.group], histogram.under(tables.totals[key.group].statistic)
        cells, missing = classes.added(histogram.cells), classes.added(histogram.missing)
        histograms[key] = replace(histogram, statistic=classes.moments, cells=cells, missing=missing)
    return replace(tables, target=target, totals=totals, histograms=histograms)


class _Classes:
    """Those of one group of rows."""

    def __init__(self, totals: Totals, target: MeanTarget) -> None:
        counts = class_counts(totals.statistic)
        labels = np.array(counts.classes, np.float64)
        target.check_values(labels)
        self._dispersion = counts.dispersion
        moments, layers = Moments.of(labels, totals.cells[ROWS], totals.cells[WEIGHT] if target.weight else None)
        if self._dispersion is not None:
            moments = replace(moments, sketch=Sketch.of(labels, with_dispersion(layers, self._dispersion)))
        self.moments, self._deviations = moments, labels - moments.centre

    def added(self, cells: np.ndarray) -> np.ndarray:
        """(layer, 1, ...) from (layer, class, ...)."""
        total = np.zeros((*self.moments.shape, *cells.shape[2:]))
        for place, deviation in enumerate(self._deviations):
            own = cells[:, place : place + 1]
            deviations = np.full(own.shape[1:], deviation)
            if self._dispersion is None:
                total += layers_of(deviations, own[ROWS], None)
            else:
                total += with_dispersion(layers_of(deviations, own[ROWS], own[WEIGHT]), self._dispersion[place])
        return total
