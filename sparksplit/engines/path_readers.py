"""Who reads a path: Arrow, on executors or in-process, wherever that gives Spark's rows; otherwise Spark."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sparksplit.engines.datasets import Dataset, filtered, open_frame, spark_engine, with_condition
from sparksplit.engines.local import LocalEngine
from sparksplit.engines.plain_scans import scanned_paths
from sparksplit.engines.sessions import explained_failures, setting, start_session
from sparksplit.model.errors import SparksplitError, without_credentials
from sparksplit.model.options import Options
from sparksplit.sources.files import Unreachable, is_uri
from sparksplit.sources.frames import Frame
from sparksplit.sources.paths import Listing, format_by_name, list_paths, listed_source
from sparksplit.sources.source import NeedsSpark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from sparksplit.engines.spark import SparkEngine

_MOST_DRIVER_FOOTERS = 4096
_MOST_DRIVER_TEXT_BYTES = 2**22


def open_paths(paths: list[str], options: Options, session: SparkSession | None) -> Dataset:
    engine = spark_engine(session) if session else LocalEngine()
    named_format = options.input_format or format_by_name(paths[0])
    try:
        if session and paths[0].startswith("s3a:") and _configures_s3a(session):
            raise Unreachable("the session has S3A settings of its own")
        listing = list_paths(paths, options, engine.time_zone)
        named_format = listing.format
        engine = LocalEngine() if listing.format == "xlsx" else engine
        source = listed_source(listing, options, engine.time_zone, _mapper(engine, listing))
        if listing.format in ("csv", "xlsx"):
            return filtered(Dataset(engine, source), options, session)
        return Dataset(engine, with_condition(source, options, engine.time_zone))
    except NeedsSpark as need:
        spark_format = "delta" if named_format == "delta" else need.spark_format
        return _read_by_spark(paths, spark_format, need.reason, options, session or start_session(why=need.reason))
    except Unreachable as problem:
        on_this_machine = isinstance(engine, LocalEngine) or (engine.on_one_machine and not is_uri(paths[0]))
        if on_this_machine or session is None or named_format in ("csv", "xlsx") or _hold_credentials(paths):
            raise
        reason = f"Arrow could not: {str(problem).rstrip('.')}"
        return _read_by_spark(paths, named_format or _unlisted_format(paths[0], session), reason, options, session)


def open_direct_scan(data: DataFrame, options: Options) -> Dataset | None:
    """The direct reader for a DataFrame that is provably nothing but a scan of Parquet files."""
    try:
        paths = scanned_paths(data)
        dataset = open_paths(paths, options, data.sparkSession) if paths else None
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


def _hold_credentials(paths: list[str]) -> bool:
    """Such paths never go to Spark, which logs the paths that it is given."""
    return any(without_credentials(path) != path for path in paths)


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
    if _hold_credentials(paths):
        raise SparksplitError(
            f"Spark must read this because {reason}. It would log credentials in a path, so give them in its settings."
        )
    reader = session.read.format(spark_format).option("mergeSchema", "true").option("mode", "FAILFAST")
    try:
        with explained_failures():
            data = reader.load(paths[0] if len(paths) == 1 else paths)
            return open_frame(data, f"the files because {reason}", options)
    except SparksplitError as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise SparksplitError(
            f"{paths[0]} needs Spark's {spark_format} reader because {reason}, and this Spark has none. Add that "
            f"connector (for Delta: the delta-spark package), or read it from a catalog with --table (table=)."
        ) from None
