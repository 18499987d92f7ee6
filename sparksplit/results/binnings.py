"""The result of `fit_bins`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Never

import numpy as np
import pandas as pd
import pyarrow as pa

from sparksplit.algorithms.encoding import Encoder
from sparksplit.counting.histograms import Totals
from sparksplit.counting.statistic import Target
from sparksplit.engines.opening import Data
from sparksplit.errors import SparksplitError, nearest, raise_together
from sparksplit.options.table import READING, Markers, Options, documented, options_among, read_options
from sparksplit.reports import binnings as views
from sparksplit.reports import terminal, words
from sparksplit.reports.progress import progress_in_notebook
from sparksplit.reports.spreadsheets import csv_text
from sparksplit.reports.summaries import BinningSummary, LabelSummary, Provenance
from sparksplit.results.feature_bins import FeatureBins
from sparksplit.results.labels import Context, Outcomes, label_summary
from sparksplit.results.provenance import provenance
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.schema.columns import Column, Note, note_texts
from sparksplit.schema.values import Value, from_plain, to_plain
from sparksplit.sources.locations import PathLike
from sparksplit.sources.spark.sessions import Spark
from sparksplit.statistics.bin_tables import UNSEEN
from sparksplit.statistics.binning import Fit
from sparksplit.statistics.drift import stability_terms
from sparksplit.statistics.flags import why_unusable
from sparksplit.statistics.tails import probability
from sparksplit.storage.documents import BIN_TABLES, BINS, REPORT
from sparksplit.storage.records import Record

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FORMAT = 1
_SUMMARY_COLUMNS = ["feature", "kind", "bins", "information_value", "gain", "trend", "missing", "flags"]


@dataclass(eq=False, repr=False, kw_only=True)
class Binning:
    """Each feature's bins, best first: to read, to apply, or to save. Index it by a feature's name."""

    label_column: Column
    outcomes: Outcomes
    totals: np.ndarray  # (layer, stratum)
    unlabelled_rows: int
    positive: Value  # the class that rates and weights of evidence refer to
    weight: str | None
    frequency: str | None
    by_name: dict[str, FeatureBins]
    left_out: dict[str, str]  # columns that got no bins, with the reason
    notes: list[str]
    about: Provenance | None = None
    inputs: tuple[str, ...] = ()  # the paths that it was fitted on

    @property
    def label(self) -> str:
        return self.label_column.name

    @property
    def features(self) -> list[str]:
        return list(self.by_name)

    def __getitem__(self, name: str) -> FeatureBins:
        if name in self.left_out:
            raise SparksplitError(f"{name!r} has no bins: {self.left_out[name]}.")
        if name not in self.by_name:
            raise SparksplitError(f"The binning has no feature {name!r}. {nearest(name, self.by_name)}")
        return self.by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self.by_name

    def __iter__(self) -> Iterator[FeatureBins]:
        return iter(self.by_name.values())

    def __len__(self) -> int:
        return len(self.by_name)

    def only(self, features: Sequence[str]) -> Binning:
        """The same bins for just these features, so that new data needs no others."""
        names = [features] if isinstance(features, str) else features
        return replace(self, by_name={name: self[name] for name in names})

    def to_pandas(self) -> pd.DataFrame:
        """A row per feature."""
        return pd.DataFrame([feature.summary() for feature in self], columns=_SUMMARY_COLUMNS)

    @documented
    @progress_in_notebook()
    def transform(
        self,
        data: Data,
        to: str = "woe",
        unseen: float | None = 0.0,
        *,
        missing_values: Markers | None = None,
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
        **unknown: Never,
    ) -> DataFrame | pd.DataFrame | pa.Table:
        """The data with `<feature>_woe` for each feature; or, with `to="bin"`, with `<feature>_bin`, its bin's name.

        A category, a special value or a missing value that the fit never saw gets `unseen`; None makes it null.
        A Spark DataFrame, pandas DataFrame or Arrow table comes back as the same; a path comes back as pandas.
        """
        given = options_among(locals(), unknown)
        return self._encoder(to, unseen).apply(data, given)

    def to_sql(self, to: str = "woe", unseen: float | None = 0.0) -> dict[str, str]:
        """For each feature, a Spark SQL `CASE` expression that gives what `transform` does."""
        encoder = self._encoder(to, unseen)
        return {name: encoder.sql(name, rule) for name, rule in encoder.rules.items()}

    @documented
    @progress_in_notebook()
    def stability(
        self,
        data: Data | None = None,
        per_bin: bool = False,
        *,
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
    ) -> pd.DataFrame:
        """A row per feature, with the `psi` of later rows on these bins; or `per_bin`, with both shares and its term.

        It takes one scan, and no label. The fit's `weight` and `frequency` count if the data has those columns.
        """
        options, problems = read_options(options_among(locals(), unknown), READING)
        raise_together(problems)
        encoder = Encoder({own.name: own.rule for own in self}, {})
        counted = encoder.counted(data, replace(options, weight=self.weight, frequency=self.frequency), spark)
        features, bins = [], []
        for own in self:
            fitted = np.array([[one["rows"], one.get("weight", one["rows"])] for one in own.bins] + [[0, 0]], float).T
            later = counted[own.name][[ROWS, WEIGHT]]
            if own.rule.fallback < own.rule.branches:
                later[:, own.rule.fallback], later[:, -1] = later[:, own.rule.fallback] + later[:, -1], 0
            terms, log_p = stability_terms(later, fitted)
            shares, fitted_shares = later[1] / later[1].sum(), fitted[1] / fitted[1].sum()
            features.append(
                (own.name, terms.sum(), probability(log_p), int(later[0].sum()), shares[fitted[0] == 0].sum())
            )
            rows = zip([*(one["bin"] for one in own.bins), UNSEEN], fitted_shares, shares, terms, strict=True)
            bins += [(own.name, *row) for row in rows if row[1] or row[2]]
        if per_bin:
            return pd.DataFrame(bins, columns=["feature", "bin", "fitted_share", "share", "psi"])
        return pd.DataFrame(features, columns=["feature", "psi", "p_value", "rows", "unseen_share"])

    def records(self) -> list[Record]:
        """The rows of `to_csv()`, as dictionaries."""
        return [{"feature": own.name} | record for own in self for record in own.records(totals=True)]

    def to_csv(self, path: PathLike | None = None) -> str:
        """Every bin table, each with a row of totals; also written to `path` if given."""
        records = self.records()
        return BIN_TABLES.saved(csv_text(records, list(records[0]) if records else []), path, self.inputs)

    def to_json(self) -> str:
        """The whole binning, as `save` writes it."""
        plain = {
            "sparksplit_bins": FORMAT,
            "label": self.label_column.to_plain(),
            "classes": [to_plain(name) for name in self.outcomes.classes],
            "centre": self.outcomes.centre,
            "counts": self.totals.tolist(),
            "positive": to_plain(self.positive),
            **{name: getattr(self, name) for name in ("unlabelled_rows", "weight", "frequency", "left_out", "notes")},
            "about": self.about and asdict(self.about),
            "features": [feature.to_plain() for feature in self],
        }
        return json.dumps(plain, indent=2, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Binning:
        """The binning that `to_json` gave, in this or any earlier version."""
        with BINS.opening(text, FORMAT) as plain:
            label = Column.from_plain(plain["label"])
            binning = cls(
                label_column=label,
                outcomes=Outcomes(tuple(from_plain(name, label.type) for name in plain["classes"]), plain["centre"]),
                totals=np.array(plain["counts"]),
                positive=from_plain(plain["positive"], label.type),
                by_name={},
                about=plain.get("about") and Provenance(**plain["about"]),
                **{name: plain[name] for name in ("unlabelled_rows", "weight", "frequency", "left_out", "notes")},
            )
            summary = binning._label
            binning.by_name = {own["feature"]: FeatureBins.from_plain(own, summary) for own in plain["features"]}
            return binning

    def save(self, path: PathLike) -> None:
        """Write the binning as JSON. Only another saved binning is overwritten."""
        BINS.saved(self.to_json(), path, self.inputs)

    @classmethod
    def load(cls, path: PathLike) -> Binning:
        """The binning that `save` wrote."""
        return cls.from_json(BINS.read(path))

    def to_text(self, top: int = terminal.TOP) -> str:
        """What `print` shows, with this many features."""
        return views.binning_text(self._for_reports(top))

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page with every bin table, also written to `path` if given."""
        summary = self._for_reports(len(self), self.to_csv())
        return REPORT.saved(views.binning_html(summary, whole_page=True), path, self.inputs)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return views.binning_html(self._for_reports(terminal.TOP), whole_page=False)

    @property
    def _label(self) -> LabelSummary:
        return label_summary(self.label_column, self.outcomes.branch(self.totals), self.unlabelled_rows, self.positive)

    def _encoder(self, to: str, unseen: float | None) -> Encoder:
        problems = [] if to in ("woe", "bin") else [f'to must be "woe" or "bin", not {to!r}.']
        if not (unseen is None or (isinstance(unseen, Real) and not math.isinf(unseen))):
            problems.append(f"unseen must be a number, or None for null, not {unseen!r}.")
        raise_together(problems)
        unseen = None if unseen is None or math.isnan(unseen) else float(unseen)
        outcomes = {own.name: (f"{own.name}_{to}", own.outcomes(to, unseen)) for own in self}
        return Encoder({own.name: own.rule for own in self}, outcomes)

    def _for_reports(self, most: int, csv: str = "") -> BinningSummary:
        return BinningSummary(
            label=self._label,
            about=self.about,
            csv=csv,
            weight=self.weight,
            features=len(self),
            tables=[feature.for_reports() for feature in list(self)[:most]],
            notes=[*words.left_out_lines(self.left_out), *self.notes],
        )


def binning_of(
    fits: Mapping[str, Fit],
    *,
    totals: Totals,
    target: Target,
    columns: Sequence[Column],
    options: Options,
    notes: Sequence[Note],
    inputs: tuple[str, ...],
    description: str,
) -> Binning:
    assert target.label
    if not totals.statistic.varies(totals.cells):
        raise SparksplitError(
            f"The label {target.label.name!r} has only one value, so no bins can tell its rows apart."
        )
    context = Context(target.label, totals, options, totals.statistic.positive(totals.cells, options.positive))
    left_out = {column.name: column.skipped for column in columns if column.skipped}
    for name, fit in fits.items():
        is_asked_for = fit.feature.column.listed or name in (options.cuts or ())
        if "id_like" in fit.feature.flags and not is_asked_for:
            left_out[name] = f"{why_unusable(fit.feature, with_ids=False)}; list it in features to bin it anyway"
    features = [FeatureBins.of(fit, context) for name, fit in fits.items() if name not in left_out]
    by_gain = len(totals.statistic.strata) != 2
    features.sort(
        key=lambda own: -round(own.gain / totals.statistic.information.unit if by_gain else own.total["iv"], 12)
    )
    return Binning(
        label_column=replace(target.label, reading=None),
        outcomes=context.outcomes,
        totals=totals.cells,
        unlabelled_rows=totals.unlabelled,
        positive=context.positive,
        weight=options.weight,
        frequency=options.frequency,
        by_name={own.name: own for own in features},
        left_out=left_out,
        notes=[*target.notes(totals.statistic, totals.cells), *note_texts(notes, left_out)],
        about=provenance(options, inputs, description),
        inputs=inputs,
    )
