"""From whatever the user passed to a dataset: a source, and the engine that will scan it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias, cast

import pandas as pd
import pyarrow as pa

from sparksplit.engines.datasets import Dataset, Engine
from sparksplit.engines.local import LocalEngine
from sparksplit.errors import NeedsSpark, NoRows, SparksplitError, without_credentials
from sparksplit.options.table import Options
from sparksplit.progress import announce
from sparksplit.schema.columns import Column
from sparksplit.sources.lazy_frames import is_lazy_frame, lazy_source
from sparksplit.sources.locations import Location, PathLike, locate
from sparksplit.sources.memory import arrow_source, pandas_source
from sparksplit.sources.parquet import parquet_source
from sparksplit.sources.paths import TEXT_FORMATS, Listing, list_paths
from sparksplit.sources.plain_scans import scanned_files
from sparksplit.sources.source import ArrowSource, BySpark, Mapper
from sparksplit.sources.spark.failures import explained_failures
from sparksplit.sources.spark.frames import Frame
from sparksplit.sources.spark.sessions import Spark, check_running, is_data_frame, session_for, start_session
from sparksplit.sources.spark.settings import Settings
from sparksplit.sources.text import text_source
from sparksplit.sources.where.translation import condition_of

if TYPE_CHECKING:
    import pyspark.pandas
    from pyspark.sql import DataFrame, SparkSession

    from sparksplit.engines.spark import SparkEngine

Data: TypeAlias = "DataFrame | pd.DataFrame | pa.Table | PathLike | Sequence[PathLike]"

# On one machine, surveying this much on the driver is quicker than starting a job.
_MOST_DRIVER_FOOTERS = 4096
_MOST_DRIVER_TEXT_BYTES = 2**22


def open_data(
    data: Data | None,
    options: Options,
    spark: Spark,
    like: Sequence[Column] = (),
    in_process: bool = False,
) -> Dataset:
    """`spark=False` neither uses nor starts a session. Text is typed as the columns in `like` were.

    With `in_process`, a session says what a path means, and reads only what nothing else can.
    """
    announce("Opening the data")
    if (data is None) == (options.table is None):
        raise SparksplitError(
            "Give the data (a path or a DataFrame) or a catalog table (--table, table=), and not both."
        )
    if type(data).__module__.startswith("pyspark.pandas"):
        data = cast("pyspark.pandas.DataFrame", data).to_spark()
    session = check_running(data.sparkSession) if is_data_frame(data) else session_for(spark)
    opener = _Opener(
        options, session, spark is not False, {column.name.casefold(): column for column in like}, in_process
    )
    if options.table:
        return opener.table(options.table)
    if is_data_frame(data):
        return opener.plain_scan(data) or opener.frame(data, "a DataFrame")
    items = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    if paths and len(paths) == len(items):
        return opener.paths(paths)
    if isinstance(data, pd.DataFrame):
        return opener.filtered(LocalEngine(), pandas_source(data))
    if is_lazy_frame(data):
        return opener.filtered(LocalEngine(), lazy_source(data, options))
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table) or hasattr(data, "__arrow_c_stream__"):
        try:
            table = pa.table(data)
        except pa.ArrowException as error:
            raise SparksplitError(
                f"A column has a type that Arrow lacks, such as a 128-bit integer. Cast or drop it. ({error})"
            ) from None
        return opener.filtered(LocalEngine(), arrow_source(table))
    raise SparksplitError(
        "The data must be a Spark, pandas or Polars frame, an Arrow table, a path or a list of paths, "
        f"not {type(data).__name__}."
    )


def _spark_engine(session: SparkSession) -> SparkEngine:
    from sparksplit.engines.spark import SparkEngine  # imports pyspark

    return SparkEngine(session)


@dataclass
class _Opener:
    options: Options
    session: SparkSession | None
    may_start_spark: bool
    like: Mapping[str, Column]
    in_process: bool

    @cached_property
    def settings(self) -> Settings:
        return Settings.of(self.session)

    def _needed_session(self, why: str) -> SparkSession:
        if self.session:
            return self.session
        if not self.may_start_spark:
            raise NeedsSpark(f"Spark is needed because {why}, but spark=False. Leave that out, or pass a session.")
        return start_session(defaults={"spark.sql.session.timeZone": "UTC"}, why=why)  # as in-process

    def table(self, name: str) -> Dataset:
        session = self._needed_session("it is a catalog table")
        with explained_failures():
            return self.frame(session.table(name), f"the table {name}")

    def frame(self, data: DataFrame, description: str) -> Dataset:
        with explained_failures():
            if data.isStreaming:
                raise SparksplitError("A streaming DataFrame has no end to count to. Rank each batch in foreachBatch.")
            frame = Frame.of(data.where(self.options.where) if self.options.where else data, description)
            return Dataset(_spark_engine(data.sparkSession), frame, Settings.zone_of(data.sparkSession))

    def plain_scan(self, data: DataFrame) -> Dataset | None:
        """The direct reader for a DataFrame that is provably nothing but a scan of Parquet files."""
        try:
            if not (scanned := scanned_files(data)):
                return None
            paths, files = scanned
            locations = [locate(path, self.session) for path in paths]
            listing = list_paths(locations, Options(), self.session, self.settings)
            # The DataFrame keeps the listing that it was made with; files may have come or gone since.
            if isinstance(listing, BySpark) or listing.format != "parquet" or files != {f.path for f in listing.files}:
                return None
            dataset = self._direct(listing)
        except (SparksplitError, OSError):
            return None  # whatever is wrong, Spark's own reader will cope or say so
        columns = Frame.of(data, "").columns
        if isinstance(dataset, BySpark) or not {c for c in columns if not c.skipped} <= set(dataset.source.columns):
            return None
        source = replace(dataset.source, columns=columns, description=f"the DataFrame's {dataset.source.description}")
        return replace(dataset, source=source, inputs=tuple(map(str, locations)))

    def paths(self, paths: list[str]) -> Dataset:
        locations = [locate(path, self.session) for path in paths]
        listing = list_paths(locations, self.options, self.session, self.settings)
        dataset = listing if isinstance(listing, BySpark) else self._direct(listing)
        if isinstance(dataset, BySpark):
            dataset = self._by_spark(paths, locations, dataset)
        return replace(dataset, inputs=tuple(map(str, locations)))

    def _direct(self, listing: Listing) -> Dataset | BySpark:
        on_driver = self.in_process or listing.format == "xlsx" or listing.files[0].location.through_spark
        engine = _spark_engine(self.session) if self.session and not on_driver else LocalEngine()
        if listing.format in TEXT_FORMATS and not isinstance(engine, LocalEngine) and engine.is_local:
            engine = LocalEngine()  # on the same cores, which can then keep what they have parsed
        files, keys, where = listing.files, listing.partition_columns, self.options.where
        if (
            where
            and keys
            and not isinstance(pruning := condition_of(where, keys, self.settings, partial=True), BySpark)
        ):
            files = pruning.surviving(files, keys)
            if not files:
                raise NoRows(f"There are no rows where {where}: no partition meets that condition.")
        mapper = _surveyor(engine, listing)
        if listing.format in TEXT_FORMATS:
            source = text_source(
                listing.format, files, keys, self.options, self.like, mapper, isinstance(engine, LocalEngine)
            )
            source.notes += [(None, note) for note in listing.notes]
            return self.filtered(engine, source)
        found = parquet_source(files, keys, mapper)
        if isinstance(found, ArrowSource):
            found.notes += [(None, note) for note in listing.notes]
            if listing.table_columns:
                description = f"a Delta table's live rows ({found.description})"
                found = replace(found, columns=listing.table_columns, description=description)
            found = self._with_condition(found)
        if isinstance(found, BySpark):
            return replace(found, spark_format=listing.format)
        return Dataset(engine, found, self.settings.zone)

    def _with_condition(self, source: ArrowSource) -> ArrowSource | BySpark:
        if not self.options.where:
            return source
        condition = condition_of(self.options.where, source.columns, self.settings)
        if isinstance(condition, BySpark):
            return condition
        if error := next(
            (source.deferred_errors[c.name] for c in condition.columns if c.name in source.deferred_errors), None
        ):
            raise SparksplitError(error)
        return replace(source, condition=condition)

    def filtered(self, engine: Engine, source: ArrowSource) -> Dataset:
        """Apply `where` to a source that Spark has no reader for, handing its rows to Spark if need be."""
        found = self._with_condition(source)
        if isinstance(found, ArrowSource):
            return Dataset(engine, found, self.settings.zone)
        for name, error in source.deferred_errors.items():
            if name.lower() in str(self.options.where).lower():
                raise SparksplitError(error)
        columns = [column for column in source.columns if not column.skipped]
        rows = _spark_engine(self._needed_session(found.reason)).as_data_frame(source.on_executors(columns), columns)
        opened = self.frame(rows, f"{source.description} because {found.reason}")
        handed_over = replace(
            opened.source,
            columns=source.columns,
            text_format=source.text_format,
            notes=source.notes,
            deferred_errors=source.deferred_errors,
        )
        return replace(opened, source=handed_over)

    def _by_spark(self, paths: list[str], locations: list[Location], choice: BySpark) -> Dataset:
        if choice.spark_format in TEXT_FORMATS:
            raise SparksplitError(f"These text files cannot be read together because {choice.reason}. Give one folder.")
        if any(without_credentials(path) != path for path in paths):
            raise SparksplitError(
                f"Spark must read this because {choice.reason}. It would log credentials in a path, so give them in "
                "its settings, with an s3a:// path."
            )
        session = self._needed_session(choice.reason)
        paths = [f"file:{one.path}" if one.is_local else path for path, one in zip(paths, locations, strict=True)]
        reader = session.read.format(choice.spark_format).option("mergeSchema", "true").option("mode", "FAILFAST")
        try:
            with explained_failures():
                return self.frame(
                    reader.load(paths[0] if len(paths) == 1 else paths), f"the files because {choice.reason}"
                )
        except SparksplitError as error:
            if "DATA_SOURCE_NOT_FOUND" not in str(error):
                raise
            raise SparksplitError(
                f"{locations[0]} needs Spark's {choice.spark_format} reader because {choice.reason}, and this Spark "
                "has none. Add that connector (for Delta: the delta-spark package), or read it from a catalog with "
                "--table (table=)."
            ) from None


def _surveyor(engine: LocalEngine | SparkEngine, listing: Listing) -> Mapper:
    """Where files are surveyed. On a cluster the executors do it, which proves that they can reach them."""
    if listing.format == "csv":
        small = sum(file.size for file in listing.files) <= _MOST_DRIVER_TEXT_BYTES
    else:
        small = len(listing.files) <= _MOST_DRIVER_FOOTERS
    return LocalEngine().map if isinstance(engine, LocalEngine) or (engine.on_one_machine and small) else engine.map


def as_data_frame(table: pa.Table, session: SparkSession) -> DataFrame:
    """With the same types under every Spark and setting, which `createDataFrame` does not promise."""
    source = arrow_source(table)
    return _spark_engine(session).as_data_frame(source.on_executors(source.columns), source.columns)
