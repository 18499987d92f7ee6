"""The same questions, put to other tools in their usual way."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.regression import DecisionTreeRegressor
from pyspark.sql import DataFrame, SparkSession

from sparksplit.engines.transfer import Transfer
from sparksplit.sources.spark.frames import Frame


def mllib_ready(data: DataFrame) -> DataFrame:
    """MLlib's trees throw on nulls."""
    return data.fillna(-1e9)


def _fitted(data: DataFrame, model: Any) -> PipelineModel:
    strings = [name for name, kind in data.dtypes if kind == "string"]
    indexed = [f"{name}_index" for name in strings]
    numbers = [name for name in data.columns if name not in (*strings, "label")]
    stages: list[Any] = [StringIndexer(inputCols=strings, outputCols=indexed)] if strings else []
    stages += [VectorAssembler(inputCols=numbers + indexed, outputCol="features"), model]
    return Pipeline(stages=stages).fit(mllib_ready(data) if strings else data)


def mllib_tree(data: DataFrame, depth: int = 1, regression: bool = False) -> PipelineModel:
    bins = 1000 if "string" in dict(data.dtypes).values() else 32  # no fewer than the most categories
    if regression:
        return _fitted(data, DecisionTreeRegressor(maxDepth=depth, maxBins=bins))
    return _fitted(data, DecisionTreeClassifier(maxDepth=depth, impurity="entropy", maxBins=bins))


def xgboost_stump(data: DataFrame) -> PipelineModel:
    from xgboost.spark import SparkXGBClassifier

    return _fitted(data, SparkXGBClassifier(max_depth=1, n_estimators=1, num_workers=2))


def _bin_sql(name: str, is_text: bool) -> str:
    """Fixed-width bins, whose widths are given away for free."""
    return name if is_text else f"floor({name} * 64)" if name.startswith("f") else f"floor({name} / 256)"


def group_by_per_feature(data: DataFrame) -> None:
    for name, kind in data.dtypes:
        if name != "label":
            data.selectExpr(f"{_bin_sql(name, kind == 'string')} AS bin", "label").groupBy(
                "bin", "label"
            ).count().collect()


def decode_alone(path: str, sort: bool = False) -> None:
    """On every core, without Spark, and with text left as its codes. With `sort`, each batch's floats are sorted."""

    def decode(file: Path) -> None:
        text = [field.name for field in pq.read_schema(file) if field.type == pa.string()]
        for batch in pq.ParquetFile(file, read_dictionary=text).iter_batches(2**18, use_threads=False):
            for column in batch.columns if sort else ():
                if column.type == pa.float64():
                    np.sort(column.to_numpy(zero_copy_only=False))

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(decode, Path(path).iterdir()))


def scan_alone(data: DataFrame) -> None:
    data.write.format("noop").mode("overwrite").save()


def hand_over_alone(data: DataFrame) -> None:
    """To Python workers that drop the rows, in the way that sparksplit has them sent."""
    frame = Frame.of(data, "")
    with Transfer.of(frame, [frame.columns]).running():
        data.mapInArrow(lambda batches: (batch for batch in batches if False), data.schema).collect()


def empty_job(spark: SparkSession) -> None:
    """A ranking's two Python stages, on two rows."""
    rows = spark.range(0, 2, 1, 2).mapInArrow(lambda batches: batches, "id long")
    rows.repartition(2, "id").groupBy("id").applyInPandas(lambda group: group, "id long").collect()


def duckdb_counts(path: str) -> None:
    import duckdb

    rows = duckdb.connect().read_parquet(f"{path}/*.parquet")
    for name, kind in zip(rows.columns, rows.types, strict=True):
        if name != "label":
            rows.aggregate(f"{_bin_sql(name, str(kind) == 'VARCHAR')}, label, count(*)").fetchall()


def lightgbm_stump(path: str) -> None:
    import lightgbm

    frame = pq.read_table(path).to_pandas(strings_to_categorical=True)
    settings = {"objective": "binary", "num_leaves": 2, "verbose": -1}
    lightgbm.train(settings, lightgbm.Dataset(frame.drop(columns="label"), frame["label"]), num_boost_round=1)


def sklearn_stump(frame: pd.DataFrame) -> None:
    from sklearn.tree import DecisionTreeClassifier as Stump

    Stump(max_depth=1, criterion="entropy").fit(frame.drop(columns="label"), frame["label"])


def mrmr_on_spark(data: DataFrame, k: int) -> list[str]:
    import mrmr

    return mrmr.spark.mrmr_classif(data, K=k, target_column="label", show_progress=False)
