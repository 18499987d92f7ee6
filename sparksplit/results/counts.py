"""The result of `count` and `load`: the first pass of `rank`, kept to be read, added to others, saved and ranked."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Never

import pandas as pd
import pyarrow as pa

from sparksplit.algorithms.binning import fit_tables
from sparksplit.algorithms.plans import make_plan, options_for_other_data, scoring_options
from sparksplit.algorithms.refinement import refine as refine_scores
from sparksplit.algorithms.resolver import Resolver
from sparksplit.algorithms.scores import Scores, score_tables
from sparksplit.algorithms.targets import settled_criterion, suited_to, with_target
from sparksplit.counting.long_table import long_table
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.tables import CountTables
from sparksplit.engines.opening import Data, as_data_frame
from sparksplit.errors import SparksplitError, listing, raise_together
from sparksplit.options.table import (
    FOR_COUNT,
    FOR_SCORING,
    READING,
    Given,
    Markers,
    Options,
    documented,
    names_in,
    options_among,
)
from sparksplit.progress import announce
from sparksplit.reports.progress import progress_in_notebook
from sparksplit.results.binnings import Binning, binning_of
from sparksplit.results.rankings import Ranking, ranking_of
from sparksplit.schema.columns import Column, Note, note_texts
from sparksplit.schema.values import Value
from sparksplit.sources.locations import PathLike
from sparksplit.sources.spark.sessions import Spark, needed_session
from sparksplit.statistics.scoring import is_id_like
from sparksplit.storage.merging import merged_tables
from sparksplit.storage.periods import Period
from sparksplit.storage.store import Store, partition_name

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_FEATURES_IN_HISTORY = 6  # a colour each


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Rows per (feature, value, class). `a + b` equals one scan of the rows of both."""

    tables: CountTables
    column_notes: tuple[Note, ...] = ()
    inputs: tuple[str, ...] = ()  # the paths that were counted
    partitions: tuple[str, ...] = ()  # that it was loaded from
    saved_files: frozenset[str] = frozenset()  # of those
    missing_days: tuple[str, ...] = ()  # of the window that was asked for
    period: Period | None = None  # unless other counts were added since
    where: str | None = None  # the filter of the rows, for pages; a store does not keep it

    @property
    def label(self) -> str | None:
        return self.tables.roles["label"]

    @property
    def rows(self) -> int:
        """Those with a label; or all, if it was counted without one."""
        return self.tables.labelled_rows if self.label else self.tables.rows

    @property
    def unlabelled_rows(self) -> int:
        return self.tables.rows - self.tables.labelled_rows

    @property
    def classes(self) -> list[Value]:
        """Empty for a numeric label, or without any."""
        return list(self.tables.totals[ALL_ROWS].statistic.strata) if self.tables.labelled_rows else []

    @property
    def features(self) -> list[str]:
        return self.tables.features

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out or converted."""
        return (*note_texts(self.column_notes, self.ids), *_id_notes(self.ids | self.tables.left_out))

    @property
    def notes_unsaved(self) -> tuple[str, ...]:
        """The notes, but for what a store would leave out."""
        return (*note_texts(self.column_notes, self.ids), *_id_notes(self.tables.left_out))

    @property
    def description(self) -> str:
        return f"saved counts of {self.period.span}" if self.period else "counts"

    def as_counted(self, options: Options) -> Options:
        """The options, with the roles and the filter that these rows were counted under."""
        return replace(self.tables.as_counted(options), where=self.where)

    def to_pandas(self) -> pd.DataFrame:
        """The count tables: `feature`, `value`, `class` and `rows`, wherever there are any rows.

        `value` is text, and null for missing rows. A bin of numbers or times also has the `low`est and `high`est value
        in it, times as seconds. Weighted counts also have `weight`; with `by`, each `segment` has its own rows.
        A numeric label has its `mean` and `std` in the place of `class`. Those are null for rows without a label.
        """
        table = long_table(self.tables)
        frame = table.to_pandas()
        if self.tables.segment and pa.types.is_integer(table["segment"].type) and table["segment"].null_count:
            frame["segment"] = table["segment"].to_pandas(types_mapper=lambda _: pd.Int64Dtype())  # doubles lose digits
        return frame

    def to_spark(self, spark: SparkSession | None = None) -> DataFrame:
        """The table of `to_pandas()`, in this session or the active one."""
        return as_data_frame(long_table(self.tables), needed_session(spark))

    def save(self, store: PathLike, partition: str | date, *, spark: Spark = None) -> None:
        """Write these counts as one partition of the store, replacing it whole.

        They hold every category value, but for those of columns that name rows. With a session, `store` means what it
        means to Spark.
        """
        Store(store, spark).save(self.tables.without_ids(self.ids), partition_name(partition), self.inputs)

    @documented
    @progress_in_notebook()
    def rank(
        self,
        refine: Data | None = None,
        *,
        features: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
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
        header: bool | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        skip_rows: int | None = None,
        header_rows: int | None = None,
        skip_footer: int | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        skip_ragged: bool | None = None,
        rename_duplicates: bool | None = None,
        sheet: str | None = None,
        spark: Spark = None,
        **unknown: Never,
    ) -> Ranking:
        """Rank from the counts alone or, given the same rows as `refine`, with further passes over them.

        The options for reading apply to `refine`.
        """
        return counts_ranking(self, options_among(locals(), unknown), refine, spark)

    @documented
    def fit_bins(
        self,
        *,
        max_bins: int = 6,
        min_bin: float = 0.05,
        monotonic: str | Mapping[str, str | None] | None = "auto",
        special_values: Markers | None = None,
        cuts: Mapping[str, Sequence[object]] | None = None,
        features: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
        criterion: str = "auto",
        positive: Value = None,
        **unknown: Never,
    ) -> Binning:
        """Fit bins from the counts alone. Their edges are then those of the counts' own bins."""
        tables, options = _chosen(self, options_among(locals(), unknown), ("criterion", "rates", "bins"))
        return binning_of(
            fit_tables(tables, options),
            totals=tables.totals[ALL_ROWS],
            target=tables.target,
            columns=tables.columns,
            options=options,
            notes=(*self.column_notes, *((None, note) for note in _id_notes(tables.left_out))),
            inputs=self.inputs,
            description=self.description,
        )

    def __add__(self, other: Counts) -> Counts:
        if not isinstance(other, Counts):
            return NotImplemented
        if twice := self.saved_files & other.saved_files:
            raise SparksplitError(
                f"Both counts hold {min(twice)}, whose rows would count twice. Load days that differ."
            )
        parts = [self.tables.called("the first counts"), other.tables.called("the second counts")]
        return Counts(
            tables=replace(merged_tables(parts), origin=""),
            column_notes=tuple(dict.fromkeys(self.column_notes + other.column_notes)),
            inputs=self.inputs + other.inputs,
            partitions=self.partitions + other.partitions,
            missing_days=self.missing_days + other.missing_days,
            saved_files=self.saved_files | other.saved_files,
            where=" or ".join(dict.fromkeys([self.where, other.where])) if self.where and other.where else None,
        )

    def __radd__(self, other: int) -> Counts:
        return self if other == 0 else NotImplemented  # so that `sum` works

    def __repr__(self) -> str:
        if not self.tables.labelled_rows:
            return f"Counts({self.tables.rows:,} rows without a label, {len(self.features):,} features)"
        label = f"{len(self.classes)} classes" if self.classes else "a numeric label"
        return f"Counts({self.label!r}: {self.rows:,} rows, {label}, {len(self.features):,} features)"

    @cached_property
    def ids(self) -> frozenset[str]:
        """The columns that name rows, unless the user asked for them."""
        tables = self.tables
        histogram_of = tables.overall if 2 * tables.labelled_rows > tables.rows else tables.distribution
        unlisted = ((column, histogram_of(column.name)) for column in tables.columns if not column.listed)
        return frozenset(
            column.name for column, histogram in unlisted if histogram is not None and is_id_like(histogram, column)
        )


def counts_of(period: Period, exclude: Collection[str], newest_types: bool = False) -> Counts:
    return Counts(
        period.total(exclude, newest_types),
        column_notes=tuple((None, note) for note in period.notes),
        partitions=tuple(period.partitions),
        saved_files=period.files,
        missing_days=tuple(period.missing_days),
        period=period,
    )


def _chosen(counts: Counts, given: Given, groups: Collection[str]) -> tuple[CountTables, Options]:
    """The tables of the features that the options choose, in the form that their criterion needs."""
    tables = counts.tables
    options, problems = scoring_options(given, groups)
    options = options.spelled_as(tables.features)
    columns = Resolver(tables.columns, options, problems).features(set())
    raise_together(problems)
    options = settled_criterion([tables], counts.as_counted(options))
    return suited_to(replace(tables.only([column.name for column in columns]), columns=columns), options), options


def counts_ranking(counts: Counts, given: Given, refine: Data | None = None, spark: Spark = None) -> Ranking:
    announce("Scoring the counts")
    reading = {name: given[name] for name in names_in(READING) if name in given}
    tables, options = _chosen(counts, {name: one for name, one in given.items() if name not in reading}, FOR_SCORING)
    columns = tables.columns
    scores = score_tables(tables, columns, options)
    reader = counts.description
    if refine is not None or "table" in reading:
        second_reader = _refine(tables, scores, columns, options, refine, reading, spark)
        reader += f", with a second look ({second_reader})"
    ranking = ranking_of(
        scores,
        target=tables.target,
        columns=columns,
        options=options,
        reader=reader,
        notes=counts.column_notes,
        inputs=counts.inputs,
        description=counts.description,
    )
    ranking.notes += _id_notes(tables.left_out)
    if counts.period:
        ranking.days = list(counts.period.each_day(ranking.top(_FEATURES_IN_HISTORY)))
    return ranking


def _refine(
    tables: CountTables,
    scores: Scores,
    columns: Sequence[Column],
    options: Options,
    data: Data | None,
    reading: Given,
    spark: Spark,
) -> str:
    """Says which reader ran."""
    types = {column.name: column.type for column in columns if not column.skipped}
    inherited = options_for_other_data(options, list(types), [options.by]) | {"by": options.by}
    plan = make_plan(data, reading, FOR_COUNT, spark, inherited=inherited, like=tables.typed_columns)
    if changed := [column.name for column in plan.features if column.ordered and column.type != types[column.name]]:
        raise SparksplitError(f"In refine, {listing(changed)} must have the type that the counts have.")
    refine_scores(plan.dataset, with_target(plan).request(), options, scores)
    return plan.dataset.reader


def _id_notes(names: frozenset[str]) -> list[str]:
    if not names:
        return []
    return [
        f"Stores leave out columns that name rows: {listing(sorted(names), 10)}. To keep one, list it in features or "
        "categorical."
    ]
