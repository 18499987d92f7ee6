"""Ranking against its peers."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

import sparksplit as ss
from benchmarks import peers
from benchmarks.harness import PROJECT, Run, local_spark, report, seconds, times

Row = tuple[Any, ...]
_TITANIC = PROJECT.parent / "shared" / "data" / "titanic.csv"


def against_mllib(run: Run) -> None:
    shapes = {
        "4M x 40 mixed": run.mixed(),
        "30M x 6 floats": run.table("tall", 30_000_000, floats=6),
        "100k x 1,000 floats": run.table("wide", 100_000, floats=1000),
    }
    with local_spark() as spark:
        headings = ["table", "sparksplit reads", "sparksplit s", "peer", "peer s", "peer / sparksplit"]
        report(
            "Ranking on Spark", headings, (row for name, path in shapes.items() for row in _on_spark(spark, name, path))
        )
        report("Options, from the path", ["run", "s", "against the plain run"], _options(run, spark))
        small = spark.createDataFrame(pd.read_csv(_small_csv(run)))
        label = "Survived" if _TITANIC.exists() else "label"
        ours = seconds(lambda: ss.rank(small, label), 15)
        floor = seconds(lambda: small.groupBy(label).count().collect(), 15)
        report("A small DataFrame", ["sparksplit s", "one groupBy s", "ratio"], [(ours, floor, times(ours / floor))])


def _on_spark(spark: SparkSession, name: str, path: str) -> Iterator[Row]:
    def filtered() -> Any:
        return spark.read.parquet(path).where("f1 >= 0")  # true of every row, but no longer a plain scan

    peers.mllib_tree(spark.read.parquet(path).sample(0.02, seed=1))
    mllib = seconds(lambda: peers.mllib_tree(spark.read.parquet(path)), 1, warm=False)
    ways = {
        "the path": lambda: path,
        "spark.read.parquet": lambda: spark.read.parquet(path),
        "a filtered DataFrame": filtered,
    }
    for _ in range(2):  # the JVM takes a few passes to compile its side of the transfer
        peers.rows_to_arrow(filtered())
    timed = {}
    for way, data in ways.items():
        timed[way] = seconds(lambda data=data: ss.rank(data(), "label"), 3 if data is filtered else 5)
        yield name, way, timed[way], "MLlib stump", mllib, times(mllib / timed[way])
    floor, ours = seconds(lambda: peers.rows_to_arrow(filtered())), timed["a filtered DataFrame"]
    yield name, "a filtered DataFrame", ours, "empty mapInArrow", floor, f"1 / {times(ours / floor)}"
    if "mixed" in name:
        grouped = seconds(lambda: peers.group_by_per_feature(spark.read.parquet(path)), 1)
        yield name, "the path", timed["the path"], "a groupBy per feature", grouped, times(grouped / timed["the path"])


def _options(run: Run, spark: SparkSession) -> Iterator[Row]:
    columns = {"floats": 20, "integers": 10, "strings": 10}
    extras, ten = (
        run.table("extras", 4_000_000, **columns, extras=True),
        run.table("ten", 4_000_000, **columns, classes=10),
    )
    runs: dict[str, tuple[str, dict[str, Any]]] = {
        "plain": (run.mixed(), {}),
        "weights": (extras, {"weight": "w", "exclude": ["segment"]}),
        "10 classes": (ten, {}),
        "20 segments": (extras, {"by": "segment", "exclude": ["w"]}),
        "Gini": (run.mixed(), {"criterion": "gini"}),
        "classification error": (run.mixed(), {"criterion": "error"}),
    }
    timed = {
        name: seconds(partial(ss.rank, path, "label", spark=spark, **options)) for name, (path, options) in runs.items()
    }
    return ((name, took, times(took / timed["plain"])) for name, took in timed.items())


def _small_csv(run: Run) -> Path:
    if _TITANIC.exists():
        return _TITANIC
    path = run.folder / "small.csv"
    pd.read_parquet(run.table("small", 0, floats=4, integers=4, strings=3)).to_csv(path, index=False)
    return path


def in_process(run: Run) -> None:
    path, frame = run.mixed(), pd.read_parquet(run.table("floats", 1_000_000, floats=20))
    from_path = seconds(lambda: ss.rank(path, "label", spark=False), 5)
    exact = seconds(lambda: ss.rank(frame, "label", tolerance=0), 5)
    command = [str(Path(sys.executable).with_name("sparksplit"))]
    label = "Survived" if _TITANIC.exists() else "label"

    def process(*words: str) -> float:
        return seconds(lambda: subprocess.run(words, check=True, capture_output=True), 9)

    pandas = process(sys.executable, "-c", "import pandas")
    rows = [
        (
            "4M x 40 from the path",
            from_path,
            "LightGBM stump, with loading",
            seconds(lambda: peers.lightgbm_stump(path)),
        ),
        (
            "4M x 40 from the path",
            from_path,
            "DuckDB, a counting query per feature",
            seconds(lambda: peers.duckdb_counts(path)),
        ),
        ("1M x 20 in pandas, tolerance=0", exact, "scikit-learn stump", seconds(lambda: peers.sklearn_stump(frame))),
        (
            "sparksplit rank on a small CSV",
            process(*command, "rank", str(_small_csv(run)), "--label", label),
            "import pandas",
            pandas,
        ),
        ("sparksplit --help", process(*command, "--help"), "import pandas", pandas),
    ]
    headings = ["work", "sparksplit s", "peer", "peer s", "peer / sparksplit"]
    report("In-process", headings, [(*row, times(row[3] / row[1])) for row in rows])
