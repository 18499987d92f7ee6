"""Every feature through every interface, on a small and a large table whose shapes follow from the seed."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import sparksplit as ss
from benchmarks.harness import Run, local_spark, report, seconds

# Each feature as a command and its options. `many` is a label of 30 classes.
FEATURES: dict[str, tuple[str, dict[str, Any]]] = {
    "rank": ("rank", {}),
    "Gini": ("rank", {"criterion": "gini"}),
    "error": ("rank", {"criterion": "error"}),
    "binary": ("rank", {"split": "binary"}),
    "multiway": ("rank", {"split": "multiway"}),
    "weights": ("rank", {"weight": "w"}),
    "20 segments": ("rank", {"by": "segment"}),
    "30 classes": ("rank", {"label": "many"}),
    "numeric label": ("rank", {"label": "f2"}),
    "count, save": ("count", {}),
    "load, rank": ("load", {}),
    "compare": ("compare", {}),
    "tree": ("tree", {}),
    "select": ("select", {"k": 5}),
    "interactions": ("interactions", {}),
    "bins": ("bins", {}),
    "entity": ("rank", {"entity": "i3"}),
    "report": ("report", {}),
}
_TOOLS = Path(sys.executable).parent
_ANY_COMMAND = """import sys, pathlib
from sparksplit.cli.main import main
main(sys.argv[1:], spark_defaults=pathlib.Path({defaults!r}))
"""


def every_feature(run: Run) -> None:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ["PATH"] = f"{_TOOLS}{os.pathsep}{os.environ['PATH']}"
    job = run.folder / "job.py"
    job.write_text(_ANY_COMMAND.format(defaults=str(Path(__file__).parents[1] / "conf" / "spark-defaults.conf")))
    for size, rows in (("small", 5_000), ("large", run.rows(600_000))):
        path, columns = _table(run, size, rows)
        timed = _apart(_on_spark, path, False) | _apart(_on_spark, path, True)
        timed["path"] = _library(path, path)
        timed["CSV"] = _library(f"{path}.csv", path)
        timed["pandas"] = _library(pd.read_parquet(path), path)
        timed["command"] = _commands(["sparksplit"], path)
        timed["spark-submit"] = _commands(["spark-submit", "--master", "local[2]", str(job)], path)
        report(f"Seconds on {rows:,} x {columns}", ["feature", *timed], zip(FEATURES, *timed.values(), strict=True))


def _table(run: Run, name: str, rows: int) -> tuple[str, int]:
    random = np.random.default_rng([run.seed, rows])
    floats, integers, strings = (int(count) for count in random.integers(4, 13, 3))
    generated = run.table(
        f"{name}-rows", int(rows / run.scale), floats=floats, integers=integers, strings=strings, extras=True
    )
    table = pq.read_table(generated)
    table = table.append_column(
        "many", [(table["f0"].to_numpy() * 4 + random.normal(0, 6, len(table))).astype(int) % 30]
    )
    path = run.folder / f"{name}.parquet"
    pq.write_table(table, path, row_group_size=150_000)
    pyarrow.csv.write_csv(table, f"{path}.csv")
    return str(path), floats + integers + strings


def _options(options: dict[str, Any]) -> dict[str, Any]:
    options = {"label": "label"} | options
    return options | {"exclude": [name for name in ("label", "many", "w", "segment") if name not in options.values()]}


def _library(data: Any, path: str) -> list[float]:
    store = f"{path}.store"
    calls: dict[str, Callable[..., Any]] = {
        "rank": partial(ss.rank, data),
        "count": lambda **options: ss.count(data, **options).save(store, "2027-01-01"),
        "load": lambda **_: ss.load(store).rank(),
        "compare": lambda **options: ss.compare(ss.count(data, **options), ss.load(store)),
        "tree": partial(ss.grow_tree, data),
        "select": partial(ss.select, data),
        "interactions": partial(ss.interactions, data),
        "bins": partial(ss.fit_bins, data),
        "report": lambda **options: ss.rank(data, **options).to_html(),
    }
    seconds(partial(calls["rank"], **_options({})), 2)
    return [
        seconds(partial(calls[command], **_options(options)), 1, warm=False) for command, options in FEATURES.values()
    ]


def _on_spark(path: str, connect: bool) -> dict[str, list[float]]:
    if connect:
        builder = SparkSession.builder.remote("local[2]").config("spark.connect.grpc.binding.address", "127.0.0.1")
        return {"Connect": _library(builder.getOrCreate().read.parquet(path).where("f1 > -1e300"), path)}
    with local_spark() as spark:
        return {
            "DataFrame": _library(spark.read.parquet(path).where("f1 > -1e300"), path),
            "path on Spark": _library(path, path),
        }


def _apart(function: Callable[..., dict[str, list[float]]], *arguments: Any) -> dict[str, list[float]]:
    """A process holds one kind of session."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _commands(program: list[str], path: str) -> list[float]:
    """Whole processes, so with the start of Python and of the JVM."""
    store = ["--store", f"{path}.store"]
    words = {
        "count": ["count", path, *store, "--partition", "2027-01-02"],
        "report": ["rank", path, "--report", f"{path}.html"],
    }
    from_store = {"load": ["rank", *store, "--last", "1"], "compare": ["compare", *store]}
    timed = []
    for command, options in FEATURES.values():
        flags = [
            f"--{name}={','.join(value) if isinstance(value, list) else value}"
            for name, value in _options(options).items()
        ]
        line = [*program, *(from_store.get(command) or [*words.get(command, [command, path]), *flags])]
        timed.append(seconds(partial(subprocess.run, line, check=True, capture_output=True), 1, warm=False))
    return timed
