"""Whether a DataFrame's column has few values or many, found in the JVM, which is far quicker than counting them."""

from __future__ import annotations

from sparksplit.engines.interrupts import cancelled_on_interrupt
from sparksplit.schema.columns import Column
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
