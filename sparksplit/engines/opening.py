"""From whatever the user passed to a dataset: the engine that will run, and the reader that it will use."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from sparksplit.engines.local import LocalEngine
from sparksplit.engines.plain_scans import scanned_paths
from sparksplit.engines.sessions import active_session, explained_failures, is_data_frame, setting, start_session
from sparksplit.engines.stages import Step
from sparksplit.model.errors import SparksplitError, without_credentials
from sparksplit.model.options import Options
from sparksplit.model.requests import Key, Request
from sparksplit.sources.files import Unreachable, is_uri
from sparksplit.sources.frames import Frame
from sparksplit.sources.memory import arrow_source, pandas_source
from sparksplit.sources.paths import Listing, format_by_name, list_paths, listed_source
from sparksplit.sources.source import NeedsSpark, Source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from sparksplit.engines.spark import SparkEngine

log = logging.getLogger("sparksplit")

_MOST_DRIVER_FOOTERS = 4096
_MOST_DRIVER_TEXT_BYTES = 2**22


@dataclass(frozen=True)
class Dataset:
    engine: LocalEngine | SparkEngine
    source: Any  # a Source, or on Spark a Frame too

    @property
    def reader(self) -> str:
        """Which reader runs, and why."""
        if isinstance(self.source, Frame):
            return f"{self.engine.name} read {self.source.description}"
        if isinstance(self.engine, LocalEngine):
            return f"read in-process: {self.source.description}"
        return f"{self.engine.name} executors read {self.source.description} directly, with Arrow"

    def scan(self, purpose: str, request: Request, *steps: Step) -> dict[Key, Any]:
        log.info(purpose)
        return self.engine.scan(self.source, request, *steps)


def open_data(data: Any, options: Options, spark: SparkSession | bool | None) -> Dataset:
    """`spark=False` keeps a path in-process even where a session is active."""
    log.info("Opening the data")
    if (data is None) == (options.table is None):
        raise SparksplitError(
            "Give the data (a path or a DataFrame) or a catalog table (--table, table=), and not both."
        )
    session = None if spark is False else active_session() if spark in (None, True) else spark
    if options.table:
        session = session or start_session(why="it is a catalog table")
        with explained_failures():
            return _open_frame(session.table(options.table), f"the table {options.table}", options)
    if type(data).__module__.startswith("pyspark.pandas"):
        data = data.to_spark()
    if is_data_frame(data):
        return _open_direct_scan(data, options) or _open_frame(data, "a DataFrame", options)
    if paths := _paths(data):
        return _open_paths(paths, options, session)
    if isinstance(data, pd.DataFrame):
        return _filtered(Dataset(LocalEngine(), pandas_source(data)), options, session)
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table) or hasattr(data, "__arrow_c_stream__"):
        return _filtered(Dataset(LocalEngine(), arrow_source(pa.table(data))), options, session)
    raise SparksplitError(
        "The data must be a Spark DataFrame, a pandas DataFrame, an Arrow table, a path or a list of paths, "
        f"not {type(data).__name__}."
    )


def _paths(data: Any) -> list[str]:
    items = data if isinstance(data, list | tuple) else [data]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


def _spark_engine(session: SparkSession) -> SparkEngine:
    from sparksplit.engines.spark import SparkEngine  # imports pyspark

    return SparkEngine(session)


def _open_frame(data: DataFrame, description: str, options: Options) -> Dataset:
    with explained_failures():
        if data.isStreaming:
            raise SparksplitError("A streaming DataFrame has no end to count to. Rank each batch in foreachBatch.")
        frame = Frame.of(data.where(options.where) if options.where else data, description)
        return Dataset(_spark_engine(data.sparkSession), frame)


def _open_paths(paths: list[str], options: Options, session: SparkSession | None) -> Dataset:
    engine = _spark_engine(session) if session else LocalEngine()
    named_format = options.input_format or format_by_name(paths[0])
    try:
        if session and paths[0].startswith("s3a:") and _configures_s3a(session):
            raise Unreachable("the session has S3A settings of its own")
        listing = list_paths(paths, options, engine.time_zone)
        named_format = listing.format
        engine = LocalEngine() if listing.format == "xlsx" else engine
        source = listed_source(listing, options, engine.time_zone, _mapper(engine, listing))
        if listing.format in ("csv", "xlsx"):
            return _filtered(Dataset(engine, source), options, session)
        return Dataset(engine, _with_condition(source, options, engine.time_zone))
    except NeedsSpark as need:
        spark_format = "delta" if named_format == "delta" else need.spark_format
        return _read_by_spark(paths, spark_format, need.reason, options, session or start_session(why=need.reason))
    except Unreachable as problem:
        on_this_machine = isinstance(engine, LocalEngine) or (engine.on_one_machine and not is_uri(paths[0]))
        if on_this_machine or session is None or named_format in ("csv", "xlsx"):
            raise
        reason = f"Arrow could not: {str(problem).rstrip('.')}"
        return _read_by_spark(paths, named_format or _unlisted_format(paths[0], session), reason, options, session)


def _configures_s3a(session: SparkSession) -> bool:
    return any(setting(session, f"spark.hadoop.fs.s3a.{name}") for name in ("endpoint", "access.key"))


def _mapper(engine: LocalEngine | SparkEngine, listing: Listing) -> Callable[..., list[Any]]:
    """Where files are surveyed. On a cluster the executors do it, which proves that they can reach them."""
    if listing.format == "csv":
        small = sum(file.size for file in listing.files) <= _MOST_DRIVER_TEXT_BYTES
    else:
        small = len(listing.files) <= _MOST_DRIVER_FOOTERS
    if isinstance(engine, LocalEngine) or (engine.on_one_machine and small):
        return LocalEngine().map

    def on_executors(function: Callable[..., list[Any]], items: Sequence[Any]) -> list[Any]:
        try:
            return engine.map(function, items)
        except SparksplitError as error:
            if "could not be read as" in str(error):
                raise Unreachable(f"The executors cannot open the files that the driver sees. {error}") from None
            raise

    return on_executors


def _with_condition(source: Source, options: Options, time_zone: str) -> Source:
    if not options.where:
        return source
    from sparksplit.sources.sql import condition_of  # sqlglot is slow to import

    condition = condition_of(options.where, source.columns, time_zone)
    if doubt := next((source.doubts[c.name] for c in condition.columns if c.name in source.doubts), None):
        raise SparksplitError(doubt)
    return replace(source, condition=condition)


def _filtered(dataset: Dataset, options: Options, session: SparkSession | None) -> Dataset:
    """Apply `where` to a source that Spark has no reader for, handing its rows to Spark if need be."""
    source = dataset.source
    try:
        return replace(dataset, source=_with_condition(source, options, dataset.engine.time_zone))
    except NeedsSpark as need:
        rows = _spark_engine(session or start_session(why=need.reason)).as_data_frame(source)
        opened = _open_frame(rows, f"{source.description} because {need.reason}", options)
        return replace(opened, source=replace(opened.source, notes=source.notes, doubts=source.doubts))


def _unlisted_format(path: str, session: SparkSession) -> str:
    """Parquet, unless Spark can see a Delta log where Arrow can see nothing."""
    try:
        with explained_failures():
            has_log = bool(session.read.format("binaryFile").load(f"{path.rstrip('/')}/_delta_log/*.json").inputFiles())
    except SparksplitError:
        has_log = False
    return "delta" if has_log else "parquet"


def _read_by_spark(
    paths: list[str], spark_format: str, reason: str, options: Options, session: SparkSession
) -> Dataset:
    if spark_format in ("csv", "xlsx"):
        raise SparksplitError(f"These text files cannot be read together because {reason}. Give one folder.")
    if any(without_credentials(path) != path for path in paths):
        raise SparksplitError(
            f"Spark must read this because {reason}. It would log credentials in a path, so give them in its settings."
        )
    reader = session.read.format(spark_format).option("mergeSchema", "true").option("mode", "FAILFAST")
    try:
        with explained_failures():
            data = reader.load(paths[0] if len(paths) == 1 else paths)
            return _open_frame(data, f"the files because {reason}", options)
    except SparksplitError as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise SparksplitError(
            f"{paths[0]} needs Spark's {spark_format} reader because {reason}, and this Spark has none. Add that "
            f"connector (for Delta: the delta-spark package), or read it from a catalog with --table (table=)."
        ) from None


def _open_direct_scan(data: DataFrame, options: Options) -> Dataset | None:
    """The direct reader for a DataFrame that is provably nothing but a scan of Parquet files."""
    try:
        paths = scanned_paths(data)
        dataset = _open_paths(paths, options, data.sparkSession) if paths else None
    except (SparksplitError, OSError):
        return None  # whatever is wrong, Spark's own reader will cope or say so
    if dataset is None or isinstance(dataset.source, Frame):
        return None
    source, columns = dataset.source, Frame.of(data, "").columns
    if not {c for c in columns if not c.skipped} <= set(source.columns):
        return None
    return replace(
        dataset, source=replace(source, columns=columns, description=f"the DataFrame's {source.description}")
    )
