"""Every feature's optimal bins: from rows, with further passes where a histogram is too coarse; or from counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sparksplit.algorithms.constraints import constraints_of
from sparksplit.algorithms.counts import changed_while_counting
from sparksplit.algorithms.first_pass import first_pass, has_same_rows
from sparksplit.algorithms.passes import run_passes, windows_over
from sparksplit.algorithms.plans import Plan
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import ALL_ROWS, Key
from sparksplit.counting.tables import CountTables
from sparksplit.errors import raise_together
from sparksplit.options.table import Options
from sparksplit.schema.columns import Column
from sparksplit.statistics.binning import PASS_CELLS, Fit, FitPass, Fitting
from sparksplit.statistics.scoring import Scoring


def _fitting(columns: Sequence[Column], options: Options) -> Fitting:
    return Fitting(Scoring({column.name: column for column in columns}, options), constraints_of(columns, options))


def fit_rows(plan: Plan) -> tuple[dict[str, Fit], Totals]:
    fitting = _fitting(plan.features, plan.options)
    result = first_pass(plan.dataset, plan.request(), plan.options, fitting)
    run_passes(plan.dataset, plan.request(), _Refinement(result.features, fitting))
    totals, fits = result.totals[ALL_ROWS], {}
    for column in plan.features:
        fit = result.features.get(Key(ALL_ROWS, column.name))
        if fit is None or fit.bins is None or not has_same_rows(fit.feature.totals, totals):
            raise changed_while_counting(column.name, "bin")
        fits[column.name] = fit
    return fits, totals


def fit_tables(tables: CountTables, options: Options) -> dict[str, Fit]:
    fitting = _fitting([column for column in tables.columns if not column.skipped], options)
    histograms = {name: tables.overall(name) for name in tables.features}
    fits = {name: fitting.whole(Key(ALL_ROWS, name), own) for name, own in histograms.items() if own is not None}
    raise_together(
        [
            f"In these counts, a special value or a cut of {name!r} lies inside a bin of several values. Fit that "
            "column from its rows, or cut at a `high` of counts.to_pandas()."
            for name, fit in fits.items()
            if fit.bins is None
        ]
    )
    return fits


@dataclass
class _Refinement:
    fits: dict[Key, Fit]
    fitting: Fitting

    def next_passes(self) -> dict[Key, FitPass]:
        return {
            key: FitPass(windows_over(fit.unsettled, fit.opened, PASS_CELLS), key, fit, self.fitting)
            for key, fit in self.fits.items()
            if fit.unsettled is not None and fit.opened is not None
        }

    def accept(self, key: Key, result: Fit) -> None:
        self.fits[key] = result
