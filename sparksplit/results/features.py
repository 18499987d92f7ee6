"""One feature of a ranking: its measures, its split and its bin table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sparksplit.errors import SparksplitError, raise_together
from sparksplit.options.expected import DIRECTIONS
from sparksplit.options.table import read_options
from sparksplit.reports import pages, terminal
from sparksplit.reports.summaries import BinsSummary, FeatureLine, FeatureSummary
from sparksplit.results.labels import Context
from sparksplit.results.splits import Split
from sparksplit.schema.cells import WEIGHT, ratio, weight_in
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.splitting.binning import DEFAULT_BINS
from sparksplit.splitting.thresholds import Cuts
from sparksplit.statistics.bin_tables import NamedBins, named, optimal_bins, profile_bins
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.metrics import RANKING_COLUMNS, SIGNIFICANT, Metrics, flags_with_reasons
from sparksplit.storage.records import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOSTLY_KEPT = 0.75


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Feature(Metrics):
    """Every column of `Ranking.to_pandas()` is an attribute, with `split` as a `Split`, or None."""

    rank: int
    column: Column
    context: Context

    @property
    def name(self) -> str:
        return self.column.name

    feature = name

    @property
    def kind(self) -> str:
        return self.column.kind

    @property
    def missing(self) -> int:
        """Rows without a value."""
        return self.statistics.missing_rows if self.statistics else 0

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Each flag, with why it was raised."""
        if self.statistics is None:
            return {"skipped": self.column.skipped}
        return flags_with_reasons(self.statistics, self, self.context.options)

    @property
    def flags(self) -> list[str]:
        return list(self.reasons)

    @property
    def reason(self) -> str | None:
        """Why there is no split, if there is none."""
        options = self.context.options
        if self.statistics and self.statistics.split:
            return None
        if not self.context.statistic.varies(self.context.totals.cells):
            return f"the label has one {'class' if self.context.statistic.strata else 'value'}"
        if plain := self.reasons.get("skipped") or self.reasons.get("constant"):
            return plain
        if self.statistics and self.statistics.is_ordered and options.split == "multiway":
            return "no cut passes the MDL rule"
        return (
            "no split lowers the impurity"
            if options.min_leaf == 1
            else "no split that min_leaf allows lowers the impurity"
        )

    @cached_property
    def split(self) -> Split | None:
        """Its best split, if it has one; otherwise `reason` says why not."""
        if not (self.statistics and self.statistics.split):
            return None
        return Split(
            feature=self.name,
            gain=self.gain,
            luck=self.luck,
            score=self.score,
            rule=self.statistics.split.rule,
            statistics=self.statistics,
            context=self.context,
        )

    def record(self) -> Record:
        """Its row of `Ranking.to_pandas()`."""
        text = self.split.text if self.split else f"no split: {self.reason}"
        return {name: text if name == "split" else getattr(self, name) for name in RANKING_COLUMNS}

    def bins(
        self,
        max_bins: int = DEFAULT_BINS,
        monotonic: bool | str | None = False,
        positive: Value = None,
        min_bin: float | None = None,
    ) -> pd.DataFrame:
        """Rows, rate, lift, weight of evidence and information value in its optimal bins, as `fit_bins` finds them.

        For a numeric label, the table has its `mean` and `std` instead. Rates refer to `positive`, which defaults to
        the ranking's; the table's `attrs["positive"]` names it. `monotonic` makes them "ascending" or "descending";
        True or "auto" takes the better. `min_bin` defaults to 1% and 50 rows, or to none if each value can have a bin.
        """
        wanted = "auto" if monotonic is True else monotonic or "none"
        if not isinstance(wanted, str) or wanted not in DIRECTIONS:
            raise SparksplitError(
                f'monotonic must be True, False, "auto", "ascending" or "descending", not {monotonic!r}.'
            )
        raise_together(read_options({"max_bins": max_bins, "min_bin": min_bin}, ["bins"])[1])
        context, own = self.context, self._counted
        positive = context.positive if positive is None else context.statistic.positive(context.totals.cells, positive)
        bins = optimal_bins(own, positive, max_bins, min_bin, DIRECTIONS[wanted])
        return self._bin_table(self._aligned(named(bins, own)), positive)

    def gain_curve(self) -> pd.DataFrame:
        """The gain at thresholds across a number's range, with the share of values up to each; else empty."""
        own, options = self.statistics, self.context.options
        if not (own and own.is_ordered and len(histogram := own.numeric_histogram()) > 1):
            return pd.DataFrame(columns=["threshold", "share", "gain"])
        cuts = Cuts(
            histogram.cells, histogram.missing, own.statistic.criterion(options.criterion), options.leaf_rows(own.rows)
        )
        weights = weight_in(histogram.cells)
        thresholds = pd.Series([self.column.value_at(key) for key in histogram.high], dtype=object)
        gains = cuts.gains.max(0) * own.unit
        curve = {"threshold": thresholds, "share": np.cumsum(weights) / weights.sum(), "gain": gains}
        return pd.DataFrame(curve).iloc[:-1]

    def plot(self) -> Figure:
        """The class mix or the mean across the feature's values and, for numbers, gain against threshold."""
        from sparksplit.reports.charts import feature_figure  # matplotlib is slow to import

        return feature_figure(replace(feature_summary(self), bins=self._bins_summary()))

    def __repr__(self) -> str:
        return terminal.feature_text(feature_summary(self))

    def _repr_html_(self) -> str:
        return pages.feature_html(feature_summary(self))

    @property
    def _counted(self) -> FeatureStatistics:
        if self.statistics is None:
            raise SparksplitError(f"{self.name!r} has no counts: {self.column.skipped}.")
        return self.statistics

    def _aligned(self, bins: NamedBins) -> NamedBins:
        return replace(bins, cells=self._counted.statistic.aligned(bins.cells, self.context.statistic))

    def _bin_table(self, bins: NamedBins, positive: Value) -> pd.DataFrame:
        table = pd.DataFrame({"bin": bins.names, **self.context.statistic.bin_columns(bins.cells, positive)})
        table.attrs["positive"] = positive
        return table

    def _bins_summary(self) -> BinsSummary:
        context = self.context
        bins = self._aligned(profile_bins(self._counted))
        # Among many classes, the rate of the rarest says little unless it was asked for.
        has_rates = len(context.statistic.strata) <= 2 or context.options.positive is not None
        return BinsSummary(
            column=self.column,
            names=bins.names,
            weights=bins.cells[WEIGHT],
            has_missing=self.missing > 0,
            cuts=bins.cuts,
            table=self._bin_table(bins, context.positive),
            has_rates=has_rates,
            curve=self.gain_curve(),
            thresholds=self.split.thresholds if self.split else [],
        )


def _kept_by_cut(feature: Feature) -> float | None:
    own = feature.statistics
    if not (own and own.split and own.is_ordered and own.split.rule.branches == 2 and feature.q_value < SIGNIFICANT):
        return None
    kept = ratio(own.statistic.information.gain(own.branch_cells()), own.information - own.information_luck)
    return float(kept) if kept < _MOSTLY_KEPT and "id_like" not in own.flags else None


def feature_line(feature: Feature) -> FeatureLine:
    split = feature.split.summary if feature.split else None
    return FeatureLine(
        name=feature.name,
        rank=feature.rank,
        metrics=feature,
        split=split,
        flags=feature.reasons,
        kept_by_cut=_kept_by_cut(feature),
    )


def feature_summary(feature: Feature) -> FeatureSummary:
    withheld = feature.name in feature.context.withheld
    return FeatureSummary(
        line=feature_line(feature),
        label=feature.context.label_summary,
        options=feature.context.options,
        sentence=feature.split.sentence if feature.split else f"No split: {feature.reason}.",
        at_least=feature.split.contrast.at_least if feature.split else None,
        withheld=withheld,
        bins=feature._bins_summary() if feature.statistics and not withheld else None,
    )
