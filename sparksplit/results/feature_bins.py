"""One feature of a binning."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from sparksplit.reports import binnings as views
from sparksplit.reports.summaries import BinTableSummary, LabelSummary
from sparksplit.results.labels import Context
from sparksplit.schema.cells import rows_in
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Json, Value
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.bin_tables import TOTAL, UNSEEN, bin_names
from sparksplit.statistics.binning import Fit
from sparksplit.statistics.crowding import crowded_bins
from sparksplit.statistics.flags import general_flags
from sparksplit.storage.records import Record

_BEYOND_DOUBT = math.log(1e-4)
_HELD_BACK = {
    True: "try a smaller min_bin, or monotonic none",
    False: "try a smaller min_bin, or a coarser column if its values are too small to have rates",
}
_COARSE = "many of its rows share one bin of the counts, which could not be divided; fit it from the rows"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FeatureBins:
    """A feature's bins. Their figures are kept as they were fitted, so an encoding never changes."""

    rule: Rule
    label: LabelSummary
    ordinary: int  # how many bins come before those of special values and missing rows
    bins: list[Record]  # by branch; an empty one has only its name and its counts
    total: Record
    gain: float  # in bits, or in a numeric label's variance
    reasons: dict[str, str]  # its flags, with why each was raised

    @classmethod
    def of(cls, fit: Fit, context: Context) -> FeatureBins:
        """From what the scans found."""
        assert fit.bins
        feature, statistic, cells = fit.feature, fit.feature.statistic, fit.bins.cells
        positive = statistic.positive_or_default(feature.totals, context.positive)
        is_used = rows_in(cells) > 0
        table = pd.DataFrame(statistic.bin_columns(cells[..., is_used], positive), np.flatnonzero(is_used))
        (total,) = pd.DataFrame(statistic.bin_columns(feature.totals[..., None], positive)).to_dict("records")
        if statistic.strata:
            total |= {"woe": None, "iv": float(table["iv"].sum())}
        else:
            table["woe"], total["woe"] = table["mean"] - total["mean"], None
        used, empty = (
            table.to_dict("index"),
            {name: 0 if name.startswith(("rows", "weight")) else None for name in total},
        )
        reasons = general_flags(feature) | {flag: why for flag, why in feature.flags.items() if flag != "truncated"}
        if fit.unsettled is not None and len(crowded_bins(fit.unsettled)):
            reasons["approximate"] = _COARSE
        if feature.unlisted is not None:
            reasons["truncated"] = (
                f"of its {feature.values:,} values only the largest are listed; new ones join the rest"
            )
        gain, whole = statistic.information.gain(cells), feature.information - feature.information_luck
        if feature.log_p < _BEYOND_DOUBT and gain < whole / 2:
            reasons["constrained"] = (
                f"its bins keep {gain / whole:.0%} of what it says; {_HELD_BACK[feature.is_ordered]}"
            )
        if fit.bins.ordinary > 1 and not is_used[: fit.bins.ordinary].all():
            reasons["empty_bin"] = "a fixed cut left a bin without rows, so values in it count as unseen"
        return cls(
            rule=fit.bins.rule,
            label=context.label_summary,
            ordinary=fit.bins.ordinary,
            bins=[{"bin": name} | used.get(at, empty) for at, name in enumerate(bin_names(fit.bins.rule))],
            total={"bin": TOTAL} | total,
            gain=gain * feature.unit,
            reasons=reasons,
        )

    @property
    def name(self) -> str:
        return self.rule.column.name

    @property
    def cuts(self) -> list[Value]:
        """The largest value of each bin of numbers but the last, in the column's own type. Empty for categories."""
        return list(self.rule.thresholds)

    @property
    def information_value(self) -> float | None:
        """None for a numeric label."""
        return self.total.get("iv")

    @property
    def trend(self) -> str | None:
        """Whether the rate or the mean is "ascending" or "descending" over a number's bins, if either."""
        steps = np.diff([own["woe"] for own in self.bins[: self.ordinary] if own["rows"]])
        if not (self.cuts and len(steps)):
            return None
        return "ascending" if (steps >= 0).all() else "descending" if (steps <= 0).all() else None

    @property
    def shown(self) -> list[int]:
        """The branches in its table: those with rows, and any that fixed cuts left empty."""
        return [at for at, own in enumerate(self.bins) if own["rows"] or (self.cuts and at < self.ordinary)]

    def table(self, totals: bool = False) -> pd.DataFrame:
        """A row per bin, as in `Feature.bins`, with its rows' `condition` in Spark SQL; and perhaps totals."""
        return pd.DataFrame(self.records(totals)).astype({"woe": float})

    def records(self, totals: bool = False) -> list[Record]:
        """The rows of `table()`, as dictionaries."""
        conditions: list[str | None] = [predicate.sql for predicate in self.rule.predicates()]
        if self.rule.fallback < self.rule.branches:  # it takes every value that no other bin lists
            others = [sql for at, sql in enumerate(conditions) if at != self.rule.fallback]
            conditions[self.rule.fallback] = f"NOT ({' OR '.join(map(str, others))})"
        records = [self.bins[at] | {"condition": conditions[at]} for at in self.shown]
        return [*records, self.total | {"condition": None}] if totals else records

    def outcomes(self, to: str, unseen: float | None) -> pa.Array:
        """Per branch, and then for values that it never saw."""
        if to == "bin":
            return pa.array([*(own["bin"] for own in self.bins), UNSEEN], pa.string())
        return pa.array([*(own["woe"] if own["rows"] else unseen for own in self.bins), unseen], pa.float64())

    def summary(self) -> Record:
        """Its row of `Binning.to_pandas()`."""
        return {
            "feature": self.name,
            "kind": self.rule.column.kind,
            "bins": len(self.shown),
            "information_value": math.nan if self.information_value is None else self.information_value,
            "gain": self.gain,
            "trend": self.trend,
            "missing": self.bins[-1]["rows"],
            "flags": list(self.reasons),
        }

    def to_plain(self) -> Json:
        """As it is saved."""
        own = {name: getattr(self, name) for name in ("ordinary", "bins", "total", "gain", "reasons")}
        return {"column": self.rule.column.to_plain(), **self.rule.to_plain(), **own}

    @classmethod
    def from_plain(cls, plain: Json, label: LabelSummary) -> FeatureBins:
        """The way back."""
        own = {name: plain[name] for name in ("ordinary", "bins", "total", "gain", "reasons")}
        return cls(rule=Rule.from_plain(plain, Column.from_plain(plain["column"])), label=label, **own)

    def for_reports(self) -> BinTableSummary:
        """What its views are drawn from."""
        bins = [self.bins[at] for at in self.shown]
        return BinTableSummary(
            summary=self.summary(), label=self.label, bins=bins, total=self.total, flags=self.reasons
        )

    def __repr__(self) -> str:
        return views.bin_table_text(self.for_reports())

    def _repr_html_(self) -> str:
        return views.bin_table_html(self.for_reports())
