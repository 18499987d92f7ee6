"""Whether a column has few values or many, from the JVM or from Parquet footers: far quicker than counting them."""

from __future__ import annotations

from functools import partial

import pyarrow as pa

from sparksplit.engines.datasets import Dataset
from sparksplit.engines.interrupts import cancelled_on_interrupt
from sparksplit.schema.columns import Column
from sparksplit.sources.parquet import ParquetPart, stated_ranges
from sparksplit.sources.source import ArrowSource
from sparksplit.sources.spark.failures import explained_failures
from sparksplit.sources.spark.frames import Frame

_FIRST_ROWS = 4096


def has_many_values(frame: Frame, column: Column, few: int, many: int) -> bool | None:
    """False for at most `few` distinct values, and True for over `many`. None if it cannot tell that cheaply."""
    from pyspark.sql.functions import col

    if column.from_text or column.missing_values:
        return None
    with explained_failures(), cancelled_on_interrupt(frame.data.sparkSession):
        values = frame.projected([column]).dropna()
        seen = {row[0] for row in values.limit(_FIRST_ROWS).collect() if row[0] == row[0]}  # NaN is missing
        if len(seen) > few:
            return True if len(seen) > many else None
        return None if values.where(~col("c0").isin(*seen) if seen else "TRUE").count() else False


def has_narrow_range(dataset: Dataset, column: Column, few: int) -> bool:
    """Whether Parquet footers show that a column of integers has room for no more than a `few` values."""
    if not isinstance(dataset.source, ArrowSource) or column.type != pa.int64():
        return False
    parts = [part for part in dataset.source.parts if isinstance(part, ParquetPart)]
    if not parts or len(parts) < len(dataset.source.parts):
        return False
    ranges = dataset.engine.map(partial(stated_ranges, column), parts)
    ends = [end for own in ranges if own for end in own]
    return None not in ranges and max(ends) - min(ends) < few
