"""Ranking against its peers."""

from __future__ import annotations

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr

import sparksplit as ss
from benchmarks import peers
from benchmarks.harness import PROJECT, Run, filtered, local_spark, report, seconds, times

Row = tuple[Any, ...]
_CSV_ROWS = 560_000
_TITANIC = PROJECT.parent / "shared" / "data" / "titanic.csv"


_SHAPES: dict[str, tuple[str, int, dict[str, int]]] = {
    "4M x 40 mixed": ("mixed", 4_000_000, {"floats": 20, "integers": 10, "strings": 10}),
    "30M x 6 floats": ("tall", 30_000_000, {"floats": 6}),
    "100k x 1,000 floats": ("wide", 100_000, {"floats": 1000}),
}
Comparison = tuple[str, str, float, str, float]  # the table, what sparksplit reads and its seconds, the peer and its


def against_mllib(run: Run) -> None:
    """The peers that take minutes beside MLlib run on the first seed alone."""
    by_seed: defaultdict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    with local_spark() as spark:
        for seed in range(run.seed, run.seed + run.seeds):
            for table, way, ours, peer, theirs in _comparisons(replace(run, seed=seed), spark, seed == run.seed):
                by_seed[table, way, peer].append((ours, theirs))
                print(f"seed {seed}: {table}, {way}: {ours:.2f} s; {peer}: {theirs:.2f} s", file=sys.stderr)
    rows = []
    for (table, way, peer), timed in by_seed.items():
        ratios = [theirs / ours for ours, theirs in timed]
        spread = f"{times(min(ratios))} to {times(max(ratios))}" if len(ratios) > 1 else "one seed"
        ours, theirs = map(median, zip(*timed, strict=True))
        rows.append((table, way, ours, peer, theirs, times(median(ratios)), spread))
    headings = ["table", "sparksplit reads", "sparksplit s", "peer", "peer s", "peer / sparksplit", "range"]
    report("Ranking on Spark", headings, rows)


def _comparisons(run: Run, spark: SparkSession, is_first: bool) -> Iterator[Comparison]:
    for name, (folder, rows, columns) in _SHAPES.items():
        path = run.table(folder, rows, **columns)
        frame = filtered(spark, path)
        if is_first:  # the JVM compiles each shape's code once
            peers.mllib_tree(frame.sample(0.02, seed=1))
        mllib = seconds(partial(peers.mllib_tree, spark.read.parquet(path)), 1, warm=False)
        from_path = seconds(partial(ss.rank, path, "label"))
        from_frame = seconds(partial(ss.rank, frame, "label"), 1)
        yield name, "the path", from_path, "MLlib stump", mllib
        yield name, "a filtered DataFrame", from_frame, "MLlib stump", mllib
        if not is_first:
            continue
        for floor, work in (
            ("decoding alone", partial(peers.decode_alone, path)),
            ("decoding and sorting", partial(peers.decode_alone, path, sort=True)),
            ("an empty job", partial(peers.empty_job, spark)),
        ):
            yield name, "the path", from_path, floor, seconds(work)
        for floor, read in (("the scan alone", peers.scan_alone), ("handing the rows over", peers.hand_over_alone)):
            yield name, "a filtered DataFrame", from_frame, floor, seconds(partial(read, frame), 1)
        if folder == "mixed":
            for peer, work in (
                ("a groupBy per feature", peers.group_by_per_feature),
                ("xgboost.spark", peers.xgboost_stump),
            ):
                work(frame.limit(20_000))
                yield name, "a filtered DataFrame", from_frame, peer, seconds(partial(work, frame), 1, warm=False)
    if is_first:
        data = joined(run, spark)
        ours, name = seconds(partial(ss.rank, data, "label"), 1), "2M x 22, two joins and an aggregate"
        yield name, "the DataFrame", ours, "MLlib stump", seconds(partial(peers.mllib_tree, data), 1, warm=False)
        yield name, "the DataFrame", ours, "the scan alone", seconds(partial(peers.scan_alone, data), 1, warm=False)


def joined(run: Run, spark: SparkSession) -> DataFrame:
    """Payments with their customer's attributes, and with sums over that customer's payments."""
    payments = spark.read.parquet(run.table("payments", 2_000_000, floats=8, integers=3, strings=3))
    customers = spark.read.parquet(run.table("customers", 200_000, files=1, floats=3, strings=2))
    own = [f"{name} AS {name}_customer" for name in customers.columns if name != "label"]
    payments = payments.withColumn("customer", payments["i2"] % run.rows(200_000))
    customers = customers.selectExpr("_metadata.row_index AS customer", *own)
    sums = payments.groupBy("customer").agg(*map(expr, ("count(*) AS i_n", "avg(f0) AS f_mean", "max(f1) AS f_max")))
    return payments.join(customers, "customer").join(sums, "customer").drop("customer")


def numeric_label(run: Run) -> None:
    """The same features, under a label of two classes and under a skewed number."""
    rows = []
    with local_spark() as spark:
        for name, (folder, length, columns) in _SHAPES.items():
            classes, numbers = (
                run.table(folder, length, **columns),
                run.table(f"{folder}-numbers", length, **columns, classes=0),
            )
            peers.mllib_tree(filtered(spark, numbers).sample(0.02, seed=1), regression=True)
            mllib = seconds(partial(peers.mllib_tree, spark.read.parquet(numbers), regression=True), 1, warm=False)
            for way, opened, repeats in (("the path", str, 3), ("a filtered DataFrame", partial(filtered, spark), 1)):
                two, ours = (seconds(partial(ss.rank, opened(path), "label"), repeats) for path in (classes, numbers))
                rows.append((name, way, ours, times(ours / two), mllib, times(mllib / ours)))
    headings = ["table", "sparksplit reads", "s", "against two classes", "MLlib regression stump, s", "MLlib / this"]
    report("A numeric label", headings, rows)


def options(run: Run) -> None:
    with local_spark() as spark:
        seconds(partial(ss.rank, run.mixed(), "label"))
        report("Options, from the path", ["run", "s", "against the plain run"], _options(run, spark))
        small = spark.createDataFrame(pd.read_csv(_small_csv(run)))
        label = "Survived" if _TITANIC.exists() else "label"
        ours = seconds(lambda: ss.rank(small, label), 15)
        floor = seconds(lambda: small.groupBy(label).count().collect(), 15)
        report("A small DataFrame", ["sparksplit s", "one groupBy s", "ratio"], [(ours, floor, times(ours / floor))])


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
    text = str(run.folder / "large.csv")
    pq.read_table(path)[: run.rows(_CSV_ROWS)].to_pandas().to_csv(text, index=False)
    rows = [
        (
            f"a CSV of {Path(text).stat().st_size / 1e6:.0f} MB",
            seconds(lambda: ss.rank(text, "label", spark=False)),
            "pyarrow.csv.read_csv",
            seconds(lambda: pyarrow.csv.read_csv(text)),
        ),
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
    ranking = ss.rank(path, "label", features=pq.read_schema(next(Path(path).iterdir())).names[5:35], spark=False)
    report(
        "A page for 30 features",
        ["the first, s", "later ones, s"],
        [(seconds(ranking.to_html, 1, False), seconds(ranking.to_html))],
    )
