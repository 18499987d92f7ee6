"""From whatever the user passed to a dataset."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from sparksplit.engines.datasets import Dataset, filtered, log, open_frame
from sparksplit.engines.local import LocalEngine
from sparksplit.engines.path_readers import open_direct_scan, open_paths
from sparksplit.engines.sessions import active_session, explained_failures, is_data_frame, start_session
from sparksplit.model.errors import SparksplitError
from sparksplit.model.options import Options
from sparksplit.sources.memory import arrow_source, pandas_source

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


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
            return open_frame(session.table(options.table), f"the table {options.table}", options)
    if type(data).__module__.startswith("pyspark.pandas"):
        data = data.to_spark()
    if is_data_frame(data):
        return open_direct_scan(data, options) or open_frame(data, "a DataFrame", options)
    if paths := _paths(data):
        return open_paths(paths, options, session)
    if isinstance(data, pd.DataFrame):
        return filtered(Dataset(LocalEngine(), pandas_source(data)), options, session)
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table) or hasattr(data, "__arrow_c_stream__"):
        return filtered(Dataset(LocalEngine(), arrow_source(pa.table(data))), options, session)
    raise SparksplitError(
        "The data must be a Spark DataFrame, a pandas DataFrame, an Arrow table, a path or a list of paths, "
        f"not {type(data).__name__}."
    )


def _paths(data: Any) -> list[str]:
    items = data if isinstance(data, list | tuple) else [data]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []
