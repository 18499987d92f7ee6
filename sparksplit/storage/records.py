"""Result rows as typed Arrow tables and Spark DataFrames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from sparksplit.schema.values import Value

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Record = dict[str, Value]  # one row of results

_TEXT = (
    "feature",
    "kind",
    "split",
    "label",
    "segment",
    "options",
    "version",
    "drift",
    "drift_description",
    "failed_checks",
)
_TYPES = {
    **dict.fromkeys(_TEXT, (pa.string(), "string")),
    **dict.fromkeys(("rank", "missing", "rows", "rank_change"), (pa.int64(), "bigint")),
    **dict.fromkeys(("run_date", "window_start", "window_end"), (pa.date32(), "date")),
    **dict.fromkeys(("exact", "drifted"), (pa.bool_(), "boolean")),
    "flags": (pa.list_(pa.string()), "array<string>"),
}
_MEASURE = (pa.float64(), "double")


def arrow_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema({name: _TYPES.get(name, _MEASURE)[0] for name in names})


def spark_types(names: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, _TYPES.get(name, _MEASURE)[1]) for name in names]


def data_frame_of(spark: SparkSession, records: Sequence[Record], names: Sequence[str]) -> DataFrame:
    schema = ", ".join(f"`{name}` {kind}" for name, kind in spark_types(names))
    return spark.createDataFrame([tuple(record[name] for name in names) for record in records], schema)
